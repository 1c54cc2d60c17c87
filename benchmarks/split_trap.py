"""Train the split recipe on a camera trap, and score it on days that were set aside.

Writes split-trap.csv: the sensor alone, the edge's network with no channel, and the link at 10 dB,
for each draw and for all of them pooled. `gain` is over the sensor alone, on the same frames, and
`share` is that as a part of the large network's gain. Intervals count days and draws.
"""

import argparse
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pandas

from benchmarks.bench import Bench, add_folders, write_table
from benchmarks.few_images import add_trap, trap_draws
from benchmarks.links import awgn, one_camera
from shared.arguments import command_parser
from shared.bundle import MANIFEST
from shared.data.workload import Workload
from shared.errors import run_command
from ssac.study.intervals import Estimate
from ssac.study.tables import with_interval
from training.pipeline import train
from training.recipes.split.recipe import Split
from training.recipes.split.trial import right_without_channel

SMALL, LARGE = "sensor alone", "large network, no channel"


def answers(arguments: argparse.Namespace, folder: Path, rest: str, aside: str) -> Iterator[Any]:
    """For each method, a table of the images set aside, with `correct` and `channel_uses`."""
    out, start = folder / "split", time.process_time()
    if not (out / MANIFEST).exists():
        train(rest, out, Split())
        print(f"Training took {time.process_time() - start:.0f} s of CPU time.", flush=True)
    arguments.model, arguments.data = str(out), aside
    bench, workload = Bench(arguments), Workload(str(out), aside)
    large = {"image": workload.names, "correct": right_without_channel(workload)}
    yield pandas.DataFrame(large).assign(method=LARGE)
    best = workload.bundle.table.clean_accuracy
    aimed: dict[str, Any] = {"policy": {"target_accuracy": best, "margin": 0}}
    methods: dict[str, dict[str, Any]] = {
        SMALL: {"policy": {"kind": "fixed", "symbols": 16}},
        "label": aimed | {"scheme": "label"},
        "features, aiming at the held-out best": aimed,
        "features, fixed length": {"policy": {"kind": "fixed", "cr": 0.25}},
        "label_or_webp": aimed | {"scheme": "label_or_webp"},
    }
    for method, changes in methods.items():
        frames = bench.frames(one_camera(awgn(10), len(workload)), 1, **changes)
        frames = frames.fillna({"correct": 0}).groupby("image", as_index=False)
        yield frames[["correct", "channel_uses"]].mean().assign(method=method)


def summarise(table: Any) -> Iterator[dict[str, Any]]:
    """A row for each method. The images of `table` are indexed by draw, as `seed`, and by day."""
    right = table.pivot(columns="method", values="correct").astype(float)
    gains, images = right.sub(right[SMALL], axis=0), pandas.Series(1, right.index)
    for method, own in table.groupby("method", sort=False):
        accuracy = Estimate.ratio(right[method], images)
        yield (
            {"method": method, "images": len(own), "channel_uses": own.channel_uses.mean()}
            | with_interval("accuracy", accuracy, Estimate.share_interval)
            | with_interval("gain", Estimate.ratio(gains[method], images))
            | with_interval("share", Estimate.ratio(gains[method], gains[LARGE]))
        )


def main() -> None:
    parser = command_parser("benchmarks.split_trap", __doc__)
    add_trap(parser, [5, 6, 7])
    add_folders(parser)
    arguments = parser.parse_args()
    days = pandas.read_csv(arguments.days).set_index("file").day
    table = pandas.concat(
        part.assign(seed=draw, group=[days[Path(name).name] for name in part.image])
        for draw, case in zip(arguments.draws, trap_draws(arguments), strict=True)
        for part in answers(arguments, *case)
    ).set_index(["seed", "group", "image"])
    parts = [("all", table), *table.groupby("seed")]
    rows = [{"draw": draw} | row for draw, part in parts for row in summarise(part)]
    write_table(arguments.out / "split-trap.csv", rows)


if __name__ == "__main__":
    run_command(main)
