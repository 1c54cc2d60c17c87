"""Read columns from a text table. Where its layout is in doubt, name the key that settles it."""

import csv
import re
from collections import Counter
from collections.abc import Iterator
from itertools import islice

import numpy as np

from channel.traces.cells import (
    MISSING,
    Column,
    device_columns,
    find_column,
    name_key,
    parse_number,
)
from shared.config.schema.links import TraceLink
from shared.errors import InputError

SAMPLE_ROWS = 200
_ONE_COLUMN = "\x1f"
_COMMENT = re.compile(r'"?(#(?!n/a|[\w/]+[!?])|%|//|```)[#%/\s]*', re.IGNORECASE)
_USUAL_NAME = re.compile(r"time|si?nr|rssi|rsrp|noise|millis|\w_|^(t|ms)\b", re.IGNORECASE)
_UNITS = re.compile(r"\b(dbm?|m?s|sec|seconds)\b", re.IGNORECASE)
_TIME = re.compile(r"\d[\d\W_]*[a-z\u00b5]{0,3}|(?=\d).*\d:\d\d.*")


def read_table(text: str, spec: TraceLink, wanted: dict[str, int | str | None]) -> list[Column]:
    """The columns that `wanted` names, and then any that name a device."""
    import pandas  # slow to import, and most scenarios have no trace

    lines = [line.strip(" \ufeff") for line in ["", *text.split("\n")]]  # `lines[1]` is line 1
    filled = (row for row in enumerate(lines) if row[0] > spec.skip_lines and row[1].strip(",;|\t"))
    sample = dict(islice(filled, SAMPLE_ROWS))
    separator = spec.separator or _find_separator(list(sample.values()), spec)
    keys = {name_key(name) for name in wanted.values() if isinstance(name, str)}
    head, first, names = _find_header(sample, separator, keys)
    places = [find_column(key, name, names) for key, name in wanted.items() if name is not None]
    if spec.column is None:
        rows = (_split(sample[n], separator) for n in sample if n >= first)
        used = {p for row in rows if not _COMMENT.match(row[0]) for p, c in enumerate(row) if c}
        if len(others := [p for p in range(len(names)) if p in used and p not in places]) != 1:
            raise InputError(f"give 'column', one of: {', '.join(names)}.")
        places = others + places
    if len(set(places)) < len(places):
        raise InputError("column and time_column are the same column.")
    places += device_columns(names)

    numbers: list[int] = []
    header, cells, end = lines[head], [], 0
    body = ("" if line == header or _COMMENT.match(line) else line for line in lines[first:])
    for number, row in _rows(body, first, separator, len(names)):
        if not numbers and _UNITS.search(lines[number]) and not any(map(_is_datum, row)):
            names = [f"{name} {unit}".strip() for name, unit in zip(names, row, strict=True)]
        elif any(row) or spec.time_column is None:
            # Under a sample period, a stray remark would pass for a gap, and shift all later rows.
            alone = spec.time_column is None and len(names) > 1 and not any(row[1:])
            if alone and _is_text(row[0]) and not re.search(rf"\d.*[{separator}]", lines[number]):
                raise InputError(f"line {number} is no row of the table. Put a # before it.")
            numbers.append(number)
            cells += [row[place].strip() for place in places]
            end = len(numbers) if any(row) or len(names) == 1 else end
    if len(names) == 1 and numbers:
        _refuse_blanks(lines, [first - 1, *numbers])
    elif spec.time_column is None and end:  # with no time to give it away, a total would pass
        top, foot = (_split(lines[numbers[at]], separator)[0] for at in (0, end - 1))
        if _is_datum(top) and _is_text(foot) and not re.search(r"\d", foot):
            raise InputError(f"line {numbers[end - 1]} is no row of the table. Put a # before it.")
    columns = ((cells[at :: len(places)], names[place]) for at, place in enumerate(places))
    return [pandas.Series(column, numbers, object, name).iloc[:end] for column, name in columns]


def _rows(
    lines: Iterator[str], first: int, separator: str, width: int
) -> Iterator[tuple[int, list[str]]]:
    """Each row's line, counted from `first`, and its `width` cells. Blank lines are no rows."""
    ends, mark, number = separator + " \t", re.escape(separator), first
    trimmed = ((line and (line.rstrip(ends) or '""')) + "\n" for line in lines)
    reader = csv.reader(trimmed, delimiter=separator, skipinitialspace=True)
    try:
        for row in reader:
            start, number = number, first + reader.line_num
            if number > start + 1 and re.search(
                rf"\n[^\n\0]*(\d{mark}|{mark} ?-?\d)", "\0".join(row)
            ):
                raise InputError(f"line {start} runs on into the next row. Is a quote left open?")
            # Between spaces, nothing shows which cell is the empty one.
            if len(row) > width or (separator == " " and 0 < len(row) < width):
                raise InputError(f"line {start} has {len(row)} cells, not {width}.")
            if row:
                yield start, row + [""] * (width - len(row))
    except csv.Error:
        raise InputError(f"line {number} has too long a cell. Is a quote left open?") from None


def _refuse_blanks(lines: list[str], numbers: list[int]) -> None:
    """In a single column, a blank line may be a gap or not, unless one follows every row."""
    steps = np.diff(numbers)
    regular = len(steps) > 2 and steps[0] <= steps[1:].min() == steps.max()
    if not regular and "" in (inner := lines[numbers[0] + 1 : numbers[-1]]):
        blank = numbers[0] + 1 + inner.index("")
        raise InputError(f"line {blank} is blank. Write NaN for a missing value, or remove it.")


