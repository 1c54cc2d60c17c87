"""The unit of time that a column's name states."""

import re

UNIT_S = {"s": 1.0, "ms": 1e-3, "us": 1e-6, "ns": 1e-9, "min": 60.0, "h": 3600.0, "day": 86_400.0}
_UNIT_WORDS = {
    "ms": "ms|msecs?|millis(econds?)?",
    "us": "[u\u00b5\u03bc]s|usecs?|micros(econds?)?",
    "ns": "ns|nanos(econds?)?",
    "min": "mins?|minutes?",
    "h": "h|hrs?|hours?",
    "day": "days?",
    "s": "s|secs?|seconds?",
}
# Words that only look like units: the simulator, a time zone, `time of day`, and a plural's `(s)`.
_NOT_UNITS = re.compile(
    r"\bns[- ]?[23]\b|\bus[/ ](eastern|central|mountain|pacific|alaska|hawaii|arizona)"
    r"|\b(of|since|from|after|past|into|per) (the )?(day|hour|minute|second)\b"
    r"|((?<=second)|(?<=minute)|(?<=hour)|(?<=day))\(s\)"
)
_OTHER_UNITS = re.compile("m|[cdp]s|ticks?|slots?|weeks|months|years|(hh)?(mm)?(ss)?")
# These are also common words and abbreviations, as in `min_time`.
_SHORT_WORDS = ("us", "ns", "min", "h", "hr", "hour", "day")


def unit_of(word: str) -> str | None:
    return next((u for u, spelt in _UNIT_WORDS.items() if re.fullmatch(spelt, word.lower())), None)


def units_in(name: str) -> set[str | None]:
    """The units that a name may mean. None stands for one that is scaled, unknown or doubtful."""
    name = re.sub(r"(?<=[a-z])(?=[A-Z][a-z])|(?<=[a-z]{2})(?=[A-Z])|_", " ", name).lower()
    name = _NOT_UNITS.sub(" ", re.sub(r"\b(time|timestamp)([mun]s)\b", r"\1 \2", name))
    bracketed = [_units(part) for part in re.findall(r"[(\[]([^()\[\]]*)", name)]
    return set().union(*bracketed) or _units(re.sub(r"[(\[][^()\[\]]*", " ", name))


def _units(text: str) -> set[str | None]:
    words = re.findall(r"[^\W_]+", re.sub(r"\bx?(\d+)", r"\1 ", text))
    found: set[str | None] = set()
    for before, word, after in zip(["", *words], words, [*words[1:], ""], strict=False):
        if unit := unit_of(word):
            clear = word not in _SHORT_WORDS or after in ("", "of", "since", "from", "after")
            if clear or (unit in ("us", "ns") and before in ("time", "timestamp", "in")):
                found.add(None if before.isdigit() or after.isdigit() else unit)
            elif word != "day" or not unit_of(after):  # `day_seconds` counts seconds
                found.add(None)
    fraction = re.search(r"tenth|hundredth|thousandth|(centi|deci)sec", text)
    if fraction or (not found and words and _OTHER_UNITS.fullmatch(words[-1])):
        return {None}
    return found
