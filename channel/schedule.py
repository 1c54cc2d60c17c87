"""When a node's frames are due, and the state of its link then, worked out in blocks."""

from collections.abc import Iterator

import numpy as np

from channel.captures import capture_times
from channel.journey import Journey
from channel.phy.base import Phy
from shared.randomness import complex_normal, stream, uniform
from shared.signals import SNR_GRID_DB, Floats, from_db, to_db


def _one_at_a_time(blocks: Iterator[Floats], compute_s: float) -> Iterator[tuple[Floats, Floats]]:
    """Delay frames that find the processor busy. Gives their times, and how long they waited."""
    free_s = -np.inf
    for time_s in blocks:
        work_s = compute_s * np.arange(len(time_s))
        slack_s = time_s - work_s
        wait_s = (np.maximum(np.maximum.accumulate(slack_s), free_s) - slack_s).round(6)
        free_s = time_s[-1] + wait_s[-1] + compute_s
        yield (time_s + wait_s).round(6), wait_s


def schedule(phy: Phy) -> Iterator[Journey]:
    """Each of a node's frames, as it stands when it falls due.

    Blocks are worked out one ahead, and the first at once, so that budgets know who is active.
    """
    blocks = _blocks(phy)

    def frames(block: Iterator[Journey] | None) -> Iterator[Journey]:
        while block:
            current, block = block, next(blocks, None)
            yield from current

    return frames(next(blocks, None))


def _blocks(phy: Phy) -> Iterator[Iterator[Journey]]:
    scenario, path, node, compute_s, first = (
        phy.scenario,
        phy.path,
        phy.node,
        phy.power.compute_s,
        0,
    )
    error_key, backoff_key = (
        stream(scenario.seed, node.name, use) for use in ("estimate", "backoff")
    )
    for time_s, wait_s in _one_at_a_time(capture_times(scenario, node), compute_s):
        frames = np.arange(first, first + len(time_s))
        first += len(time_s)
        earlier_s = time_s - node.estimate.age_s
        old_mean_db, old_gain, old_rise = path.at(earlier_s)
        readings, beacon_uses = phy.measure(frames, from_db(old_mean_db) / old_rise, old_gain)
        errors = complex_normal(error_key, frames) * 2**0.5
        mean_snr_db, gain, rise = path.at(time_s)
        if phy.medium.budgets:
            phy.medium.budgets.expect(node, time_s, from_db(mean_snr_db) / rise)
        snrs_db = mean_snr_db, mean_snr_db + to_db(np.abs(gain) ** 2)
        columns = (
            frames,
            time_s,
            wait_s + compute_s,
            *np.where(np.isnan(mean_snr_db), None, snrs_db),  # type: ignore[call-overload]
            gain,
            rise,
            np.nan_to_num(
                to_db(readings) + errors.real * node.estimate.error_db, nan=SNR_GRID_DB[0]
            ),
            beacon_uses,
            path.fading.correlation(earlier_s, time_s) if path.fading else np.ones(len(time_s)),
            errors.imag,
            uniform(backoff_key, frames),
            *(path.route.at(time_s) if path.route else np.full((2, len(time_s)), None)),
        )
        yield map(Journey, *(column.tolist() for column in columns))
