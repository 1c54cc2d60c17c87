"""Signal conventions, used alike by the channel, the edge, training and evaluation.

A symbol is one complex channel use, and a frame has mean power 1 over the symbols that it sends.
The channel gives `y = h z + n`. The noise `n` is circular Gaussian with variance `N0`, half of it
on each axis, so that the signal-to-noise ratio (SNR) per symbol is `|h|^2 / N0`.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

Symbols = NDArray[np.complex64]
Floats = NDArray[np.floating[Any]]

# Models are trained and calibrated over this range.
SNR_GRID_DB = np.arange(-25.0, 26.0)
_LOWEST_DB = float(SNR_GRID_DB[0])

# The lengths of compact codes, in symbols. One alone has no phase to go by, and carries nothing.
LENGTHS = [*range(2, 13), 14, 16, 20, 24, 28, 32, 40, 48, 56, 64, 80, 96, 128]


def from_db(value_db: ArrayLike) -> Floats:
    return np.asarray(np.power(10.0, np.asarray(value_db) / 10))


def to_db(power: ArrayLike) -> Floats:
    return 10 * np.log10(np.maximum(power, 1e-30))


def one_db(power: float) -> float:
    """A single power in dB, for code that runs once a frame, where NumPy is slow."""
    return 10 * math.log10(power + 1e-60)


def normalise(symbols: Symbols, sizes: ArrayLike | None = None) -> Symbols:
    """Scale to mean power 1, as a whole or in stretches of these `sizes`. Zeros stay silent."""
    sizes = np.array(len(symbols) if sizes is None else sizes, ndmin=1)
    energies = np.add.reduceat(np.abs(symbols).astype(float) ** 2, sizes.cumsum() - sizes)
    factors = np.sqrt(sizes / np.where(energies, energies, 1))
    return np.asarray(symbols * factors.astype(np.float32).repeat(sizes))


def papr_db(symbols: Symbols, sizes: ArrayLike) -> Floats:
    """The peak over the mean power of each stretch of these `sizes`, or NaN for a silent one."""
    powers, sizes = np.abs(symbols).astype(float) ** 2, np.asarray(sizes)
    peaks, sums = (each.reduceat(powers, sizes.cumsum() - sizes) for each in (np.maximum, np.add))
    with np.errstate(invalid="ignore"):
        return to_db(peaks / sums * sizes)


def propagate(
    symbols: ArrayLike, gain: ArrayLike, noise_variance: ArrayLike, unit_noise: ArrayLike
) -> Symbols:
    """`y = h z + n`, given circular Gaussian noise of variance 1. Arguments broadcast."""
    received = np.multiply(gain, symbols) + np.sqrt(noise_variance) * unit_noise
    return np.asarray(received, dtype=np.complex64)


def equalise(received: Any, gain: Any, noise_variance: Any) -> tuple[Symbols, Any]:
    """Undo a gain, or an array of them. Returns the symbols, and their linear SNR for each gain."""
    power = abs(gain) ** 2 + 1e-30
    return received * (gain.conjugate() / power), power / noise_variance


def estimate_gain(noise_variance: float, pilots: int, unit_noise: Symbols) -> Symbols:
    """The least-squares estimate of a gain of 1: the mean of the received pilots, or 1 if none."""
    return propagate(1.0, 1.0, noise_variance / pilots if pilots else 0.0, unit_noise)


def pilot_count(symbols: int, least: int) -> int:
    """The pilots sent with a segment: `least`, or one for every 32 symbols if that is more."""
    return max(least, symbols // 32) if least else 0


def pilot_penalty(symbols: Any, pilots: Any) -> Any:
    """The factor by which a gain estimated from pilots raises the noise that a decoder faces.

    The estimate's error has variance `N0 / pilots` and is common to the whole segment, so it adds
    up over the symbols. About half of it lies along the line between two codewords.
    """
    return 1 + (pilots > 0) * symbols / (2 * pilots + 1e-30)


def fade_correlation(cycles: Floats | float) -> Floats:
    """`J0(2 pi cycles)`: of a scattered gain, between two times that many Doppler cycles apart."""
    from scipy.special import j0  # slow to import, and only fading needs it

    return np.asarray(j0(2 * np.pi * cycles))


def grid_weights(snr_db: Floats) -> Floats:
    """Spread equally likely SNRs `[frames, points]` over `SNR_GRID_DB`, giving `[frames, grid]`.

    A weighted sum of a table's rows then interpolates it linearly. SNRs outside count as the ends.
    """
    frames, points = snr_db.shape
    size = len(SNR_GRID_DB)
    place = np.clip(snr_db - SNR_GRID_DB[0], 0, size - 1 - 1e-9)
    cell = place.astype(np.int64)
    upper = (place - cell).ravel()
    cell = (cell + size * np.arange(frames)[:, None]).ravel()
    weights: Floats = np.bincount(cell, 1 - upper, frames * size).astype(float)
    weights += np.bincount(cell + 1, upper, frames * size)
    return np.asarray(weights.reshape(frames, size) / points)


def at_snr(table: Floats, snr_db: float) -> Floats:
    """Interpolate the rows of a table over `SNR_GRID_DB`. SNRs outside count as the ends."""
    place = min(max(snr_db - _LOWEST_DB, 0.0), len(SNR_GRID_DB) - 1 - 1e-9)
    row = int(place)
    return np.asarray(table[row] + (place - row) * (table[row + 1] - table[row]))
