"""Read columns from a text table. Where its layout is in doubt, name the key that settles it."""

import csv
import io
import re
from collections import Counter
from itertools import islice
from typing import Any

import numpy as np

from channel.traces.cells import (
    MISSING,
    Column,
    device_columns,
    find_column,
    name_key,
    parse_number,
    refuse,
)
from shared.config.schema.links import TraceLink
from shared.errors import InputError

MAX_CELLS = 100_000_000
SAMPLE_ROWS = 200
_ONE_COLUMN = "\x1f"
_COMMENT = re.compile(r'"?(#(?!n/a|[\w/]+[!?])|%|//|```)[#%/\s]*', re.IGNORECASE)
_USUAL_NAME = re.compile(r"time|si?nr|rssi|rsrp|noise|millis|\w_|^(t|ms)\b", re.IGNORECASE)
_UNITS = re.compile(r"\b(dbm?|m?s|sec|seconds)\b", re.IGNORECASE)
_TIME = re.compile(r"\d[\d\W_]*[a-z\u00b5]{0,3}|(?=\d).*\d:\d\d.*")


def read_table(text: str, spec: TraceLink, wanted: dict[str, int | str | None]) -> list[Column]:
    """The columns that `wanted` names, and then any that name a device."""
    lines = [line.strip(" \ufeff") for line in ["", *text.split("\n")]]  # `lines[1]` is line 1
    filled = (row for row in enumerate(lines) if row[0] > spec.skip_lines and row[1].strip(",;|\t"))
    sample = dict(islice(filled, SAMPLE_ROWS))
    separator = spec.separator or _find_separator(list(sample.values()), spec)
    keys = {name_key(name) for name in wanted.values() if isinstance(name, str)}
    head, start, names = _find_header(sample, separator, keys)
    # The last line between the header and the data gives the units.
    above = max((n for n in sample if n < start and not _COMMENT.match(sample[n])), default=0)
    units = _split(lines[above], separator) if 0 < head < above else []
    first, header = max(head, above) + 1 if head else start, lines[head]
    kept = [bool(line and line != header and not _COMMENT.match(line)) for line in lines]
    kept[:first] = [False] * first
    table = _parse(lines, np.array(kept), separator, len(names))
    used = (table != "").to_numpy()

    places = [find_column(key, name, names) for key, name in wanted.items() if name is not None]
    if spec.column is None:
        if len(others := set(np.flatnonzero(used.any(0))) - set(places)) != 1:
            raise InputError(f"give 'column', one of: {', '.join(names)}.")
        places.insert(0, int(others.pop()))
    if len(set(places)) < len(places):
        raise InputError("column and time_column are the same column.")
    if separator == " ":
        refuse(table[0].rename(names[0]), ~used[:, -1], "starts a row that lacks a cell.")
    if spec.time_column is not None:
        table = table[used.any(1)]
    elif len(names) > 1:  # A row of empty cells takes up a period, unless no data follows.
        table = table[np.logical_or.accumulate(used.any(1)[::-1])[::-1]]
        alone = table[0][~used[: len(table), 1:].any(1)].rename(names[0])
        refuse(
            alone,
            alone.map(_is_text) & ~alone.str.contains(r"\d"),
            "is no row of the table. Put a # before it.",
        )
    else:
        steps = np.diff([head or start - 1, *table.index])
        if steps.max(initial=1) > 1 and not (
            len(steps) > 2 and steps[0] <= steps[1:].min() == steps.max()
        ):
            blank = [n for n in range(first, table.index[-1]) if not lines[n]]
            refuse(
                table.reindex(blank, fill_value="")[0].rename(names[0]),
                [True] * len(blank),
                "is blank. Write NaN for a missing value, or remove the line.",
            )
    places += device_columns(names)
    return [
        table[p].str.strip().rename(" ".join([names[p], *units[p : p + 1]]).strip()) for p in places
    ]


