"""Read a time column as seconds, and refuse one that could mean two things."""

import re

import numpy as np

from channel.traces.cells import parse_number
from channel.traces.table import Column
from channel.traces.units import UNIT_S, unit_of, units_in
from shared.errors import InputError
from shared.signals import Floats

_CLOCK = re.compile(r"(\d{1,5}):(\d\d)(?::(\d\d))?([.,]\d+)?\s*(?:([ap])\.?m\.?)?", re.IGNORECASE)
# The seconds in the first field of a time such as `10:15`, by time_format and by header.
_TWO_FIELD_FORMATS = {"%H:%M": 3600, "%M:%S": 60, "%M:%S.%f": 60}
_TWO_FIELD_NAMES = {"(h+|hours?):(m+|mins?)": 3600, "(m+|mins?):(s+|secs?)": 60}
_DOTTED_CLOCK = re.compile(r"([01]?\d|2[0-3])([.-][0-5]\d){2}([.,]\d+)?")
_LOGGER_DATE = re.compile(r"^(\d{4})[-./](\d\d)[-./](\d\d)[_ T-](\d\d)[-.:](\d\d)[-.:](\d\d)")
_SHORT_DATE = re.compile(r"(\d\d?)[-./](\d\d?)[-./](\d{4}|\d\d)\b")
_GROUPED = re.compile(r"[1-9]\d{0,2}(,\d{3})+(\.\d*)?")


def read_times(column: Column, unit: str | None, date_format: str | None) -> Floats:
    """Seconds from any origin, for a column in which every cell holds a time."""
    if match := re.fullmatch(r"[\d.,]+\s*([^\W\d]+)", column.cells[0]):  # such as `0.5 s`
        bare = [cell.removesuffix(match[1]).rstrip() for cell in column.cells]
        if own := unit_of(match[1]):
            return _numeric(Column(column.name, column.lines, bare), own)
    first = column.cells[0]
    if (
        date_format is None
        and parse_number(first) is not None
        and not re.fullmatch(r"(19|20)\d{12}", first)
    ):
        return _numeric(column, unit)
    if date_format in (None, *_TWO_FIELD_FORMATS) and _CLOCK.fullmatch(first):
        return _clock(column, date_format)
    if date_format is None and all(map(_DOTTED_CLOCK.fullmatch, column.cells)):
        raise column.error(
            0, "may be a clock time or a date. Give time_format, such as '%H.%M.%S' or '%d.%m.%y'."
        )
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
    unit = unit or _find_unit(column, values)
    return np.asarray((values - values[0]) * UNIT_S[unit])


def _find_unit(column: Column, values: Floats) -> str:
    named = units_in(column.name)
    if len(named) == 1 and (stated := next(iter(named))):
        return stated
    if named:
        raise InputError(
            f"column '{column.name}': the name leaves the unit of time unclear. Give time_unit "
            f"({', '.join(UNIT_S)}), time_format for clock times, or else sample_period_s."
        )
    for unit in ("ms", "us", "ns"):
        if 3e8 < values[0] * UNIT_S[unit] < 5e9:  # Unix time from 1980 to 2128
            return unit
    if _may_be_hhmmss(values):
        raise column.error(
            0, "may be seconds or a clock time. Give time_unit: s, or time_format: '%H%M%S'."
        )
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


def _may_be_hhmmss(values: Floats) -> bool:
    """Whether the numbers pass for a GPS's clock times, and would then be spaced otherwise."""
    hours, minutes, seconds = values // 10_000, values // 100 % 100, values % 100
    if values[0] < 100 or hours.max() > 23 or max(minutes.max(), seconds.max()) >= 60:
        return False
    plain, clock = (np.diff(t).round(6) for t in (values, 3600 * hours + 60 * minutes + seconds))
    if np.allclose(plain, clock):
        return False
    # Small round numbers pass too, so they count only if the clock's steps alone are even.
    return bool(hours[0] > 0 or np.ptp(clock) == 0 < np.ptp(plain))


def _clock(column: Column, date_format: str | None) -> Floats:
    name = column.name.lower()
    named = (
        s for f, s in _TWO_FIELD_NAMES.items() if re.search(rf"(?<![a-z:]){f}(?![a-z:])", name)
    )
    lead_s = _TWO_FIELD_FORMATS.get(date_format or "") or next(named, None)
    seconds = []
    for row, cell in enumerate(column.cells):
        if not (match := _CLOCK.fullmatch(cell)):
            raise column.error(row, "is not a clock time like those above it.")
        first, second, third, fraction, half = match.groups()
        scale_s = 3600 if third or half else lead_s
        if scale_s is None or (fraction and not third and scale_s == 3600):
            raise column.error(
                row, "may be h:mm or m:ss. Write h:mm:ss, or give time_format: '%H:%M' or '%M:%S'."
            )
        lead = int(first) % 12 + 12 * (half.lower() == "p") if half else int(first)
        rest_s = int(third or 0) + (parse_number(fraction or "0") or 0)
        seconds.append(scale_s * lead + scale_s // 60 * int(second) + rest_s)
    return _past_midnight(np.array(seconds, dtype=float))


def _past_midnight(seconds: Floats) -> Floats:
    """Times of day start over at midnight. Those that only rise, or reach 25:00, are elapsed."""
    if seconds.max() >= 25 * 3600 or (np.diff(seconds) >= 0).all():
        return seconds
    return np.asarray(np.unwrap(seconds, period=86_400.0))


def _dates(column: Column, date_format: str | None) -> Floats:
    import pandas  # slow to import, and only dates need it

    cells, day_first = column.cells, False
    if date_format is None:
        cells = [_LOGGER_DATE.sub(r"\1-\2-\3 \4:\5:\6", cell) for cell in cells]
        day_first = _is_day_first(column)
    elif date_format in ("%H%M%S", "%H%M%S.%f"):  # saved as a number, it has lost its leading zeros
        parts = (cell.partition(".") for cell in cells)
        cells = [f"{whole:0>6}.{fraction or 0}" for whole, _, fraction in parts]
        date_format = "%H%M%S.%f"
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
    seconds = np.asarray((dates - dates[0]).dt.total_seconds())
    undated = re.fullmatch("([^%]*%[HIMSfp])+[^%]*", date_format or "")
    return _past_midnight(seconds) if undated else seconds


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
