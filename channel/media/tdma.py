"""One channel, shared in time."""

from channel.media.base import Burst, Medium
from shared.config.schema import network
from shared.config.schema.scenario import Scenario


class Tdma(Medium):
    """Slots are granted in order of asking, each as long as its segment, plus a guard."""

    def __init__(self, scenario: Scenario, spec: network.Tdma) -> None:
        super().__init__(scenario, spec)
        self.guard_symbols = spec.guard_symbols
        self._free_s = 0.0
        self.spare_s = scenario.duration_s - min(group.join_s for group in scenario.nodes)

    def next_start_s(self, now_s: float, backoff: float) -> float:
        return max(now_s, self._free_s)

    def occupy(self, burst: Burst, hold_s: float) -> None:
        self._free_s = burst.end_s + hold_s + self.guard_symbols / self.symbol_rate_hz
        self.spare_s -= self._free_s - burst.start_s

    def reserve(self, now_s: float, word_s: float) -> None:
        self._free_s = max(now_s, self._free_s) + word_s
        self.spare_s -= word_s
