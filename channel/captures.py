"""When a node captures its frames."""

from collections.abc import Iterator
from itertools import count

import numpy as np

from shared.config.schema.scenario import Node, Scenario
from shared.randomness import stream, uniform
from shared.signals import Floats

BLOCK = 128


def capture_times(scenario: Scenario, node: Node) -> Iterator[Floats]:
    """The seconds at which a node captures, in order, in arrays of 1 to `BLOCK`."""
    group, key, clock = node.group, stream(scenario.seed, node.name, "timing"), 0.0
    for start in count(0, BLOCK):
        steps = np.arange(start, start + BLOCK)
        if group.capture == "poisson":
            periods = clock - np.log1p(-uniform(key, steps)).cumsum()
            clock = periods[-1]
        else:
            periods = steps + uniform(key, 0)
        # Whole microseconds, so that the records give the very time that was simulated.
        time_s = np.floor((group.join_s + periods / group.fps) * 1e6) / 1e6
        awake = time_s < scenario.duration_s
        for begin_s, end_s in group.sleep_s:
            awake &= (time_s < begin_s) | (time_s >= end_s)
        if awake.any():
            yield time_s[awake]
        if time_s[-1] >= scenario.duration_s:
            return
