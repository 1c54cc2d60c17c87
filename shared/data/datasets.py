"""Labelled images: the embedded sample, named downloads, and folders."""

import hashlib
import os
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from shared.data.label_tables import class_key
from shared.data.layouts import Listing, find_splits, list_any_images, list_images
from shared.errors import InputError, suggest
from shared.images import (
    GLANCE_SIZE,
    Glance,
    blame,
    check_images,
    glance_at,
    prepare,
    read_image,
)
from shared.shipped import ASSETS, DOWNLOADS, NAMED, SAMPLE

Split = Literal["train", "test"]


_DIGEST_BYTES = 65_536


class ImageSet(ABC):
    """Images with a name and a label each. Labels index `classes`."""

    classes: list[str]
    names: list[str]
    labels: NDArray[np.int64]
    has_test_split = True
    may_be_related = True
    # How many of the last images are the user's own calibration split.
    calibration_images = 0
    notes: Sequence[str] = ()

    def __len__(self) -> int:
        return len(self.labels)

    @abstractmethod
    def image(self, index: int) -> Image.Image:
        """Decode one image."""

    @abstractmethod
    def _content(self, index: int) -> bytes:
        """Bytes that tell this image from any other."""

    def place(self, index: int) -> str:
        """An image's name below its class's folder, such as `site 2/0042.jpg`."""
        return self.names[index]

    def glance(self, index: int) -> Glance:
        """A thumbnail and the capture time, at less cost than the image."""
        return Glance(prepare(self.image(index), GLANCE_SIZE, 3), None)

    def verify(self, decode: bool = False) -> None:  # noqa: B027
        """Refuse files that cannot be read rightly. `decode` tries every one, which is slow."""

    def digests(self) -> NDArray[np.uint64]:
        """A hash of each image, by which a model knows those it has seen, under any name."""
        hashes = (hashlib.sha256(self._content(i)).digest()[:8] for i in range(len(self)))
        return np.frombuffer(b"".join(hashes), dtype="<u8")


class ArraySet(ImageSet):
    """Images of one size in a NumPy archive. The named sets hold independent images."""

    may_be_related = False

    def __init__(self, path: Path) -> None:
        with np.load(path) as archive:
            self._pixels = archive["images"]
            self.labels = archive["labels"].astype(np.int64)
            self.classes = archive["classes"].tolist()
        self.names = [str(index) for index in range(len(self.labels))]

    def image(self, index: int) -> Image.Image:
        return Image.fromarray(self._pixels[index])

    def _content(self, index: int) -> bytes:
        return bytes(self._pixels[index].tobytes())


