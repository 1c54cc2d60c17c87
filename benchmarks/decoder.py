"""The share of packets that decode by the measured curves, and by the real decoder, across cliffs.

Writes decoder.csv. `CASES` are single packets, held on their cliffs. The other rows replay the
packets that `webp` really sends, down to its own cliff. decoder_sizes.csv has many more blocks, of
random sizes and with a known gain.
"""

import tempfile
from collections import Counter
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from unittest.mock import Mock, patch

import numpy as np

from benchmarks.bench import parser_for, write_table
from benchmarks.links import awgn, one_camera
from channel.phy import packets
from channel.phy.packets import Attempt, decodes
from shared.coding import BLOCK_BYTES, CODES, MODES, PAPER_CODE, REPEATED, decode_chance
from shared.config.scenario_file import load_scenario
from shared.errors import run_command
from shared.plugins import Plugins
from shared.randomness import branch, generator, stream
from shared.signals import from_db, pilot_count, to_db
from shared.wire import Decoder, Packet
from ssac.launch.inline import run_inline
from ssac.launch.preflight import preflight
from training.blocks import Blocks

# How often each packet is sent, with its attempts.
Traffic = Counter[tuple[Packet, tuple[Attempt, ...]]]

# Each decoder gets this many packets, or more if they are short.
PACKETS: dict[Decoder, int] = {"curves": 100_000, "real": 10_000}
LEAST_BYTES, BATCH_BYTES = 400_000, 4096
# A code, the packet's bytes, the attempts, and how far above a block's cliff to try, in dB.
CASES = {
    "jpeg": (PAPER_CODE, 640, 1, (0.3, 0.6, 0.9)),
    "16-QAM": (MODES[11], 90, 1, (0.0, 0.5, 1.0)),
    "QPSK, 3 copies": (REPEATED[5], 20, 1, (0.0, 0.6, 1.2)),
    "64-QAM, 2 attempts": (MODES[15], 50, 2, (0.0, 0.6, 1.2)),
}
# For each budget of symbols, the SNRs in dB.
WEBP_SNRS_DB = {128: (3.0, 5.0), 256: (-2.0, -1.0, 0.0, 10.0), 1024: (-7.0, -6.0), 3000: (-11.0,)}
FRAMES = 100
SIZES_A_MODE, BLOCKS_A_SIZE = 3, 10_000


def single_packets() -> Iterator[tuple[str, float, Traffic]]:
    """The gain is estimated from pilots."""
    for name, (code, size, count, offsets_db) in CASES.items():
        symbols = code.symbols(size)
        packet = Packet(bytes(size), CODES.index(code), "curves", count * symbols)
        for snr_db in code.cliff(size)[0] - to_db(count) + np.array(offsets_db):
            noise, pilots = float(from_db(-snr_db)), pilot_count(symbols, 16)
            met = tuple(Attempt(n * symbols, symbols, 1, noise, pilots) for n in range(count))
            yield name, snr_db, Counter([(packet, met)])


def webp_packets(model: str, data: str | None) -> Iterator[tuple[str, float, Traffic]]:
    """Those that reach the decoder in a run over AWGN, with the scheme's defaults."""
    changes = {"model": model, "data": data, "scheme": "webp"}
    for budget, snr_db in ((n, snr_db) for n, own in WEBP_SNRS_DB.items() for snr_db in own):
        scenario = one_camera(awgn(snr_db), FRAMES) | changes
        scenario["policy"] = {"kind": "fixed", "symbols": budget}
        checked, spying = preflight(load_scenario(scenario), Plugins()), Mock(wraps=decodes)
        with patch.object(packets, "decodes", spying), tempfile.TemporaryDirectory() as folder:
            run_inline(checked, Plugins(), Path(folder))
        sent = (call.args[:2] for call in spying.call_args_list)
        traffic = Counter((p._replace(content=bytes(len(p.content))), met) for p, met in sent)
        yield f"webp in {budget} symbols", snr_db, traffic


def decoded_share(traffic: Traffic, decoder: Decoder, key: int) -> tuple[float, float]:
    """With packets in the traffic's proportions. Also gives the share's variance, at most."""
    size = np.mean([len(packet.content) for packet, _ in traffic.elements()])
    share, first, wanted = 0.0, 0, max(PACKETS[decoder], int(LEAST_BYTES / size))
    for (packet, met), count in traffic.items():
        tries = -(-wanted * count // traffic.total())
        keys, first = branch(key, first + np.arange(tries)), first + tries
        batches = np.array_split(keys, max(1, tries * len(packet.content) // BATCH_BYTES))
        outcomes = [decodes(packet._replace(decoder=decoder), met, each) for each in batches]
        share += np.hstack(outcomes).mean() * count / traffic.total()
    return share, max(share * (1 - share), 0) / wanted


def random_blocks() -> Iterator[dict[str, float]]:
    """Each is at the middle of its cliff, where an error in dB counts most."""
    rng = generator(0, "blocks")
    for code in MODES:
        logs = rng.uniform(np.log(BLOCK_BYTES[0]), np.log(BLOCK_BYTES[-1]), SIZES_A_MODE)
        for size in np.exp(logs).round().astype(int).tolist():
            cliff = code.cliff(size)
            yield {
                "bits_per_symbol": code.bits_per_symbol,
                "rate": code.rate,
                "bytes": size,
                "curves": float(decode_chance(cliff[0], *cliff)),
                "real": Blocks(code, size).share_decoded(cliff[0], BLOCKS_A_SIZE, rng),
            }


def main() -> None:
    arguments, rows = parser_for("benchmarks.decoder", __doc__).parse_args(), []
    for name, snr_db, traffic in chain(
        single_packets(), webp_packets(arguments.model, arguments.data)
    ):
        key = stream(0, name, float(snr_db).hex())
        (curves, doubt), (real, more) = (decoded_share(traffic, kind, key) for kind in PACKETS)
        shares = {"curves": curves, "real": real, "error": (doubt + more) ** 0.5}
        rows.append({"case": name, "snr_db": snr_db, **shares})
        write_table(arguments.out / "decoder.csv", rows)
    write_table(arguments.out / "decoder_sizes.csv", list(random_blocks()))


if __name__ == "__main__":
    run_command(main)
