"""Keep what batches of work gave, since long runs and studies repeat their images."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from hashlib import blake2b
from typing import Any, Generic, TypeVar

from numpy.typing import NDArray

Key = TypeVar("Key", bound=Hashable)
Value = TypeVar("Value")
ENTRY_BYTES = 256  # of a key, and of Python's own objects


class Memo(Generic[Key, Value]):
    """It empties itself when it holds over `most_bytes`. Arrays count by their size."""

    def __init__(self, most_bytes: int) -> None:
        self.most_bytes, self._bytes = most_bytes, 0
        self._kept: dict[Key, Value] = {}

    def each(
        self, keys: Sequence[Key], make: Callable[[list[int]], Iterable[Value]]
    ) -> list[Value]:
        """Every key's value. `make` is given one place in `keys` for each that is new."""
        kept = self._kept
        if self._bytes > self.most_bytes:
            kept.clear()
            self._bytes = 0
        if new := {key: place for place, key in enumerate(keys) if key not in kept}:
            for key, value in zip(new, make(list(new.values())), strict=True):
                kept[key] = value
                self._bytes += ENTRY_BYTES + getattr(value, "nbytes", 0)
        return list(map(kept.__getitem__, keys))


def digest(array: NDArray[Any]) -> bytes:
    """A short key for an array's content."""
    return blake2b(array.tobytes(), digest_size=16).digest()
