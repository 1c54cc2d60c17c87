"""Sum rows up into `summary.json`, in memory that does not grow with the run."""

import math
from collections import Counter, defaultdict
from typing import Any

import numpy as np

from shared.config.schema.scenario import Node, Scenario
from shared.records.columns import Frames
from shared.records.folder import FORMAT_VERSION
from shared.signals import SNR_GRID_DB, Floats
from shared.statistics import effective_trials, wilson_interval

LOWEST_DB, HIGHEST_DB = float(SNR_GRID_DB[0]), float(SNR_GRID_DB[-1])
# Latencies are counted in bins half a percent wide.
BINS_PER_E = 200
ENERGIES = {part: f"{part}_energy_j" for part in ("compute", "radio", "idle")}
SUMS = ("frames", "correct", "symbols", "cr", "channel_uses", "airtime_s", "uncalibrated")
SUMS += tuple(ENERGIES.values())  # type: ignore[assignment]


class Totals:
    """Sums of columns over some frames, and counts of their statuses and latencies."""

    def __init__(self, sums: Floats, counts: dict[str, Counter[Any]]) -> None:
        self.sums: dict[str, float] = dict(zip(SUMS, sums.tolist(), strict=True))
        self.frames, self.correct = int(self.sums["frames"]), int(self.sums["correct"])
        self.statuses, self.latencies = counts["status"], counts["latency"]
        self.energy_j: float = sum(self.sums[name] for name in ENERGIES.values())

    def describe(self, independent_frames: float) -> dict[str, Any]:
        """Its part of the summary. The interval is that of so many independent frames."""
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
            "mean_symbols": _ratio(self.sums["symbols"], self.frames),
            "mean_cr": _ratio(self.sums["cr"], self.frames),
            "mean_channel_uses": _ratio(self.sums["channel_uses"], self.frames),
            "airtime_s": self.sums["airtime_s"],
            "latency_s": {f"p{percent}": self._latency_s(percent) for percent in (50, 95, 99)},
            "energy_j": {part: self.sums[name] for part, name in ENERGIES.items()},
            "energy_per_correct_j": _ratio(self.energy_j, self.correct),
            "frames_outside_calibration": int(self.sums["uncalibrated"]),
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
    """A run's totals, for each node and for each image."""

    def __init__(self, scenario: Scenario) -> None:
        self._scenario, self._nodes = scenario, scenario.expand()
        self._index = {node.name: node.index for node in self._nodes}
        self._sums = np.zeros((len(SUMS), len(self._nodes)))
        self._flat_at_s = np.full(len(self._nodes), np.inf)
        self._counts: dict[str, Counter[tuple[int, Any]]] = defaultdict(Counter)
        self._shown: Counter[str] = Counter()
        self._right: Counter[str] = Counter()

    def add(self, frames: Frames) -> None:
        """Count some more rows."""
        nodes = np.array([self._index[name] for name in frames["node"].tolist()], dtype=int)
        outside = (frames["sinr_db"] < LOWEST_DB) | (frames["sinr_db"] > HIGHEST_DB)
        frames = frames | {"frames": np.ones(len(nodes)), "uncalibrated": outside}
        for sums, name in zip(self._sums, SUMS, strict=True):
            sums += np.bincount(nodes, frames[name], len(sums))
        timed, flat = ~np.isnan(frames["latency_s"]), frames["status"] == "battery"
        bins = np.rint(BINS_PER_E * np.log(np.maximum(frames["latency_s"][timed], 1e-9)))
        self._counts["latency"].update(zip(nodes[timed].tolist(), bins.tolist(), strict=True))
        self._counts["status"].update(zip(nodes.tolist(), frames["status"].tolist(), strict=True))
        np.minimum.at(self._flat_at_s, nodes[flat], frames["time_s"][flat])
        self._shown.update(frames["image"].tolist())
        self._right.update(frames["image"][frames["correct"] == 1].tolist())

    def summary(self, faults: list[str], **details: Any) -> dict[str, Any]:
        """The content of `summary.json`."""
        *own, all_counts = [
            defaultdict[str, Counter[Any]](Counter) for _ in range(len(self._nodes) + 1)
        ]
        for name, counts in self._counts.items():
            for (index, value), count in counts.items():
                own[index][name][value] = count
                all_counts[name][value] += count
        whole = Totals(self._sums.sum(1), all_counts)
        nodes = {
            node.name: self._describe_node(node, Totals(sums, counts), not faults)
            for node, sums, counts in zip(self._nodes, self._sums.T, own, strict=True)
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
        variance = spread / max(whole.frames, 1) ** 2
        return effective_trials(accuracy, variance, len(self._shown), whole.frames)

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
            lived_s = totals.sums["idle_energy_j"] / group.hardware.idle_w
        elif (flat_at_s := float(self._flat_at_s[node.index])) < math.inf:
            lived_s = flat_at_s - group.join_s
        elif complete:
            lived_s = node.end_s(self._scenario.duration_s) - group.join_s
        else:
            return None
        return group.battery_j * lived_s / totals.energy_j
