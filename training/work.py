"""The folder `OUT/work`, in which slow stages keep what they have done, so that they can resume."""

import json
from contextlib import suppress
from pathlib import Path
from typing import Any

from shared.errors import InputError

CLAIM = "settings.json"


def read_claim(folder: Path) -> dict[str, Any]:
    """The settings that training began with in `folder`. Empty if the folder is not training's."""
    try:
        claim = json.loads((folder / CLAIM).read_text())
    except (OSError, ValueError):
        return {}
    return claim if isinstance(claim, dict) and {"recipe", "images"} <= claim.keys() else {}


class Work:
    """Hands out paths in `folder`, and resumes only what was begun with the same `settings`.

    The folder is claimed at first use, so a mistake that shows before then leaves nothing behind.
    """

    def __init__(self, folder: Path, settings: dict[str, Any]) -> None:
        self.folder, self._settings = folder, settings
        self._paths: set[Path] = set()

    def claim(self) -> None:
        """Mark the folder as this training's, or refuse it as another's."""
        if not (self.folder / CLAIM).exists():
            self.folder.mkdir(parents=True, exist_ok=True)
            (self.folder / CLAIM).write_text(json.dumps(self._settings))
        theirs, mine = read_claim(self.folder), self._settings
        if theirs.get("recipe") == mine.get("recipe") and mine.keys() - theirs.keys():
            raise InputError(
                f"{self.folder.parent} holds unfinished training that another version of the "
                "simulator began. Finish it with that version, or choose another --out."
            )
        if changed := [
            f"{key} was {theirs.get(key)}" for key in mine if theirs.get(key) != mine[key]
        ]:
            raise InputError(
                f"{self.folder.parent} holds unfinished training with other settings "
                f"({', '.join(changed)}). Repeat the earlier command to resume it, or choose "
                "another --out."
            )

    def path(self, name: str) -> Path:
        """Where to keep a file, or a folder of `.npy` files."""
        self.claim()
        self._paths.add(self.folder / name)
        return self.folder / name

    def clear(self) -> None:
        """Remove what was handed out. Anything else stays, with the folders that hold it."""
        for path in (*self._paths, self.folder / CLAIM):
            for file in list(path.glob("*.npy")) if path.is_dir() else [path]:
                file.unlink(missing_ok=True)
        for folder in (*self._paths, self.folder):
            with suppress(OSError):
                folder.rmdir()
