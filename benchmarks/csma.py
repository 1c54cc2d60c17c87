"""IEEE 802.15.4 with CSMA against ns-3: the share of packets that reach the sink.

Writes csma.csv. It compiles csma.cc, so it needs g++ and ns-3 (Debian's libns3-dev).
"""

import cmath
import math
import os
import shutil
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Any

from benchmarks.bench import add_folders, write_table
from shared.arguments import command_parser
from shared.config.scenario_file import load_scenario
from shared.data.camera import Camera
from shared.errors import RunError, run_command
from shared.plugins import Plugins
from shared.schemes.base import Verdict
from shared.schemes.offers import Offer
from shared.schemes.plain_bytes import Label
from ssac.launch.inline import run_inline
from ssac.launch.preflight import preflight

# Nodes, and packets a second in all.
CELLS = ((10, 200), (20, 100), (20, 200), (20, 300), (20, 500), (100, 200), (1000, 200))
PAYLOAD_BYTES, PACKETS, MOST_NS3_DELIVERIES = 50, 30_000, 2_000_000
LIBRARIES = [f"-lns3-{name}" for name in ("core", "network", "mobility", "lr-wpan")]


class PaddedLabel(Label):
    """A label in as many bytes as ns-3 sends."""

    def offer(self, camera: Camera, images: list[int]) -> Offer:
        short = super().offer(camera, images)
        return short._replace(
            sizes=short.sizes * 0 + PAYLOAD_BYTES,
            take=lambda entries: [word.ljust(PAYLOAD_BYTES) for word in short.take(entries)],
        )

    def read(self, payloads: list[bytes]) -> list[Verdict]:
        return super().read([payload[: self.size] for payload in payloads])


def scenario(nodes: int, rate_hz: float, packets: int) -> dict[str, Any]:
    """As in csma.cc: a circle of radius 5 m, ns-3's path loss, and queues that never overflow."""
    link = {"kind": "radio", "path_loss_exponent": 3, "gain_db": -6.6}
    group = {"fps": rate_hz / nodes, "capture": "poisson", "link": link}
    places = (cmath.rect(5, math.tau * index / nodes) for index in range(nodes))
    return {
        "duration_s": packets / rate_hz,
        "scheme": {"kind": "custom", "name": PaddedLabel.__name__},
        "phy": "ieee802154",
        "medium": {"kind": "csma", "queue_frames": 10_000},
        "edge_power_dbm": 0,
        "nodes": [
            group | {"name": f"n{index}", "mobility": {"position_m": [place.real, place.imag]}}
            for index, place in enumerate(places)
        ],
    }


def ours(nodes: int, rate_hz: float, packets: int) -> tuple[float, float]:
    """The share delivered, and frames a CPU-second, over set-up, all three roles and the records.

    Each of the sample's 2,000 images is classified when it is first seen.
    """
    plugins, began_s = Plugins([PaddedLabel]), time.process_time()
    checked = preflight(load_scenario(scenario(nodes, rate_hz, packets)), plugins)
    with tempfile.TemporaryDirectory() as folder:
        summary = run_inline(checked, plugins, Path(folder))
    frames = summary["frames"]
    return summary["delivered"] / frames, frames / (time.process_time() - began_s)


def compiled(folder: Path) -> Path:
    """The baseline's program."""
    program, source = folder.resolve() / "csma", Path(__file__).with_suffix(".cc")
    command: list[Any] = ["g++", "-O2", "-std=c++17", source, "-o", program, *LIBRARIES]
    if not shutil.which("g++") or subprocess.call(command):
        raise RunError(f"{source} did not compile. Install g++, and ns-3's headers and libraries.")
    return program


def theirs(program: Path, nodes: int, rate_hz: float, packets: int) -> tuple[float, float]:
    """The same of ns-3."""
    seconds, began_s = packets / rate_hz, sum(os.times()[2:4])
    share, sent = subprocess.check_output(
        [program, *map(str, (nodes, rate_hz, seconds, 1))]
    ).split()
    return float(share), int(sent) / (sum(os.times()[2:4]) - began_s)


def main() -> None:
    parser = command_parser("benchmarks.csma", __doc__)
    add_folders(parser)
    arguments = parser.parse_args()
    arguments.work.mkdir(parents=True, exist_ok=True)
    program, rows = compiled(arguments.work), []
    for nodes, rate_hz in CELLS:
        # ns-3 hands each packet to every node, so large cells get fewer.
        share, _ = theirs(program, nodes, rate_hz, min(PACKETS, MOST_NS3_DELIVERIES // nodes))
        shares = {"delivered": ours(nodes, rate_hz, PACKETS)[0], "ns3_delivered": share}
        rows.append({"nodes": nodes, "packets_per_s": rate_hz, **shares})
    write_table(arguments.out / "csma.csv", rows)


if __name__ == "__main__":
    run_command(main)
