"""Sum rows up into `summary.json`, in memory that does not grow with the run."""

import math
from collections import Counter, defaultdict
from typing import Any

import numpy as np

from shared.config.schema.methods import PolicySpec
from shared.config.schema.node import Node
from shared.config.schema.scenario import Scenario
from shared.records.causes import explain_miss
from shared.records.columns import COLUMNS, Frames
from shared.records.folder import FORMAT_VERSION
from shared.records.lifetime import Lifetimes
from shared.records.weighted import Weighted
from shared.signals import SNR_GRID_DB, Floats
from shared.statistics import class_figures, independent_trials, wilson_interval

LOWEST_DB, HIGHEST_DB = float(SNR_GRID_DB[0]), float(SNR_GRID_DB[-1])
# Latencies are counted in bins half a percent wide.
BINS_PER_E = 200
ENERGIES = {part: f"{part}_energy_j" for part in ("compute", "radio", "idle")}
# Columns that only some frames have. Each is summed over those, and they are counted.
MEANS = ("psnr_db", "ssim", "payload_bytes", "papr_db")
SUMS = [
    *(
        "frames",
        "unanswered",
        "asked",
        "symbols",
        "cr",
        "channel_uses",
        "airtime_s",
        "uncalibrated",
    ),
    *ENERGIES.values(),
    *(prefix + name for name in ("correct", *MEANS) for prefix in ("", "has_")),
    *(name for name, column in COLUMNS.items() if not column.stored),
]


