"""Find calibration images that the user's networks have not seen, and that runs will leave out."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from shared.data.copies import sort_out_copies
from shared.data.datasets import FolderSet, ImageSet, open_images
from shared.data.groups import find_groups
from shared.data.layouts import find_splits, is_training_split, list_any_images
from shared.errors import InputError
from shared.shipped import NAMED
from training.splitting import deal

MOST_IMAGES, LEAST_IMAGES = 1500, 4
# From a set that runs need too, calibration takes this share, or up to half to reach `ENOUGH`.
SHARE, ENOUGH = 0.2, 500


class HeldOut(NamedTuple):
    """`chosen` indexes `images`. `seen` has the digests of training and calibration images."""

    images: ImageSet
    chosen: NDArray[np.int64]
    groups: NDArray[np.int64]
    seen: dict[str, NDArray[np.uint64]]
    classes: list[str]
    account: str


def hold_out(data: str, labelled: bool, seed: int) -> HeldOut:
    """From a validation split if there is one beside a test split, or else from the test images."""
    splits = {} if data in NAMED or not Path(data).is_dir() else find_splits(Path(data), labelled)
    if set(splits) == {"train"} or (data not in NAMED and is_training_split(Path(data))):
        raise InputError(
            f"{data} has only training images, on which a model does better than it ever will "
            "again. Give images that it has not seen: a folder of them, or one with val/ or test/."
        )
    apart = {"validation", "test"} <= set(splits)
    images = (
        _open(splits["validation"], labelled)
        if apart
        else open_images(data, "test", labelled=labelled)
    )
    digests, classes = images.digests(), set(images.classes)
    trained = np.empty(0, np.uint64)
    if "train" in splits:
        training = _open(splits["train"], labelled)
        trained, classes = training.digests(), set(training.classes)
    distinct = sort_out_copies(data, images, digests).distinct
    unseen = distinct[~np.isin(digests[distinct], trained)]
    if len(unseen) < LEAST_IMAGES * (1 if apart else 2):
        raise InputError(
            f"{data}: only {len(unseen)} images are not training images, which is too few to "
            "calibrate on. Give some hundreds."
        )
    images.verify()
    wanted = len(unseen) if apart else max(SHARE * len(unseen), min(ENOUGH, len(unseen) / 2))
    groups, share = find_groups(images, digests).ids, min(wanted, MOST_IMAGES) / len(unseen)
    chosen = (
        unseen if share == 1 else deal(images.labels, groups, unseen, [share, 1 - share], seed)[0]
    )
    if apart:
        account = f"Calibrating on {len(chosen):,} images of {splits['validation']}."
    elif len(chosen) == len(unseen):
        raise InputError(f"{data}: its images are all related, so none would be left for runs.")
    else:
        account = (
            f"Calibrating on {len(chosen):,} images of {getattr(images, 'root', data)}, which "
            f"leaves {len(unseen) - len(chosen):,} for runs and evaluation."
        )
        if not images.has_test_split:
            account += " The model must not have been trained on any of them."
    seen = {"trained": trained, "held_out": digests[chosen]}
    return HeldOut(images, chosen, groups[chosen], seen, sorted(classes), account)


def _open(folder: Path, labelled: bool) -> FolderSet:
    return FolderSet(folder, list_any_images(folder, labelled), True)
