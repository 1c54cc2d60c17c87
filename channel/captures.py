"""When a node captures its frames. No time is spent on the spells in which it sleeps."""

from collections.abc import Iterator
from itertools import count

import numpy as np

from shared.config.schema.node import Node, NodeGroup
from shared.config.schema.scenario import Scenario
from shared.randomness import stream, uniform
from shared.signals import Floats

BLOCK = 128


def capture_times(scenario: Scenario, node: Node) -> Iterator[Floats]:
    """The seconds at which a node captures, in order, in arrays of 1 to `BLOCK`."""
    group, key = node.timing, stream(scenario.seed, node.scene, "timing")
    spells = np.array(group.awake_spells(scenario.duration_s))
    if not len(spells):
        return
    for exact_s in (_periodic if group.is_periodic else _poisson)(group, key, spells):
        time_s = _whole_microseconds(exact_s)
        awake = spells.ravel().searchsorted(np.maximum(time_s, group.join_s), "right") % 2 == 1
        time_s = time_s[awake]
        if group.triggers:  # a burst that has begun is finished, unless the run ends
            lags_s = group.triggers.gap_s * np.arange(group.burst)
            time_s = _whole_microseconds((exact_s[awake, None] + lags_s).ravel())
            time_s = time_s[time_s < scenario.duration_s]
        for start in range(0, len(time_s), BLOCK):
            yield time_s[start : start + BLOCK]


def _whole_microseconds(time_s: Floats) -> Floats:
    """So that the records give the very time that was simulated."""
    return np.asarray(np.floor(time_s * 1e6) / 1e6)


def _periodic(group: NodeGroup, key: int, spells: Floats) -> Iterator[Floats]:
    """The blocks of ticks that touch a spell. The clock keeps its phase while the node sleeps."""
    phase, start = uniform(key, 0), 0
    for first, last in (spells - group.join_s) * group.fps:
        start = max(start, int(first - 1) // BLOCK * BLOCK)
        while start <= last + 1:
            yield group.join_s + (np.arange(start, start + BLOCK) + phase) / group.fps
            start += BLOCK


def _poisson(group: NodeGroup, key: int, spells: Floats) -> Iterator[Floats]:
    """A Poisson process has no memory, so it can run on a clock that stops during sleep.

    With triggers it also stops while the node is busy with one, and is faster to make up for that.
    """
    busy_s, rate_hz = 0.0, group.fps
    if triggers := group.triggers:
        busy_s = triggers.busy_s
        rate_hz = 1 / max(group.daily_awake_s / triggers.per_day - busy_s, 1e-9)
    awake_by_s = np.concatenate([[0], (spells[:, 1] - spells[:, 0]).cumsum()])
    skipped_s, periods = spells[:, 0] - awake_by_s[:-1], np.zeros(1)
    for start in count(0, BLOCK):
        events = np.arange(start, start + BLOCK)
        periods = periods[-1] - np.log1p(-uniform(key, events)).cumsum()
        awake_s = periods / rate_hz + busy_s * events
        yield skipped_s[awake_by_s[1:-1].searchsorted(awake_s, "right")] + awake_s
        if awake_s[-1] > awake_by_s[-1]:
            return
