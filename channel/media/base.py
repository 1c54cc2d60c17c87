"""The interface of a medium, which by itself gives each node a channel of its own."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field

from channel.media.budgets import Budgets
from shared.config.schema import network
from shared.config.schema.scenario import Scenario

EVERY_CHANNEL = -1


@dataclass(slots=True)
class Burst:
    """One transmission. `snr` is its received power over the thermal noise.

    Bursts on one `channel` are noise to each other, and rivals if they share a spreading `code`.
    `place` is that of its node, as `x + iy` in metres, and `snr_at` gives its power by distance.
    """

    start_s: float
    end_s: float
    snr: float
    channel: int = 0
    code: int = 0
    place: complex = 0j
    snr_at: Callable[[float], float] | None = None
    rival_snr: float = field(default=0.0, init=False)
    interference: float = field(default=0.0, init=False)  # mean, over the thermal noise

    def power_at(self, place: complex, unknown: float) -> float:
        """Its SNR at another node, or `unknown` if a place or the law of its loss is not known."""
        snr = self.snr_at(abs(place - self.place)) if self.snr_at else math.nan
        return unknown if math.isnan(snr) else snr


class Medium:
    """A channel for each node. The shared media override what differs."""

    collides = False

    def __init__(self, scenario: Scenario, spec: network.MediumSpec) -> None:
        self.spec, self.symbol_rate_hz, self.slot_bits = (
            spec,
            scenario.symbol_rate_hz,
            spec.slot_bits,
        )
        self.guard_symbols = 0
        self.free_uses = 0  # a frame up to this long takes as much of the medium as any shorter
        self.spare_s = math.inf  # of the airtime that the whole run has to give
        # A packet radio is told no budget, and keeps to its own duty cycle.
        max_load = not scenario.carries_bytes and getattr(spec, "max_load", None)
        self.budgets = Budgets(scenario, max_load * self.symbol_rate_hz) if max_load else None

    def next_start_s(self, now_s: float, backoff: float) -> float:
        """When a node that asks now may send. `backoff` is a uniform random number."""
        return now_s

    def occupy(self, burst: Burst, hold_s: float) -> None:
        """Book a transmission, and `hold_s` after it for what the edge sends."""

    def reserve(self, now_s: float, word_s: float) -> None:
        """Book time for a word from the edge."""

    def survives(self, burst: Burst) -> bool:
        """Asked once, when the transmission ends."""
        return True

    def stretches(self, burst: Burst) -> list[tuple[float, float]]:
        """A burst that has ended, cut where its interference changes: seconds, and that power."""
        return [(burst.end_s - burst.start_s, burst.interference)]

    def is_clear(self, now_s: float, place: complex) -> bool:
        """Whether a node at `place` senses nobody as it ends its listening."""
        return True

    def claim_edge(self, start_s: float, hold_s: float) -> bool:
        """Whether the edge's transmitter is free then. If so, it is taken for `hold_s`."""
        return True
