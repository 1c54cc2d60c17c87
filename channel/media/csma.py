"""One channel, on which nodes listen before they send. The edge receives one packet at a time."""

import math
from collections import deque
from itertools import pairwise

from channel.media.base import EVERY_CHANNEL, Burst, Medium
from shared.config.schema import network
from shared.config.schema.scenario import Scenario

# The edge locks on to a packet that starts with at least this SINR (-5 dB), unless it is taken.
LOCKING_SINR = 10**-0.5
MEMORY_S = 0.005  # longer than any packet


class Csma(Medium):
    """Bursts must be booked in the order of their starts."""

    collides = True

    def __init__(self, scenario: Scenario, spec: network.Csma) -> None:
        super().__init__(scenario, spec)
        self._air: deque[Burst] = deque()
        self._taken_until_s, self._least_sensed = 0.0, 10 ** (spec.sensing_snr_db / 10)

    def is_clear(self, now_s: float, place: complex) -> bool:
        for other in reversed(self._air):
            on_air = other.start_s < now_s < other.end_s
            if on_air and other.power_at(place, math.inf) >= self._least_sensed:
                return False
        return True

    def occupy(self, burst: Burst, hold_s: float) -> None:
        air, start_s = self._air, burst.start_s
        while air and air[0].end_s < start_s - MEMORY_S:
            air.popleft()
        if burst.channel == EVERY_CHANNEL:  # to answer, the edge drops whatever it had locked on to
            self._taken_until_s = burst.end_s + hold_s
        elif start_s < self._taken_until_s:
            burst.rival_snr = math.inf
        elif burst.snr > LOCKING_SINR * (1 + sum([b.snr for b in air if b.end_s > start_s])):
            self._taken_until_s = burst.end_s
        air.append(burst)

    def survives(self, burst: Burst) -> bool:
        return not burst.rival_snr

    def stretches(self, burst: Burst) -> list[tuple[float, float]]:
        start_s, end_s = burst.start_s, burst.end_s
        rivals = [
            b for b in self._air if b.end_s > start_s and b.start_s < end_s and b is not burst
        ]
        if not rivals:
            return [(end_s - start_s, 0.0)]
        edges_s = {t for b in rivals for t in (b.start_s, b.end_s) if start_s < t < end_s}
        at_node = burst.channel == EVERY_CHANNEL  # the edge's answer is received there
        powers = [(b, b.power_at(burst.place, b.snr) if at_node else b.snr) for b in rivals]
        stretches = [
            (to_s - from_s, sum([snr for b, snr in powers if b.start_s <= from_s < b.end_s]))
            for from_s, to_s in pairwise([start_s, *sorted(edges_s), end_s])
        ]
        burst.interference = sum([s * power for s, power in stretches]) / (end_s - start_s)
        return stretches
