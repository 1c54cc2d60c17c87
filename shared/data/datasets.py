"""Labelled images: the embedded sample, named downloads, and folders of class folders."""

import hashlib
import os
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Literal, NoReturn

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from shared.errors import InputError, suggest
from shared.images import (
    GLANCE_SIZE,
    SUFFIXES,
    Glance,
    blame,
    check_images,
    glance_at,
    prepare,
    read_image,
)
from shared.shipped import ASSETS, DOWNLOADS, NAMED, SAMPLE

Split = Literal["train", "test"]

MAX_IMAGES = 2_000_000

_SPLIT_FOLDERS = {
    "train": ("train", "training"),
    "test": ("test", "testing", "val", "valid", "validation"),
}
_SYSTEM_FOLDERS = frozenset(
    {"__MACOSX", "__pycache__", "@eaDir", "lost+found", "System Volume Information"}
)
_UNREADABLE = frozenset({".heic", ".heif", ".dng", ".cr2", ".cr3", ".nef", ".arw"})
_DIGEST_BYTES = 65_536


class ImageSet(ABC):
    """Images with a name and a label each. Labels index `classes`."""

    classes: list[str]
    names: list[str]
    labels: NDArray[np.int64]
    has_test_split = True
    may_be_related = True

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
        return self.names[index].split("/", 1)[-1]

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
    """A folder with one folder of images for each class."""

    def __init__(self, root: Path, has_test_split: bool) -> None:
        self.root, self.has_test_split = root, has_test_split
        self.classes, self.names = [], []
        labels: list[int] = []
        for folder in _subfolders(root):
            if names := _image_names(folder):
                labels += [len(self.classes)] * len(names)
                self.classes.append(folder.name)
                self.names += names
            if len(labels) > MAX_IMAGES:
                raise InputError(f"{root}: more than the limit of {MAX_IMAGES:,} images.")
        if not labels:
            raise InputError(
                f"{root}: no class folders with images. Expected {root / 'CLASS' / 'image.jpg'}, "
                "with or without train/ and test/ above the class folders."
            )
        self.labels = np.array(labels, dtype=np.int64)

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


def _is_hidden(name: str) -> bool:
    return name.startswith(".") or name in _SYSTEM_FOLDERS


def _present(path: Path) -> Path:
    """A broken link may stand for a folder of images, as on a drive that is not mounted."""
    if not path.exists():
        raise InputError(f"{path}: this link leads nowhere. Fix or remove it.")
    return path


def _subfolders(root: Path) -> list[Path]:
    return sorted(p for p in root.iterdir() if not _is_hidden(p.name) and _present(p).is_dir())


def _refuse_folder(error: OSError) -> NoReturn:
    raise InputError(f"{error.filename}: cannot read this folder ({error.strerror}).")


def _walk(folder: Path) -> Iterator[tuple[Path, list[str]]]:
    """Each folder below, once, with its files. Links come last, so that real names win."""
    tops, seen = [folder], set()
    for top in tops:
        for name, folders, files in os.walk(top, onerror=_refuse_folder):
            parent = Path(name)
            if (real := parent.resolve()) in seen:
                folders.clear()
                continue
            seen.add(real)
            folders[:] = sorted(child for child in folders if not _is_hidden(child))
            for link in filter(Path.is_symlink, map(parent.joinpath, folders)):
                # A link back up is a cycle, and would bring in the other classes.
                above = (p.resolve() for p in link.parents if p.is_relative_to(folder.parent))
                if not any(p.is_relative_to(link.resolve()) for p in above):
                    tops.append(link)
            yield parent, files


def _image_names(folder: Path) -> list[str]:
    names = []
    for parent, files in _walk(folder):
        prefix = parent.relative_to(folder.parent).as_posix()
        for name in (name for name in files if not name.startswith(".")):
            suffix = os.path.splitext(name)[1].lower()
            if suffix in _UNREADABLE:
                raise InputError(f"{parent / name}: convert {suffix} photos to JPEG or PNG.")
            if suffix in SUFFIXES:
                names.append(f"{prefix}/{name}")
            else:
                _present(parent / name)
    return sorted(names)


def open_images(data: str, split: Split) -> ImageSet:
    """Open a named data set or a folder. A folder without splits serves as either split."""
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
    folders = {folder.name.casefold(): folder for folder in _subfolders(root)}
    found = {
        kind: next((folders[name] for name in names if name in folders), None)
        for kind, names in _SPLIT_FOLDERS.items()
    }
    # A class may be called "train". A split holds class folders; a class holds images.
    splits = {kind: path for kind, path in found.items() if path and _holds_classes(path)}
    if not splits:
        return FolderSet(root, has_test_split=False)
    if len(splits) == 1:
        _check_split(*splits.values())
    if split == "train" and "train" not in splits:
        raise InputError(f"{root}: has {splits['test'].name}/ but no train/ to train on.")
    return FolderSet(splits.get(split) or splits["train"], has_test_split="test" in splits)


def _holds_classes(folder: Path) -> bool:
    return any(_image_names(child) for child in _subfolders(folder))


def _check_split(split: Path) -> None:
    """A lone split beside other folders of images may as well be a class with subfolders."""
    names = {name for names in _SPLIT_FOLDERS.values() for name in names}
    for other in _subfolders(split.parent):
        if other.name.casefold() not in names and _image_names(other):
            raise InputError(
                f"{split.parent}: cannot tell whether {split.name}/ is a split, or a class like "
                f"{other.name}/ beside it. If it is a class, move all the class folders into a "
                f"new train/ folder. If it is a split, give {split} as the data."
            )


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


def class_key(name: str) -> str:
    """Class names match whatever their letter case, spaces and separators."""
    return "".join(letter for letter in name.casefold() if letter not in " _-/")


def match_classes(images: ImageSet, classes: Sequence[str]) -> NDArray[np.int64]:
    """Each image's label as an index into a model's `classes`."""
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
