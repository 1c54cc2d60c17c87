"""Read a time column as seconds, and refuse one that could mean two things."""

import re

import numpy as np

from channel.traces.cells import Column, parse_number, refuse
from shared.errors import InputError
from shared.signals import Floats

_UNITS = {
    "s": (1.0, "s|secs?|seconds?"),
    "ms": (1e-3, "(time(stamp)?)?ms|msecs?|millis(econds?)?"),
    "us": (1e-6, "(time(stamp)?)?[u\u00b5\u03bc]s|usecs?|micros(econds?)?"),
    "ns": (1e-9, "(time(stamp)?)?ns|nanos(econds?)?"),
    "min": (60.0, "mins?|minutes?"),
    "h": (3600.0, "h|hrs?|hours?"),
    "day": (86_400.0, "days?"),
}
# Words that only look like units: the simulator, a time zone, `time of day`, and a plural's `(s)`.
_NOT_UNITS = (
    r"\bns[- ]?[23]\b|\bus/\w+|\b(of|since|from|after|past|per) (the )?(day|hour|minute)\b"
    r"|\bday (?=sec|start)|(?<=ute|our|day)\(s\)"
)
# A scaled unit, an unknown one, or a word that need not be one, as in `min_time`.
_UNCLEAR = (
    r"\b\d+ ?([mun]?s|m?sec\w*|mi\w+)\b|\bx\d|(ten|hundred|thousand)th|(centi|deci)sec"
    r"|\b([cdp]s|m|mm|ss|hhmm\w*|ticks?|slots?|weeks|months|years)\W*$"
    r"|(?<!time )(?<!stamp )\b(us|ns|min|h|hr|hour|day) (?!of|since|from|after)\w"
)
_CLOCK = re.compile(
    r"^(\d{1,5}):(\d\d)(?::(\d\d))?(?:[.,](\d+))?\s*(?:([ap])\.?m\.?)?$", re.I | re.A
)
_LOGGER_DATE = r"^(\d{4})[-./](\d\d)[-./](\d\d)[_ T-](\d\d)[-.:](\d\d)[-.:](\d\d)"
_WHOLE_MINUTES_S = (60, 120, 180, 300, 600, 900, 1200, 1800, 3600)


def read_times(column: Column, unit: str | None, time_format: str | None) -> Floats:
    """Seconds from any origin, for a column in which every cell holds a time."""
    first = column.iloc[0]
    if (match := re.fullmatch(r"[\d.,]+\s*([^\W\d]+)", first)) and (own := _units_in(match[1])):
        return _numeric(column.str.removesuffix(match[1]), own.pop())  # such as `0.5 s`
    if not (time_format or parse_number(first) is None or re.fullmatch(r"(19|20)\d{12}", first)):
        return _numeric(column, unit)
    if time_format in (None, "%H:%M", "%M:%S", "%M:%S.%f") and _CLOCK.fullmatch(first):
        return _past_midnight(_clock(column, time_format))
    seconds = _dates(column, time_format)
    undated = re.fullmatch("([^%]*%[HIMSfp])+[^%]*", time_format or "")
    return _past_midnight(seconds) if undated else seconds


def _numeric(column: Column, unit: str | None) -> Floats:
    advice = "may hold thousands or a fraction. Write thousands plainly, and fractions as in 1.5."
    for mark in (",", r"\."):
        marked = [cell for cell in column.tolist() if mark[-1] in cell]
        if all(re.fullmatch(rf"[1-9]\d{{0,2}}({mark}\d{{3}})+([.,]\d*)?", c) for c in marked):
            # A program that pads a fraction with zeros gives every number one.
            padded = len(marked) < len(column) and any(c.endswith("0") for c in marked)
            refuse(column, column.isin(marked[:1]) & (mark == "," or padded), advice)
    values = np.array(list(map(parse_number, column.tolist())), dtype=float)
    refuse(column, ~(abs(values) <= 1e19), "is not a time like those above it.")
    return np.asarray((values - values[0]) * _UNITS[unit or _find_unit(column, values)][0])


def _units_in(text: str) -> set[str]:
    words = re.findall(r"[^\W\d]+", text)
    return {u for u, (_, spelt) in _UNITS.items() for word in words if re.fullmatch(spelt, word)}


