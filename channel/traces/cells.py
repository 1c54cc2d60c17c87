"""What a cell of a text table holds: a number, a missing value, or a name."""

import re

_SPREADSHEET_ERRORS = ("#n/a", "#div/0!", "#value!", "#ref!", "#num!", "#name?", "#null!")
MISSING = frozenset(
    {
        "",
        "-",
        "--",
        "\u2013",
        "\u2014",
        "?",
        "na",
        "n/a",
        "nan",
        "null",
        "none",
        *_SPREADSHEET_ERRORS,
    }
)
COMMENT_MARK = re.compile(r"(#|%|//)[#%/\s]*")

_NUMBER = re.compile(
    r"([-+]?(?:\d+[.,]?\d*|[.,]\d+)(?:e[-+]?\d+)?)\s*(dbm|db)?", re.IGNORECASE | re.ASCII
)


def parse_number(cell: str) -> float | None:
    """A number with a decimal point or comma, and perhaps `dB` or `dBm` after it."""
    match = _NUMBER.fullmatch(cell.replace("\u2212", "-"))
    return float(match[1].replace(",", ".")) if match else None


def is_comment(cells: list[str]) -> bool:
    return bool(COMMENT_MARK.match(cells[0])) and cells[0].casefold() not in MISSING


def name_key(name: str) -> str:
    """What two spellings of a column's name share."""
    return re.sub(r"[\s_]", "", name.lstrip("#%/").casefold())


def is_usual_name(name: str) -> bool:
    """Whether this is the kind of name that a trace's columns have."""
    return bool(re.search(r"time|si?nr|rssi|rsrp|noise|millis|\w_|^(t|ms)\b", name, re.IGNORECASE))


def is_heading(text: str) -> bool:
    """Whether a line above one column is its name, such as `SNR (dB)`, rather than a title."""
    word = re.fullmatch(r"(\S+)( dbm?| [(\[].*)?", text, re.IGNORECASE)
    return bool(word and is_usual_name(word[1]))
