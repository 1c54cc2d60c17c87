"""How a folder gives its splits and its labels: by folders, or by a table."""

import contextlib
from pathlib import Path
from typing import NamedTuple

from shared.data.label_tables import DETECTION, class_key, read_labels, tables_in
from shared.data.walk import image_names, subfolders
from shared.errors import InputError

MAX_IMAGES = 2_000_000

_SPLITS = {
    "train": ("train", "training"),
    "validation": ("val", "valid", "validation"),
    "test": ("test", "testing"),
}
_SPLIT_NAMES = {name for names in _SPLITS.values() for name in names}
# What YOLO, COCO and Pascal VOC call the two halves of a set.
_IMAGE_FOLDERS = {"images", "jpegimages"}
_ANNOTATION_FOLDERS = {"labels", "annotations", "masks"}


class Listing(NamedTuple):
    """For each image: its name below the folder, its class, and its name below any class folder.

    The last `calibration_images` are from the calibration split.
    """

    names: list[str]
    classes: list[str]
    places: list[str]
    notes: list[str]
    calibration_images: int = 0

    def joined(self, other: "Listing", folder: str) -> "Listing":
        """These images and then `other`, the calibration split, which is in a `folder` beside."""
        spelling = {class_key(name): name for name in self.classes}
        spelling |= {name: name for name in self.classes}
        classes = {
            name: spelling.get(name) or spelling.get(class_key(name), "") for name in other.classes
        }
        if unknown := [name for name, known in classes.items() if not known]:
            raise InputError(
                f"{folder}/ has classes with no images to train on: {', '.join(unknown[:12])}."
            )
        return Listing(
            self.names + [f"../{folder}/{name}" for name in other.names],
            self.classes + [classes[name] for name in other.classes],
            self.places + other.places,
            self.notes + other.notes,
            len(other.names),
        )


def find_splits(root: Path, labelled: bool = True) -> dict[str, Path]:
    """The folders of `train`, `validation` and `test`, for those that `root` has."""
    folders = {folder.name.casefold(): folder for folder in subfolders(root)}
    splits, fits = {}, _has_labels if labelled else image_names
    for kind, names in _SPLITS.items():
        # A class may be called "train". A split holds class folders or a table; a class, images.
        found = [folders[name] for name in names if name in folders and fits(folders[name])]
        if len(found) > 1:
            raise InputError(f"{root}: has both {found[0].name}/ and {found[1].name}/. Keep one.")
        if found:
            splits[kind] = found[0]
    if len(splits) == 1:
        (split,) = splits.values()
        for name, other in folders.items():
            if name not in _SPLIT_NAMES and image_names(other):
                raise InputError(
                    f"{root}: cannot tell whether {split.name}/ is a split, or a class like "
                    f"{other.name}/ beside it. If it is a class, move all the class folders into "
                    f"a new train/ folder. If it is a split, give {split} as the data."
                )
    return splits


def is_training_split(folder: Path) -> bool:
    """By its name."""
    return folder.resolve().name.casefold() in _SPLITS["train"]


def _has_labels(folder: Path) -> bool:
    if any(image_names(child) for child in subfolders(folder)):
        return True
    return bool(tables_in(folder) and read_labels(folder, _all_names(folder), has_classes=False))


def _all_names(root: Path) -> list[str]:
    return [name.split("/", 1)[1] for name in image_names(root.resolve())]


def list_images(root: Path) -> Listing:
    """The labelled images of one split. A table of labels comes before the names of folders."""
    names: list[str] = []
    for folder in subfolders(root):
        names += image_names(folder)
        if len(names) > MAX_IMAGES:
            raise InputError(f"{root}: more than the limit of {MAX_IMAGES:,} images.")
    folder_of = {name: name.split("/", 1)[0] for name in names}
    folders = {name.casefold() for name in folder_of.values()}
    has_classes = len(folders) > 1 and not folders <= _SPLIT_NAMES
    if tables_in(root) and (table := read_labels(root, every := _all_names(root), has_classes)):
        pairs = {(label, folder_of.get(name)) for name, label in table.labels.items()}
        # A table that only repeats the class folders may do so by number, or in part.
        if not (
            has_classes
            and all(len({*side} - {None}) == len(pairs) for side in zip(*pairs, strict=True))
        ):
            if len(every) > MAX_IMAGES:
                raise InputError(f"{root}: more than the limit of {MAX_IMAGES:,} images.")
            listed = [name for name in every if name in table.labels]
            left = len(every) - len(listed)
            note = f"Labels are from {table.path}."
            note += f" It gives none for {left:,} images, which are left out." * (left > 0)
            return Listing(listed, [table.labels[name] for name in listed], listed, [note])
    _check_classes(root, folders)
    return Listing(names, list(folder_of.values()), [name.split("/", 1)[1] for name in names], [])


def list_any_images(root: Path, labelled: bool) -> Listing:
    """`list_images`, or where no labels are needed and some image has none, all in one class."""
    if labelled:
        return list_images(root)
    names = _all_names(root)
    with contextlib.suppress(InputError):  # classes tell which subfolders are not scenes
        if len((listing := list_images(root)).names) == len(names):
            return listing._replace(notes=[])
    if not 0 < len(names) <= MAX_IMAGES:
        raise InputError(f"{root}: expected 1 to {MAX_IMAGES:,} images, and found {len(names):,}.")
    return Listing(names, [""] * len(names), names, [])


def _check_classes(root: Path, folders: set[str]) -> None:
    """Refuse folders of images that are plainly not classes."""
    beside = {folder.name.casefold() for folder in subfolders(root)}
    if folders & _IMAGE_FOLDERS and beside & _ANNOTATION_FOLDERS:
        raise InputError(f"{root}: {DETECTION}")
    if not folders or (len(folders) > 1 and folders <= _SPLIT_NAMES):
        # Such exports also keep annotations beside the images: one file for each, or one for all.
        files = [path for place in (root, *subfolders(root)) for path in place.iterdir()]
        marks = [path for path in files if path.suffix.lower() in (".xml", ".txt", ".json")]
        if len(marks) > len(files) / 3 or any("annotations" in path.name for path in marks):
            raise InputError(f"{root}: {DETECTION}")
        tables = "".join(f", and {path.name} labels none" for path in tables_in(root)[:1])
        raise InputError(
            f"{root}: no class folders with images{tables}. Expected "
            f"{root / 'CLASS' / 'image.jpg'}, with or without train/ and test/ above the class "
            "folders, or else a labels.csv with the columns file and label."
        )
