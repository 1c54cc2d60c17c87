"""Decode many LDPC blocks on AWGN, with none of the work of coding and mapping them.

The code is linear, so the word that was sent does not matter: each bit only has its odds of being
read right, and a block decodes if its message comes out all zero.
"""

import numpy as np
from scipy import sparse, special

from shared.coding import Code
from shared.networks.ldpc import Modem, propagate_beliefs
from shared.signals import Floats, from_db

OUTCOMES, CHUNK_BITS = 2**16, 2**18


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
        modem = Modem(code, block_bytes)
        encoder, checks = modem.encoder, sparse.csr_array(modem.checks, dtype=np.uint8)
        self._checks = checks[:, np.r_[: encoder.k, encoder.k_ldpc : checks.shape[1]]]
        self._message_bits, self._axis_bits = encoder.k, code.bits_per_symbol // 2
        # The first two columns are never sent. The rest fill the symbols' strongest bits first.
        self._sent = slice(2 * encoder.z, 2 * encoder.z + encoder.n)
        self._axes = encoder.n // self._axis_bits

    def share_decoded(self, snr_db: float, count: int, rng: np.random.Generator) -> float:
        """Of `count` blocks."""
        table, bits = np.log(axis_odds(self._axis_bits, snr_db)), self._checks.shape[1]
        step, decoded = max(16, CHUNK_BITS // bits), 0
        for first in range(0, count, step):
            llrs = np.zeros((bits, min(step, count - first)), np.float32)
            outcomes = rng.integers(OUTCOMES, size=(self._axes, llrs.shape[1]))
            llrs[self._sent] = table[:, outcomes].reshape(-1, llrs.shape[1])
            wrong = propagate_beliefs(self._checks, llrs)[: self._message_bits].any(0)
            decoded += int(np.sum(~wrong))
        return decoded / count
