"""Send millions of LDPC blocks over AWGN, through a compiled twin of the real decoder."""

import ctypes
import shutil
import subprocess
import tempfile
from functools import cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from scipy import sparse, special

from shared.coding import Code
from shared.errors import InputError
from shared.signals import Floats, from_db

LANES = 16  # as in beliefs.c
OUTCOMES, CHUNK_BITS = 2**16, 2**19


@cache
def _library() -> ctypes.CDLL:
    if not shutil.which("cc"):
        raise InputError("measuring the decoder needs GCC or Clang, as `cc`.")
    with tempfile.TemporaryDirectory() as folder:
        built, source = f"{folder}/beliefs.so", Path(__file__).with_name("beliefs.c")
        options = ["-O3", "-march=native", "-shared", "-fPIC"]
        subprocess.run(["cc", *options, source, "-o", built], check=True)
        return ctypes.CDLL(built)


def axis_odds(bits: int, snr_db: float) -> Floats:
    """`[bits, OUTCOMES]`: the odds that each bit of a Gray-coded axis of QAM is read right.

    The outcomes are equally likely: each level, with each of many quantiles of the noise.
    """
    places = np.arange(count := 2**bits)
    levels = (2 * places - count + 1) * np.sqrt(1.5 / (count**2 - 1) * from_db(snr_db))
    noise = special.ndtri((np.arange(OUTCOMES // count) + 0.5) * count / OUTCOMES)
    gaps = (levels[:, None] - levels)[..., None] + noise / noise.std() / np.sqrt(2)
    likelihoods = np.exp(-np.minimum(gaps**2, 60))  # [sent, supposed, noise]
    labels = (places ^ places >> 1) >> np.arange(bits)[::-1, None] & 1
    same = (labels[:, :, None] == labels[:, None])[:, :, None].astype(float)
    odds = (same @ likelihoods) / ((1 - same) @ likelihoods)
    return np.asarray(odds.reshape(bits, -1), np.float32)


class Blocks:
    """One code at one size, on the real decoder's own graph, less the filler bits that it knows."""

    def __init__(self, code: Code, block_bytes: int) -> None:
        from shared.networks.ldpc import ITERATIONS, Modem  # Sionna, which takes seconds to import

        modem, self._iterations = Modem(code, block_bytes), ITERATIONS
        encoder, checks = modem.encoder, sparse.csr_array(modem.checks)
        self._checks = checks[:, np.r_[: encoder.k, encoder.k_ldpc : checks.shape[1]]]
        self._message_bits, self._axis_bits = encoder.k, code.bits_per_symbol // 2
        # The first two columns are never sent. The rest fill the symbols' strongest bits first.
        self._sent = slice(2 * encoder.z, 2 * encoder.z + encoder.n)
        self._axes = encoder.n // self._axis_bits

    def decode(self, odds: Floats) -> NDArray[np.bool_]:
        """Whether each block does, from the odds of its coded bits, `[batches, bits, LANES]`."""
        (checks, bits), batches = self._checks.shape, len(odds)
        every, right = np.ones((batches, bits, LANES), np.float32), np.empty(batches * LANES, bool)
        every[:, self._sent] = odds
        starts, bit_of = (
            part.astype(np.intc) for part in (self._checks.indptr, self._checks.indices)
        )
        sizes = bits, self._message_bits, self._iterations, batches
        _library().decode(checks, starts.ctypes, bit_of.ctypes, *sizes, every.ctypes, right.ctypes)
        return right

    def share_decoded(self, snr_db: float, count: int, rng: np.random.Generator) -> float:
        """Of at least `count` blocks."""
        table, batches = axis_odds(self._axis_bits, snr_db), -(-count // LANES)
        step, decoded = max(1, CHUNK_BITS // (LANES * self._checks.shape[1])), 0
        for first in range(0, batches, step):
            shape = min(step, batches - first), self._axes, LANES
            outcomes = rng.integers(OUTCOMES, size=shape, dtype=np.uint16).astype(np.intp)
            decoded += self.decode(np.hstack([bit.take(outcomes) for bit in table])).sum()
        return decoded / batches / LANES
