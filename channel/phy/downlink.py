"""What the edge sends to a node: beacons, and short words that can be misheard."""

import cmath
import math
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from shared import control
from shared.belief import beacon_symbols, fade_law
from shared.config.schema.node import Node
from shared.config.schema.scenario import Scenario
from shared.randomness import complex_normal, stream
from shared.signals import Floats

# The energy over the noise's that passes for an acknowledgement. Noise reaches it once in 10,000.
ACKNOWLEDGED = math.log(1e4)


class Downlink:
    """It meets the uplink's fade and noise, but is louder by the edge's power over the node's.

    The edge sizes what it sends by the link's mean SINR and kind of fading, never by the fade.
    SINRs here are linear, and are the uplink's.
    """

    def __init__(self, node: Node, scenario: Scenario) -> None:
        self._louder = 10 ** (node.louder_db / 10)
        self._gap, self._worth = scenario.medium.control_gap, scenario.medium.control_worth
        self._share, self._key = node.scattered_share, stream(scenario.seed, node.name, "beacon")

    def beacon(
        self, frames: NDArray[np.int64], mean_sinr: Floats, gain: NDArray[np.complex128]
    ) -> tuple[Floats, NDArray[np.int64]]:
        """The SINR that the node reads off each frame's beacon, and that beacon's symbols."""
        heard = np.nan_to_num(mean_sinr, nan=1e6) * self._louder
        variance = 1 / ((symbols := beacon_symbols(heard)) * heard)
        power = np.abs(gain + np.sqrt(variance) * complex_normal(self._key, frames)) ** 2
        # The node knows its noise, and takes that out.
        return mean_sinr * np.maximum(power - variance, variance / 10), symbols

    def acknowledgement(self, mean_sinr: float) -> int:
        """Its length. It is a beacon, and the edge stays silent instead to ask for more."""
        return int(beacon_symbols(np.array(mean_sinr * self._louder / self._gap)))

    def is_acknowledged(self, energy: float, luck: tuple[float, float]) -> bool:
        """Whether the node hears one that has this SINR times symbols. `luck` is uniform."""
        noise = cmath.rect(math.sqrt(-math.log1p(-luck[0])), math.tau * luck[1])
        return abs(math.sqrt(energy * self._louder / self._gap) + noise) ** 2 > ACKNOWLEDGED

    def symbols(self, bits: int, mean_sinr: float, frame_uses: float) -> int:
        """The length of a word that serves a frame of so many channel uses."""
        mean_db = round(10 * math.log10(mean_sinr * self._louder / self._gap))
        return _sized(bits, mean_db, self._share, round(math.log2(self._worth * frame_uses)))

    def error_rate(self, bits: int, symbols: int, sinr: float) -> float:
        """The chance that such a word is misheard, at the SINR that it really meets."""
        return control.error_rate(bits, symbols, sinr * self._louder / self._gap)


@lru_cache(maxsize=2**14)
def _sized(bits: int, mean_db: int, scattered_share: float, log_worth: int) -> int:
    return control.best_symbols(bits, fade_law(mean_db, scattered_share), 2.0**log_worth)