def _parse(lines: list[str], kept: Any, separator: str, width: int) -> Any:
    """The `kept` lines as a DataFrame of text, indexed by line."""
    import pandas  # slow to import, and most scenarios have no trace

    if width * len(lines) > MAX_CELLS:
        raise InputError(f"more than the limit of {MAX_CELLS:,} cells.")
    ends = separator + " \t"
    body = "".join(
        f"{line.rstrip(ends) * keep}\n" for line, keep in zip(lines, kept.tolist(), strict=True)
    )
    try:
        table = pandas.read_csv(
            io.StringIO(body),
            sep=separator,
            names=range(width),
            dtype=object,
            na_filter=False,
            skip_blank_lines=False,
            skipinitialspace=True,
        )
    except ValueError as error:
        found = re.search(r"line (\d+), saw (\d+)|row (\d+)", str(error))
        if found and found[1]:
            raise InputError(
                f"line {int(found[1]) - 1} has {found[2]} cells, not {width}."
            ) from None
        raise InputError(
            f"line {found[3]}: is a quote left open?" if found else str(error)
        ) from None
    if len(table) < len(lines):  # Quoted cells hold line ends.
        text = table.agg("\0".join, axis=1)
        table.index += text.str.count("\n").cumsum().shift(fill_value=0).to_numpy()
        rows = text.str.contains(
            rf"\n[^\n\0]*(?:\d{re.escape(separator)}|{re.escape(separator)} ?-?\d)"
        )
        refuse(table[0].rename(1), rows, "starts a row that holds the next. Is a quote left open?")
    return table[kept[table.index]]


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
    """The header's line or 0, the first line of data, and the columns' names.

    Data starts with a number, and has mostly numbers, where the later rows do. The header holds the
    most names asked for, or else the most usual ones. Failing both, it is the line above the data.
    """
    rows = {n: _split(line, separator) for n, line in sample.items() if not _COMMENT.match(line)}
    last = list(rows.values())[len(rows) // 2 :]
    counts = Counter(p for cells in last for p, cell in enumerate(cells) if _is_datum(cell))
    texts = Counter(p for cells in last for p, cell in enumerate(cells) if _is_text(cell))
    numeric = [p for p in counts if counts[p] > 9 * texts[p]] or list(counts) or [0]
    least = min(2, max(map(len, last), default=1))
    data = []
    for n, cells in rows.items():
        expected = [cells[p] for p in sorted(numeric) if p < len(cells)] or [""]
        words, numbers = sum(map(_is_text, expected)), sum(map(_is_datum, expected))
        is_data = not _is_text(expected[0]) and words < max(1, numbers)
        if is_data and len(cells) >= least and not keys & set(map(name_key, cells)):
            data.append(n)
    if not data:
        raise InputError(
            f"empty, or with no data in its first {SAMPLE_ROWS} lines (see skip_lines)."
        )
    if rows.get(min(sample)) == ["", "0"]:  # pandas's header for an unnamed series
        return data[0], data[0] + 1, ["", "0"]
    # A later row may add a note, but a further number may be half of a decimal comma.
    width = max(len(rows[n]) for n in data if n == data[0] or parse_number(rows[n][-1]) is None)
    top = next((n for n in data if any(map(_is_datum, rows[n]))), data[0])
    found = []
    for n in sample.keys() - data:
        names = _as_names(sample[n], separator, width)
        asked = len(keys & set(map(name_key, names)))
        usual = sum(bool(_USUAL_NAME.search(name)) for name in names)
        fits = len(names) > max(numeric) and all(names[p] for p in numeric)
        split = n in rows or separator in sample[n].replace(" ", "")
        plain = split and len(names) == width > 1 and not any(map(_is_datum, names))
        if 0 < asked == len(keys) or (n < top and (asked or (fits and (usual or plain)))):
            found.append((asked, fits, n < top, usual, n in rows, -abs(n - top), n, names))
    *_, head, names = max(found, default=(0, [str(p + 1) for p in range(width)]))
    start = next((n for n in data if n > head), head + 1)
    # A line with a number, just above the header or the data, may be a row that would be lost.
    doubtful = [n for n in data if top <= n < head and n in (head - 1, min(rows))]
    for n in (n for n in rows if head < n < start and (head or len(rows[n]) == width)):
        if any(map(_is_datum, rows[n])) or (head and not _UNITS.search(sample[n])):
            doubtful.append(n)
    if doubtful:
        raise InputError(
            f"line {doubtful[0]} may be data or a title. Correct it, or give skip_lines."
        )
    return head, start, names


def _as_names(line: str, separator: str, width: int) -> list[str]:
    """A line as a header. A comment need not use the separator, and `time (ms)` is one name."""
    bare = line[mark.end() :] if (mark := _COMMENT.match(line)) else line
    cells, whole = _split(bare, separator), _split(line, separator)
    if (
        mark
        and separator != " "
        and not whole[0].strip("#%/")
        and (len(whole) == width or not cells[0])
    ):
        return whole  # a column called `#`
    others = (re.split(other, bare) for other in ("[,;]", r"\s(?![(\[\s])"))
    return next(
        (n for n in (cells, *others) if len(n) == width and (mark or separator == " ")), cells
    )
