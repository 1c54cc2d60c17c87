"""Measure speed and memory, each beside its baseline. Run it on a quiet machine.

Writes speed.csv, and timings.csv for the features that have no baseline.
"""

from pathlib import Path

import torch

from benchmarks.bench import parser_for, write_table
from benchmarks.speed.features import timings
from benchmarks.speed.ratios import MEASUREMENTS
from shared.data.workload import Workload
from shared.errors import run_command
from shared.shipped import NAMED


def main() -> None:
    parser = parser_for("benchmarks.speed", __doc__)
    parts = [*MEASUREMENTS, "timings"]
    parser.add_argument("--only", nargs="+", choices=parts, default=parts, help="default: all")
    parser.add_argument("--paper", type=Path, help="a bundle of the paper recipe, to time as well")
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    arguments.out.mkdir(parents=True, exist_ok=True)
    data = (
        arguments.data if arguments.data in (None, *NAMED) else str(Path(arguments.data).resolve())
    )
    workload, rows = Workload(arguments.model, data), []
    for name in (name for name in MEASUREMENTS if name in arguments.only):
        for ratio in MEASUREMENTS[name](workload):
            rows.append(ratio._asdict() | {"ratio": ratio.ours / ratio.baseline})
            print(ratio.work, f"{rows[-1]['ratio']:.3g}", sep=": ", flush=True)
    if rows:
        write_table(arguments.out / "speed.csv", rows)
    if "timings" in arguments.only:
        rows = [timing._asdict() for timing in timings(workload, arguments.paper)]
        write_table(arguments.out / "timings.csv", rows)


run_command(main)
