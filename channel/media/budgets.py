"""Share a medium's airtime among its nodes."""

import math

import numpy as np

from channel.deployment import Deployment
from channel.media.base import Medium

# A payload below this share of its overhead loses more accuracy than the airtime that it frees is
# worth. An overloaded medium does better to drop whole frames.
LEAST_PAYLOAD_SHARE = 0.2


def length_budgets(deployment: Deployment, medium: Medium) -> list[float | None]:
    """The mean payload that each node may send if the medium is to stay under `max_load`.

    What overhead leaves over is shared in proportion to each node's overhead, since a link that
    needs a long header needs a long payload too.
    """
    scenario = deployment.scenario
    if medium.max_load is None:
        return [None] * len(deployment.paths)
    # Steps of the golden ratio cover the run evenly, and fall into step with no periodic jammer.
    time_s = np.arange(256) * (5**0.5 - 1) / 2 % 1 * scenario.duration_s
    overheads, demand = [], np.zeros(len(time_s))
    for path in deployment.paths:
        group = path.node.group
        mean_snr_db, gain, rise = path.at(time_s)
        sinrs = np.nan_to_num(10 ** (mean_snr_db / 10) * np.abs(gain) ** 2 / rise, nan=1e6)
        header = np.mean(
            [medium.control_symbols(medium.header_bits, sinr) for sinr in sinrs.tolist()]
        )
        overheads.append(max(1.0, float(header) + path.node.estimate.pilots + medium.guard_symbols))
        active = (time_s >= group.join_s) & (
            time_s < (math.inf if group.fail_s is None else group.fail_s)
        )
        for begin_s, end_s in group.sleep_s:
            active &= (time_s < begin_s) | (time_s >= end_s)
        demand += active * group.fps * overheads[-1]
    spare = medium.max_load * medium.symbol_rate_hz / max(demand.max(), 1e-9) - 1
    return [float(max(LEAST_PAYLOAD_SHARE, spare) * overhead) for overhead in overheads]