def _split(line: str, separator: str) -> list[str]:
    cells = next(csv.reader([line[:100_000]], delimiter=separator, skipinitialspace=True))
    return [cell.strip() for cell in cells] or [""]


def _is_datum(cell: str) -> bool:
    return parse_number(cell) is not None or bool(_TIME.fullmatch(cell[:80]))


def _is_text(cell: str) -> bool:
    return cell.strip().casefold() not in MISSING and not _is_datum(cell.strip())


def _find_separator(sample: list[str], spec: TraceLink) -> str:
    """The first that most of the later rows hold. `5 dB` or `-98,5` may be a single column."""
    sample = [re.sub('"[^"]*"', "", line) for line in sample if not _COMMENT.match(line)]
    last = [line for line in sample[len(sample) // 2 :] if line.casefold() not in MISSING]
    several = spec.time_column is not None or (isinstance(spec.column, int) and spec.column > 1)
    if last and not several and all(parse_number(line) is not None for line in last):
        numbers = [line for line in sample if parse_number(line) is not None]
        above = ["", *sample][sample.index(numbers[0])]
        named = "," not in above and (_USUAL_NAME.search(above) or above == spec.column)
        if named or MISSING & {s.casefold() for s in sample} or not all("," in s for s in numbers):
            return _ONE_COLUMN
        if "," not in above:
            raise InputError(
                f"'{numbers[0]:.60}' may be two columns, or one with a decimal comma. Give "
                "'column': 2 or separator: ',' for two, or separator: ';' for one."
            )
    return next((s for s in "\t;|, " if 2 * sum(s in row for row in last) > len(last)), _ONE_COLUMN)


def _find_header(
    sample: dict[int, str], separator: str, keys: set[str]
) -> tuple[int, int, list[str]]:
    """The header's line or 0, the line at which the rows start, and the columns' names.

    Data starts with no word, and has few, where the later rows have numbers. The header holds
    the most names asked for, or else the most usual ones. Any other line above it is a title.
    """
    rows = {n: _split(line, separator) for n, line in sample.items() if not _COMMENT.match(line)}
    last = list(rows.values())[len(rows) // 2 :]
    numbers = Counter(p for cells in last for p, cell in enumerate(cells) if _is_datum(cell))
    words = Counter(p for cells in last for p, cell in enumerate(cells) if _is_text(cell))
    numeric = [p for p in numbers if numbers[p] > 9 * words[p]] or list(numbers) or [0]
    least, data = min(2, max(map(len, last), default=1)), []
    for n, cells in rows.items():
        wrong = [_is_text(cells[p]) for p in sorted(numeric) if p < len(cells)]
        is_data = not any(wrong[:1]) and 2 * sum(wrong) < max(1, len(wrong))
        if is_data and len(cells) >= least and not keys & set(map(name_key, cells)):
            data.append(n)
    if not data:
        raise InputError(f"empty, or no data in its first {SAMPLE_ROWS} lines (see skip_lines).")
    if rows.get(min(sample)) == ["", "0"]:  # pandas's header for an unnamed series
        return data[0], data[0] + 1, ["", "0"]
    # A later row may add a note, but a further number may be half of a decimal comma.
    width = max(len(rows[n]) for n in data if n == data[0] or parse_number(rows[n][-1]) is None)
    top, found = next((n for n in data if any(map(_is_datum, rows[n]))), data[0]), []
    for n in sample.keys() - data:
        names = _as_names(sample[n], separator, width)
        asked = len(keys & set(map(name_key, names)))
        usual = sum(bool(_USUAL_NAME.search(name)) for name in names)
        # The first column may be an index, which pandas leaves unnamed.
        fits = len(names) > max(numeric) and all(names[p] for p in numeric if p)
        split = n in rows or separator in sample[n].replace(" ", "")
        plain = split and len(names) == width > 1 and not any(map(_is_datum, names))
        if 0 < asked == len(keys) or (n < top and (asked or (fits and (usual or plain)))):
            found.append((asked, fits, n < top, usual, n in rows, -abs(n - top), n, names))
    *_, head, names = max(found, default=(0, [str(p + 1) for p in range(width)]))
    # A line with a number, above the header or the data, may be a row that would be lost.
    doubtful = [n for n in data if top <= n < head and n in (head - 1, min(rows))]
    if not head:
        titles = [n for n in rows if n < data[0] and len(rows[n]) == width]
        doubtful = [n for n in titles if any(map(_is_datum, rows[n]))]
    if doubtful:
        raise InputError(f"line {doubtful[0]} may be data or a title. Mend it, or give skip_lines.")
    return head, head + 1 if head else data[0], names


def _as_names(line: str, separator: str, width: int) -> list[str]:
    """A line as a header. A comment need not use the separator, and `time (ms)` is one name."""
    bare = line[mark.end() :] if (mark := _COMMENT.match(line)) else line
    cells, whole = _split(bare, separator), _split(line, separator)
    if mark and separator != " " and whole[0] == "#" and (len(whole) == width or not cells[0]):
        return whole  # a column called `#`
    others = (re.split(other, bare) for other in ("[,;]", r"\s(?![(\[\s])"))
    return next(
        (n for n in (cells, *others) if len(n) == width and (mark or separator == " ")), cells
    )
