"""Divide images into parts that share no group, and that each hold their share of every class."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

VALIDATION_SHARE, TEST_SHARE = 0.2, 0.15
MAX_HELD_OUT = 3000
FOLDS = 5

Indices = NDArray[np.int64]


def split(
    labels: Indices, groups: Indices, images: Indices, keep_test: bool, seed: int
) -> tuple[Indices, Indices]:
    """The training and validation parts of `images`, which index `labels` and `groups`.

    With `keep_test`, some images are in neither.
    """
    most = MAX_HELD_OUT / len(images)
    held, tested = min(VALIDATION_SHARE, most), min(TEST_SHARE, most) * keep_test
    if len(np.unique(groups[images])) < len(images):
        shares = [1 - held - tested, held, tested][: 2 + keep_test]
        parts = deal(labels, groups, images, shares, seed)
        return parts[0], parts[1]
    rng = np.random.default_rng(seed)
    train, validation = [], []
    for label in np.unique(labels[images]):
        members = rng.permutation(images[labels[images] == label])
        count = round(len(members) * held)
        validation.append(members[:count])
        train.append(members[count + round(len(members) * tested) :])
    return np.sort(np.concatenate(train)), np.sort(np.concatenate(validation))


def other_folds(labels: Indices, groups: Indices, train: Indices, seed: int) -> list[Indices]:
    """The parts of `train` to hold out in turn, after the validation part."""
    parts = deal(labels, groups, train, [1 / (FOLDS - 1)] * (FOLDS - 1), seed)
    return [part for part in parts if len(part)]


def deal(
    labels: Indices, groups: Indices, images: Indices, shares: Sequence[float], seed: int
) -> list[Indices]:
    """Deal whole groups, in a seeded order, each to the part that most lacks its classes.

    The parts come out near their `shares`. The first one gets some of every class.
    """
    own = np.unique(groups[images], return_inverse=True)[1]
    members = np.split(labels[images][np.argsort(own)], np.bincount(own).cumsum()[:-1])
    totals = np.maximum(np.bincount(labels[images]), 1)
    filled, parts = np.zeros((len(shares), len(totals))), np.zeros(len(members), dtype=int)
    for group in np.random.default_rng(seed).permutation(len(members)):
        holds = np.bincount(members[group], minlength=len(totals)) / totals
        # A quarter, and not half, of the group counts, so that three groups fill three parts.
        part = np.argmin((filled + holds / 4) @ holds / shares)
        parts[group] = part if filled[0, holds > 0].all() else 0
        filled[parts[group]] += holds
    return [images[parts[own] == part] for part in range(len(shares))]
