"""Read columns from JSON records, as LoRaWAN servers export them."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from channel.traces.cells import Column, device_columns, find_column, parse_number
from shared.errors import InputError

_BETWEEN = re.compile(r"(?:[\s,\[\]]|(?:#|//|```).*)*+")


def is_json(text: str) -> bool:
    """Whether the first thing in `text`, after any comments, is a record."""
    return bool(re.match(_BETWEEN.pattern + r'\{\s*"', text))


def read_json(text: str, wanted: dict[str, int | str | None]) -> list[Column]:
    """The columns that `wanted` names, and then any that name a device. Each is a dotted path.

    A record is a row, unless it is the only one and lists the rows.
    """
    import pandas

    columns: dict[str, list[tuple[int, int, str]]] = defaultdict(list)
    lines = []
    for row, (line, leaves) in enumerate(_records(text)):
        lines.append(line)
        for path, item, cell in leaves:
            columns[path[1:]].append((row, item, cell))
    names = [*columns]
    paths = [names[find_column(key, name, names)] for key, name in wanted.items()]
    if wraps := len(lines) == 1 and all(columns[path][0][1] >= 0 for path in paths):
        lines *= 1 + max(columns[path][-1][1] for path in paths)
    found = []
    for path in paths + [names[place] for place in device_columns(names)]:
        rows: dict[int, set[str]] = defaultdict(set)
        for row, item, cell in columns[path]:
            rows[item if wraps else row].add(cell)
        if path in paths[1:] and (crowded := [row for row in rows if len(rows[row]) > 1]):
            raise InputError(
                f"line {lines[crowded[0]]}: one record holds several times in '{path}'. Give a "
                "time_column that each record has once, or put all the rows in one list."
            )
        cells = [max(rows.get(row, [""]), key=_height) for row in range(len(lines))]
        found.append(pandas.Series(cells, lines, object, path))
    return found


def _records(text: str) -> Iterator[tuple[int, list[tuple[str, int, str]]]]:
    """Each record's line and leaves. Records may follow each other, or fill an array."""
    decoder = json.JSONDecoder(parse_float=str, parse_int=str, parse_constant=str)
    line, start, end = 1, 0, 0
    while (gap := _BETWEEN.match(text, end)) and gap.end() < len(text):
        line += text.count("\n", start, start := gap.end())
        try:
            record, end = decoder.raw_decode(text, start)
            yield line, list(_leaves(record, "", -1))
        except (ValueError, RecursionError) as error:
            raise InputError(f"line {line}: not valid JSON: {error}.") from None


def _leaves(value: Any, path: str, item: int) -> Iterator[tuple[str, int, str]]:
    """Each value's path, its place in the outermost list that holds it or -1, and its text."""
    if isinstance(value, dict):
        for key, child in value.items():
            yield from _leaves(child, f"{path}.{key}", item)
    elif isinstance(value, list):
        for place, child in enumerate(value):
            yield from _leaves(child, path, place if item < 0 else item)
    elif value is not None:
        yield path, item, str(value).strip()


def _height(cell: str) -> tuple[bool, float, str]:
    """Of a row's values, such as its gateways', the highest counts."""
    return (number := parse_number(cell)) is not None, number or 0, cell
