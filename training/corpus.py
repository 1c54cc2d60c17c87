"""Read a training set into memory, and hold out images for calibration and testing."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from shared.data.copies import sort_out_copies
from shared.data.datasets import ImageSet, open_images
from shared.data.groups import SAMPLE, Grouping, find_groups, share_of_near_copies
from shared.data.layouts import find_splits
from shared.errors import InputError
from shared.images import Pixels, prepare
from training.splitting import other_folds, split

MAX_CLASSES = 200
# Fewer independent images than this calibrate poorly, so every image gets a turn at being held out.
ENOUGH_GROUPS = 500
# More training images than this are tuned on once: there is no time, or need, to try other ways.
FEW_IMAGES = 5000
# In training, no class is left more than this many times rarer than the commonest.
MAX_IMBALANCE = 3
# Public sets have the odd near copy in both splits. A larger share than this is a leak.
MAX_NEAR_COPIES = 0.1

Indices = NDArray[np.int64]


@dataclass
class Corpus:
    """Prepared images, uint8 `[images, size, size, channels]`, and the indices of each part.

    Related images share an id in `groups`, and a part. `folds` are the sets of images to hold out
    in turn: `validation` first, and if that is too small, the rest of `train` in four parts.
    `account` says in words how the set was split.
    """

    images: ImageSet
    classes: list[str]
    names: list[str]
    pixels: Pixels
    labels: NDArray[np.int64]
    digests: NDArray[np.uint64]
    groups: Indices
    train: Indices
    validation: Indices
    folds: list[Indices]
    account: str
    max_size: int

    def at_size(self, max_size: int) -> "Corpus":
        """The same images and parts, decoded again for another size."""
        return replace(self, pixels=_read_pixels(self.images, max_size), max_size=max_size)

    def without(self, held: Indices) -> Indices:
        """The training and validation images that are not `held`."""
        return np.setdiff1d(np.concatenate([self.train, self.validation]), held)


def class_weights(labels: Indices, classes: int) -> NDArray[np.float32]:
    """`[classes]`: how much each image must count for its class to be learnt. Most count once."""
    counts = np.bincount(labels, minlength=classes)
    return np.asarray(counts.max() / MAX_IMBALANCE / np.maximum(counts, 1), np.float32).clip(1)


def evened(labels: Indices) -> Indices:
    """Places in `labels`, in order, with those of a rare class repeated by its weight."""
    repeats = class_weights(labels, 0).round().astype(int)
    return np.repeat(np.arange(len(labels)), repeats[labels])


def read_corpus(
    data: str, max_size: int, seed: int, events: Callable[[ImageSet], Indices] | None = None
) -> Corpus:
    """Decode every training image. Images in neither part are left for runs and evaluation.

    `events` gives `[events, views]` of images that must stay in one part.
    """
    images = open_images(data, "train", calibration=True)
    if not 2 <= len(images.classes) <= MAX_CLASSES:
        raise InputError(
            f"{data}: training needs 2 to {MAX_CLASSES} classes, and found {len(images.classes)}."
        )
    labels, digests = images.labels, images.digests()
    distinct, conflict = sort_out_copies(data, images, digests)  # so none leaks between parts
    for note in filter(None, [*images.notes, conflict]):
        print(note)
    pixels = _read_pixels(images, max_size)
    images.verify()
    grouping = find_groups(images, digests)
    if events:
        grouping = grouping.joined(events(images), "event")
    if images.calibration_images:
        given = distinct >= len(images) - images.calibration_images
        train, validation = distinct[~given], distinct[given]
    else:
        train, validation = split(labels, grouping.ids, distinct, not images.has_test_split, seed)
    if len(validation) < 2:
        raise InputError(
            f"{data}: too few different images to hold any out. Give at least 5 for each class, "
            "from different scenes."
        )
    few = len(np.unique(grouping.ids[validation])) < ENOUGH_GROUPS and len(train) <= FEW_IMAGES
    folds = [validation]
    if few and not images.calibration_images:
        folds += other_folds(labels, grouping.ids, train, seed)
    if images.calibration_images:
        _refuse_leak(data, "validation", pixels[train], pixels[validation])
    if images.has_test_split and images.may_be_related:
        _refuse_leak(data, "test", pixels[train], _some_test_pixels(data, pixels))
    return Corpus(
        images,
        images.classes,
        images.names,
        pixels,
        labels,
        digests,
        grouping.ids,
        train,
        validation,
        folds,
        _account(images, grouping, distinct, train, validation),
        max_size,
    )


def _account(
    images: ImageSet, grouping: Grouping, distinct: Indices, train: Indices, validation: Indices
) -> str:
    """How the set was split, and which classes that leaves in doubt."""

    def size(part: Indices) -> str:
        groups = len(np.unique(grouping.ids[part]))
        return f"{len(part):,} images" + f" in {groups:,} groups" * (groups < len(part))

    lines = [f"{len(images.classes)} classes, {size(distinct)}."]
    if images.calibration_images:
        lines.append("They are split as your folders split them.")
    elif grouping.signs:
        lines.append(f"Grouped by {' and '.join(grouping.signs)}. No group is split.")
    else:
        lines.append("They show no sign of being related, so they are split one by one.")
    tested = np.setdiff1d(distinct, np.concatenate([train, validation]))
    lines.append(
        f"Training: {size(train)}. Validation: {size(validation)}. Left for runs and evaluation: "
        + ("the set's own test split." if images.has_test_split else f"{size(tested)}.")
    )
    if grouping.cut and not images.calibration_images:
        lines.append(
            f"Nearly all of {', '.join(grouping.cut)} is one scene, which had to be cut. Figures "
            "hold for that scene only: add images of other scenes."
        )
    used = np.concatenate([train, validation])
    scenes = np.bincount(np.unique([images.labels[used], grouping.ids[used]], axis=1)[0])
    if lone := [images.classes[label] for label in np.flatnonzero(scenes == 1)]:
        lines.append(
            f"Only one scene shows {', '.join(lone)}, so no other is left to check it on. "
            "Add images of other scenes."
        )
    return "\n".join(lines)


def _some_test_pixels(data: str, like: Pixels) -> Pixels:
    tests = open_images(data, "test")
    sample = np.unique(np.linspace(0, len(tests) - 1, SAMPLE).astype(int))
    return np.stack([prepare(tests.image(index), *like.shape[2:]) for index in sample])


def _refuse_leak(data: str, name: str, trained: Pixels, others: Pixels) -> None:
    """Refuse a split of the user's own that has put related images on both sides."""
    if (share := share_of_near_copies(trained, others)) > MAX_NEAR_COPIES:
        raise InputError(
            f"{data}: about {share:.0%} of the {name} images have a near copy among the training "
            f"images, so figures on them would flatter. Give {find_splits(Path(data))['train']} "
            "as the data, or pool the splits, and training will split by groups."
        )


def _read_pixels(images: ImageSet, max_size: int) -> Pixels:
    """Keep small images at their own size: the sensor's graph scales them up."""
    faults: list[str] = []
    sides, grey = [], []

    def read(index: int, size: int | None) -> Pixels | None:
        try:
            image = images.image(index)
        except InputError as error:
            faults.append(str(error))
            return None
        sides.append(max(image.size))
        grey.append(image.mode == "L")
        return prepare(image, size, 3) if size else None

    with ThreadPoolExecutor(4) as pool:
        sample = np.unique(np.linspace(0, len(images) - 1, 64).astype(int))
        list(pool.map(lambda index: read(index, None), sample))
        size = int(np.clip(np.median(sides or [0]), 16, max_size))
        prepared = list(pool.map(lambda index: read(index, size), range(len(images))))
    if faults:
        raise InputError("\n".join(sorted(set(faults))[:20]))
    pixels = np.stack([image for image in prepared if image is not None])
    return np.ascontiguousarray(pixels[..., :1]) if all(grey) else pixels
