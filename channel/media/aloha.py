"""One channel, with slotted random access."""

import math

from channel.media.base import Burst, Medium
from shared.config.schema import network
from shared.config.schema.scenario import Scenario


class Aloha(Medium):
    """Overlapping bursts add to each other's noise, and only a far stronger one survives."""

    collides = True

    def __init__(self, scenario: Scenario, spec: network.Aloha) -> None:
        super().__init__(scenario, spec)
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
