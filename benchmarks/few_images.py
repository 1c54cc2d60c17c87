"""Check training's claims on real folders, and its choice between a frozen and a tuned backbone.

A camera trap's days are dealt into five folds, by a table that training never sees. Each fold is
set aside in turn. The default recipe trains on the rest, and what it claims is compared with what
it scores on those days. On these, and on a few STL-10 images of each class, the default is also
compared with each backbone by itself.
"""

import argparse
import json
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas

from benchmarks.bench import add_folders, write_table
from shared.arguments import between, command_parser
from shared.bundle import BACKBONE, HEAD, MANIFEST, Bundle
from shared.data.datasets import ImageSet, open_images
from shared.errors import run_command
from shared.images import prepare
from shared.inference import Graph
from training.features import extract_features
from training.pipeline import open_work, train
from training.recipes.compact import FROZEN, TUNED, Compact

FOLDS = 5
PARTITION_SEED = 1000
SHARE_ASIDE = 0.25
IMAGES_PER_CLASS = (25, 100)


def link(files: list[Path], folder: Path, depth: int = 2) -> str:
    """A folder of class folders, of links that keep the last `depth` parts of `files`' paths."""
    for file in files:
        (path := folder.joinpath(*file.parts[-depth:])).parent.mkdir(parents=True, exist_ok=True)
        if not path.exists():
            path.symlink_to(file.resolve())
    return str(folder)


def add_days(parser: argparse.ArgumentParser) -> None:
    """The options that name a camera trap's frames and their days."""
    add = parser.add_argument
    add("--camera-trap", type=Path, required=True, help="one camera's frames, in class folders")
    add("--days", type=Path, required=True, help="a CSV file with each frame's file and day")


def add_trap(parser: argparse.ArgumentParser, draws: list[int]) -> None:
    """The options of `trap_draws`. Training was designed on draws 0 to 9."""
    add_days(parser)
    add, seed = parser.add_argument, between(int, 0, 9999)
    add("--draws", type=seed, nargs="*", default=draws, help=f"of days (default: {draws})")


def read_days(arguments: argparse.Namespace) -> Any:
    """Each frame's day, indexed by its file's name."""
    return pandas.read_csv(arguments.days).set_index("file").day


def set_aside(scenes: Any, draw: int) -> Any:
    """Whether a draw sets each image aside, given its day or object in `scenes`, `[images]`."""
    order = np.random.default_rng(draw).permutation(np.unique(scenes))
    return np.isin(scenes, order[: round(SHARE_ASIDE * len(order))])


def partition(scenes: Any, seed: int) -> list[Any]:
    """`FOLDS` draws like `set_aside`'s, which together set every scene aside exactly once."""
    order = np.random.default_rng(seed).permutation(np.unique(scenes))
    return [np.isin(scenes, fold) for fold in np.array_split(order, FOLDS)]


def trap_case(arguments: argparse.Namespace, name: str, aside: set[str]) -> tuple[Path, str, str]:
    """A case's folder, its images for training, and the files named in `aside`."""
    frames, folder = sorted(arguments.camera_trap.glob("*/*")), arguments.work / name
    rest = link([file for file in frames if file.name not in aside], folder / "rest")
    return folder, rest, link([file for file in frames if file.name in aside], folder / "aside")


def trap_draws(arguments: argparse.Namespace) -> Iterator[tuple[Path, str, str]]:
    """A `trap_case` for each independent draw of a quarter of the days."""
    days = read_days(arguments)
    for draw in arguments.draws:
        yield trap_case(arguments, f"camera_trap-{draw}", set(days.index[set_aside(days, draw)]))


