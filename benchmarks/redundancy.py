"""What incremental redundancy would save a packet, over the Chase combining that runs simulate.

Each attempt then carries the next bits of one low-rate codeword, in place of the same bits again.
Both go through the real decoder, as QPSK over Rayleigh fading at 0 dB, at several sizes of attempt.
"""

from typing import Any

import numpy as np
import torch

from benchmarks.bench import add_folders, write_table
from shared.arguments import command_parser
from shared.coding import MODES
from shared.errors import run_command
from shared.networks.ldpc import Modem
from shared.schemes.packets import USUAL_PILOTS
from shared.signals import pilot_count
from shared.split.pace import MOST_ATTEMPTS, Pace

# A usual WebP file on that link, and the Doppler cycles between two of its attempts.
BYTES, CYCLES = 200, 0.9
SIZES = {"chase": (1200, 1350, 1600, 1950), "incremental": (500, 600, 700, 850, 1000)}


@torch.inference_mode()
def send(symbols: int, incremental: bool) -> dict[str, Any]:
    """The mean channel uses with pilots and acknowledgements, and the share that arrives."""
    modem, rng = Modem(MODES[0], BYTES), np.random.default_rng(0)
    pilots, gains = pilot_count(symbols, USUAL_PILOTS), Pace(MOST_ATTEMPTS, CYCLES, 1.0).gains()
    snrs, bits = (
        np.abs(gains) ** 2 / (1 + 1 / pilots),
        rng.integers(2, size=(len(gains), 8 * BYTES)),
    )
    signs = 2 * modem.encoder(torch.tensor(bits).float()).numpy() - 1
    # The codeword as it lies in the circular buffer, before the modulator's interleaver.
    order = modem.encoder.out_int_inv.numpy()
    logits, left, attempts = np.zeros_like(signs), np.arange(len(bits)), 0
    for turn, snr in enumerate(snrs.T[..., None]):
        places = order[(np.arange(2 * symbols) + 2 * symbols * turn * incremental) % len(order)]
        noise = rng.normal(size=(len(bits), len(places)))
        logits[:, places] += 2 * snr * signs[:, places] + 2 * np.sqrt(snr) * noise
        attempts += len(left)
        left = left[(modem.decode(torch.tensor(logits[left])) != bits[left]).any(1)]
        if not len(left):
            break
    uses = (symbols + pilots + 1) * attempts / len(bits)
    return {"channel_uses": uses, "arrives": 1 - len(left) / len(bits)}


def main() -> None:
    parser = command_parser("benchmarks.redundancy", __doc__)
    add_folders(parser)
    out = parser.parse_args().out
    rows = [
        {"combining": way, "symbols": symbols} | send(symbols, way == "incremental")
        for way, sizes in SIZES.items()
        for symbols in sizes
    ]
    write_table(out / "redundancy.csv", rows)


if __name__ == "__main__":
    run_command(main)
