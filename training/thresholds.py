"""Measure the cliff of each LDPC and QAM mode with the real decoder, at each size of block.

Writes the curves from which runs decide block errors. It takes five minutes on one core.
"""

import json

import numpy as np
from scipy import optimize, special

from shared.arguments import command_parser
from shared.coding import BLOCK_BYTES, CURVES, MODES, PAPER_CODE, Code, rounding_db
from shared.errors import run_command
from shared.progress import steps
from shared.randomness import generator
from shared.signals import Floats, from_db, propagate, to_db

BYTES_A_CURVE, MOST_BLOCKS, BATCH_BYTES = 220_000, 6000, 4096
# A JPEG file is many blocks of one mode, so it feels a small error in that curve many times over.
PAPER_BLOCKS = 40_000
# Blocks are tried from this many spreads below the middle to this many above, where links work.
SPAN = (-0.6, 2.2)


def decodes(code: Code, block_bytes: int, snr_db: Floats, rng: np.random.Generator) -> Floats:
    """Whether a random block gets through AWGN at each of these SNRs."""
    from shared.networks.ldpc import modem  # Sionna, which takes seconds to import

    bits = rng.integers(2, size=(len(snr_db), 8 * block_bytes), dtype=np.uint8)
    sent, snr = modem(code, block_bytes).send(bits), from_db(snr_db)[:, None]
    noise = rng.normal(size=(*sent.shape, 2)) @ [1, 1j] / np.sqrt(2)
    guess = modem(code, block_bytes).receive(propagate(sent, 1.0, 1 / snr, noise), snr)
    return np.asarray((guess == bits).all(1), dtype=float)


def fit_cliff(snr_db: Floats, decoded: Floats, start: tuple[float, float]) -> tuple[float, float]:
    """The middle and spread, in dB, that make these outcomes likeliest."""

    def surprise(cliff: Floats) -> float:
        chance = special.ndtr((2 * decoded - 1) * (snr_db - cliff[0]) / np.exp(cliff[1]))
        return -float(np.log(chance + 1e-9).sum())

    best = optimize.minimize(surprise, [start[0], np.log(start[1])], method="Nelder-Mead").x
    return float(best[0]), float(np.exp(best[1]))


def measure_cliff(code: Code, block_bytes: int, blocks: int) -> tuple[float, float]:
    """A staircase finds the cliff, and then `blocks` are tried across it."""
    rng, batch = generator(0, *map(str, code[:2]), block_bytes), BATCH_BYTES // block_bytes
    spread_db = 3 / block_bytes**0.5
    middle_db = float(to_db(2 ** (code.bits_per_symbol * code.rate) - 1)) + 2
    for step_db in (2, 2, 1.5, 1, 1, 0.5, 0.3):
        middle_db += step_db * (
            0.5 - decodes(code, block_bytes, np.full(batch // 2, middle_db), rng).mean()
        )
    cliff, tried, decoded = (middle_db, spread_db), np.empty(0), np.empty(0)
    for share in (0.25, 0.75):
        snr_db = cliff[0] + cliff[1] * rng.uniform(*SPAN, (-(-int(share * blocks) // batch), batch))
        tried = np.append(tried, snr_db)
        decoded = np.append(decoded, [decodes(code, block_bytes, row, rng) for row in snr_db])
        cliff = fit_cliff(tried, decoded, cliff)
    return cliff[0] + rounding_db(code, block_bytes), cliff[1]


def _curve(mode: Code) -> dict[str, object]:
    counts = {size: min(BYTES_A_CURVE // size, MOST_BLOCKS) for size in BLOCK_BYTES}
    if mode[:2] == PAPER_CODE[:2]:
        counts[PAPER_CODE.most_block_bytes] = PAPER_BLOCKS
    middles, spreads = np.round([measure_cliff(mode, *each) for each in counts.items()], 3).T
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
