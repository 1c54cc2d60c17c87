"""Measure the SNR at which each LDPC and QAM mode starts to work, for `webp` to choose by.

A mode's threshold is where a fifth of three-block packets fail over AWGN, found by a staircase
on the real decoder.
"""

import json

import numpy as np

from shared.arguments import command_parser
from shared.errors import run_command
from shared.progress import steps
from shared.schemes.digital import BLOCK_BYTES, MODES, THRESHOLDS, Mode, demodulate, modulate
from shared.signals import from_db, normalise, propagate, to_db

PACKETS = 60
STEP_DB = 0.25


def threshold_db(mode: Mode, rng: np.random.Generator) -> float:
    efficiency = 8 * BLOCK_BYTES / mode.coded_bits * mode.bits_per_symbol
    snr_db = float(to_db(2**efficiency - 1)) + 2.5  # a little above Shannon's limit
    visited = []
    for _ in range(PACKETS):
        file = rng.bytes(5 * BLOCK_BYTES // 2)
        sent = normalise(modulate(file, mode))
        noise = rng.normal(size=(len(sent), 2)) @ [1, 1j] / np.sqrt(2)
        received = propagate(sent, 1.0, from_db(-snr_db), noise)
        snr_db += (
            -STEP_DB / 4 if demodulate(received, float(from_db(snr_db)), mode) == file else STEP_DB
        )
        visited.append(snr_db)
    return round(float(np.mean(visited[PACKETS // 3 :])), 1)


def main() -> None:
    command_parser("training.thresholds", __doc__).parse_args()
    rng = np.random.default_rng(0)
    thresholds = [threshold_db(MODES[index], rng) for index in steps("Modes", len(MODES))]
    THRESHOLDS.write_text(json.dumps({"modes": MODES, "snr_db": thresholds}) + "\n")
    print(THRESHOLDS.read_text())


if __name__ == "__main__":
    run_command(main)
