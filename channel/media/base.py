"""The interface of a medium, which by itself gives each node a channel of its own."""

import math
from dataclasses import dataclass, field

from shared.config.schema import network
from shared.config.schema.scenario import Scenario
from shared.signals import SNR_GRID_DB

_LEAST_SINR = 10 ** (float(SNR_GRID_DB[0]) / 10)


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

    def __init__(self, scenario: Scenario, spec: network.MediumSpec) -> None:
        self.max_load: float | None = getattr(spec, "max_load", None)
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
