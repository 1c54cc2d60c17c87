"""Measure the bias of training's claim, and how often its intervals cover, over many draws.

A partition deals a set's scenes into five folds: days of a camera trap, or objects of ETH-80. Each
draw sets one fold aside. The rest are grouped, split and cross-fitted as in training. The backbone
is frozen, so that its features are computed once and a draw takes seconds.
"""

from pathlib import Path
from typing import Any

import numpy as np
import pandas
import torch
from torch import Tensor

from benchmarks.bench import add_folders, write_table
from benchmarks.few_images import FOLDS, PARTITION_SEED, add_days, link, partition, read_days
from shared.arguments import between, command_parser
from shared.data.datasets import FolderSet, ImageSet
from shared.data.groups import find_groups
from shared.data.layouts import Listing
from shared.errors import run_command
from shared.images import Glance
from shared.statistics import mean_interval
from training.backbones import load_backbone
from training.corpus import Corpus, Indices, read_corpus
from training.head import choose, fit_heads
from training.recipes.compact import FROZEN
from training.splitting import other_folds, split

# Of ETH-80's 41 views of an object, neighbours add time and little else.
VIEW_STEP = 5


class Subset(FolderSet):
    """Some of a set's images, as grouping sees them. `glances` are those of the whole set."""

    def __init__(self, images: ImageSet, glances: list[Glance], kept: Indices) -> None:
        names, places = [images.names[i] for i in kept], [images.place(i) for i in kept]
        classes = [images.classes[label] for label in images.labels[kept]]
        super().__init__(Path(), Listing(names, classes, places, []), has_test_split=False)
        self._glances: list[Glance] = [glances[i] for i in kept]

    def glance(self, index: int) -> Glance:
        return self._glances[index]


def frozen_features(corpus: Corpus) -> Tensor:
    """Every image's features, `[images, channels]`."""
    backbone = load_backbone(FROZEN.backbone, FROZEN.resolution, 3, None, True).eval()
    with torch.no_grad():
        return torch.cat([backbone(batch) for batch in torch.from_numpy(corpus.pixels).split(16)])


def check_claim(
    corpus: Corpus, features: Tensor, glances: list[Glance], aside: Any
) -> dict[str, float]:
    """What training claims without the images for which `aside` is true, and scores on them."""
    rest, labels = np.flatnonzero(~aside), torch.from_numpy(corpus.labels)
    groups = np.full(len(labels), -1)
    groups[rest] = find_groups(Subset(corpus.images, glances, rest), corpus.digests[rest]).ids
    train, validation = split(corpus.labels, groups, rest, True, 0)
    folds = [validation, *other_folds(corpus.labels, groups, train, 0)]
    held = np.concatenate(folds)

    def answer(images: Indices) -> Tensor:
        taught = np.setdiff1d(held, images)
        heads = fit_heads(features[taught], labels[taught], len(corpus.classes))
        return torch.stack([head(features[images]) for head in heads])

    choice = choose(torch.cat([answer(fold) for fold in folds], dim=1), labels[held])
    right = np.asarray(choice.logits.argmax(1) == labels[held]).astype(float)
    guesses = answer(np.flatnonzero(aside))[choice.penalty].argmax(1)
    scored = float((guesses == labels[aside]).float().mean())
    row = {"claimed": right.mean(), "scored": scored}
    for name, batch in (("long_run", np.inf), ("batch", len(validation))):
        _, low, high = mean_interval(right, 1, groups[held], batch)
        row |= {
            f"{name}_width": high - low,
            f"{name}_covers": low <= scored <= high,
            f"{name}_flatters": scored < low,
        }
    return row


def pass_rates(name: str, table: Any, fives: Indices) -> dict[str, float]:
    """How often five draws pass each check. `fives` are rows of `table`, `[trials, FOLDS]`."""
    errors = (table.claimed - table.scored).to_numpy()[fives]
    return {f"{name}_within_3_points": np.mean(abs(errors.mean(1)) <= 0.03)} | {
        f"{name}_{column}_4": np.mean(table[column].to_numpy()[fives].sum(1) >= 4)
        for column in ("batch_covers", "long_run_covers")
    }


def summarise(case: str, corpus: Corpus, scenes: Any, partitions: int) -> dict[str, Any]:
    """Means over the draws, how the claim's error scatters, and how often five draws pass."""
    features = frozen_features(corpus)
    glances = [corpus.images.glance(index) for index in range(len(features))]
    table = pandas.DataFrame(
        check_claim(corpus, features, glances, aside)
        for later in range(1, partitions + 1)
        for aside in partition(scenes, PARTITION_SEED + later)
    )
    errors, together = table.claimed - table.scored, np.arange(len(table)).reshape(-1, FOLDS)
    means = errors.groupby(table.index // FOLDS).mean()  # a partition's draws are not independent
    independent = np.random.default_rng(0).integers(len(table), size=(100_000, FOLDS))
    return {
        "case": case,
        "draws": len(table),
        "bias": errors.mean(),
        "bias_standard_error": means.sem(),
        "error_deviation": errors.std(),
        "worst_error": errors[errors.abs().idxmax()],
        "partition_error_deviation": means.std(),
        "score_deviation": table.scored.std(),
        **pass_rates("partition", table, together),
        **pass_rates("independent", table, independent),
        **table.mean(),
    }


def main() -> None:
    parser = command_parser("benchmarks.claims", __doc__)
    add_days(parser)
    add = parser.add_argument
    add("--eth80", type=Path, required=True, help="ETH-80, as CLASS/OBJECT/VIEW")
    add("--partitions", type=between(int, 2, 2000), default=20, help="how many (default: 20)")
    add_folders(parser)
    given = parser.parse_args()
    views = link(sorted(given.eth80.glob("*/*/*"))[::VIEW_STEP], given.work / "eth80", 3)
    trap, eth80 = (read_corpus(str(d), FROZEN.resolution, 0) for d in (given.camera_trap, views))
    days = read_days(given)[[Path(name).name for name in trap.names]]
    objects = [str(Path(name).parent) for name in eth80.names]
    rows = [
        summarise("camera_trap", trap, days, given.partitions),
        summarise("eth80", eth80, objects, given.partitions),
    ]
    write_table(given.out / "claims.csv", rows)


if __name__ == "__main__":
    run_command(main)