class FolderSet(ImageSet):
    """Image files below `root`."""

    def __init__(self, root: Path, listing: Listing, has_test_split: bool) -> None:
        self.root, self.has_test_split, self._places = root, has_test_split, listing.places
        self.names, self.notes = listing.names, listing.notes
        self.calibration_images = listing.calibration_images
        self.classes = sorted(set(listing.classes))
        index = {name: label for label, name in enumerate(self.classes)}
        self.labels = np.array([index[name] for name in listing.classes], dtype=np.int64)

    def place(self, index: int) -> str:
        return self._places[index]

    def image(self, index: int) -> Image.Image:
        return read_image(self.root / self.names[index])

    def glance(self, index: int) -> Glance:
        return glance_at(self.root / self.names[index])

    def verify(self, decode: bool = False) -> None:
        check_images((self.root / name for name in self.names), decode)

    def _content(self, index: int) -> bytes:
        path = os.path.join(self.root, self.names[index])
        with blame(path), open(path, "rb") as file:
            head = file.read(_DIGEST_BYTES)
            size = file.seek(0, os.SEEK_END)
            # Uncompressed frames of one scene can share their first rows, so take the middle too.
            file.seek(max(size // 2, len(head)))
            return b"%d:%b%b" % (size, head, file.read(_DIGEST_BYTES))


def open_images(
    data: str, split: Split, calibration: bool = False, labelled: bool = True
) -> ImageSet:
    """Open a named data set or a folder. A folder without splits serves as either split.

    With `calibration`, the training images are followed by the folder's calibration split, if any.
    Unless it must be `labelled`, any folder of images serves as a test split.
    """
    if data == SAMPLE:
        if split == "train":
            raise InputError(f"{SAMPLE} holds only test images. To train, use 'fashion'.")
        return ArraySet(ASSETS / SAMPLE / "images.npz")
    if data in DOWNLOADS:
        return ArraySet(_download(data, split))
    root = Path(data)
    if not root.is_dir():
        raise InputError(
            f"'{data}' is not a folder or a named data set. {suggest(root.name, NAMED)}"
        )
    splits = find_splits(root, labelled)
    if not splits:
        return FolderSet(root, list_any_images(root, labelled), has_test_split=False)
    # Beside a test split, a validation split is for calibration. By itself it is the test split.
    tests = splits.get("test") or splits.pop("validation", None)
    if split == "test":
        folder = tests or splits["train"]
        return FolderSet(folder, list_any_images(folder, labelled), tests is not None)
    if "train" not in splits:
        raise InputError(f"{root}: has {tests and tests.name}/ but no train/ to train on.")
    listing = list_images(splits["train"])
    if calibration and "validation" in splits:
        listing = listing.joined(list_images(splits["validation"]), splits["validation"].name)
    return FolderSet(splits["train"], listing, tests is not None)


def _download(name: str, split: Split) -> Path:
    """Fetch a split once, and keep it in a form that opens without torchvision."""
    cache = Path(os.environ.get("SSAC_CACHE") or Path.home() / ".cache" / "ssac")
    path = cache / f"{name}-{split}.npz"
    if path.exists():
        return path
    try:
        from torchvision import datasets
    except (ImportError, RuntimeError) as error:
        raise InputError(
            f"Downloading '{name}' needs torchvision ({error}). Install the 'train' extra, "
            "or give a folder of class folders."
        ) from None
    which = {"split": split} if name == "stl10" else {"train": split == "train"}
    try:
        source = getattr(datasets, DOWNLOADS[name])(cache, download=True, **which)
    except (OSError, RuntimeError) as error:
        raise InputError(
            f"Could not download '{name}' to {cache}: {error}\n"
            f"If you meant a folder of that name, write ./{name}."
        ) from None
    images, labels = zip(*((np.asarray(image), label) for image, label in source), strict=True)
    partial = path.with_suffix(f".{os.getpid()}.npz")
    np.savez(partial, images=np.stack(images), labels=labels, classes=source.classes)
    return partial.replace(path)


def find_class(name: str, classes: Sequence[str]) -> int:
    """The index of a class that a scenario names, whatever its letter case and separators."""
    found = [index for index, own in enumerate(classes) if class_key(own) == class_key(name)]
    if len(found) > 1:
        alike = " or ".join(f"'{classes[index]}'" for index in found)
        raise InputError(f"'{name}' could be {alike}. Rename one, and train the model again.")
    if not found:
        raise InputError(f"the model has no class '{name}'. {suggest(name, classes)}")
    return found[0]


def by_class(values: Mapping[str, float], classes: Sequence[str], other: float) -> NDArray[Any]:
    """A scenario's `{class: value}` as `[classes]`, with `other` for those that it leaves out."""
    places = [find_class(name, classes) for name in values]
    if len(set(places)) < len(places):
        raise InputError(f"the class '{classes[max(places, key=places.count)]}' is given twice.")
    full = np.full(len(classes), other)
    full[places] = list(values.values())
    return full


def match_classes(images: ImageSet, classes: Sequence[str]) -> NDArray[np.int64]:
    """Each image's label as an index into a model's `classes`, or -1 if it has none."""
    if not classes:
        return np.full(len(images), -1)
    index = {class_key(name): i for i, name in enumerate(classes)}
    index |= {name: i for i, name in enumerate(classes)}
    found = [index.get(name, index.get(class_key(name), -1)) for name in images.classes]
    if unknown := [name for name, i in zip(images.classes, found, strict=True) if i < 0]:
        raise InputError(
            f"the model does not know the classes {', '.join(unknown[:12])}. "
            f"It knows {', '.join(classes)}. Rename the class folders, choose another model, "
            "or train one with python -m training.train."
        )
    return np.array(found, dtype=np.int64)[images.labels]
