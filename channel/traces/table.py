"""Find columns in a text table, whatever its separator, and with or without a title or header."""

import csv
import io
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

from shared.errors import InputError, suggest

_SPREADSHEET_ERRORS = ("#n/a", "#div/0!", "#value!", "#ref!", "#num!", "#name?", "#null!")
MISSING = frozenset(
    {
        "",
        "-",
        "--",
        "\u2013",
        "\u2014",
        "?",
        "na",
        "n/a",
        "nan",
        "null",
        "none",
        *_SPREADSHEET_ERRORS,
    }
)
MAX_ROWS = 5_000_000

_SEPARATORS = ("\t", ";", "|", ",", " ")
_SAMPLE_ROWS = 200
_NUMBER = re.compile(
    r"([-+]?(?:\d+[.,]?\d*|[.,]\d+)(?:e[-+]?\d+)?)\s*(dbm|db)?", re.IGNORECASE | re.ASCII
)

Row = tuple[int, list[str]]


@dataclass
class Column:
    name: str
    lines: list[int]
    cells: list[str]

    def error(self, row: int, problem: str) -> InputError:
        return InputError(
            f"line {self.lines[row]}, column '{self.name}': '{self.cells[row]:.60}' {problem}"
        )


def parse_number(cell: str) -> float | None:
    """A number with a decimal point or comma, and perhaps `dB` or `dBm` after it."""
    match = _NUMBER.fullmatch(cell.replace("\u2212", "-"))
    return float(match[1].replace(",", ".")) if match else None


def _rows(text: str, separator: str | None) -> Iterator[Row]:
    """Rows that hold anything, with their line numbers. With no separator a row is one cell."""
    lines: Iterator[str] = io.StringIO(text, newline=None)
    if separator == " ":
        lines = (line.strip() for line in lines)
    reader = csv.reader(lines, delimiter=separator or "\x1f", skipinitialspace=True)
    try:
        for cells in reader:
            if any(stripped := [cell.strip() for cell in cells]):
                yield reader.line_num, stripped
    except csv.Error as error:
        raise InputError(f"line {reader.line_num}: {error}. Is a quote left open?") from None


def _key(name: str) -> str:
    return re.sub(r"[\s_]", "", name.lstrip("#").casefold())


def _is_comment(cells: list[str]) -> bool:
    return cells[0].startswith(("#", "//")) and cells[0].casefold() not in MISSING


def _separator(text: str) -> str | None:
    """The first separator that splits most of the sample's last rows, clear of any title."""
    for separator in _SEPARATORS:
        sample = [
            cells
            for _, cells in islice(_rows(text, separator), _SAMPLE_ROWS)
            if not _is_comment(cells)
        ]
        last = sample[len(sample) // 2 :]
        if _holds_single_values(sample, separator):
            continue
        if 2 * sum(len(cells) > 1 for cells in last) > len(last):
            return separator
    return None


def _holds_single_values(sample: list[list[str]], separator: str) -> bool:
    """Whether the separator only splits values like `5 dB`, or `-98,5` under one heading."""
    single = [parse_number(separator.join(cells)) is not None for cells in sample]
    rows = list(zip(sample, single, strict=True))[single.index(True) :] if any(single) else []
    if not rows or not all(alone or cells[0].casefold() in MISSING for cells, alone in rows):
        return False
    above = sample[: single.index(True)][-1:]
    return separator == " " or any(len(cells) == 1 for cells in above or sample)


def _find_header(sample: list[Row], names: list[str]) -> tuple[int, list[str]]:
    """How many rows come before the data, and the header if there is one."""
    for place, (_, cells) in enumerate(sample):
        if any(_key(name) in map(_key, cells) for name in names):
            return place + 1, [cell.lstrip("#").strip() for cell in cells[cells[0] == "#" :]]
    width = len(sample[-1][1])
    for place, (_, cells) in enumerate(sample):
        numeric = any(parse_number(cell) is not None for cell in cells)
        absent = all(cell.casefold() in MISSING for cell in cells)
        if (numeric or absent) and len(cells) >= width and not _is_comment(cells):
            above = sample[place - 1][1] if place else []
            return place, above if len(above) >= width and not _is_comment(above) else []
    raise InputError(f"no numbers in the first {_SAMPLE_ROWS} rows. Is this a text table?")


def _index(wanted: int | str, header: list[str], width: int) -> int:
    places = [place for place, name in enumerate(header) if _key(name) == _key(str(wanted))]
    if len(places) > 1:
        raise InputError(f"{len(places)} columns are named '{wanted}'. Choose one by its number.")
    if isinstance(wanted, int) and 1 <= wanted <= width:
        return wanted - 1
    if places:
        return places[0]
    if not header:
        raise InputError(f"no column '{wanted}'. With no header, give a number from 1 to {width}.")
    nearest = suggest(str(wanted), header)
    hint = f" {nearest}" if nearest.endswith("?") else ""
    raise InputError(
        f"no column '{wanted}'.{hint} The columns are: {', '.join(filter(None, header))}."
    )


def read_columns(
    text: str, value: int | str | None, time: int | str | None
) -> tuple[Column, Column | None]:
    """The value column and the time column. Each is a header name or a number from 1."""
    separator = _separator(text)
    sample = list(islice(_rows(text, separator), _SAMPLE_ROWS))
    if not sample:
        raise InputError("the file is empty.")
    skipped, header = _find_header(
        sample, [name for name in (value, time) if isinstance(name, str)]
    )
    if header and skipped < len(sample) and _is_units(sample[skipped][1]):
        units = sample[skipped][1] + [""] * len(header)
        skipped += 1
    else:
        units = [""] * len(header)
    width = len(header or sample[skipped][1])
    time_place = None if time is None else _index(time, header, width)
    if value is None:
        used = {p for _, cells in sample[skipped:] for p, cell in enumerate(cells[:width]) if cell}
        if len(others := used - {time_place}) != 1:
            raise InputError(f"give 'column', one of: {', '.join(header) or f'1 to {width}'}.")
        value = others.pop() + 1
    places = [_index(value, header, width), *([] if time_place is None else [time_place])]
    if len(set(places)) < len(places):
        raise InputError("column and time_column are the same column.")

    lines: list[int] = []
    columns = [
        Column(f"{header[p]} {units[p]}".strip() if header else str(p + 1), lines, [])
        for p in places
    ]
    for line, cells in islice(_rows(text, separator), skipped, None):
        if _is_comment(cells) or cells == header:
            continue
        if any(cells[width:]) or (separator == " " and len(cells) < width):
            raise InputError(
                f"line {line} has {len(cells)} cells, where the table has {width} columns."
            )
        lines.append(line)
        for column, place in zip(columns, places, strict=True):
            column.cells.append(cells[place] if place < len(cells) else "")
        if len(lines) > MAX_ROWS:
            raise InputError(f"more than the limit of {MAX_ROWS:,} rows.")
    return columns[0], columns[1] if time is not None else None


def _is_units(cells: list[str]) -> bool:
    named = any(cell.strip("[]()").casefold() in ("db", "dbm", "s", "sec", "ms") for cell in cells)
    return named and all(parse_number(cell) is None for cell in cells)
