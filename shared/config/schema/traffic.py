"""When a camera trap wakes and fires, and which classes it sees."""

import re
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, Field

from shared.config.schema.base import Seconds, Section, Share

DAY_S, HOUR_S = 86_400.0, 3600.0
Span = tuple[float, float]


class Triggers(Section):
    """A motion sensor fires at random, and each trigger takes a burst of frames of one visit."""

    per_day: float = Field(gt=0, description="The mean count, all of it within `awake_hours`.")
    burst: int = Field(1, ge=1, le=1000, description="Frames for each trigger.")
    gap_s: float = Field(1.0, ge=1e-5, le=DAY_S, description="Between the frames of a burst.")
    pause_s: Seconds = Field(0.0, description="After a burst, before the next trigger can come.")

    @property
    def busy_s(self) -> float:
        """From a trigger until the next can come."""
        return self.burst * self.gap_s + self.pause_s


def _read_clock(value: Any) -> Any:
    if isinstance(value, str) and (match := re.fullmatch(r"(\d\d?):([0-5]\d)", value.strip())):
        return int(match[1]) + int(match[2]) / 60
    if isinstance(value, str | bool):
        raise ValueError(f"'{value}' is no time of day. Give hours, as in 18.5 or 18:30")
    return value


def _read_spans(value: Any) -> Any:
    bare = isinstance(value, list | tuple) and value and not isinstance(value[0], list | tuple)
    return [value] if bare else value


def _check_spans(spans: list[Span]) -> list[Span]:
    if any(begin == end or (begin, end) == (24, 0) for begin, end in spans):
        raise ValueError("a span [from, to] must not end when it starts. A whole day is [0, 24]")
    return spans


Hour = Annotated[float, Field(ge=0, le=24), BeforeValidator(_read_clock)]
Hours = Annotated[
    list[tuple[Hour, Hour]],
    Field(max_length=24),
    BeforeValidator(_read_spans),
    AfterValidator(_check_spans),
]


def daily_naps(awake_hours: list[Span]) -> list[Span]:
    """The spans of one day, in seconds from midnight, that lie outside `awake_hours`."""
    spans = [(begin, end) for begin, end in awake_hours if begin < end]
    spans += [part for begin, end in awake_hours if begin > end for part in ((0, end), (begin, 24))]
    return gaps([(HOUR_S * b, HOUR_S * e) for b, e in spans if b < e], 0, DAY_S) if spans else []


def gaps(spans: list[Span], from_s: float, to_s: float) -> list[Span]:
    """The parts of `[from_s, to_s)` that no span covers, in order."""
    found = []
    for begin_s, end_s in sorted([*spans, (to_s, float("inf"))]):
        if begin_s > from_s:
            found.append((from_s, begin_s))
        from_s = max(from_s, end_s)
    return found


def _check_mix(mix: dict[str, float]) -> dict[str, float]:
    if (total := sum(mix.values())) > 1 + 1e-6:
        raise ValueError(f"the shares add up to {total:g}, which is more than 1")
    return mix


Mix = Annotated[dict[str, Share], AfterValidator(_check_mix)]