def cases(arguments: argparse.Namespace) -> Iterator[tuple[Path, str, str]]:
    """Each case's folder, its images for training, and its images for testing."""
    days = read_days(arguments)
    for fold, aside in enumerate(partition(days, PARTITION_SEED), 1):
        yield trap_case(arguments, f"camera_trap-fold-{fold}", set(days.index[aside]))
    yield from trap_draws(arguments)
    for count in IMAGES_PER_CLASS if arguments.stl10 else ():
        folder, rng = arguments.work / f"stl10-{count}", np.random.default_rng(0)
        for split, most in (("train", count), ("test", arguments.test_images // 10)):
            for files in (sorted(c.iterdir()) for c in sorted((arguments.stl10 / split).iterdir())):
                link([files[i] for i in rng.permutation(len(files))[:most]], folder / "set" / split)
        yield folder, str(folder / "set"), str(folder / "set")


def score(graph: bytes, size: int, head: Any, classes: list[str], images: ImageSet) -> float:
    """The accuracy with no channel of a graph and a head. A class never taught is always wrong."""
    features = extract_features(
        Graph(graph, Path()), lambda i: prepare(images.image(i), size, 3), len(images)
    )
    logits = features @ np.asarray(head["weight"]).T + np.asarray(head["bias"])
    guesses = np.take(classes, logits.argmax(1))
    return float(np.mean(guesses == np.take(images.classes, images.labels)))


def by_default(folder: Path, data: str, test: str) -> dict[str, Any]:
    """What the default training claims, and what it scores. A resumed one is not timed."""
    out, images, start = folder / "model", open_images(test, "test"), time.process_time()
    resumed = out.exists()
    bundle = (
        Bundle(str(out)) if (out / MANIFEST).exists() else train(data, out, Compact(), None, True)
    )
    training_cpu_s = None if resumed else round(time.process_time() - start)
    facts, size = bundle.manifest.training, bundle.manifest.image_size
    accuracy = score(bundle.read(BACKBONE), size, bundle.tensors(HEAD), bundle.classes, images)
    held, chosen = facts["held_out"], "tuned" if facts["epochs"] else "frozen"
    return {
        "case": folder.name,
        "held_out_images": held["images"],
        "groups": held["groups"],
        "claimed": held["accuracy"],
        "claimed_low": held["accuracy_interval"][0],
        "claimed_high": held["accuracy_interval"][1],
        "batch_images": held["batch_images"],
        "batch_low": held["batch_interval"][0],
        "batch_high": held["batch_interval"][1],
        "test_images": len(images),
        "chose": chosen,
        "default": accuracy,
        "training_cpu_s": training_cpu_s,
        chosen: accuracy,
    }


def passed_over(folder: Path, data: str, test: str) -> dict[str, Any]:
    """Carry out the plan that the default did not choose, from where the default left it."""
    recipe, out = Compact(), folder / "model"
    name, plan = (
        ("frozen", FROZEN) if Bundle(str(out)).manifest.training["epochs"] else ("tuned", TUNED)
    )
    corpus = recipe.read(data)
    rival = recipe.fit(corpus, [plan], open_work(out, corpus, recipe))
    size, images = rival.corpus.pixels.shape[1], open_images(test, "test")
    return {name: score(rival.graph, size, rival.head.state_dict(), corpus.classes, images)}


def main() -> None:
    parser = command_parser("benchmarks.few_images", __doc__)
    add_trap(parser, [])
    add = parser.add_argument
    add("--stl10", type=Path, help="as train/ and test/ of class folders (default: keep its rows)")
    add(
        "--test-images", type=between(int, 10, 8000), default=2000, help="of STL-10 (default: 2000)"
    )
    add_folders(parser)
    arguments = parser.parse_args()
    rows: dict[Path, dict[str, Any]] = {}
    for step in (by_default, passed_over):
        for folder, data, test in cases(arguments):
            if not (kept := folder / f"{step.__name__}.json").exists():
                kept.write_text(json.dumps(step(folder, data, test)))
            rows.setdefault(folder, {}).update(json.loads(kept.read_text()))
    path, table = arguments.out / "few-images.csv", list(rows.values())
    if not arguments.stl10 and path.exists():
        table += [row for row in pandas.read_csv(path).to_dict("records") if "stl10" in row["case"]]
    write_table(path, table)


if __name__ == "__main__":
    run_command(main)
