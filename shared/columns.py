"""Batches of like rows, held and sent as one sequence for each field."""

from collections.abc import Callable, Iterable, Sequence
from functools import reduce
from itertools import repeat
from operator import iadd
from typing import Any, Generic, TypeVar

import numpy as np
from numpy.typing import DTypeLike, NDArray

Row = TypeVar("Row", bound=tuple[Any, ...])

# `new_row(kind, fields)` makes a NamedTuple in a third of the time that its constructor takes.
new_row: Callable[[type[Row], Iterable[Any]], Row] = tuple.__new__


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
        usual = fields._field_defaults
        return cls(kind, [given[f] if f in given else [usual[f]] * count for f in fields._fields])

    @classmethod
    def joined(cls, batches: Sequence["Columns[Row]"]) -> "Columns[Row]":
        """One or more batches, end to end."""
        parts = zip(*(batch.columns for batch in batches), strict=True)
        return cls(batches[0].kind, [reduce(iadd, column, []) for column in parts])

    def __len__(self) -> int:
        return len(self.columns[0])

    def __getitem__(self, name: str) -> Sequence[Any]:
        return self.columns[self.kind._fields.index(name)]

    def array(self, name: str, dtype: DTypeLike = float) -> NDArray[Any]:
        """One column as `[rows]`. None becomes NaN."""
        return np.fromiter(self[name], dtype, len(self))

    def rows(self) -> list[Row]:
        """Each row as a `kind`."""
        return list(map(new_row, repeat(self.kind), zip(*self.columns, strict=True)))


def or_none(values: NDArray[Any]) -> list[float | None]:
    """Numbers for a column, with None for any that is not finite."""
    finite = np.isfinite(values)
    return (values if finite.all() else np.where(finite, values, None)).tolist()  # type: ignore[no-any-return,call-overload]
