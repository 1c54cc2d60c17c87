"""Channel codes for packets of bytes: what a number of symbols holds, and how often it decodes.

A block's chance to decode over AWGN is about `Phi((snr_db - middle_db) / spread_db)`. The two
numbers come from the real decoder, through `training.thresholds`.
"""

import json
import math
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from shared.shipped import ASSETS
from shared.signals import Floats

CURVES = ASSETS / "ldpc_curves.json"
# The longest is the most that 5G gives its second base graph.
BLOCK_BYTES = range(8, 479)
# Up to this size a block fills only 6 of that graph's 10 columns.
NARROW_BYTES = 24
# The real decoder's cliffs are a little less steep at the top than at the foot.
SKEW = 0.025


class Code(NamedTuple):
    """5G's LDPC code on square QAM, with every symbol sent `copies` times."""

    bits_per_symbol: int
    rate: float
    copies: int = 1
    most_block_bytes: int = BLOCK_BYTES[-1]

    @property
    def papr_db(self) -> float:
        """The power of the constellation's corners, over its mean."""
        levels = 2 ** (self.bits_per_symbol // 2)
        return 10 * math.log10(3 * (levels - 1) / (levels + 1))

    def as_awgn(
        self, packet_bytes: int, gain: Any, noise_variance: Any, believed_snr: Any
    ) -> tuple[Any, Any]:
        """The SNR over AWGN that decodes as `gain * symbol + noise` does when it is read as gain 1
        at `believed_snr`, and the factor on the spread of its cliff.

        A wrong phase leaks each axis into the other. A wrong size moves the thresholds between the
        `levels` of an axis, whose mean square is `levels (levels - 2) / (levels^2 - 1)` of the
        symbols'. Copies average out neither.

        The likelihoods are then `exp(trust)` times too strong. A timid decoder loses more SNR than
        a rash one, and its cliff is steeper, since it fails for want of belief whatever the noise
        happens to be. Both cost more on the wider graphs. The decimals are fitted to the decoder.
        """
        levels, size = 2 ** (self.bits_per_symbol // 2), np.maximum(gain.real, 1e-9)
        moved = levels * (levels - 2) / (levels**2 - 1) * (size - 1) ** 2
        leak = gain.imag**2 + moved * (1 - 0.4 / (self.bits_per_symbol * self.rate))
        noise = noise_variance + self.copies * leak
        trust = np.log(believed_snr * noise / size)
        wide = self.blocks(packet_bytes)[1] > NARROW_BYTES
        rash = 0.5 * (1 - self.rate) ** 2 + 0.18 * wide
        timid = 0.62 - 0.28 * self.rate + 0.09 * wide
        loss = 1 + np.where(trust > 0, rash, timid) * trust**2
        return size**2 / noise / loss, np.exp(np.minimum(0.95 * trust, 0.1))

    @property
    @cache  # noqa: B019 (there are few codes, and they last)
    def gain_harm(self) -> float:
        """What a small error of gain counts for beside as much noise, at a short block's cliff."""
        noise, error = self.copies / (2 ** (self.bits_per_symbol * self.rate) - 1), 0.01
        gains = np.exp(error * 1j ** np.arange(4))
        seen = noise * np.abs(gains) ** 2
        noises = 1 / self.as_awgn(NARROW_BYTES, gains, seen, 1 / seen)[0]
        return float((noises.mean() - noise) / error**2)

    def blocks(self, packet_bytes: int) -> tuple[int, int]:
        """How many equal blocks a packet is cut into, and the bytes of each."""
        count = -(-packet_bytes // self.most_block_bytes)
        return count, max(-(-packet_bytes // count), BLOCK_BYTES[0])

    def block_symbols(self, block_bytes: int) -> int:
        """Of one copy."""
        return math.ceil(8 * block_bytes / self.rate / self.bits_per_symbol - 1e-9)

    def symbols(self, packet_bytes: int) -> int:
        """What one attempt at a packet takes."""
        count, size = self.blocks(packet_bytes)
        return count * self.block_symbols(size) * self.copies

    def holds(self, symbols: int) -> int:
        """The bytes of the longest packet that fits, which may be none."""
        size = int(symbols // self.copies * self.bits_per_symbol * self.rate / 8 + 1e-9)
        while size and self.symbols(size) > symbols:
            size -= 1
        return size

    def cliff(self, packet_bytes: int) -> tuple[float, float, int]:
        """The middle and spread in dB of each block's cliff, and the number of blocks."""
        count, size = self.blocks(packet_bytes)
        middle_db, spread_db = _curves()[self[:2]][size - BLOCK_BYTES[0]]
        return middle_db - 10 * math.log10(self.copies), spread_db, count


class Ideal(NamedTuple):
    """A code that reaches Shannon's capacity at any length, with the methods of a `Code`."""

    bits_per_symbol: float

    def symbols(self, packet_bytes: int) -> int:
        return math.ceil(8 * packet_bytes / self.bits_per_symbol)

    def holds(self, symbols: int) -> int:
        return int(symbols * self.bits_per_symbol / 8 + 1e-9)

    def cliff(self, packet_bytes: int) -> tuple[float, float, int]:
        return 10 * math.log10(math.expm1(self.bits_per_symbol * math.log(2))) - 1e-3, 1e-6, 1


# Their cliffs are about 1.2 dB apart. The edge learns which one a frame has from its header.
MODES = [
    Code(bits, rate)
    for bits, rates in {
        2: (0.205, 0.26, 1 / 3, 0.41, 0.5, 0.59, 2 / 3),
        4: (0.39, 0.46, 0.53, 0.6, 2 / 3, 0.76),
        6: (0.56, 0.62, 2 / 3, 0.76, 0.82),
        8: (2 / 3, 0.73, 0.78, 0.83, 0.88),
    }.items()
    for rate in rates
]
REPEATED = [MODES[0]._replace(copies=copies) for copies in (16, 11, 8, 6, 4, 3, 2)]
ADAPTIVE = [*REPEATED, MODES[1]._replace(copies=2), *MODES]
PAPER_CODE = Code(4, 2 / 3, most_block_bytes=128)
CODES = [*ADAPTIVE, PAPER_CODE]


@cache
def _curves() -> dict[tuple[int, float], list[tuple[float, float]]]:
    """For each mode and each of `BLOCK_BYTES`, the middle and the spread of its cliff, in dB."""
    return {
        (mode["bits_per_symbol"], mode["rate"]): list(
            zip(mode["middle_db"], mode["spread_db"], strict=True)
        )
        for mode in json.loads(CURVES.read_text())
    }


def decode_chance(snr_db: Any, middle_db: Any, spread_db: Any, blocks: Any) -> Floats:
    """That all blocks decode, given their `cliff`. Arguments broadcast."""
    from scipy.special import ndtr  # late, since most runs send no packets

    spreads = np.minimum((snr_db - middle_db) / spread_db, 0.5 / SKEW)
    return np.asarray(ndtr(spreads - SKEW * spreads**2) ** blocks)
