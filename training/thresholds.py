"""Measure the cliff of each LDPC and QAM mode with the real decoder, at each size of block.

Writes the curves from which runs decide block errors. It takes ten minutes on one core.
"""

import json

import numpy as np
from scipy import optimize

from shared.arguments import command_parser
from shared.coding import BLOCK_BYTES, CURVES, MODES, PAPER_CODE, Code, decode_chance, rounding_db
from shared.errors import run_command
from shared.progress import steps
from shared.randomness import generator
from shared.signals import Floats, from_db, propagate, to_db

BYTES_A_CURVE, MOST_BLOCKS, BATCH_BYTES = 350_000, 12_000, 4096
# A JPEG file is many blocks of one mode, so it feels a small error in that curve many times over.
PAPER_BLOCKS = 100_000
# Blocks are tried from this many spreads below the middle to this many above, where links work.
SPAN = (-0.8, 1.8)
# From this size on, spreads fall as `1 / sqrt(size)`, so that these few long blocks share one fit.
LONG_BYTES = 72


def decodes(code: Code, block_bytes: int, snr_db: Floats, rng: np.random.Generator) -> Floats:
    """Whether a random block gets through AWGN at each of these SNRs."""
    from shared.networks.ldpc import modem  # Sionna, which takes seconds to import

    bits = rng.integers(2, size=(len(snr_db), 8 * block_bytes), dtype=np.uint8)
    sent, snr = modem(code, block_bytes).send(bits), from_db(snr_db)[:, None]
    noise = rng.normal(size=(*sent.shape, 2)) @ [1, 1j] / np.sqrt(2)
    guess = modem(code, block_bytes).receive(propagate(sent, 1.0, 1 / snr, noise), snr)
    return np.asarray((guess == bits).all(1), dtype=float)


def fit_cliffs(trials: dict[int, Floats]) -> dict[int, tuple[float, float]]:
    """For each size, the middle and spread in dB that make its `[SNRs, outcomes]` likeliest."""

    def cliffs(values: Floats) -> dict[int, tuple[float, float]]:
        middles = zip(trials, values[1:].tolist(), strict=True)
        return {size: (middle, float(np.exp(values[0])) / size**0.5) for size, middle in middles}

    def surprise(values: Floats) -> float:
        return -sum(
            np.log(
                np.abs(1 - trials[size][1] - decode_chance(trials[size][0], *cliff, 1)) + 1e-9
            ).sum()
            for size, cliff in cliffs(values).items()
        )

    start = [
        np.log(3.5),
        *(snr_db.mean() - 1.5 / size**0.5 for size, (snr_db, _) in trials.items()),
    ]
    return cliffs(optimize.minimize(surprise, start, method="Powell").x)


def try_cliff(code: Code, block_bytes: int, blocks: int) -> Floats:
    """`[SNRs, outcomes]`. A staircase finds the cliff, and then `blocks` are tried across it."""
    rng, batch = generator(0, *map(str, code[:2]), block_bytes), BATCH_BYTES // block_bytes
    spread_db = 3 / block_bytes**0.5
    middle_db = float(to_db(2 ** (code.bits_per_symbol * code.rate) - 1)) + 2
    for step_db in (2, 2, 1.5, 1, 1, 0.5, 0.3):
        middle_db += step_db * (
            0.5 - decodes(code, block_bytes, np.full(batch // 2, middle_db), rng).mean()
        )
    cliff, trials = (middle_db, spread_db), np.empty((2, 0))
    for share in (0.15, 0.85):
        snr_db = cliff[0] + cliff[1] * rng.uniform(*SPAN, (-(-int(share * blocks) // batch), batch))
        decoded = [decodes(code, block_bytes, row, rng) for row in snr_db]
        trials = np.hstack([trials, np.reshape([snr_db, decoded], (2, -1))])
        # On a few blocks the likeliest cliff may be infinitely far, or wide.
        fitted = fit_cliffs({block_bytes: trials})[block_bytes]
        cliff = fitted if abs(fitted[0] - middle_db) + fitted[1] < 10 * spread_db else cliff
    return trials


def _curve(mode: Code) -> dict[str, object]:
    counts = {size: min(BYTES_A_CURVE // size, MOST_BLOCKS) for size in BLOCK_BYTES}
    if mode[:2] == PAPER_CODE[:2]:
        counts[PAPER_CODE.most_block_bytes] = PAPER_BLOCKS
    trials = {size: try_cliff(mode, size, count) for size, count in counts.items()}
    cliffs = {size: fit_cliffs({size: trials[size]})[size] for size in trials if size < LONG_BYTES}
    cliffs |= fit_cliffs({size: trials[size] for size in trials if size >= LONG_BYTES})
    middles, spreads = np.round(
        [(middle + rounding_db(mode, size), spread) for size, (middle, spread) in cliffs.items()], 3
    ).T
    return {
        "bits_per_symbol": mode.bits_per_symbol,
        "rate": mode.rate,
        "middle_db": middles.tolist(),
        "spread_db": spreads.tolist(),
    }


def main() -> None:
    command_parser("training.thresholds", __doc__).parse_args()
    lines = [json.dumps(_curve(MODES[index])) for index in steps("Modes", len(MODES))]
    CURVES.write_text("[\n" + ",\n".join(lines) + "\n]\n")
    print(CURVES.read_text())


if __name__ == "__main__":
    run_command(main)
