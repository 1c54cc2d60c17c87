"""Sum rows up into `summary.json`, in memory that does not grow with the run."""

import math
from collections import Counter
from dataclasses import dataclass, field
from typing import Any

from shared.config.schema.scenario import Node, Scenario
from shared.records.folder import FORMAT_VERSION, Row, as_cell
from shared.signals import SNR_GRID_DB
from shared.statistics import wilson_interval

LOWEST_DB, HIGHEST_DB = float(SNR_GRID_DB[0]), float(SNR_GRID_DB[-1])
# Latencies are counted in bins half a percent wide.
BINS_PER_E = 200
_SUMS = (
    *("frames", "correct", "symbols", "cr", "channel_uses", "airtime_s", "uncalibrated"),
    *("compute_energy_j", "radio_energy_j", "idle_energy_j"),
)


@dataclass(slots=True)
class Totals:
    frames: int = 0
    correct: int = 0
    symbols: int = 0
    cr: float = 0.0
    channel_uses: int = 0
    airtime_s: float = 0.0
    compute_energy_j: float = 0.0
    radio_energy_j: float = 0.0
    idle_energy_j: float = 0.0
    uncalibrated: int = 0
    flat_at_s: float | None = None
    statuses: Counter[str] = field(default_factory=Counter)
    latencies: Counter[int] = field(default_factory=Counter)

    def add(self, row: Row) -> None:
        self.frames += 1
        self.correct += row.correct
        self.symbols += row.symbols
        self.cr += row.cr
        self.channel_uses += row.channel_uses
        self.airtime_s += row.airtime_s
        self.compute_energy_j += row.compute_energy_j
        self.radio_energy_j += row.radio_energy_j
        self.idle_energy_j += row.idle_energy_j
        self.statuses[row.status] += 1
        if row.sinr_db is not None and not LOWEST_DB <= row.sinr_db <= HIGHEST_DB:
            self.uncalibrated += 1
        if row.latency_s is not None:
            self.latencies[round(BINS_PER_E * math.log(max(row.latency_s, 1e-9)))] += 1
        if row.status == "battery" and self.flat_at_s is None:
            self.flat_at_s = row.time_s

    def include(self, other: "Totals") -> None:
        self.statuses.update(other.statuses)
        self.latencies.update(other.latencies)
        for name in _SUMS:
            setattr(self, name, getattr(self, name) + getattr(other, name))

    @property
    def energy_j(self) -> float:
        return self.compute_energy_j + self.radio_energy_j + self.idle_energy_j

    def describe(self, independent_frames: float) -> dict[str, Any]:
        accuracy = _ratio(self.correct, self.frames)
        return {
            "frames": self.frames,
            "delivered": self.statuses["delivered"],
            "dropped": {
                cause: n for cause, n in sorted(self.statuses.items()) if cause != "delivered"
            },
            "accuracy": accuracy,
            "accuracy_interval": None
            if accuracy is None
            else wilson_interval(accuracy, independent_frames),
            "mean_symbols": _ratio(self.symbols, self.frames),
            "mean_cr": _ratio(self.cr, self.frames),
            "mean_channel_uses": _ratio(self.channel_uses, self.frames),
            "airtime_s": self.airtime_s,
            "latency_s": {f"p{percent}": self._latency_s(percent) for percent in (50, 95, 99)},
            "energy_j": {
                "compute": self.compute_energy_j,
                "radio": self.radio_energy_j,
                "idle": self.idle_energy_j,
            },
            "energy_per_correct_j": _ratio(self.energy_j, self.correct),
            "frames_outside_calibration": self.uncalibrated,
        }

    def _latency_s(self, percent: int) -> float | None:
        left = self.latencies.total() * percent / 100
        for bin_ in sorted(self.latencies):
            if (left := left - self.latencies[bin_]) <= 0:
                return float(f"{math.exp(bin_ / BINS_PER_E):.4g}")
        return None


def _ratio(part: float, whole: float) -> float | None:
    return part / whole if whole else None


class Tally:
    def __init__(self, scenario: Scenario) -> None:
        self._scenario, self._nodes = scenario, scenario.expand()
        self.by_node = {as_cell(node.name): Totals() for node in self._nodes}
        self._shown: Counter[str] = Counter()
        self._right: Counter[str] = Counter()

    def add(self, row: Row) -> None:
        self.by_node[row.node].add(row)
        self._shown[row.image] += 1
        self._right[row.image] += row.correct

    def summary(self, faults: list[str], **details: Any) -> dict[str, Any]:
        whole = Totals()
        for totals in self.by_node.values():
            whole.include(totals)
        nodes = {
            node.name: self._describe_node(node, totals, not faults)
            for node, totals in zip(self._nodes, self.by_node.values(), strict=True)
        }
        verdicts = [node["target_met"] for node in nodes.values() if node["frames"]]
        return {
            "format_version": FORMAT_VERSION,
            "complete": not faults,
            "faults": faults,
            **whole.describe(self._independent_frames(whole)),
            "distinct_images": len(self._shown),
            "target_accuracy": self._scenario.policy.target_accuracy,
            "target_met": bool(verdicts) and all(verdicts) and not faults,
            **details,
            "nodes": nodes,
        }

    def _independent_frames(self, whole: Totals) -> float:
        """Repeats of an image tend to fare alike. This many independent frames tell as much."""
        accuracy = whole.correct / max(whole.frames, 1)
        spread = sum(
            (self._right[image] - accuracy * shown) ** 2 for image, shown in self._shown.items()
        )
        if not spread:
            return len(self._shown)
        return min(whole.frames, accuracy * (1 - accuracy) * whole.frames**2 / spread)

    def _describe_node(self, node: Node, totals: Totals, complete: bool) -> dict[str, Any]:
        # A node repeats an image only when it has shown them all, and repeats are not counted.
        described = totals.describe(min(totals.frames, len(self._shown)))
        target = node.policy.target_accuracy
        met = totals.correct >= target * totals.frames - 1e-9 if totals.frames else None
        return {
            "target_accuracy": target,
            "target_met": met,
            **described,
            "projected_lifetime_s": self._lifetime_s(node, totals, complete),
        }

    def _lifetime_s(self, node: Node, totals: Totals, complete: bool) -> float | None:
        """The battery over the mean power while it lasted."""
        group = node.group
        if totals.frames < 2 or not totals.energy_j:
            return None
        if group.hardware.idle_w:  # drawn at all times, so it times the node's life exactly
            lived_s = totals.idle_energy_j / group.hardware.idle_w
        elif totals.flat_at_s is not None:
            lived_s = totals.flat_at_s - group.join_s
        elif complete:
            lived_s = node.end_s(self._scenario.duration_s) - group.join_s
        else:
            return None
        return group.battery_j * lived_s / totals.energy_j