def _find_unit(column: Column, values: Floats) -> str:
    """The unit that the name states, or that of Unix time, or seconds if nothing else is likely."""
    name = re.sub(r"(?<=[a-z])(?=[A-Z][a-z])|(?<=[a-z]{2})(?=[A-Z])|_", " ", column.name).lower()
    name = re.sub(_NOT_UNITS, "", name)
    name = next((part for part in re.findall(r"[(\[](.*?)[)\]]", name) if _units_in(part)), name)
    unclear = len(named := _units_in(name)) > 1 or re.search(_UNCLEAR, name)
    refuse(column, bool(unclear), f"has an unclear unit. Give time_unit ({', '.join(_UNITS)}).")
    unix = [unit for unit in ("s", "ms", "us", "ns") if 3e8 < values[0] * _UNITS[unit][0] < 5e9]
    if named or unix:
        return [*named, *unix][0]
    hours, minutes, seconds = values // 10_000, values // 100 % 100, values % 100
    if values[0] >= 100 and hours.max() < 24 and max(minutes.max(), seconds.max()) < 60:
        plain, clock = np.diff([values, 3600 * hours + 60 * minutes + seconds]).round(6)
        likely = (plain != clock).any() and (hours[0] or np.ptp(clock) == 0 < np.ptp(plain))
        refuse(column, likely, "may be a clock time. Give time_unit: s, or time_format: '%H%M%S'.")
    serial = 30_000 < values.min() <= values.max() < 60_000 and (values % 1).any()
    dated = serial or all(re.fullmatch(r"(19|20)\d\d[01]\d[0-3]\d(\d{4})?", c) for c in column)
    refuse(column, dated, "may be a date. Give time_unit (s, or day) or time_format.")
    step = np.median(steps) if len(steps := np.diff(np.unique(values))) else 0
    long = step > 30 and step not in _WHOLE_MINUTES_S
    refuse(column, long, f"starts steps of {step:g}, which may be s or ms. Give time_unit.")
    return "s"


def _clock(column: Column, time_format: str | None) -> Floats:
    """Clock times or elapsed times, which may pass 24 hours or 60 minutes."""
    form = (time_format or column.name).lower().replace("%", "")
    hours = bool(re.search(r"(?<![a-z:])(h+|hours?):(m+|mins?)(?![a-z:])", form))
    minutes = bool(re.search(r"(?<![a-z:])(m+|mins?):(s+|secs?)(?![a-z:])", form))
    parts = column.str.extract(_CLOCK)
    refuse(column, parts[0].isna(), "is not a clock time like those above it.")
    first, second, third = parts[[0, 1, 2]].to_numpy(float).T
    digits, twelve = parts[[3, 4]].notna().to_numpy().T
    fraction = ("." + parts[3]).to_numpy(float)
    hourly = ~np.isnan(third) | twelve | (hours & ~digits)
    refuse(
        column, ~(hourly | minutes), "may be h:mm or m:ss. Give time_format: '%H:%M' or '%M:%S'."
    )
    first = np.where(twelve, first % 12 + 12 * parts[4].isin(["p", "P"]), first)
    whole = (60 * first + second) * np.where(hourly, 60, 1)
    return np.asarray(whole + np.nan_to_num(third) + np.nan_to_num(fraction))


def _past_midnight(seconds: Floats) -> Floats:
    """Times of day start over at midnight. Those that only rise, or reach 25:00, are elapsed."""
    elapsed = seconds.max() >= 25 * 3600 or (np.diff(seconds) >= 0).all()
    return seconds if elapsed else np.asarray(np.unwrap(seconds, period=86_400.0))


def _dates(column: Column, time_format: str | None) -> Floats:
    import pandas

    cells, day_first = column, time_format is None and _is_day_first(column)
    if time_format is None:
        cells = column.str.replace(_LOGGER_DATE, r"\1-\2-\3 \4:\5:\6", regex=True)
    elif time_format in ("%H%M%S", "%H%M%S.%f"):  # saved as a number, it has lost its leading zeros
        cells = pandas.to_numeric(column, errors="coerce").map("{:013.6f}".format)
        time_format = "%H%M%S.%f"
    try:
        dates = pandas.to_datetime(
            cells, format=time_format or "mixed", dayfirst=day_first, utc=True, errors="coerce"
        )
    except (ValueError, re.error) as error:
        raise InputError(f"column '{column.name}': cannot read the dates: {error}") from None
    unread = dates.isna() | column.str.isalpha()  # pandas takes "now" for a date
    if time_format is None:  # and gives a bare clock time today's date
        refuse(column, column.str.fullmatch(_CLOCK), "has no date, unlike the times above it.")
    refuse(column, unread, "is not a time or date. If it is, give time_format.")
    return np.asarray((dates - dates.iloc[0]).dt.total_seconds())


def _is_day_first(column: Column) -> bool:
    dotted = all(re.fullmatch(r"([01]?\d|2[0-3])([.-][0-5]\d){2}([.,]\d+)?", c) for c in column)
    refuse(column, dotted, "may be a time or a date. Give time_format: '%H.%M.%S' or '%d.%m.%y'.")
    found = map(re.compile(r"(\d\d?)[-./](\d\d?)[-./](\d{4}|\d\d)\b").match, column.tolist())
    dates = {tuple(map(int, match.groups())) for match in found if match}
    day_first, month_first = (any(date[place] > 12 for date in dates) for place in (0, 1))
    year_first = day_first and len({date[2] for date in dates if date[2] < 100}) > 1
    unclear = len(dates) > 1 and (day_first == month_first or year_first)
    refuse(column, unclear, "may put the day or the month first. Give time_format, as '%d/%m/%Y'.")
    return day_first
