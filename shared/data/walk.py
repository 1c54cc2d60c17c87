"""List the images below a folder, as people really keep them: with links, and among stray files."""

import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NoReturn

from shared.errors import InputError
from shared.images import SUFFIXES

_SYSTEM_FOLDERS = frozenset(
    {"__MACOSX", "__pycache__", "@eaDir", "lost+found", "System Volume Information"}
)
_UNREADABLE = frozenset({".heic", ".heif", ".dng", ".cr2", ".cr3", ".nef", ".arw"})


def _is_hidden(name: str) -> bool:
    return name.startswith(".") or name in _SYSTEM_FOLDERS


def _present(path: Path) -> Path:
    """A broken link may stand for a folder of images, as on a drive that is not mounted."""
    if not path.exists():
        raise InputError(f"{path}: this link leads nowhere. Fix or remove it.")
    return path


def words_of(name: str) -> list[str]:
    """A name's numbers and the text between them, which sort as people count: 9 before 10."""
    return [word.zfill(24) if word.isdigit() else word for word in re.split(r"(\d+)", name)]


def subfolders(root: Path) -> list[Path]:
    """The folders in `root`, sorted, less the hidden ones."""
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


def image_names(folder: Path) -> list[str]:
    """The images at any depth below `folder`, sorted. Each name starts with the folder's own."""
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
