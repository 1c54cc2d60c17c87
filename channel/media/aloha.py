"""Random access: in slots for analog frames, and at any time for packets."""

import math

from channel.media.base import EVERY_CHANNEL, Burst, Medium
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
        capture_db = scenario.phys[0].capture_db if spec.capture_db == "auto" else spec.capture_db
        self._capture = math.inf if capture_db is None else 10 ** (capture_db / 10)
        self.free_uses = spec.slot_symbols
        self._booked: dict[int, Burst] = {}
        self._edge_free_s = 0.0

    def next_start_s(self, now_s: float, backoff: float) -> float:
        slot = math.ceil(now_s / self._slot_s - 1e-6) + int(backoff * self._backoff_slots)
        return max(now_s, slot * self._slot_s)

    def occupy(self, burst: Burst, hold_s: float) -> None:
        least_s = 0.5 / self.symbol_rate_hz  # any less is rounding, between neighbouring slots
        for other in self._booked.values():
            if other.channel != burst.channel and min(other.channel, burst.channel) > EVERY_CHANNEL:
                continue
            if other.end_s - burst.start_s > least_s and burst.end_s - other.start_s > least_s:
                overlap_s = min(burst.end_s, other.end_s) - max(burst.start_s, other.start_s)
                for victim, rival in ((burst, other), (other, burst)):
                    victim.rival_snr += rival.snr * (rival.code == victim.code)
                    victim.interference += rival.snr * overlap_s / (victim.end_s - victim.start_s)
        self._booked[id(burst)] = burst

    def survives(self, burst: Burst) -> bool:
        del self._booked[id(burst)]
        return not burst.rival_snr or burst.snr >= self._capture * burst.rival_snr

    def claim_edge(self, start_s: float, hold_s: float) -> bool:
        if free := start_s >= self._edge_free_s:
            self._edge_free_s = start_s + hold_s
        return free
