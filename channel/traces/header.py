"""Tell a table's header from the titles and comments around it, and from its data."""

import re
from dataclasses import dataclass, field
from itertools import dropwhile

from channel.traces.cells import (
    COMMENT_MARK,
    MISSING,
    is_comment,
    is_heading,
    is_usual_name,
    name_key,
    parse_number,
)
from channel.traces.rows import SAMPLE_ROWS, Row
from shared.errors import InputError

# Split at its spaces, a title such as `SNR against time` looks like a header.
_PROSE = frozenset({"against", "and", "log", "of", "over", "trace", "versus", "vs"})


@dataclass
class Header:
    """The data is all that follows `line`. `names` is empty if the table has no header."""

    line: int
    width: int
    names: list[str] = field(default_factory=list)
    units: list[str] = field(default_factory=list)
    cells: list[str] = field(default_factory=list)  # as in the file, which may repeat them


def find_header(sample: list[Row], separator: str | None, wanted: list[str]) -> Header:
    """`sample` is the first rows that hold anything, and `wanted` the columns asked for by name."""
    line, cells = sample[0]
    if len(cells) > 1 and cells == ["", *map(str, range(len(cells) - 1))]:
        return Header(line, len(cells), cells, cells=cells)  # pandas numbers unnamed columns
    data = _data_rows(sample)
    start, model = data[0][0], data[-1][1]
    # A later row may add a note, but a further number may be half of a decimal comma.
    width = max(len(c) for line, c in data if line == start or _kind(c[-1]) != "number")
    keys = set(map(name_key, wanted))
    names = {line: _names(cells, separator, width) for line, cells in sample}
    for line, cells in sample:
        spaced = separator == " " or len(names[line]) > len(cells)
        if keys and spaced and (_PROSE - keys) & set(map(name_key, names[line])):
            names[line] = []
    matches = {line: len(keys & set(map(name_key, names[line]))) for line in names}
    head = [row for row in sample if row[0] < start]
    if most := max(matches.values()):
        named = [row for row in sample if matches[row[0]] == most]
        found = [row for row in named if row[0] < start] or named[:1]
    else:
        found = [row for row in head if _may_name(row[1], names[row[0]], model, separator)]
        found = [row for row in found if not _is_units(row[1])] or found
    if not found:
        titles = [line for line, cells in head if _is_title(cells, model)]
        below = [line for line, _ in sample if titles and line > titles[-1]]
        return Header(below[0] - 1 if below else 0, width)

    # Only comments come between a header and its data.
    plain = max((line for line, cells in found if not is_comment(cells)), default=0)
    line, cells = max(
        (row for row in found if row[0] >= plain),
        key=lambda row: (sum(map(is_usual_name, names[row[0]])), row[0] == plain, row[0]),
    )
    doubtful = [row[0] for row in data if row[0] < line and _is_like(row[1], model)]
    if not most and line == plain and "number" in map(_kind, cells):
        doubtful.append(line)
    if doubtful:
        raise InputError(
            f"line {doubtful[0]} may be data or a title. "
            "Put the header above all data, and a # before a title."
        )
    header = Header(line, len(names[line]), names[line], cells=cells)
    if separator != " " and len(cells) > width and COMMENT_MARK.fullmatch(cells[0]):
        _check_mark(header, keys)
    after = next((row for row in sample if row[0] > line and not is_comment(row[1])), None)
    if after and _is_units(after[1]):
        header.line, header.units = after
    return header


def _kind(cell: str) -> str:
    if cell.casefold() in MISSING:
        return "missing"
    if parse_number(cell) is not None:
        return "number"
    return "time" if re.fullmatch(r"\d[\d\W_]*|\d.*\d:\d\d.*", cell) else "word"


def _data_rows(sample: list[Row]) -> list[Row]:
    """Rows with numbers, less titles such as `Interval,1` or a year. At least one is returned."""
    rows = [row for row in sample if not is_comment(row[1])]
    numeric = [row for row in rows if "number" in map(_kind, row[1])]
    if not numeric and not (numeric := [row for row in rows if "missing" in map(_kind, row[1])]):
        raise InputError(f"no numbers in the first {SAMPLE_ROWS} rows. Is this a text table?")
    numeric = [row for row in numeric if len(row[1]) > 1] or numeric
    rest = list(dropwhile(lambda row: _kind(row[1][0]) == "word", numeric))
    return rest if rest and all(_kind(cells[0]) != "word" for _, cells in rest) else numeric


def _names(cells: list[str], separator: str | None, width: int) -> list[str]:
    """A row read as a header. A lone `#` is a column's name if the data has a column for it."""
    is_name = separator != " " and len(cells) <= width and COMMENT_MARK.fullmatch(cells[0])
    if is_comment(cells) and not is_name:
        first = COMMENT_MARK.sub("", cells[0], count=1)
        cells = [first, *cells[1:]] if first else cells[1:]
        # A comment need not use the data's separator.
        for other in (r"\s*[,;]\s*", r"\s+(?![(\[])"):
            if len(cells) != width == len(split := re.split(other, " ".join(cells))):
                return split
    if separator == " " and len(cells) > width:  # such as `time (ms)`
        return re.split(r" (?![(\[])", " ".join(cells))
    return cells


def _may_name(cells: list[str], names: list[str], model: list[str], separator: str | None) -> bool:
    """Whether a row has the shape of a header for data like `model`."""
    if _is_padded_title(cells, model):
        return False
    kinds = list(map(_kind, model))
    values = {"number", "time"} if "number" in kinds else {"missing", "time"}
    if not any(_kind(n) == "word" and k in values for n, k in zip(names, kinds, strict=False)):
        return False
    usual = any(map(is_usual_name, names))
    filled = max((p + 1 for p, kind in enumerate(kinds) if kind == "number"), default=1)
    fits = len(names) == len(model) if separator == " " else len(names) >= filled
    if is_comment(cells):
        return fits and (usual or (separator != " " and len(cells) >= len(names) > 1))
    return fits or (usual and len(names) > 1)


def _is_title(cells: list[str], model: list[str]) -> bool:
    ragged = len(cells) != len(model) and _kind(cells[0]) in ("word", "time")
    return ragged or _is_padded_title(cells, model)


def _is_padded_title(cells: list[str], model: list[str]) -> bool:
    """A spreadsheet saves a title with as many cells as the table has."""
    alone = len(cells) > 1 and not any(cells[1:]) and not is_heading(cells[0])
    return alone and _kind(cells[0]) == "word" != _kind(model[0])


def _is_like(cells: list[str], model: list[str]) -> bool:
    pairs = zip(map(_kind, cells), map(_kind, model), strict=False)
    return _kind(cells[0]) != "word" and all(a == b or "missing" in (a, b) for a, b in pairs)


def _check_mark(header: Header, keys: set[str]) -> None:
    """Rows one cell short of `#,a,b` have no column for the `#`, or leave out an empty last one."""
    last = header.names[-1]
    if not is_usual_name(last) and name_key(last) not in keys:
        raise InputError(
            f"line {header.line} has more cells than the rows below, so '{header.cells[0]}' may "
            "be a column or mark a comment. Give that column a name, or remove the mark."
        )


def _is_units(cells: list[str]) -> bool:
    named = any(cell.strip("[]()").casefold() in ("db", "dbm", "s", "sec", "ms") for cell in cells)
    return named and all(parse_number(cell) is None for cell in cells)
