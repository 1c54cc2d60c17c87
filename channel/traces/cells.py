"""A log's columns, and what their cells hold: a number, a missing value, or text."""

import re
from typing import Any

import numpy as np

from shared.errors import InputError

Column = Any  # a pandas Series of text, named as in the file and indexed by line

MAX_ROWS = 5_000_000
MISSING = {"", "-", "--", "\u2013", "\u2014", "?", "na", "n/a", "nan", "null", "none"}
MISSING |= {"#n/a", "#div/0!", "#value!", "#ref!", "#num!", "#name?", "#null!"}
_NUMBER = re.compile(r"([-+]?((\d+([.,]\d*)?|[.,]\d+)(e[-+]?\d+)?|inf(inity)?))\s*(dbm?)?")
_DEVICE = re.compile(r"(dev|device|node|mote|sensor)(id|eui|name)|device|node|mote|imei")


def refuse(column: Column, wrong: Any, problem: str) -> None:
    """Show the first cell for which `wrong` is true, if there is one."""
    if np.any(wrong):
        line, cell = column.index[row := np.argmax(wrong)], column.iloc[row]
        raise InputError(f"line {line}, column '{column.name}': '{cell:.60}' {problem}")


def parse_number(cell: str) -> float | None:
    """A number with a decimal point or comma, and perhaps `dB` or `dBm` after it."""
    match = _NUMBER.fullmatch(cell.lower().replace("\u2212", "-"))
    return float(match[1].replace(",", ".")) if match else None


def name_key(name: object) -> str:
    """What two spellings of a column's name share."""
    return re.sub(r"[\s_]", "", str(name).lstrip("#%/").casefold())


def find_column(key: str, wanted: int | str | None, names: list[str]) -> int:
    """The place of a number from 1, a name, or the end of a dotted name. `key` asked for it."""
    if isinstance(wanted, int) and 1 <= wanted <= len(names):
        return wanted - 1
    keys, name = dict(enumerate(map(name_key, names))), name_key(wanted)
    places = [p for p in keys if keys[p] == name] or [
        p for p in keys if keys[p].endswith(f".{name}")
    ]
    if len(places) != 1:
        problem = f"{len(places)} columns are named" if places else "no column"
        choices = ", ".join(filter(None, names))
        raise InputError(f"{problem} '{wanted}'. Give '{key}' one of: {choices:.2000}.")
    return places[0]


def device_columns(names: list[str]) -> list[int]:
    """The places of the columns that, by their names, tell which device a row is from."""
    return [p for p, name in enumerate(names) if _DEVICE.fullmatch(name_key(name).split(".")[-1])]
