"""Read columns from JSON records, as LoRaWAN servers export them."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from channel.traces.cells import Column, find_column, parse_number
from shared.errors import InputError

_BETWEEN = re.compile(r"(?:[\s,\[\]]|(?:#|//|```).*)*+")


def is_json(text: str) -> bool:
    """Whether the first thing in `text`, after any comments, is a record."""
    return bool(re.match(_BETWEEN.pattern + r'\{\s*"', text))


def read_json(text: str, wanted: dict[str, int | str | None]) -> list[Column]:
    """Records may follow each other, or fill an array. Their dotted paths are the columns."""
    import pandas

    decoder = json.JSONDecoder(parse_float=str, parse_int=str, parse_constant=str)
    columns: dict[str, dict[int, str]] = defaultdict(dict)
    lines, start, end = [1], 0, 0
    while (gap := _BETWEEN.match(text, end)) and gap.end() < len(text):
        lines.append(lines[-1] + text.count("\n", start, start := gap.end()))
        try:
            record, end = decoder.raw_decode(text, start)
            for path, cell in _leaves(record, ""):
                columns[path[1:]][len(lines) - 2] = cell
        except (ValueError, RecursionError) as error:
            raise InputError(f"line {lines[-1]}: not valid JSON: {error}.") from None
    paths = [[*columns][find_column(key, name, [*columns])] for key, name in wanted.items()]
    rows = range(len(lines) - 1)
    return [
        pandas.Series([columns[p].get(r, "") for r in rows], lines[1:], object, p) for p in paths
    ]


def _leaves(value: Any, path: str) -> Iterator[tuple[str, str]]:
    """Each path and its value. Of a list's values, such as gateways', the highest is last."""
    if isinstance(value, dict):
        for key, item in value.items():
            yield from _leaves(item, f"{path}.{key}")
    elif isinstance(value, list):
        leaves = (leaf for item in value for leaf in _leaves(item, path))
        yield from sorted(
            leaves, key=lambda leaf: ((n := parse_number(leaf[1])) is not None, n or 0)
        )
    elif value is not None:
        yield path, str(value).strip()
