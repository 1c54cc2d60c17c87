"""Measure the cliff of each LDPC and QAM mode, at each size of block.

Writes the curves from which runs decide block errors. It takes about an hour on one core.
"""

import json

import numpy as np
from scipy import optimize

from shared.arguments import command_parser
from shared.coding import BLOCK_BYTES, CURVES, MODES, PAPER_CODE, REPEATED, Code, decode_chance
from shared.errors import run_command
from shared.progress import steps
from shared.randomness import generator
from shared.signals import Floats, to_db
from training.blocks import Blocks

# A short block's graph has quirks of its own, so each is measured. Long ones follow a trend.
SHORT, LONG = BLOCK_BYTES[:33], BLOCK_BYTES[33:]
# JPEG's size, and three with many filler bits, which the longest of the evenly spread sizes lack.
_ALSO = {128, 365, 405, 445}
LONG_TRIED = sorted({*np.geomspace(LONG[0], LONG[-1], 27).round().astype(int).tolist(), *_ALSO})
SHORT_BLOCKS, LONG_BLOCKS = 16_000, 4_000
# A link that fails has come down to the smallest files and the codes that are repeated.
LAST_RESORT_BLOCKS = 40_000
# A JPEG file is many blocks of one size, so it feels a small error in that curve many times over.
PAPER_BLOCKS = 160_000
# Blocks are tried at these spreads from the middle.
STEPS = np.array([-0.7, 0.0, 0.7, 1.5])
# A long block's own quirk moves its cliff about as far as the luck of this many blocks would.
QUIRK_BLOCKS = 5_000
LIFTINGS = np.outer([2, 3, 5, 7, 9, 11, 13, 15], 2 ** np.arange(8))


def columns_filled(mode: Code, block_bytes: int) -> float:
    """How many columns of 5G's base graph a long block fills. Filler bits take up the rest."""
    bits = 8 * block_bytes
    most = 22 if mode.rate > 0.67 else 8 + (bits > 560) + (bits > 640)
    return float(bits / LIFTINGS[most * LIFTINGS >= bits].min())


def rounding_db(mode: Code, block_bytes: int) -> float:
    """How much a block gains from being rounded up to whole symbols, by Shannon's formula."""
    actual = 8 * block_bytes / mode.block_symbols(block_bytes)
    return float(to_db((2 ** (mode.bits_per_symbol * mode.rate) - 1) / (2**actual - 1)))


def blocks_to_try(mode: Code, block_bytes: int) -> int:
    if block_bytes in SHORT:
        return LAST_RESORT_BLOCKS if mode[:2] == REPEATED[0][:2] else SHORT_BLOCKS
    is_paper = (*mode[:2], block_bytes) == (*PAPER_CODE[:2], PAPER_CODE.most_block_bytes)
    return PAPER_BLOCKS if is_paper else LONG_BLOCKS


def measure_cliff(mode: Code, block_bytes: int, count: int) -> Floats:
    """The middle and spread in dB. A staircase finds the cliff, and `count` blocks trace it."""
    rng, blocks = generator(0, *map(str, mode[:2]), block_bytes), Blocks(mode, block_bytes)
    bits = mode.bits_per_symbol * mode.rate
    spread_db = (2.6 + 0.3 * bits) / block_bytes**0.5
    middle_db = float(to_db(2**bits - 1)) + 0.8 + 0.2 * bits - rounding_db(mode, block_bytes)
    for step_db, tries in ((1, 16), (0.5, 16), (2 * spread_db, 32), (2 * spread_db, 64)):
        middle_db += step_db * (0.5 - blocks.share_decoded(middle_db, tries, rng))
    snrs_db = middle_db + spread_db * STEPS
    shares = np.array([blocks.share_decoded(each, count // len(STEPS), rng) for each in snrs_db])
    doubts = np.sqrt(shares * (1 - shares) + 0.01)

    def gaps(cliff: Floats) -> Floats:
        return np.asarray((decode_chance(snrs_db, cliff[0], cliff[1], 1) - shares) / doubts)

    return np.asarray(optimize.least_squares(gaps, [middle_db, spread_db]).x)


def long_cliffs(mode: Code, measured: Floats) -> Floats:
    """`[LONG, 2]` from `[LONG_TRIED, 2]`, by weighted least squares.

    The middle is smooth in the size, but for a sawtooth in the columns that the block fills. A size
    that was measured keeps as much of its own departure as its blocks can vouch for.
    """
    sizes, tried = np.array(LONG), np.searchsorted(LONG, LONG_TRIED)
    counts = np.array([blocks_to_try(mode, size) for size in LONG_TRIED])
    filled = np.array([columns_filled(mode, size) for size in LONG])
    rounding = np.array([rounding_db(mode, size) for size in LONG])

    def trend(terms: list[Floats], values: Floats, scales: Floats) -> Floats:
        weights = (1 / counts + 1 / QUIRK_BLOCKS) ** -0.5 / scales
        table = np.transpose(terms)
        smooth = table @ np.linalg.lstsq(table[tried] * weights[:, None], values * weights)[0]
        smooth[tried] += (values - smooth[tried]) * counts / (counts + QUIRK_BLOCKS)
        return np.asarray(smooth)

    logs = trend([sizes**0, np.log(sizes)], np.log(measured[:, 1]), np.ones(len(tried)))
    terms = [sizes**0, sizes**-0.5, sizes, filled, filled**2, filled**3]
    middles = trend(terms, measured[:, 0] + rounding[tried], np.exp(logs[tried]))
    return np.stack([middles - rounding, np.exp(logs)], 1)


def _curve(mode: Code) -> dict[str, object]:
    short, long = (
        np.array([measure_cliff(mode, size, blocks_to_try(mode, size)) for size in sizes])
        for sizes in (SHORT, LONG_TRIED)
    )
    middles, spreads = np.r_[short, long_cliffs(mode, long)].round(3).T
    return {
        "bits_per_symbol": mode.bits_per_symbol,
        "rate": mode.rate,
        "middle_db": middles.tolist(),
        "spread_db": spreads.tolist(),
    }


def main() -> None:
    command_parser("training.thresholds", __doc__).parse_args()
    curves = [_curve(MODES[index]) for index in steps("Modes", len(MODES))]
    lines = (json.dumps(curve, separators=(",", ":")) for curve in curves)
    CURVES.write_text("[\n" + ",\n".join(lines) + "\n]\n")
    print(f"Wrote {CURVES}.")


if __name__ == "__main__":
    run_command(main)
