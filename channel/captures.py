"""When a node captures its frames. No time is spent on the spells in which it sleeps."""

from collections.abc import Iterator
from itertools import count

import numpy as np

from shared.config.schema.scenario import Node, NodeGroup, Scenario
from shared.randomness import stream, uniform
from shared.signals import Floats

BLOCK = 128


def capture_times(scenario: Scenario, node: Node) -> Iterator[Floats]:
    """The seconds at which a node captures, in order, in arrays of 1 to `BLOCK`."""
    group, key = node.group, stream(scenario.seed, node.scene, "timing")
    spells = np.array(group.awake_spells(scenario.duration_s))
    if not len(spells):
        return
    for exact_s in (_poisson if group.capture == "poisson" else _periodic)(group, key, spells):
        # Whole microseconds, so that the records give the very time that was simulated.
        time_s = np.floor(exact_s * 1e6) / 1e6
        awake = spells.ravel().searchsorted(np.maximum(time_s, group.join_s), "right") % 2 == 1
        if awake.any():
            yield time_s[awake]


def _periodic(group: NodeGroup, key: int, spells: Floats) -> Iterator[Floats]:
    """The blocks of ticks that touch a spell. The clock keeps its phase while the node sleeps."""
    phase, start = uniform(key, 0), 0
    for first, last in (spells - group.join_s) * group.fps:
        start = max(start, int(first - 1) // BLOCK * BLOCK)
        while start <= last + 1:
            yield group.join_s + (np.arange(start, start + BLOCK) + phase) / group.fps
            start += BLOCK


def _poisson(group: NodeGroup, key: int, spells: Floats) -> Iterator[Floats]:
    """A Poisson process has no memory, so it can run on a clock that stops during sleep."""
    awake_by_s = np.concatenate([[0], (spells[:, 1] - spells[:, 0]).cumsum()])
    skipped_s, periods = spells[:, 0] - awake_by_s[:-1], np.zeros(1)
    for start in count(0, BLOCK):
        periods = periods[-1] - np.log1p(-uniform(key, np.arange(start, start + BLOCK))).cumsum()
        awake_s = periods / group.fps
        yield skipped_s[awake_by_s[1:-1].searchsorted(awake_s, "right")] + awake_s
        if awake_s[-1] > awake_by_s[-1]:
            return
