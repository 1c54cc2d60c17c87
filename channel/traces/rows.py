"""Split a text table into rows, whatever its separator."""

import csv
import io
from collections.abc import Iterator
from itertools import islice, tee

from channel.traces.cells import MISSING, is_comment, is_heading, name_key, parse_number
from shared.errors import InputError

SAMPLE_ROWS = 200
_SEPARATORS = ("\t", ";", "|", ",", " ")

Row = tuple[int, list[str]]


def read_rows(text: str, separator: str | None, *, check: bool = True) -> Iterator[Row]:
    """Rows with their line numbers. A blank line has no cells, and with no separator a row has one.

    `check` refuses quotes that swallow rows, which any quote may do under the wrong separator.
    """
    lines: Iterator[str] = io.StringIO(text, newline=None)
    if separator == " ":
        lines = (line.strip() + "\n" for line in lines)
    lines, copies = tee(lines)
    reader = csv.reader(lines, delimiter=separator or "\x1f", skipinitialspace=True)
    line = 1
    try:
        for cells in reader:
            source = list(islice(copies, reader.line_num + 1 - line))
            if check and len(source) > 1:
                next(csv.reader(source, reader.dialect, strict=True))
                if _quotes_a_row(cells, reader.dialect.delimiter):
                    raise csv.Error("a quoted cell holds the next rows")
            blank = len(cells) < 2 and source[0].isspace()
            yield line, [] if blank else [cell.strip() for cell in cells]
            line += len(source)
    except csv.Error as error:
        if check:
            raise InputError(f"line {line}: {error}. Is a quote left open?") from None


def _quotes_a_row(cells: list[str], separator: str) -> bool:
    inner = (line.split(separator) for cell in cells for line in cell.split("\n")[1:])
    return any(
        len(row) >= len(cells) and any(parse_number(cell.strip()) is not None for cell in row)
        for row in inner
    )


def sample_rows(rows: Iterator[Row]) -> list[Row]:
    """The first rows that hold anything."""
    return list(islice((row for row in rows if any(row[1])), SAMPLE_ROWS))


def find_separator(text: str, value: int | str | None, time: int | str | None) -> str | None:
    """The first separator that splits most of the sample's last rows, clear of any title."""
    several = time is not None or (isinstance(value, int) and value > 1)
    for separator in _SEPARATORS:
        rows = sample_rows(read_rows(text, separator, check=False))
        sample = [cells for _, cells in rows if not is_comment(cells)]
        last = sample[len(sample) // 2 :]
        if not several and _holds_single_values(sample, separator, value):
            continue
        if 2 * sum(len(cells) > 1 for cells in last) > len(last):
            return separator
    return None


def _holds_single_values(sample: list[list[str]], separator: str, value: int | str | None) -> bool:
    """Whether the separator only splits values like `5 dB`, or `-98,5` under one heading."""
    single = [parse_number(separator.join(cells)) is not None for cells in sample]
    rows = list(zip(sample, single, strict=True))[single.index(True) :] if any(single) else []
    if not rows or not all(alone or cells[0].casefold() in MISSING for cells, alone in rows):
        return False
    above = sample[: single.index(True)][-1:]
    if separator == " " or not above or len(above[0]) > 1:
        return separator == " " or any(len(cells) == 1 for cells in above or sample)
    heading = above[0][0]
    if any(len(cells) == 1 for cells, _ in rows) or is_heading(heading):
        return True
    if isinstance(value, str):
        return any(name_key(cells[0]) == name_key(value) for cells in sample if len(cells) == 1)
    raise InputError(
        f"'{separator.join(rows[0][0]):.60}' may be two columns, or one with a decimal comma. "
        f"Give 'column': 2 for the second of two, or '{heading:.60}' for the only one."
    )
