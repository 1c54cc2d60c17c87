"""Share a medium's airtime among the nodes that are active, a spell of time at a time.

A node's budget is `boost * capacity * need / demand`, less its own overhead. Its `need` is the
length that its link calls for, and `demand` sums the needs of all that have frames in that spell.
Some nodes take less than their share, so `boost` rises while the medium is under its limit.
"""

from collections import defaultdict

import numpy as np

from shared.config.schema.node import Node
from shared.config.schema.scenario import Scenario
from shared.signals import Floats

SPELL_FRAMES, LEAST_SPELL_S = 16, 1.0
# A short frame needs about this much energy over the noise. Needs are held to a range of symbols,
# so that a hopeless link cannot take the medium.
NEEDED_ENERGY, NEEDS = 8.0, (1.0, 40.0)
# Below this share of its need a frame is hardly ever right. It is better to drop whole frames.
LEAST_SHARE = 0.4
MOST_BOOST, BOOST_GAIN = 8.0, 0.5


class Budgets:
    """`capacity_hz` is the channel uses a second that budgets may add up to."""

    def __init__(self, scenario: Scenario, capacity_hz: float) -> None:
        self._capacity_hz, self._boost = capacity_hz, 1.0
        self._spell_s = max(LEAST_SPELL_S, SPELL_FRAMES / max(g.mean_fps for g in scenario.nodes))
        self._demand_hz: dict[float, float] = defaultdict(float)
        self._counted: dict[int, float] = {}  # each node's last spell in `demand`
        self._spell, self._used = -1.0, 0.0

    def expect(self, node: Node, time_s: Floats, mean_sinr: Floats) -> None:
        """Count a node's coming frames, at these linear mean SINRs. NaN is an outage."""
        spells, firsts = np.unique(time_s // self._spell_s, return_index=True)
        needs = np.nan_to_num(2 + np.clip(NEEDED_ENERGY / mean_sinr[firsts], *NEEDS))
        needs[time_s[firsts] >= node.end_s(np.inf)] = 0
        for spell, need in zip(spells.tolist(), needs.tolist(), strict=True):
            if spell != self._counted.get(node.index):
                self._demand_hz[spell] += need * max(node.group.mean_fps, 1 / self._spell_s)
                self._counted[node.index] = spell

    def symbols(self, time_s: float, mean_sinr: float, overhead: float) -> float:
        """The mean payload about then, for a node with that overhead in channel uses."""
        need = 2 + min(max(NEEDED_ENERGY / mean_sinr, NEEDS[0]), NEEDS[1])
        demand_hz = self._demand_hz.get(time_s // self._spell_s) or need / self._spell_s
        share = self._boost * self._capacity_hz * need / demand_hz
        return max(share - overhead, LEAST_SHARE * need, 2.0)

    def spend(self, now_s: float, uses: float) -> None:
        """Count what a frame took, or would have taken had it not been dropped for want of air."""
        if (spell := now_s // self._spell_s) > self._spell:
            self._demand_hz.pop(self._spell, None)
            if self._used and spell == self._spell + 1:
                spare = min(2.0, self._capacity_hz * self._spell_s / self._used)
                self._boost = min(max(self._boost * spare**BOOST_GAIN, 1.0), MOST_BOOST)
            else:
                self._boost = 1.0
            self._spell, self._used = spell, 0.0
        self._used += uses
