"""Read a time column as seconds, and refuse one that could mean two things."""

import re

import numpy as np

from channel.traces.cells import parse_number
from channel.traces.table import Column
from shared.errors import InputError
from shared.signals import Floats

_UNIT_S = {"s": 1.0, "ms": 1e-3, "us": 1e-6, "ns": 1e-9, "min": 60.0, "h": 3600.0, "day": 86_400.0}
_UNIT_WORDS = {
    "ms": "ms|msecs?|millis(econds?)?",
    "us": "[u\u00b5\u03bc]s|usecs?|micros(econds?)?",
    "ns": "ns|nanos(econds?)?",
    "min": "mins?|minutes?",
    "h": "h|hrs?|hours?",
    "day": "days?",
    "s": "s|secs?|seconds?",
}
_CLOCK = re.compile(r"(\d{1,5}):(\d\d)(?::(\d\d))?([.,]\d+)?\s*(?:([ap])\.?m\.?)?", re.IGNORECASE)
_LOGGER_DATE = re.compile(r"^(\d{4})[-./](\d\d)[-./](\d\d)[_ T-](\d\d)[-.:](\d\d)[-.:](\d\d)")
_SHORT_DATE = re.compile(r"(\d\d?)[-./](\d\d?)[-./](\d{4}|\d\d)\b")
_GROUPED = re.compile(r"[1-9]\d{0,2}(,\d{3})+(\.\d*)?")


def read_times(column: Column, unit: str | None, date_format: str | None) -> Floats:
    """Seconds from any origin, for a column in which every cell holds a time."""
    if match := re.fullmatch(r"[\d.,]+\s*([^\W\d]+)", column.cells[0]):  # such as `0.5 s`
        bare = [cell.removesuffix(match[1]).rstrip() for cell in column.cells]
        if own := _unit_in(match[1]):
            return _numeric(Column(column.name, column.lines, bare), own)
    first = column.cells[0]
    if (
        date_format is None
        and parse_number(first) is not None
        and not re.fullmatch(r"(19|20)\d{12}", first)
    ):
        return _numeric(column, unit)
    if date_format is None and _CLOCK.fullmatch(first):
        return _clock(column)
    return _dates(column, date_format)


def _numeric(column: Column, unit: str | None) -> Floats:
    with_commas = [row for row, cell in enumerate(column.cells) if "," in cell]
    if with_commas and all(_GROUPED.fullmatch(column.cells[row]) for row in with_commas):
        raise column.error(
            with_commas[0], "may hold a decimal comma or thousands. Write it with a point."
        )
    numbers = [parse_number(cell) for cell in column.cells]
    for row, number in enumerate(numbers):
        if number is None or abs(number) > 1e19:
            raise column.error(row, "is not a time like those above it.")
    values = np.array(numbers)
    unit = unit or _unit_in(column.name) or _unit_from_size(column, values)
    return np.asarray((values - values[0]) * _UNIT_S[unit])


def _unit_in(name: str) -> str | None:
    words = re.findall(r"[^\W\d_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower())
    if "of" in words or (
        len(words) > 1 and words[-2] in ("h", "hh", "m", "mm")
    ):  # time of day, h:m:s
        return next((u for u, spelt in _UNIT_WORDS.items() if re.fullmatch(spelt, words[0])), None)
    return next(
        (u for u, spelt in _UNIT_WORDS.items() if any(re.fullmatch(spelt, w) for w in words)), None
    )


def _unit_from_size(column: Column, values: Floats) -> str:
    for unit in ("ms", "us", "ns"):
        if 3e8 < values[0] * _UNIT_S[unit] < 5e9:  # Unix time from 1980 to 2128
            return unit
    serial = 30_000 < values.min() <= values.max() < 60_000 and (values % 1).any()
    if serial or all(
        re.fullmatch(r"(19|20)\d\d[01]\d[0-3]\d(\d{4})?", cell) for cell in column.cells
    ):
        raise column.error(
            0,
            "may be seconds or a date. "
            "Give time_unit (s, or day for a spreadsheet's dates) or time_format.",
        )
    return "s"


def _clock(column: Column) -> Floats:
    seconds = []
    for row, cell in enumerate(column.cells):
        if not (match := _CLOCK.fullmatch(cell)):
            raise column.error(row, "is not a clock time like those above it.")
        hours, minutes, whole, fraction, half = match.groups()
        if whole is None and (fraction or int(hours) > 23):
            raise column.error(
                row, "has no hours. Write h:mm:ss, or give time_format, such as '%M:%S.%f'."
            )
        hour = int(hours) % 12 + 12 * (half.lower() == "p") if half else int(hours)
        seconds.append(
            3600 * hour + 60 * int(minutes) + int(whole or 0) + (parse_number(fraction or "0") or 0)
        )
    return np.asarray(np.unwrap(seconds, period=86_400.0))  # midnight


def _dates(column: Column, date_format: str | None) -> Floats:
    import pandas  # slow to import, and only dates need it

    cells, day_first = column.cells, False
    if date_format is None:
        cells = [_LOGGER_DATE.sub(r"\1-\2-\3 \4:\5:\6", cell) for cell in cells]
        day_first = _is_day_first(column)
    try:
        dates = pandas.to_datetime(
            pandas.Series(cells),
            format=date_format or "mixed",
            dayfirst=day_first,
            utc=True,
            errors="coerce",
        )
    except (ValueError, re.error) as error:
        raise InputError(f"column '{column.name}': cannot read the dates: {error}") from None
    # pandas also takes words such as "now" for dates.
    unread = dates.isna().to_numpy() | [cell.isalpha() for cell in cells]
    if unread.any():
        raise column.error(
            int(unread.argmax()), "is not a time or date. If it is, give time_format."
        )
    return np.asarray((dates - dates[0]).dt.total_seconds())


def _is_day_first(column: Column) -> bool:
    found = (_SHORT_DATE.match(cell) for cell in column.cells)
    dates = {tuple(map(int, match.groups())) for match in found if match}
    day_first, month_first = (any(date[place] > 12 for date in dates) for place in (0, 1))
    two_digit_years = (
        any(date[2] < 100 and date[0] > 12 for date in dates) and len({d[2] for d in dates}) > 1
    )
    if len(dates) > 1 and (day_first == month_first or two_digit_years):
        raise column.error(
            0, "may put the day or the month first. Give time_format, such as '%d/%m/%Y %H:%M'."
        )
    return day_first
