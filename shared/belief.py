"""What a sensor can infer about the SNR that its next frame will meet, from its past estimates."""

import math
from functools import cache, lru_cache
from statistics import NormalDist

import numpy as np
from numpy.typing import NDArray

from shared.config.schema.node import Node
from shared.signals import Floats, from_db, grid_weights, to_db
from shared.wire import Grant

# How many estimates are averaged.
MEMORY, STEADY_MEMORY = 24, 2000
# The usual error that a beacon's noise adds to an estimate.
BEACON_DB = 0.6
# A beacon is long enough to bring this much energy over the noise, for an error of 0.9 dB at most.
BEACON_ENERGY, LONGEST_BEACON = 50, 64

# Evenly spread points of a circular Gaussian and of a real one, in unrelated orders.
_POINTS = np.arange(256)
_SCATTER = np.sqrt(-np.log1p(-(_POINTS + 0.5) / 256)) * np.exp(2.399963j * _POINTS)
_NORMAL = np.array([NormalDist().inv_cdf((point * 107 % 256 + 0.5) / 256) for point in _POINTS])


class Belief:
    """Call `update` with each grant.

    With `mean_only` the node does not follow the fades, and gets the law of them all. On a steady
    link it forgets next to nothing.
    """

    def __init__(self, node: Node, mean_only: bool = False) -> None:
        self._scattered_share, self._mean_only = node.scattered_share, mean_only
        self._error_db = math.hypot(
            node.estimate.error_db, BEACON_DB * (not node.estimate.is_exact)
        )
        self._spread = round(5 * self._error_db)
        self._steady, self._memory = node.is_steady, STEADY_MEMORY if node.is_steady else MEMORY
        self._estimates, self._mean_db, self._variance = 0, 0.0, 0.0
        self._mean = 0.0  # linear
        self._weights, self._law = fade_law(0.0, 1.0), (-300.0, 0.0, 0.0)

    def update(self, grant: Grant) -> Floats:
        """The probability of each SNR in `SNR_GRID_DB`."""
        if grant.readings and self._mean_only:
            self._estimates = min(self._estimates + grant.readings, self._memory)
            sinr = 10 ** (min(grant.snr_estimate_db, 60.0) / 10)
            self._mean += min(1, grant.readings / self._estimates) * (sinr - self._mean)
            self._weights = fade_law(10 * math.log10(self._mean + 1e-6), self._scattered_share)
        elif grant.readings:
            if abs(estimate_db := grant.snr_estimate_db) > 60.0:
                estimate_db = math.copysign(60.0, estimate_db)
            self._weights = self._learn(estimate_db, grant.correlation)
        return self._weights

    @property
    def mean_db(self) -> float:
        """The link's mean SNR, to half a dB, so that plans can be kept. Not for `mean_only`."""
        mean_db = self._mean_db + _log_mean_gap_db(self._scattered_share)
        return min(max(round(2 * mean_db) / 2, -30.0), 30.0)

    def mean_after(self, grant: Grant) -> float:
        """`update`, for a node that goes by `mean_db` alone."""
        self.update(grant)
        return self.mean_db

    def snrs_db(self) -> Floats:
        """Equally likely SNRs, rising, with no grid to blur or cap them. Not for `mean_only`."""
        return np.sort(_snrs_db(*self._law))

    def _learn(self, estimate_db: float, rho: float) -> Floats:
        self._estimates += self._estimates < self._memory
        step, surprise = 1 / self._estimates, estimate_db - self._mean_db
        self._mean_db += step * surprise
        self._variance += step * (surprise * (estimate_db - self._mean_db) - self._variance)
        if not (share := self._scattered_share):
            # Estimates that vary no more than their error show a steady link, and are averaged.
            noise = self._error_db**2
            trust = 1 - noise / max(self._variance, noise) if noise else 1.0
            trust *= not self._steady
            centre_db = self._mean_db + trust * (estimate_db - self._mean_db)
            spread_db = self._error_db * math.sqrt(max(trust, step))
            self._law = centre_db, -300.0, spread_db
            return _weights(round(20 * centre_db), -9999, round(5 * spread_db))
        mean_db = self._mean_db + _log_mean_gap_db(share)

        # Given the earlier gain, the later is Rician about the part that has stayed.
        mean = 10 ** (mean_db / 10)
        kept = (1 - rho) * math.sqrt(mean * (1 - share)) + rho * 10 ** (estimate_db / 20)
        kept_db = 10 * math.log10(kept * kept + 1e-9)
        fresh_db = 10 * math.log10(mean * share * (1 - rho * rho) + 1e-9)
        self._law = kept_db, fresh_db, self._error_db
        return _weights(5 * round(4 * kept_db), 5 * round(4 * fresh_db), self._spread)


def beacon_symbols(heard: Floats) -> NDArray[np.int64]:
    """A beacon's length, for each linear mean SINR at which the node hears the edge."""
    return np.asarray(np.ceil(np.minimum(BEACON_ENERGY / heard, LONGEST_BEACON)), dtype=np.int64)


def fade_law(mean_db: float, scattered_share: float) -> Floats:
    """The probability of each SNR in `SNR_GRID_DB`, over all the fades of a link."""
    parts = (1 - scattered_share, scattered_share)
    kept, fresh = (round(20 * mean_db + 200 * math.log10(part + 1e-30)) for part in parts)
    return _weights(kept, fresh, 0)


@cache
def _log_mean_gap_db(scattered_share: float) -> float:
    """How far the mean of a faded SNR in dB lies below the dB of its mean: 2.5 for Rayleigh."""
    gains = math.sqrt(1 - scattered_share) + math.sqrt(scattered_share) * _SCATTER
    return -float(to_db(np.abs(gains) ** 2).mean())


@lru_cache(maxsize=2**14)
def _weights(kept: int, fresh: int, spread: int) -> Floats:
    """Powers are in twentieths of a dB, and the spread in fifths, so that results can be kept."""
    return grid_weights(_snrs_db(kept / 20, fresh / 20, spread / 5)[None]).ravel().astype("f4")


def _snrs_db(kept_db: float, fresh_db: float, spread_db: float) -> Floats:
    """Of a gain with a part that has stayed, known to within the spread, and a scattered part."""
    gains = np.sqrt(from_db(kept_db + spread_db * _NORMAL)) + np.sqrt(from_db(fresh_db)) * _SCATTER
    return to_db(np.abs(gains) ** 2)
