"""Keep the first pictures that a run receives, as PNG files in its folder."""

import re
from collections.abc import Iterable
from pathlib import Path

from shared.records.columns import Frames
from shared.schemes.base import Verdict
from shared.webp import as_image

PICTURES = "pictures"


class Album:
    """Keeps up to `most`, as `pictures/NUMBER-NODE-FRAME.png`, numbered in order of arrival."""

    def __init__(self, folder: Path, most: int) -> None:
        self._folder, self._most, self._kept = folder / PICTURES, most, 0

    def keep(self, frames: Frames, verdicts: Iterable[Verdict]) -> None:
        """`verdicts` has one for each row of `frames`."""
        for row, verdict in enumerate(verdicts if self._kept < self._most else ()):
            shown = verdict.picture is not None and frames["status"][row] == "delivered"
            if shown and self._kept < self._most:
                assert verdict.picture is not None
                self._kept += 1
                node = re.sub(r"[^\w-]", "_", frames["node"][row])[:50]
                self._folder.mkdir(exist_ok=True)
                name = f"{self._kept:05}-{node}-{frames['frame'][row]}.png"
                as_image(verdict.picture).save(self._folder / name)
