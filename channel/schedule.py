"""When a node's frames are due, and the state of its link then, worked out in blocks."""

from collections.abc import Iterator
from itertools import count
from typing import NamedTuple

import numpy as np

from channel.propagation.deployment import Propagation
from shared.config.schema.scenario import Node, Scenario
from shared.randomness import complex_normal, stream, uniform
from shared.signals import SNR_GRID_DB, Floats, to_db

BLOCK = 128


class Due(NamedTuple):
    """One frame's moment. `mean_snr_db` is NaN in an outage."""

    frame: int
    time_s: float
    encoding_s: float  # since capture: the wait for the processor, and its work
    mean_snr_db: float
    gain: complex
    noise_rise: float
    snr_estimate_db: float
    correlation: float
    report_error_db: float
    backoff: float
    x_m: float | None
    y_m: float | None


def _time_blocks(scenario: Scenario, node: Node) -> Iterator[Floats]:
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


def _one_at_a_time(blocks: Iterator[Floats], compute_s: float) -> Iterator[tuple[Floats, Floats]]:
    """Delay frames that find the processor busy. Gives their times, and how long they waited."""
    free_s = -np.inf
    for time_s in blocks:
        work_s = compute_s * np.arange(len(time_s))
        slack_s = time_s - work_s
        wait_s = (np.maximum(np.maximum.accumulate(slack_s), free_s) - slack_s).round(6)
        free_s = time_s[-1] + wait_s[-1] + compute_s
        yield (time_s + wait_s).round(6), wait_s


def schedule(scenario: Scenario, path: Propagation, compute_s: float) -> Iterator[Due]:
    node, first = path.node, 0
    error_key, backoff_key = (
        stream(scenario.seed, node.name, use) for use in ("estimate", "backoff")
    )
    for time_s, wait_s in _one_at_a_time(_time_blocks(scenario, node), compute_s):
        frames = np.arange(first, first + len(time_s))
        first += len(time_s)
        earlier_s = time_s - node.estimate.age_s
        old_mean_db, old_gain, old_rise = path.at(earlier_s)
        errors_db = complex_normal(error_key, frames) * (node.estimate.error_db * 2**0.5)
        estimate_db = old_mean_db + to_db(np.abs(old_gain) ** 2 / old_rise) + errors_db.real
        unplaced = np.full((2, len(time_s)), None)
        columns = (
            frames,
            time_s,
            wait_s + compute_s,
            *path.at(time_s),
            np.nan_to_num(estimate_db, nan=SNR_GRID_DB[0]),
            path.fading.correlation(earlier_s, time_s) if path.fading else np.ones(len(time_s)),
            errors_db.imag,
            uniform(backoff_key, frames),
            *(path.route.at(time_s) if path.route else unplaced),
        )
        yield from map(Due._make, zip(*(column.tolist() for column in columns), strict=True))
