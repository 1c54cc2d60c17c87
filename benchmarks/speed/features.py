"""Plain timings of each feature, through the interface that users call, small and large."""

import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from benchmarks.links import awgn, one_camera
from benchmarks.speed.ratios import fading_field
from benchmarks.speed.watch import wall_s, watch_run
from shared.config.yaml_file import dump_yaml
from shared.data.workload import Workload

PHOTOS = 300
_API = "import sys, ssac; ssac.run(sys.argv[1], out=sys.argv[2], report=False).frames"


class Timing(NamedTuple):
    work: str
    size: str
    seconds: float
    frames_per_s: float | None = None


def timings(workload: Workload, paper: Path | None) -> Iterator[Timing]:
    runs = {
        "incremental": ({"policy": "incremental"}, 2000),
        "label": ({"scheme": "label"}, 2000),
        "jpeg": ({"scheme": "jpeg"}, 50),
        "webp": ({"scheme": "webp"}, 50),
    }
    if paper:
        runs["paper bundle"] = {"model": str(paper.resolve()), "data": workload.data}, 50
    for work, (changes, least) in runs.items():
        for frames in (least, 10 * least):
            run = watch_run(one_camera(awgn(10 if least < 100 else 0), frames) | changes)
            yield Timing(f"run, {work}", f"{frames:,} frames", run.total_s, run.frames_per_s)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for nodes, frames in ((3, 900), (1000, 200_000)):
            size, path, out = (
                f"{frames:,} frames, {nodes:,} nodes",
                folder / "s.yaml",
                folder / str(nodes),
            )
            path.write_text(dump_yaml(fading_field(nodes, frames)))
            yield Timing("ssac.run", size, wall_s("-c", _API, path, out))
            yield Timing("report", size, wall_s("-m", "scenarios.report", out))
        for seeds in (2, 100):
            (folder / "t.yaml").write_text(dump_yaml({"scenario": "fading_walk", "seeds": seeds}))
            seconds = wall_s(
                "-m", "scenarios.sweep", folder / "t.yaml", "--out", folder / f"s{seeds}"
            )
            yield Timing("sweep of fading_walk", f"{seeds} seeds", seconds)
        for index in range(0, len(workload), len(workload) // PHOTOS):
            file = folder / "photos" / str(workload.labels[index]) / f"{index}.png"
            file.parent.mkdir(parents=True, exist_ok=True)
            workload.images.image(index).resize((320, 240)).save(file)
        seconds = wall_s("-m", "training.train", "--data", folder / "photos", "--out", folder / "m")
        yield Timing("training, defaults", f"{PHOTOS} images", seconds)
