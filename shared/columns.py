"""Batches of like rows, held and sent as one sequence for each field."""

from collections.abc import Iterable, Sequence
from itertools import repeat
from typing import Any, Generic, TypeVar

import numpy as np
from numpy.typing import DTypeLike, NDArray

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

    @classmethod
    def named(cls, kind: type[Row], **given: Sequence[Any]) -> "Columns[Row]":
        """From columns by name. Those that are left out hold their field's default."""
        fields: Any = kind
        count = len(next(iter(given.values())))
        usual = {name: [value] * count for name, value in fields._field_defaults.items()}
        return cls(kind, list(map((usual | given).__getitem__, fields._fields)))

    def __len__(self) -> int:
        return len(self.columns[0])

    def __getitem__(self, name: str) -> Sequence[Any]:
        return self.columns[self.kind._fields.index(name)]

    def array(self, name: str, dtype: DTypeLike = float) -> NDArray[Any]:
        """One column as `[rows]`. None becomes NaN."""
        return np.fromiter(self[name], dtype, len(self))

    def rows(self) -> list[Row]:
        """Each row as a `kind`."""
        # Its own constructor is Python, and takes three times as long.
        return list(map(tuple.__new__, repeat(self.kind), zip(*self.columns, strict=True)))
