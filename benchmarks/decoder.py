"""The share of packets that decode by the measured curves, and by the real decoder, across cliffs.

Writes decoder.csv. The gain is estimated from pilots. Only JPEG's blocks are of a measured size.
"""

import numpy as np

from benchmarks.bench import add_folders, write_table
from channel.phy.packets import Attempt, decodes
from shared.arguments import command_parser
from shared.coding import CODES, MODES, PAPER_CODE, REPEATED
from shared.errors import run_command
from shared.randomness import branch, stream
from shared.signals import from_db, pilot_count, to_db
from shared.wire import Packet
from training.thresholds import BATCH_BYTES

PACKETS = {"curves": 100_000, "real": 12_000}
# A code, the packet's bytes, the attempts, and how far above a block's cliff to try, in dB.
CASES = {
    "jpeg": (PAPER_CODE, 640, 1, (0.2, 0.4, 0.6, 0.8, 1.0)),
    "16-QAM": (MODES[11], 90, 1, (0.0, 0.5, 1.0)),
    "QPSK, 3 copies": (REPEATED[5], 20, 1, (0.0, 0.6, 1.2)),
    "64-QAM, 2 attempts": (MODES[15], 50, 2, (0.0, 0.6, 1.2)),
}


def main() -> None:
    add_folders(parser := command_parser("benchmarks.decoder", __doc__))
    out, rows = parser.parse_args().out, []
    for name, (code, size, count, offsets_db) in CASES.items():
        symbols = code.symbols(size)
        for snr_db in code.cliff(size)[0] - to_db(count) + np.array(offsets_db):
            noise, pilots = float(from_db(-snr_db)), pilot_count(symbols, 16)
            met = [Attempt(n * symbols, symbols, 1, noise, pilots) for n in range(count)]
            shares = {}
            for decoder in ("curves", "real"):
                packet = Packet(bytes(size), CODES.index(code), decoder, count * symbols)
                keys = branch(stream(0, name, float(snr_db).hex()), np.arange(PACKETS[decoder]))
                batches = np.array_split(keys, len(keys) * size // BATCH_BYTES)
                shares[decoder] = np.hstack([decodes(packet, met, each) for each in batches]).mean()
            variance = sum(share * (1 - share) / PACKETS[key] for key, share in shares.items())
            rows.append({"case": name, "snr_db": snr_db, **shares, "error": variance**0.5})
        write_table(out / "decoder.csv", rows)


if __name__ == "__main__":
    run_command(main)
