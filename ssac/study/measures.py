"""What a study measures. A measure in `MEASURES` is a column of its tables, with an interval."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

from shared.errors import InputError, suggest
from ssac.study.intervals import Estimate

# A DataFrame of sums over frames, indexed by `KEYS`. It has the columns of `SUMMED`, and `frames`,
# `delivered`, `not_silent`, `energy_j`, and those of `boards.spread`.
# For each of `OPTIONAL`, `has_NAME` counts the frames that have it.
Sums = Any
KEYS = ["seed", "group", "image", "label"]
ENERGIES = ["compute_energy_j", "radio_energy_j", "idle_energy_j"]
OPTIONAL = ["correct", "psnr_db", "ssim", "papr_db", "payload_bytes"]
SUMMED = ["airtime_s", "symbols", "cr", "channel_uses", "latency_s", *ENERGIES, *OPTIONAL]
RECALL = "recall."


@dataclass(frozen=True)
class Measure:
    """CSV files hold it in the unit of its `name`. Times `factor` it is in `unit`, for readers."""

    name: str
    words: str
    compute: Callable[[Sums], Estimate]
    unit: str = ""
    factor: float = 1
    share: bool = False  # it lies from 0 to 1
    quality: bool = False  # more is better, and costs can be compared at one level of it

    @property
    def title(self) -> str:
        return f"{self.words} ({self.unit})" if self.unit else self.words

    def interval(self, measured: Estimate) -> tuple[float, float]:
        """At 95%. No measure is negative."""
        low, high = measured.share_interval() if self.share else measured.interval()
        return max(low, 0.0), high

    def difference_interval(self, difference: Estimate) -> tuple[float, float]:
        """At 95%, for one estimate of it less another."""
        return difference.share_difference_interval() if self.share else difference.interval()


def _per(top: str, bottom: str = "frames") -> Callable[[Sums], Estimate]:
    return lambda sums: Estimate.ratio(sums[top], sums[bottom])


def _of_every_frame(column: str) -> Callable[[Sums], Estimate]:
    """A mean over only the frames that a scheme chose would flatter it, so there is none."""

    def compute(sums: Sums) -> Estimate:
        whole = bool((sums[f"has_{column}"] == sums["frames"]).all())
        return Estimate.ratio(sums[column], sums["frames"] * whole)

    return compute


def _mean_recall(sums: Sums, only: str | None = None) -> Estimate:
    """Over every class that has frames, or `only` one."""
    sums = sums if sums["has_correct"].any() else sums[:0]
    sums = sums if only is None else sums[sums.index.get_level_values("label") == only]
    totals = sums[["correct", "frames"]].groupby("label").transform("sum")
    groups = sums["frames"].groupby(["label", "group"]).size().groupby("label").size()
    classes, recall = len(groups) or math.nan, totals["correct"] / totals["frames"]
    weight = 1 / totals["frames"] / classes
    # The few groups of a rare class may all agree by chance. Allow for one more that does not.
    unseen = float((1 / (groups + 1) ** 2).sum()) / classes**2
    value = float((sums["correct"] * weight).sum()) if len(groups) else math.nan
    return Estimate.pulled(value, (sums["correct"] - recall * sums["frames"]) * weight, unseen)


_percent = partial(Measure, unit="%", factor=100, share=True)
_millijoules = partial(Measure, unit="mJ", factor=1000)
MEASURES = {
    each.name: each
    for each in (
        _percent("accuracy", "Accuracy", _of_every_frame("correct"), quality=True),
        Measure("mean_symbols", "Payload symbols", _per("symbols")),
        Measure("mean_cr", "CR", _per("cr")),
        Measure("mean_channel_uses", "Channel uses a frame", _per("channel_uses")),
        _percent("delivered_share", "Delivered", _per("delivered", "not_silent")),
        Measure("mean_latency_s", "Latency", _per("latency_s", "delivered"), "ms", 1000),
        _millijoules("compute_energy_j", "Compute energy", _per("compute_energy_j")),
        _millijoules("radio_energy_j", "Radio energy", _per("radio_energy_j")),
        _millijoules(
            "energy_per_correct_j", "Energy per right answer", _per("energy_j", "correct")
        ),
        _millijoules("mean_energy_j", "Energy a frame", _per("energy_j")),
        _percent("balanced_accuracy", "Balanced accuracy", _mean_recall, quality=True),
        Measure("psnr_db", "PSNR", _of_every_frame("psnr_db"), "dB", quality=True),
        Measure("ssim", "SSIM", _of_every_frame("ssim"), quality=True),
        Measure("papr_db", "Peak-to-average power", _per("papr_db", "has_papr_db"), "dB"),
        Measure(
            "mean_payload_bytes", "Payload", _per("payload_bytes", "has_payload_bytes"), "bytes"
        ),
        Measure("lifetime_days", "Battery life", _per("battery_days", "battery_used"), "days"),
        Measure("duty_cycle", "Duty cycle", _per("airtime_s", "lived_s"), "% of the time", 100),
    )
}


def measure(name: str) -> Measure:
    """One of `MEASURES`, or `recall.CLASS`."""
    if name.lower().startswith(RECALL):
        only = name[len(RECALL) :]
        return _percent(
            RECALL + only, f"Recall of {only}", partial(_mean_recall, only=only), quality=True
        )
    if name.lower() not in MEASURES:
        raise InputError(f"{name}: unknown measure. {suggest(name, [*MEASURES, f'{RECALL}CLASS'])}")
    return MEASURES[name.lower()]


def estimate(sums: Sums, name: str) -> Estimate:
    """A measure's value, which is NaN where it does not apply."""
    return measure(name).compute(sums)