class Totals:
    """Sums of columns over some frames, and counts of their statuses and latencies."""

    def __init__(self, sums: Floats, counts: dict[str, Counter[Any]]) -> None:
        self.sums: dict[str, float] = dict(zip(SUMS, sums.tolist(), strict=True))
        self.frames, self.correct = int(self.sums["frames"]), int(self.sums["correct"])
        self.statuses, self.latencies = counts["status"], counts["latency"]
        self.labels, self.hits = counts["label"], counts["hit"]
        self.groups, self.group_hits = counts["group"], counts["group_hit"]
        self.energy_j: float = sum(self.sums[name] for name in ENERGIES.values())

    def describe(self, independent_frames: float) -> dict[str, Any]:
        """Its part of the summary. The interval is that of so many independent frames."""
        accuracy = _ratio(self.correct, self.sums["has_correct"])
        classes = sorted(self.labels.keys() - {""})
        by_class = ([counts[name] for name in classes] for counts in (self.hits, self.labels))
        return {
            "frames": self.frames,
            "delivered": self.statuses["delivered"],
            "silent": self.statuses["silent"],
            "dropped": {
                cause: n
                for cause, n in sorted(self.statuses.items())
                if cause not in ("delivered", "silent")
            },
            "accuracy": accuracy,
            "accuracy_interval": None
            if accuracy is None
            else wilson_interval(accuracy, independent_frames),
            **class_figures(classes, *by_class),
            "picture_frames": int(self.sums["has_psnr_db"]),
            **{f"mean_{name}": _ratio(self.sums[name], self.sums[f"has_{name}"]) for name in MEANS},
            "mean_symbols": _ratio(self.sums["symbols"], self.frames),
            "mean_cr": _ratio(self.sums["cr"], self.frames),
            "mean_channel_uses": _ratio(self.sums["channel_uses"], self.frames),
            "airtime_s": self.sums["airtime_s"],
            "latency_s": {f"p{percent}": self._latency_s(percent) for percent in (50, 95, 99)},
            "energy_j": {part: self.sums[name] for part, name in ENERGIES.items()},
            "energy_per_correct_j": _ratio(self.energy_j, self.correct),
            "frames_cut_by_budget": int(self.sums["capped"]),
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


def _trials(right: Counter[str], shown: Counter[str]) -> float:
    """What frames are worth, from their counts by group of related images."""
    return independent_trials([right[group] for group in shown], [*shown.values()]) if shown else 1


def _targets(policy: PolicySpec, totals: Totals) -> dict[str, float | None]:
    """One of the two is None."""
    psnr_db = policy.psnr_target_db(labelled=totals.sums["has_correct"] == totals.frames)
    return {
        "target_accuracy": None if psnr_db else policy.target_accuracy,
        "target_psnr_db": psnr_db,
    }


class Tally:
    """A run's totals, for each node and for each image."""

    def __init__(self, scenario: Scenario) -> None:
        self._scenario, self._nodes = scenario, scenario.expand()
        self._index = {node.name: node.index for node in self._nodes}
        self._sums = np.zeros((len(SUMS), len(self._nodes)))
        self._replays = np.array([node.group.order == "replay" for node in self._nodes])
        self._lifetimes = Lifetimes(scenario, self._nodes)
        weighs = self._scenario.policy.weights or any(node.policy.weights for node in self._nodes)
        self._weighted = Weighted() if weighs else None
        self._counts: dict[str, Counter[tuple[int, Any]]] = defaultdict(Counter)
        self._images: set[str] = set()
        self._shown: Counter[str] = Counter()  # this and the next are by group of related images
        self._right: Counter[str] = Counter()

    def add(self, frames: Frames) -> None:
        """Count some more rows."""
        nodes = np.array([self._index[name] for name in frames["node"].tolist()], dtype=int)
        outside = (frames["sinr_db"] < LOWEST_DB) | (frames["sinr_db"] > HIGHEST_DB)
        outside &= np.isnan(frames.get("payload_bytes", np.nan))  # bytes need no calibration
        frames = frames | {"frames": np.ones(len(nodes)), "uncalibrated": outside}
        if self._scenario.fusion:
            frames["unanswered"] = frames["prediction"] == ""
        else:
            frames.pop("asked", None)
        for name in frames.keys() & {"correct", *MEANS}:
            frames |= {name: np.nan_to_num(frames[name]), f"has_{name}": ~np.isnan(frames[name])}
        for sums, name in zip(self._sums, SUMS, strict=True):
            sums += np.bincount(nodes, frames[name], len(sums)) if name in frames else 0
        timed = ~np.isnan(frames["latency_s"])
        bins = np.rint(BINS_PER_E * np.log(np.maximum(frames["latency_s"], 1e-9)))
        right = frames["correct"] == 1
        for name, values, chosen in (
            ("latency", bins, timed),
            ("status", frames["status"], slice(None)),
            ("label", frames["label"], slice(None)),
            ("hit", frames["label"], right),
            ("group", frames["group"], self._replays[nodes]),
            ("group_hit", frames["group"], self._replays[nodes] & right),
        ):
            pairs = zip(nodes[chosen].tolist(), values[chosen].tolist(), strict=True)
            self._counts[name].update(pairs)
        self._lifetimes.add(nodes, frames)
        if self._weighted:
            self._weighted.add(frames)
        self._images.update(frames["image"].tolist())
        self._shown.update(frames["group"].tolist())
        self._right.update(frames["group"][right].tolist())

    def summary(self, faults: list[str], **details: Any) -> dict[str, Any]:
        """The content of `summary.json`."""
        *own, all_counts = [
            defaultdict[str, Counter[Any]](Counter) for _ in range(len(self._nodes) + 1)
        ]
        for name, counts in self._counts.items():
            for (index, value), count in counts.items():
                own[index][name][value] = count
                all_counts[name][value] += count
        if not faults:  # idle energy is recorded with a node's frames, and some may have had none
            for node in (node for node in self._nodes if not self._sums[0, node.index]):
                lived_s = max(0.0, node.end_s(self._scenario.duration_s) - node.group.join_s)
                idle_j = min(node.group.charge_j, lived_s * node.group.idle_w)
                self._sums[SUMS.index("idle_energy_j"), node.index] = idle_j
        whole = Totals(self._sums.sum(1), all_counts)
        trials = _trials(self._right, self._shown)
        # The doubt about the images, which more frames of them would not lessen, is every node's.
        floor = 1 / trials - 1 / max(whole.frames / self._scenario.scene_size, 1)
        nodes = {
            node.name: self._describe_node(node, Totals(sums, counts), floor, not faults)
            for node, sums, counts in zip(self._nodes, self._sums.T, own, strict=True)
        }
        verdicts = [node["target_met"] for node in nodes.values() if node["target_met"] is not None]
        return {
            "format_version": FORMAT_VERSION,
            "complete": not faults,
            "faults": faults,
            **whole.describe(trials),
            **self._events(whole),
            "distinct_images": len(self._images),
            "image_groups": len(self._shown),
            **_targets(self._scenario.policy, whole),
            **self._score(self._scenario.policy, whole, 1),
            "target_met": bool(verdicts) and all(verdicts) and not faults,
            "silence": sorted({g.silence for g in self._scenario.nodes if g.silence is not None}),
            "radio_limits": self._limits(nodes),
            **details,
            "nodes": nodes,
        }

    def _events(self, whole: Totals) -> dict[str, Any]:
        """With fusion. Each camera has a row for every event, which holds the event's answer."""
        if not self._scenario.fusion:
            return {}
        size, sums = self._scenario.scene_size, whole.sums
        events = whole.frames // size
        return {
            "events": events,
            "unanswered_events": int(sums["unanswered"]) // size,
            "event_accuracy": _ratio(whole.correct, whole.frames),
            "mean_event_channel_uses": _ratio(sums["channel_uses"], events),
            "mean_event_symbols": _ratio(sums["symbols"], events),
            "mean_event_views": _ratio(whole.statuses["delivered"], events),
            "mean_event_requests": _ratio(sums["asked"], events),
            "energy_per_correct_j": _ratio(whole.energy_j * size, whole.correct),
        }

    def _limits(self, described: dict[str, Any]) -> list[str]:
        """Each limit of a radio that has cost frames."""
        return sorted(
            {
                f"{status}: {limit}."
                for node in self._nodes
                for status, limit in node.phy.limits().items()
                if status in described[node.name]["dropped"]
            }
        )

    def _score(self, policy: PolicySpec, totals: Totals, burst: int) -> dict[str, Any]:
        """Empty, unless the target weighs the classes."""
        if not (self._weighted and policy.weights):
            return {}
        return self._weighted.describe(policy, totals.hits, totals.labels, burst)

    def _describe_node(
        self, node: Node, totals: Totals, floor: float, complete: bool
    ) -> dict[str, Any]:
        target = node.policy.target_accuracy
        met = totals.correct >= target * totals.frames - 1e-9 if totals.frames else None
        if scored := self._score(node.policy, totals, burst := node.group.burst):
            met = None if scored["score"] is None else scored["score"] >= target - 1e-9
        targets = _targets(node.policy, totals)
        if (db := targets["target_psnr_db"]) and totals.frames:
            met = (_ratio(totals.sums["psnr_db"], totals.sums["has_psnr_db"]) or 0) >= db
        trials = 1 / (burst / max(totals.frames, burst) + floor)
        if totals.groups:  # a node that replays its images in order may see only a few groups
            trials = min(trials, _trials(totals.group_hits, totals.groups))
        described = {
            **targets,
            **scored,
            "target_met": met,
            **totals.describe(trials),
            **self._lifetimes.describe(node, totals.frames, totals.sums["idle_energy_j"], complete),
        }
        if self._scenario.fusion:  # a miss is its scene's, and `explain_events` tells why
            return described | {"requests": int(totals.sums["asked"]), "causes": {}}
        missed = complete and met is False and not db
        return described | {"causes": explain_miss(described, totals.sums) if missed else {}}
