"""What a study's axes and values are called in its tables and figures."""

import json
import re
from collections.abc import Mapping
from fractions import Fraction
from pathlib import Path
from typing import Any

from shared.config.overrides import split_key

Label = str | int | float

# The axes that are no key of a scenario.
VARIANT, SETTING, BANDWIDTH = "variant", "setting", "bandwidth_ratio"

_TITLES = {
    BANDWIDTH: "Bandwidth ratio k/n",
    "snr_db": "Mean SNR (dB)",
    "count": "Sensors",
    "fps": "Frames a second",
    "cr": "CR",
    "k_factor_db": "K-factor (dB)",
    "tx_power_dbm": "Transmit power (dBm)",
}
_UNITS = {"db": "dB", "dbm": "dBm", "hz": "Hz", "j": "J", "w": "W", "m": "m", "s": "s"}


def title_of(key: str) -> str:
    """A dotted key in words, with its unit: `fading.doppler_hz` is `Doppler (Hz)`."""
    name = _subject(key)
    *words, last = name.split("_")
    if words and words[-1] != "per" and last in _UNITS:
        last = f"({_UNITS[last]})"
    text = re.sub(r"\bp?snr\b", lambda match: match[0].upper(), " ".join([*words, last]))
    return _TITLES.get(name, text[:1].upper() + text[1:])


def _subject(key: str) -> str:
    parts = split_key(key)
    return parts[-2] if parts[-1] == "kind" and len(parts) > 1 else parts[-1]


def label_of(key: str, value: Any) -> Label:
    """What to call a value that was given no label."""
    if value is None:
        return f"no {_subject(key)}"
    if isinstance(value, Mapping):
        rest = {str(k).lower(): v for k, v in value.items()}
        kind, name, options = (rest.pop(k, None) for k in ("kind", "name", "options"))
        rest |= options if isinstance(options, Mapping) else {}
        words = [str(name or kind)] if name or kind else []
        return " ".join(words + [assignment(str(k), v) for k, v in rest.items()]) or "default"
    if isinstance(value, Path):
        return str(value)
    return value if isinstance(value, int | float | str) else json.dumps(value, default=str)


def assignment(key: str, value: Any) -> str:
    """A key and its value in brief, as in `symbols=12`."""
    label = label_of(key, value)
    return str(label) if value is None else f"{_subject(key)}={spell(key, label)}"


def spell(axis: str, label: Label) -> str:
    """A label as text. A bandwidth ratio is a fraction, as the literature gives it."""
    if isinstance(label, str):
        return label
    if axis == BANDWIDTH and 0 < label < 1:
        fraction = Fraction(label).limit_denominator(100_000)
        if fraction.numerator == 1:
            return str(fraction)
    return f"{label:.10g}"


def with_title(title: str, number: str) -> str:
    """A number that makes sense by itself, as in `Mean SNR 3 dB`."""
    words, unit = (
        match.groups() if (match := re.fullmatch(r"(.*) \((.*)\)", title)) else (title, "")
    )
    return f"{words} {number} {unit}".strip()
