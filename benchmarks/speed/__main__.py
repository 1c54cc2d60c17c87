"""Measure speed and memory, each beside its baseline. Run it on a quiet machine.

Writes speed.csv. With --only, the rows of the other parts are kept as they are.
"""

import time
from pathlib import Path

import pandas
import torch

from benchmarks.bench import parser_for, write_table
from benchmarks.speed import engine, growth, ratios
from benchmarks.speed.watch import Setting
from shared.arguments import between
from shared.data.workload import Workload
from shared.errors import RunError, run_command
from shared.shipped import NAMED

PARTS = {part.__name__: part for part in (*engine.PARTS, *growth.PARTS, *ratios.PARTS)}


def main() -> int:
    parser = parser_for("benchmarks.speed", __doc__)
    add = parser.add_argument
    add("--only", nargs="+", choices=PARTS, default=PARTS, metavar="PART", help=", ".join(PARTS))
    add("--scale", type=between(float, 0.01, 10), default=1.0, help="of each job (default: 1)")
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    arguments.out.mkdir(parents=True, exist_ok=True)
    data = (
        arguments.data if arguments.data in (None, *NAMED) else str(Path(arguments.data).resolve())
    )
    setting = Setting(Workload(arguments.model, data), arguments.scale)
    path, failed = arguments.out / "speed.csv", False
    kept = pandas.read_csv(path).to_dict("records") if path.exists() else []
    rows = {name: [row for row in kept if row.get("part") == name] for name in PARTS}
    for name in arguments.only:
        rows[name], began = [], time.perf_counter()
        try:
            for ratio in PARTS[name](setting):
                found = ratio.ours / ratio.baseline
                rows[name].append({"part": name, **ratio._asdict(), "ratio": found})
                print(f"{ratio.work}: {found:.3g}", flush=True)
        except RunError as error:
            print(f"{name} was not measured: {error}")
            failed = True
        print(f"({name} took {time.perf_counter() - began:.0f} s)", flush=True)
    write_table(path, [row for own in rows.values() for row in own])
    return int(failed)


run_command(main)
