"""How often a short control word is lost, and how long its sender must make it.

A word is one of `M = 2^bits` codewords of equal energy, in `n` symbols that meet one gain. Its
receiver knows neither the size nor the phase of that gain, so any pilot is among the `n`. Such a
code is a packing of `M` lines in `n` complex dimensions, and the best receiver takes the line
nearest to what arrived. With `E = n * sinr`, its error rate is modelled as the greater of two laws:

- That of `M` orthogonal codewords, which is exact where they fit, at `n >= M`. Where they do not,
  `E` is cut for the overlap that Welch's bound forces on them.
- The sphere-packing bound for lines, which no code can beat, at less SINR by a gap. That is 0.6 dB
  up to 8 bits, which packings found by search achieve, and rises to an assumed 1 dB at 128 bits.

`sinr` is linear and for each symbol throughout. Interference counts as Gaussian noise.
"""

import math
from functools import cache, lru_cache

import numpy as np
from numpy.typing import NDArray

from shared.signals import SNR_GRID_DB, Floats, from_db

MAX_BITS = 16_384

# Beyond this many bits the packing bound is the greater law, at any error rate that matters.
_ORTHOGONAL_BITS = 16
_ENERGY_STEP, _ENERGIES = 0.5, 160


def error_rate(bits: int, symbols: int, sinr: float) -> float:
    """The chance that a word of `bits` in `symbols` channel uses is taken for another."""
    curve, cells, p, q, energy = _code(bits, symbols)
    place = cells * sinr
    cell = int(place) if place < _ENERGIES - 2 else _ENERGIES - 2
    error = math.exp(curve[cell] + (place - cell) * (curve[cell + 1] - curve[cell]))
    if not p:
        return error
    packed = _packing_bound(symbols - 1, p, q, energy * sinr)
    return packed if packed > error else error


def best_symbols(bits: int, belief: Floats, worth: float) -> int:
    """The length that minimises `symbols + worth * chance of loss`.

    `belief` is the chance of each SINR in `SNR_GRID_DB`, as the sender sees it, and `worth` what a
    loss costs, in symbols. A word that is hopeless anyway is thus sent short.
    """
    lengths, errors = _choices(bits)
    return int(lengths[(lengths + worth * (errors @ belief)).argmin()])


@lru_cache(maxsize=256)
def _choices(bits: int) -> tuple[NDArray[np.int64], Floats]:
    """Lengths a tenth apart, and their error rates as `[lengths, SNR_GRID_DB]`."""
    lengths = np.unique(np.geomspace(2, 64 * (bits + 16), 80).round().astype(np.int64))
    sinrs = from_db(SNR_GRID_DB).tolist()
    return lengths, np.array([[error_rate(bits, n, s) for s in sinrs] for n in lengths.tolist()])


@lru_cache(maxsize=2**14)
def _code(bits: int, symbols: int) -> tuple[list[float], float, float, float, float]:
    """The orthogonal law's curve and place on it, and the packing bound's `p`, `q` and energy.

    Place and energy are for an SINR of 1. Where the bound does not apply, `p` is 0.
    """
    if not 1 <= bits <= MAX_BITS:
        raise ValueError(f"a word has 1 to {MAX_BITS} bits, and this has {bits}")
    if symbols < 2:  # one symbol is one line, whatever it holds
        return [math.log1p(-(0.5**bits))] * _ENERGIES, 0.0, 0.0, 0.0, 0.0
    curve = _orthogonal_curve(min(bits, _ORTHOGONAL_BITS))
    if symbols >> bits:
        return curve, symbols / _ENERGY_STEP, 0.0, 0.0, 0.0
    welch = (1 / symbols - 0.5**bits) / (1 - 0.5**bits)  # the least mean square overlap
    exponent = max(-bits * math.log(2) / (symbols - 1), -200.0)
    gap_db = min(max(0.3 + 0.1 * math.log2(bits), 0.6), 1.0)
    cells, energy = symbols * (1 - welch) / _ENERGY_STEP, symbols / 10 ** (gap_db / 10)
    return curve, cells, -math.expm1(exponent), math.exp(exponent), energy


@cache
def _orthogonal_curve(bits: int) -> list[float]:
    """The log of the error rate of `2^bits` orthogonal codewords, at each step of `E`.

    The right codeword's match is Rician, and loses if any of the other, Rayleigh, matches is more.
    """
    sent = np.sqrt(_ENERGY_STEP * np.arange(_ENERGIES))[:, None]
    match = 0.05 * (np.arange(200) + 0.5)
    density = match * np.exp(-(match**2) - sent**2) * np.i0(2 * match * sent) * 2 * 0.05
    beaten = -np.expm1((2**bits - 1) * np.log1p(-np.exp(-(match**2))))
    curve: list[float] = np.log(np.minimum(density @ beaten, 1 - 0.5**bits)).tolist()
    return curve


def _packing_bound(others: int, p: float, q: float, energy: float) -> float:
    """The chance that noise turns a codeword out of a cone that holds `1 / M` of all lines.

    With `others = n - 1` and `q = 1 - p = M^(-1 / others)`, that is exactly the chance that a
    Poisson count of mean `q E` is below a binomial one of `others` trials at `p`. This is its
    saddlepoint approximation, in Barndorff-Nielsen's form, with a continuity correction.
    """
    mean = q * energy
    linear, constant = mean * p + q / 2, (others - 0.5) * p
    tilt = 2 * constant / (linear + math.sqrt(linear * linear + 4 * mean * q * constant))
    if 0.999 < tilt < 1.001:  # the formula is 0 / 0 at the median, and smooth beside it
        spread = math.sqrt(mean + others * p * q)
        skew = (mean - others * p * q * (q - p)) / (6 * spread**3)
        return 0.5 * math.erfc(((mean + 0.5 - others * p) / spread - skew) * 0.5**0.5)
    kept = q * tilt + p
    root = math.sqrt(-2 * (mean * (tilt - 1) + others * math.log(kept / tilt)) - math.log(tilt))
    wald = abs(tilt - 1) * math.sqrt(mean + others * p * q / kept / kept)
    deviations = root + math.log(wald / root) / root
    return 0.5 * math.erfc((deviations if tilt < 1 else -deviations) * 0.5**0.5)
