"""How long each battery would last, at the mean power that the run drew from it.

The interval adds two variances of the energy that frames take. One is between equal spans of the
run, which holds the luck of triggers, fades and collisions. The other is between groups of related
images. It does not cover any error in the hardware's own figures.
"""

import math
from collections import defaultdict
from typing import Any

import numpy as np
from numpy.typing import NDArray

from shared.config.schema.node import Node, NodeGroup
from shared.config.schema.scenario import Scenario
from shared.config.schema.traffic import DAY_S, gaps
from shared.records.columns import Frames
from shared.signals import Floats

SPANS = 16


class Lifetimes:
    """Keeps the energy of computing and sending, by node and span and by group of images."""

    def __init__(self, scenario: Scenario, nodes: list[Node]) -> None:
        self._duration_s = scenario.duration_s
        self._join_s = np.array([node.group.join_s for node in nodes])
        self._end_s = np.array([node.end_s(scenario.duration_s) for node in nodes])
        self._span_s = np.maximum(self._end_s - self._join_s, 1e-9) / SPANS
        self._by_span = np.zeros((len(nodes), SPANS))
        self._flat_at_s = np.full(len(nodes), np.inf)
        # Nodes that are built alike pool their joules and frames, for each group of images.
        builds = [hash((node.group.hardware, node.scheme.kind, node.phy.kind)) for node in nodes]
        self._builds = np.unique(builds, return_inverse=True)[1]
        self._by_group: list[dict[str, list[float]]] = [
            defaultdict(lambda: [0.0, 0.0]) for _ in set(builds)
        ]
        self._variances: dict[int, float] = {}
        self._clocks: dict[str, tuple[Floats, Floats]] = {}

    def add(self, nodes: NDArray[np.int64], frames: Frames) -> None:
        """Count some more rows. `nodes` has each one's index."""
        time_s, flat = frames["time_s"], frames["status"] == "battery"
        active_j = frames["compute_energy_j"] + frames["radio_energy_j"]
        spans = ((time_s - self._join_s[nodes]) / self._span_s[nodes]).clip(0, SPANS - 1)
        np.add.at(self._by_span, (nodes, spans.astype(int)), active_j)
        np.minimum.at(self._flat_at_s, nodes[flat], time_s[flat])
        worked = ~flat & (active_j > 0)
        rows = (part[worked].tolist() for part in (self._builds[nodes], frames["group"], active_j))
        for build, group, energy_j in zip(*rows, strict=True):
            sums = self._by_group[build][group]
            sums[0] += energy_j
            sums[1] += 1
        self._variances.clear()

    def describe(self, node: Node, frames: int, idle_j: float, complete: bool) -> dict[str, Any]:
        """A node's part of the summary, from its count of frames and its idle energy."""
        group, active_j = node.group, float(self._by_span[node.index].sum())
        used = (active_j + idle_j) / group.charge_j
        lived_s = self._lived_s(node, idle_j, complete)
        described: dict[str, Any] = {
            "lived_s": lived_s,
            "battery_used": used,
            "projected_lifetime_s": None,
            "lifetime_interval_s": None,
        }
        if frames < 2 or not used or not lived_s:
            return described
        # A run of part of a day may hold more or less than its share of the waking hours.
        end_s, paced_s = group.join_s + lived_s, lived_s
        if group.awake_hours and used < 1 - 1e-9:
            awake_s = sum(
                min(e, end_s) - b for b, e in gaps(group.naps(end_s), group.join_s, end_s)
            )
            paced_s = awake_s * DAY_S / group.daily_awake_s or lived_s

        def lifetime_s(factor: float) -> float:
            return group.charge_j / (idle_j / lived_s + factor * active_j / paced_s)

        described["projected_lifetime_s"] = lifetime_s(1)
        if complete and (factor := self._doubt(node, end_s)):
            described["lifetime_interval_s"] = lifetime_s(factor), lifetime_s(1 / factor)
        return described

    def _lived_s(self, node: Node, idle_j: float, complete: bool) -> float | None:
        if node.group.idle_w:  # drawn at all times, so it times the node's life exactly
            return idle_j / node.group.idle_w
        end_s = min(self._flat_at_s[node.index], self._end_s[node.index] if complete else math.inf)
        return float(end_s) - node.group.join_s if end_s < math.inf else None

    def _doubt(self, node: Node, end_s: float) -> float | None:
        """The factor within which its frames' mean power is known, at 95%."""
        from scipy.special import stdtrit  # late, as it is slow to import

        edges_s = node.group.join_s + self._span_s[node.index] * np.arange(SPANS + 1)
        awake_s = np.diff(np.interp(np.minimum(edges_s, end_s), *self._awake_clock(node.group)))
        energy_j, spans = self._by_span[node.index], np.count_nonzero(awake_s)
        if spans < 3 or not energy_j.any():
            return None if energy_j.any() else 1.0
        if (build := self._builds.item(node.index)) not in self._variances:
            sums = np.array(list(self._by_group[build].values())).reshape(-1, 2)
            self._variances[build] = _relative_variance(*sums.T)
        variance = _relative_variance(energy_j, awake_s) + self._variances[build]
        return math.exp(stdtrit(spans - 1, 0.975) * math.sqrt(variance))

    def _awake_clock(self, group: NodeGroup) -> tuple[Floats, Floats]:
        """The times at which a group wakes and sleeps, and how long it has been awake by each."""
        if group.name not in self._clocks:
            spells = np.array(group.awake_spells(self._duration_s))
            awake_s = np.diff(spells).cumsum().repeat(2)
            self._clocks[group.name] = spells.ravel(), np.concatenate([[0], awake_s[:-1]])
        return self._clocks[group.name]


def _relative_variance(energy_j: Floats, weights: Floats) -> float:
    """Of the ratio of their sums, where each pair is an independent part of the run."""
    if (parts := np.count_nonzero(weights)) < 2:
        return 0.0
    pulls = energy_j / energy_j.sum() - weights / weights.sum()
    return float(pulls @ pulls * parts / (parts - 1))
