"""Read each image's class from a CSV file beside the images.

A table has a column that names the images, and either one column of labels, or a column of 0 and 1
for each class. The images that exist show which separator, column and rows are meant.
"""

import csv
import io
import unicodedata
from collections import Counter
from collections.abc import Callable
from itertools import islice
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from shared.errors import InputError
from shared.images import SUFFIXES
from shared.text import read_text

MAX_TABLE_BYTES = 2**28
DETECTION = (
    "this is an object-detection or segmentation set, which marks places within images. A "
    "classifier needs one label for each image: export it for classification, or sort the images "
    "into a folder for each class."
)

# As `class_key` spells them.
_LABEL_HEADS = ("label", "labels", "class", "classname", "category", "species", "target")
_BOX_HEADS = {"xmin", "x1", "bbox", "xcenter"}
_NO_LABEL = {"", "unlabeled", "unlabelled", "na", "#na"}
_FLAGS = dict.fromkeys(("1", "1.0", "true"), True) | dict.fromkeys(("0", "0.0", "false", ""), False)
_ROWS_TRIED = 50

Find = Callable[[str], str | None]


class Labels(NamedTuple):
    """A table's file, and the class of each image that it labels, by name."""

    path: Path
    labels: dict[str, str]


def class_key(name: str) -> str:
    """Class names match whatever their letter case, spaces and separators."""
    return "".join(letter for letter in name.casefold() if letter not in " _-/")


def tables_in(folder: Path) -> list[Path]:
    """The CSV and TSV files in `folder` itself."""
    paths = (path for path in folder.iterdir() if path.suffix.lower() in (".csv", ".tsv"))
    return sorted(path for path in paths if path.name[0] not in ".~" and path.is_file())


def read_labels(folder: Path, names: list[str], has_classes: bool) -> Labels | None:
    """The table in `folder` that labels the images `names`, if there is one.

    Where the folder `has_classes` of its own, a table counts only if it heads a column as labels.
    """
    find = _finder(names)
    tables = [Labels(path, _read(path, find, has_classes)) for path in tables_in(folder)]
    tables = [table for table in tables if table.labels]
    if len(tables) > 1:
        raise InputError(
            f"{folder}: both {tables[0].path.name} and {tables[1].path.name} label its images. "
            "Keep one, or give each split a folder with its own images and table."
        )
    return tables[0] if tables else None


def _finder(names: list[str]) -> Find:
    """Tables name an image by any end of its path, often without the suffix, and in any case."""
    by_file: dict[str, list[str]] = {}
    for name in names:
        path = PurePosixPath(_typed(name))
        for key in (path.name, path.stem):
            by_file.setdefault(key, []).append(name)

    def find(cell: str) -> str | None:
        *folders, file = _typed(cell).replace("\\", "/").split("/")
        found = by_file.get(file, [])
        for depth, folder in enumerate(reversed(folders), 2):
            if len(found) > 1:
                found = [n for n in found if _typed(n).split("/")[-depth:][0] == folder]
        return found[0] if len(found) == 1 else None

    return find


def _rows(path: Path, find: Find) -> tuple[list[list[str]], int]:
    """A file's cells, and the column that names images, or -1."""
    text = read_text(path, MAX_TABLE_BYTES)

    def split(separator: str, most: int | None) -> list[list[str]]:
        rows = csv.reader(io.StringIO(text, None), delimiter=separator, skipinitialspace=True)
        try:
            return [[cell.strip().strip("\0") for cell in row] for row in islice(rows, most)]
        except csv.Error as error:
            raise InputError(f"{path}, line {rows.line_num}: {error}.") from None

    # A row number can pass for an image's name, so a name with its suffix counts for more.
    found: dict[tuple[str, int], dict[str, int]] = {}
    for separator in ",;\t| ":
        for row in split(separator, _ROWS_TRIED):
            for column, cell in enumerate(row if len(row) > 1 else []):
                if name := find(cell):
                    found.setdefault((separator, column), {})[name] = 1 + ("." in cell)
    if not found:
        return [], -1
    separator, column = max(found, key=lambda key: sum(found[key].values()))
    return split(separator, None), column


def _read(path: Path, find: Find, has_classes: bool) -> dict[str, str]:
    """Each named image's class. It is empty for a table of something else."""
    rows, column = _rows(path, find)
    if column < 0:
        return {}
    width = max(map(len, rows))
    lines = {n: row + [""] * (width - len(row)) for n, row in enumerate(rows, 1) if any(row)}
    files = {n: name for n, row in lines.items() if (name := find(row[column]))}
    # A title or a remark fills one cell. The header is the last other row above the images.
    others = [
        n for n, row in lines.items() if n not in files and row[column] and sum(map(bool, row)) > 1
    ]
    above = [n for n in others if n < min(files)]
    heads = lines[above[-1]] if above else [""] * width
    if _BOX_HEADS & set(map(class_key, heads)):
        if has_classes:
            return {}
        raise InputError(f"{path}: {DETECTION}")
    if not (columns := _label_columns(path, heads, [lines[n] for n in files], column, has_classes)):
        return {}
    for n in others:
        cell = lines[n][column]
        among_images = n > min(files) and lines[n] != heads
        if cell[0] != "#" and (among_images or PurePosixPath(cell.lower()).suffix in SUFFIXES):
            raise InputError(
                f"{path}, line {n}: '{cell}' names no image in {path.parent}, or several. "
                "Give its path from there, or remove the line."
            )
    labels: dict[str, str] = {}
    for n, name in files.items():
        cells = [lines[n][i] for i in columns]
        if len(columns) > 1:
            cells = [heads[i] for i in columns if _FLAGS[lines[n][i].casefold()]]
        for label in (cell for cell in cells if class_key(cell) not in _NO_LABEL):
            if _typed(labels.setdefault(name, label)) != _typed(label):
                raise InputError(
                    f"{path}, line {n}: {name} is both {labels[name]} and {label}. "
                    "A classifier needs one label for each image."
                )
    # Of the ways in which a class was typed, the commonest stands.
    spelling = {_typed(text): text for text, _ in Counter(labels.values()).most_common()[::-1]}
    return {name: spelling[_typed(label)] for name, label in labels.items()}


def _typed(label: str) -> str:
    """Names are the same whatever their case and spacing. Signs count, since -1 is not 1."""
    return " ".join(unicodedata.normalize("NFKC", label).casefold().split())


def _label_columns(
    path: Path, heads: list[str], rows: list[list[str]], files: int, has_classes: bool
) -> list[int]:
    """The one column of labels, or a column of flags for each class, or none."""
    keys = [class_key(head) for head in heads]
    used = [i for i in range(len(heads)) if i != files and any(row[i] for row in rows)]
    named = [i for i in used if keys[i] in _LABEL_HEADS]
    flags = [i for i in used if heads[i] and all(row[i].casefold() in _FLAGS for row in rows)]
    if len(flags) > 1 and set(named) <= set(flags) and not has_classes:
        return flags
    if len(named) > 1:
        named = [i for i in named if keys[i] == "label"] or named
    if len(named) == 1 or (has_classes and not named):
        return named
    if len(used) > 1:
        raise InputError(
            f"{path}: cannot tell which column holds the classes. Head that one 'label'."
        )
    return used
