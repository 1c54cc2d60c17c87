"""Read a training set into memory, and hold out images for calibration and testing."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from shared.data.copies import sort_out_copies
from shared.data.datasets import ImageSet, open_images
from shared.errors import InputError
from shared.images import Pixels, prepare

MAX_CLASSES = 200
VALIDATION_SHARE, TEST_SHARE = 0.2, 0.15
MAX_HELD_OUT = 3000

Indices = NDArray[np.int64]


@dataclass
class Corpus:
    """Prepared images, uint8 `[images, size, size, channels]`, and the indices of each part."""

    classes: list[str]
    names: list[str]
    pixels: Pixels
    labels: NDArray[np.int64]
    digests: NDArray[np.uint64]
    train: Indices
    validation: Indices


def read_corpus(data: str, max_size: int, seed: int) -> Corpus:
    """Decode every training image. Images in neither part are left for runs and evaluation."""
    images = open_images(data, "train")
    if not 2 <= len(images.classes) <= MAX_CLASSES:
        raise InputError(
            f"{data}: training needs 2 to {MAX_CLASSES} classes, and found {len(images.classes)}."
        )
    digests = images.digests()
    distinct, conflict = sort_out_copies(data, images, digests)  # so none leaks between parts
    if conflict:
        print(conflict)
    train, validation = _split(images.labels, distinct, not images.has_test_split, seed)
    if len(validation) < 2:
        raise InputError(f"{data}: too few different images. Give at least 5 for each class.")
    pixels = _read_pixels(images, max_size)
    images.verify()
    return Corpus(images.classes, images.names, pixels, images.labels, digests, train, validation)


def _split(
    labels: NDArray[np.int64], distinct: Indices, keep_test: bool, seed: int
) -> tuple[Indices, Indices]:
    """Split the `distinct` images, class by class."""
    rng = np.random.default_rng(seed)
    most = MAX_HELD_OUT / len(distinct)
    train, validation = [], []
    for label in np.unique(labels[distinct]):
        members = rng.permutation(distinct[labels[distinct] == label])
        held = round(len(members) * min(VALIDATION_SHARE, most))
        tested = round(len(members) * min(TEST_SHARE, most)) if keep_test else 0
        validation.append(members[:held])
        train.append(members[held + tested :])
    return np.sort(np.concatenate(train)), np.sort(np.concatenate(validation))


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
