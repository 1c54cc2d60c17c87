"""Train the split recipe on a camera trap, and score it on days that were set aside.

Writes split-trap.csv: the sensor alone, the edge's network with no channel, and the link at 10 dB.
"""

import time
from itertools import islice
from pathlib import Path
from typing import Any

from benchmarks.bench import Bench, add_folders
from benchmarks.few_images import cases
from benchmarks.links import awgn, one_camera
from shared.arguments import between, command_parser
from shared.bundle import MANIFEST, Bundle
from shared.data.workload import Workload
from shared.errors import run_command
from ssac.study.tables import estimate, with_interval
from training.pipeline import train
from training.recipes.split.recipe import Split
from training.recipes.split.trial import right_without_channel


def main() -> None:
    parser = command_parser("benchmarks.split_trap", __doc__)
    add = parser.add_argument
    add("--camera-trap", type=Path, required=True, help="one camera's frames, in class folders")
    add("--days", type=Path, required=True, help="a CSV file with each frame's file and day")
    add("--draw", type=between(int, 0, 99), default=1, help="of days to set aside (default: 1)")
    add_folders(parser)
    arguments = parser.parse_args()
    arguments.draws = arguments.draw + 1
    folder, rest, arguments.data = next(islice(cases(arguments), arguments.draw, None))
    arguments.model, start = str(out := folder / "split"), time.process_time()
    if not (out / MANIFEST).exists():
        train(rest, out, Split())
        print(f"Training took {time.process_time() - start:.0f} s of CPU time.")
    bench, bundle, workload = Bench(arguments), Bundle(str(out)), Workload(str(out), arguments.data)
    large = right_without_channel(workload).mean()
    rows = [{"method": "large network, no channel", "accuracy": large}]
    aimed: dict[str, Any] = {
        "policy": {"target_accuracy": bundle.table.clean_accuracy, "margin": 0}
    }
    methods: dict[str, dict[str, Any]] = {
        "sensor alone": {"policy": {"kind": "fixed", "symbols": 16}},
        "label": aimed | {"scheme": "label"},
        "features, aiming at the held-out best": aimed,
        "features, fixed length": {"policy": {"kind": "fixed", "cr": 0.25}},
        "label_or_webp": aimed | {"scheme": "label_or_webp"},
    }
    for method, changes in methods.items():
        sums = bench.run(one_camera(awgn(10), 2 * len(workload)), 1, **changes)
        rows.append(
            {"method": method, "channel_uses": estimate(sums, "mean_channel_uses").value}
            | with_interval("accuracy", estimate(sums, "accuracy"))
        )
    bench.write("split-trap", rows)


if __name__ == "__main__":
    run_command(main)
