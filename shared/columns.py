"""Batches of like rows, held and sent as one sequence for each field."""

from collections.abc import Iterable, Sequence
from typing import Any, Generic, TypeVar, get_args

import numpy as np
from numpy.typing import DTypeLike, NDArray
from pydantic import GetCoreSchemaHandler
from pydantic_core import CoreSchema, core_schema

Row = TypeVar("Row", bound=tuple[Any, ...])


class Columns(Generic[Row]):
    """`kind` is a NamedTuple, and `columns` has a sequence for each of its fields, in order."""

    def __init__(self, kind: Any, columns: Sequence[Sequence[Any]]) -> None:
        if len(set(map(len, columns))) > 1:
            raise ValueError("columns differ in length")
        self.kind, self.columns = kind, columns or [()] * len(kind._fields)

    @classmethod
    def of(cls, kind: type[Row], rows: Iterable[tuple[Any, ...]]) -> "Columns[Row]":
        """From rows, which may be plain tuples."""
        return cls(kind, list(zip(*rows, strict=True)))

    def __len__(self) -> int:
        return len(self.columns[0])

    def __getitem__(self, name: str) -> Sequence[Any]:
        return self.columns[self.kind._fields.index(name)]

    def array(self, name: str, dtype: DTypeLike = float) -> NDArray[Any]:
        """One column as `[rows]`. None becomes NaN."""
        return np.array(self[name], dtype=dtype)

    def rows(self) -> list[Row]:
        """Each row as a `kind`."""
        return list(map(self.kind, *self.columns))

    @classmethod
    def __get_pydantic_core_schema__(cls, source: Any, handler: GetCoreSchemaHandler) -> CoreSchema:
        (kind,) = get_args(source)
        fields = [handler.generate_schema(field) for field in kind.__annotations__.values()]
        return core_schema.no_info_after_validator_function(
            lambda columns: cls(kind, columns),
            core_schema.tuple_schema([core_schema.list_schema(field) for field in fields]),
        )
