"""The columns of `frames.csv`. To add one, list it here, and have one role fill it in."""

from typing import Any, NamedTuple

from numpy.typing import NDArray

# Some rows of the records: an array `[frames]` for each column. NaN is an empty cell.
Frames = dict[str, NDArray[Any]]


class Column(NamedTuple):
    """`kind` is str, int, float or bool, and a float is written to `places` decimals.

    The channel sends the attribute of a frame's `Journey` that has the column's name, unless
    the edge's scorer fills it in. A column that is not `stored` feeds only the summary.
    """

    kind: type
    places: int = 0
    by_edge: bool = False
    stored: bool = True
    may_be_empty: bool = False  # though its kind is int


COLUMNS = {
    "node": Column(str, by_edge=True),
    "frame": Column(int),
    "time_s": Column(float, 6),
    "image": Column(str, by_edge=True),
    "snr_db": Column(float, 3),
    "mean_snr_db": Column(float, 3),
    "snr_estimate_db": Column(float, 3),
    "cr": Column(float, 6, by_edge=True),
    "symbols": Column(int),
    "predicted_accuracy": Column(float, 4),
    "status": Column(str),
    "label": Column(str, by_edge=True),
    "prediction": Column(str, by_edge=True),
    "correct": Column(int, by_edge=True, may_be_empty=True),
    "latency_s": Column(float, 7),
    "sinr_db": Column(float, 3),
    "sent_s": Column(float, 7),
    "channel_uses": Column(int),
    "rounds": Column(int),
    "airtime_s": Column(float, 12),
    "compute_energy_j": Column(float, 12),
    "radio_energy_j": Column(float, 12),
    "idle_energy_j": Column(float, 12),
    "x_m": Column(float, 2),
    "y_m": Column(float, 2),
    "group": Column(str, by_edge=True),
    "psnr_db": Column(float, 3, by_edge=True),
    "ssim": Column(float, 4, by_edge=True),
    "payload_bytes": Column(float),
    "papr_db": Column(float, 2),
    "event": Column(int, by_edge=True, may_be_empty=True),
    "asked": Column(int, may_be_empty=True),
    "capped": Column(bool, stored=False),
    # For a delivered frame, what the calibration images score: with no channel, and at the SINR
    # that it met with the longest length and with its own. NaN where the scheme has no table.
    "clean_accuracy": Column(float, by_edge=True, stored=False),
    "best_accuracy": Column(float, by_edge=True, stored=False),
    "expected_accuracy": Column(float, by_edge=True, stored=False),
}
STORED = {name: column for name, column in COLUMNS.items() if column.stored}
# The first format had the columns before `group`. Those after it are empty in such a file, unless
# an older one stands in for them.
FIRST_COLUMNS = list(STORED)[: list(STORED).index("group")]
STAND_INS = {"group": "image"}
