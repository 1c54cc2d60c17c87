"""The air: who may send when, what overhead costs, and who collides."""

import math
from dataclasses import dataclass, field

import numpy as np

from channel.propagation.deployment import Deployment
from shared.config.schema import network
from shared.config.schema.scenario import Scenario
from shared.signals import SNR_GRID_DB

_LEAST_SINR = 10 ** (float(SNR_GRID_DB[0]) / 10)
# A payload below this share of its overhead loses more accuracy than the airtime that it frees is
# worth. An overloaded medium does better to drop whole frames.
LEAST_PAYLOAD_SHARE = 0.2


@dataclass(slots=True)
class Burst:
    """One transmission. `snr` is its received power over the thermal noise."""

    start_s: float
    end_s: float
    snr: float
    rival_snr: float = field(default=0.0, init=False)
    interference: float = field(default=0.0, init=False)  # mean, over the thermal noise


class Medium:
    """A channel for each node. The shared media override what differs."""

    acknowledges = False

    def __init__(self, scenario: Scenario) -> None:
        self.spec, self.symbol_rate_hz = scenario.medium, scenario.symbol_rate_hz
        self.header_bits = self.spec.header_bits
        self.guard_symbols = 0
        self.spare_s = math.inf  # of the airtime that the whole run has to give
        self._gap = 10 ** (self.spec.control_gap_db / 10)

    def control_symbols(self, bits: int, sinr: float) -> int:
        """What it takes to send `bits` without error, at the rate that the link supports now."""
        return math.ceil(bits / math.log2(1 + max(sinr, _LEAST_SINR) / self._gap))

    def next_start_s(self, now_s: float, backoff: float) -> float:
        """When a node that asks now may send. `backoff` is a uniform random number."""
        return now_s

    def occupy(self, burst: Burst, hold_s: float) -> None:
        """Book a transmission, and `hold_s` after it for the edge's answer."""

    def survives(self, burst: Burst) -> bool:
        """Asked once, when the transmission ends."""
        return True


class Tdma(Medium):
    def __init__(self, scenario: Scenario, spec: network.Tdma) -> None:
        super().__init__(scenario)
        self.guard_symbols = spec.guard_symbols
        self._free_s = 0.0
        self.spare_s = scenario.duration_s - min(group.join_s for group in scenario.nodes)

    def next_start_s(self, now_s: float, backoff: float) -> float:
        return max(now_s, self._free_s)

    def occupy(self, burst: Burst, hold_s: float) -> None:
        self._free_s = burst.end_s + hold_s + self.guard_symbols / self.symbol_rate_hz
        self.spare_s -= self._free_s - burst.start_s


class Aloha(Medium):
    acknowledges = True

    def __init__(self, scenario: Scenario, spec: network.Aloha) -> None:
        super().__init__(scenario)
        self.header_bits += (
            sum(group.count for group in scenario.nodes) - 1
        ).bit_length()  # address
        self._slot_s, self._backoff_slots = (
            spec.slot_symbols / self.symbol_rate_hz,
            spec.backoff_slots,
        )
        self._capture = math.inf if spec.capture_db is None else 10 ** (spec.capture_db / 10)
        self._booked: dict[int, Burst] = {}

    def next_start_s(self, now_s: float, backoff: float) -> float:
        slot = math.ceil(now_s / self._slot_s - 1e-6) + int(backoff * self._backoff_slots)
        return max(now_s, slot * self._slot_s)

    def occupy(self, burst: Burst, hold_s: float) -> None:
        least_s = 0.5 / self.symbol_rate_hz  # any less is rounding, between neighbouring slots
        for other in self._booked.values():
            if other.end_s - burst.start_s > least_s and burst.end_s - other.start_s > least_s:
                overlap_s = min(burst.end_s, other.end_s) - max(burst.start_s, other.start_s)
                for victim, rival in ((burst, other), (other, burst)):
                    victim.rival_snr += rival.snr
                    victim.interference += rival.snr * overlap_s / (victim.end_s - victim.start_s)
        self._booked[id(burst)] = burst

    def survives(self, burst: Burst) -> bool:
        del self._booked[id(burst)]
        return not burst.rival_snr or burst.snr >= self._capture * burst.rival_snr


def build_medium(scenario: Scenario) -> Medium:
    match spec := scenario.medium:
        case network.Tdma():
            return Tdma(scenario, spec)
        case network.Aloha():
            return Aloha(scenario, spec)
    return Medium(scenario)


def length_budgets(deployment: Deployment, medium: Medium) -> list[float | None]:
    """The mean payload that each node may send if the medium is to stay under `max_load`.

    What overhead leaves over is shared in proportion to each node's overhead, since a link that
    needs a long header needs a long payload too.
    """
    scenario = deployment.scenario
    if isinstance(scenario.medium, network.Dedicated):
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
    spare = scenario.medium.max_load * medium.symbol_rate_hz / max(demand.max(), 1e-9) - 1
    return [float(max(LEAST_PAYLOAD_SHARE, spare) * overhead) for overhead in overheads]
