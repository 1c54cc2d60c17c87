"""Write and read `frames.csv`, a batch of rows at a time."""

import io
import re
from collections.abc import Iterable, Iterator
from functools import lru_cache
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from shared.errors import InputError, RunError
from shared.records.columns import FIRST_COLUMNS, STAND_INS, STORED, Column, Frames

FRAMES = "frames.csv"
HEADER = ",".join(STORED).encode() + b"\n"
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "'")
# Rows are spelt as JSON, many times faster than by `repr`, and then lose their brackets and nulls.
# Meanwhile, bytes that UTF-8 never uses stand in for those characters within a cell.
_SYNTAX, _STAND_INS = b"[]nul", b"\xf8\xf9\xfa\xfb\xfc"
_HIDE, _REVEAL = bytes.maketrans(_SYNTAX, _STAND_INS), bytes.maketrans(_STAND_INS, _SYNTAX)


def as_cell(text: str) -> str:
    """Put an apostrophe before text that a spreadsheet would run as a formula."""
    text = text.encode(errors="backslashreplace").decode()
    return f"'{text}" if text.startswith(_FORMULA_STARTS) else text


@lru_cache(maxsize=2**16)
def _spelt(value: str | float) -> msgspec.Raw:
    cell = as_cell(value) if isinstance(value, str) else repr(value)
    cell = '"' + cell.replace('"', '""') + '"' if re.search('[,"\r\n]', cell) else cell
    return msgspec.Raw(cell.encode().translate(_HIDE))


def _cells(values: NDArray[Any], column: Column) -> Iterable[object]:
    if column.kind is str:
        return map(_spelt, values.tolist())
    if values.dtype.kind != "f":
        return values.tolist()  # type: ignore[no-any-return]
    sizes = np.abs(values := values.round(column.places))
    # Python spells these with an exponent, and JSON otherwise.
    if len(odd := np.flatnonzero((sizes > 0) & (sizes < 1e-4) | (sizes >= 1e16))):
        distinct, places = np.unique(values[odd], return_inverse=True)
        values = values.astype(object)
        values[odd] = np.fromiter(map(_spelt, distinct.tolist()), object)[places]
    return values.tolist()  # type: ignore[no-any-return]


class FrameLog:
    """Appends whole rows to `frames.csv`. A failed write leaves it ending at the last good row."""

    def __init__(self, folder: Path) -> None:
        self._path = folder / FRAMES
        self._file = self._path.open("xb", buffering=0)
        self._write(HEADER)

    def append(self, frames: Frames) -> None:
        """Write at least one row."""
        cells = [_cells(frames[name], column) for name, column in STORED.items()]
        lines = msgspec.json.Encoder().encode_lines(zip(*cells, strict=True))
        self._write(lines.translate(_REVEAL, delete=_SYNTAX))

    def _write(self, lines: bytes) -> None:
        content, good = memoryview(lines), self._file.tell()
        try:
            while content:
                content = content[self._file.write(content) :]
        except OSError as error:
            self._file.truncate(good)
            raise RunError(f"cannot write {self._path}: {error.strerror}") from None

    def close(self) -> None:
        """No more rows will come."""
        self._file.close()


def mend_frames(folder: Path) -> None:
    """Cut off a last line that a killed writer left unfinished, and supply a missing header."""
    with (folder / FRAMES).open("a+b") as file:
        start = file.seek(max(0, file.seek(0, io.SEEK_END) - 2**16))
        if not file.truncate(start + file.read().rfind(b"\n") + 1):
            file.write(HEADER)


def read_frames(
    folder: Path, columns: list[str] | None = None, rows: int = 50_000
) -> Iterator[Any]:
    """`frames.csv` as DataFrames of some rows each, with names as they were given."""
    import pandas  # slow to import, and no role needs it

    names = columns or list(STORED)
    wanted = {*names, *(STAND_INS[name] for name in names if name in STAND_INS)}
    texts = [name for name in wanted if STORED[name].kind is str]
    gappy = [name for name in wanted if STORED[name].may_be_empty]
    try:
        with pandas.read_csv(
            folder / FRAMES,
            usecols=wanted.__contains__,
            chunksize=rows,
            dtype={name: float if name in gappy else STORED[name].kind for name in wanted},
            keep_default_na=False,
            na_values={name: [""] for name in wanted.difference(texts)},
        ) as parts:
            for part in parts:
                for name in part.columns.intersection(texts):
                    part[name] = part[name].str.removeprefix("'")
                for name in wanted.difference(part.columns):
                    if name in FIRST_COLUMNS:
                        raise ValueError(f"it has no column '{name}'")
                    empty = "" if name in texts else np.nan
                    part[name] = part.get(STAND_INS.get(name), empty)
                yield part.astype({n: int for n in gappy if part[n].notna().all()})[names]
    except (ValueError, OSError) as error:
        raise InputError(f"{folder / FRAMES} is not as a run wrote it: {error}") from None
