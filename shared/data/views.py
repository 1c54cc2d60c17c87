"""How a set of images makes events, each of which is seen from several viewpoints."""

import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import PurePosixPath
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, Field

from shared.data.datasets import ImageSet
from shared.data.walk import words_of
from shared.errors import InputError, suggest

MAX_VIEWS = 64


class Views(BaseModel):
    """`names` are the viewpoints. Crops and a burst's frames are numbered from 1, as one reads.

    A burst has `columns` frames, and an image is cut into `rows` by `columns` crops.
    """

    form: Literal["crops", "folders", "burst"]
    names: list[str] = Field(min_length=1, max_length=MAX_VIEWS)
    rows: int = Field(1, ge=1, le=8)
    columns: int = Field(1, ge=1, le=MAX_VIEWS)

    @classmethod
    def parse(cls, text: str, images: ImageSet, only: Sequence[str] | None = None) -> Self:
        """From `2x2`, `folders` or `burst5`, with all its viewpoints or `only` some."""
        fields: dict[str, Any] = {"form": text}
        if grid := re.fullmatch(r"([1-8])x([1-8])", text):
            fields = {"form": "crops", "rows": int(grid[1]), "columns": int(grid[2])}
        elif burst := re.fullmatch(r"burst(\d\d?)", text):
            fields = {"form": "burst", "columns": int(burst[1])}
        elif text != "folders":
            raise InputError(
                f"--views: give a grid such as 2x2, 'folders' or burst5, not '{text}'."
            )
        names = [str(n + 1) for n in range(fields.get("rows", 1) * fields.get("columns", 1))]
        if text == "folders":
            names = sorted({PurePosixPath(name).stem for name in images.names}, key=words_of)
        for name in set(only or ()).difference(names):
            raise InputError(f"--viewpoints: there is no '{name}'. {suggest(name, names)}")
        names = [name for name in names if name in (only or names)]
        if not 2 <= len(names) <= MAX_VIEWS:
            raise InputError(
                f"--views {text} gives {len(names):,} viewpoints, and 2 to {MAX_VIEWS} are needed. "
                "In 'folders', a file's name is its viewpoint, and is the same for every object."
            )
        return cls(names=names, **fields)

    def events(self, images: ImageSet) -> NDArray[np.int64]:
        """`[events, viewpoints]`: the image that each view is, or is cut from."""
        if self.form == "crops":
            return np.arange(len(images))[:, None].repeat(len(self.names), axis=1)
        folders: dict[tuple[int, str], dict[str, int]] = defaultdict(dict)
        for index in sorted(range(len(images)), key=lambda index: words_of(images.names[index])):
            path = PurePosixPath(images.names[index])
            folders[images.labels.item(index), str(path.parent)][path.stem] = index
        events = []
        for (_, folder), files in folders.items():
            if self.form == "burst":
                if len(files) % self.columns:
                    raise InputError(
                        f"{folder} has {len(files):,} frames of one class, which is not a whole "
                        f"number of bursts of {self.columns}. Remove the bursts that lack a frame."
                    )
                bursts = np.reshape([*files.values()], (-1, self.columns))
                events += bursts[:, self._places].tolist()
            elif missing := [name for name in self.names if name not in files]:
                raise InputError(
                    f"{folder} has no view '{missing[0]}'. Each object needs a folder of its own, "
                    "as CLASS/OBJECT/VIEWPOINT.jpg, with a file for every viewpoint."
                )
            else:
                events.append([files[name] for name in self.names])
        return np.array(events, dtype=np.int64)

    @property
    def _places(self) -> list[int]:
        return [int(name) - 1 for name in self.names]

    def cut(self, pixels: Any, view: int) -> Any:
        """What a viewpoint sees of its image `[..., size, size, channels]`."""
        if self.form != "crops":
            return pixels
        row, column = divmod(self._places[view], self.columns)
        high, wide = pixels.shape[-2] // self.rows, pixels.shape[-2] // self.columns
        return pixels[..., row * high : (row + 1) * high, column * wide : (column + 1) * wide, :]
