"""What a sensor can infer about the SNR that its next frame will meet, from its past estimates."""

import math
from functools import lru_cache
from statistics import NormalDist

import numpy as np

from shared.config.schema.scenario import Node
from shared.signals import Floats, from_db, grid_weights, to_db
from shared.wire import Grant

MEMORY_FRAMES = 24
# The mean of a Rayleigh-faded SNR in dB lies this far below the dB of its mean.
RAYLEIGH_OFFSET_DB = 2.507

# Evenly spread points of a circular Gaussian and of a real one, in unrelated orders.
_POINTS = np.arange(256)
_SCATTER = np.sqrt(-np.log1p(-(_POINTS + 0.5) / 256)) * np.exp(2.399963j * _POINTS)
_NORMAL = np.array([NormalDist().inv_cdf((point * 107 % 256 + 0.5) / 256) for point in _POINTS])


class Belief:
    """Call `update` with each grant.

    `centre_db` is then the estimate with its noise filtered, and `mean_db` the recent mean.
    """

    def __init__(self, node: Node) -> None:
        self._scattered_share = node.scattered_share
        self._error_db = node.estimate.error_db
        self._frames, self.mean_db, self._variance = 0, 0.0, 0.0
        self.centre_db, self.trust = 0.0, 1.0

    def update(self, grant: Grant) -> Floats:
        """The probability of each SNR in `SNR_GRID_DB`."""
        estimate_db = min(max(grant.snr_estimate_db, -60.0), 60.0)
        self._frames += 1
        step, surprise = 1 / min(self._frames, MEMORY_FRAMES), estimate_db - self.mean_db
        self.mean_db += step * surprise
        self._variance += step * (surprise * (estimate_db - self.mean_db) - self._variance)
        share, noise = self._scattered_share, self._error_db**2
        # Estimates that vary no more than their error come from a steady link, and are averaged.
        self.trust = 1 - noise / max(self._variance, noise) if noise and not share else 1.0
        self.centre_db = self.mean_db + self.trust * (estimate_db - self.mean_db)
        spread_db = self._error_db * math.sqrt(max(self.trust, step))
        if not share:
            return _weights(round(20 * self.centre_db), -9999, round(5 * spread_db))

        # Given the earlier gain, the later is Rician about the part that has stayed.
        mean, rho = 10 ** ((self.mean_db + RAYLEIGH_OFFSET_DB * share) / 10), grant.correlation
        kept = (1 - rho) * math.sqrt(mean * (1 - share)) + rho * 10 ** (self.centre_db / 20)
        kept_db, fresh_db = (
            10 * math.log10(max(p, 1e-9)) for p in (kept**2, mean * share * (1 - rho**2))
        )
        return _weights(5 * round(4 * kept_db), 10 * round(2 * fresh_db), round(5 * spread_db))

    def filter_report(self, report_db: float, centre_db: float, trust: float) -> float:
        """A later measurement of a frame's SNR, given `centre_db` and `trust` as they were then."""
        explained = abs(report_db - centre_db) < 4 * self._error_db
        return centre_db + trust * (report_db - centre_db) if explained else report_db


@lru_cache(maxsize=2**14)
def _weights(kept: int, fresh: int, spread: int) -> Floats:
    """Powers are in twentieths of a dB, and the spread in fifths, so that results can be kept."""
    gains = (
        np.sqrt(from_db(kept / 20 + spread / 5 * _NORMAL)) + np.sqrt(from_db(fresh / 20)) * _SCATTER
    )
    return grid_weights(to_db(np.abs(gains) ** 2)[None]).ravel().astype(np.float32)
