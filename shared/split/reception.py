"""The receive chain of a `split` frame, which runs, calibration and evaluation all go through."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import NDArray

from shared.images import Pixels
from shared.signals import Floats, Symbols, to_db
from shared.split.calibration import Calibration, quality_at
from shared.split.frames import Framer, Reading, Weigh, class_chances

if TYPE_CHECKING:
    from shared.networks.edge import EdgeNetworks

# Where a frame's rounds end, and the correlation between their gains.
Rounds = tuple[Sequence[int], Floats]


class Reception(NamedTuple):
    """A batch as the edge has read it. `rows` have features, and the last two are for those."""

    reading: Reading
    rows: NDArray[np.int64]
    prefixes: NDArray[np.int64]
    pictures: Pixels

    def chances(self, networks: "EdgeNetworks", calibration: Calibration) -> Floats:
        """`[frames, classes]`, by the picture and the sensor's evidence together."""
        words, _, snr = self.reading
        chances = class_chances(words)
        if len(rows := self.rows):
            quality = quality_at(calibration.psnr_db, to_db(snr[rows]), self.prefixes)
            logits = networks.classify(self.pictures)
            chances[rows] = calibration.features.fuse(logits, words[rows], quality)
        return chances


def receive(
    framer: Framer,
    networks: "EdgeNetworks",
    received: Symbols,
    told: NDArray[np.int64],
    rounds: Mapping[int, Rounds] | None = None,
    weigh: Weigh | None = None,
) -> Reception:
    """Read frames as `Framer.read` takes them, and rebuild their pictures. `rounds` is by row."""
    reading = framer.read(received, told, weigh)
    rows, inputs = np.flatnonzero(reading.length > framer.short[-1]), []
    for row in rows.tolist():
        ends, correlation = (rounds or {}).get(row, ([reading.length[row]], np.ones((1, 1))))
        inputs.append(framer.equalise(received[row], reading.words[row], ends, correlation))
    pictures = networks.rebuild(*map(np.array, zip(*inputs, strict=True))) if inputs else None
    prefixes = np.searchsorted(framer.layout.lengths, reading.length[rows])
    return Reception(
        reading, rows, prefixes, np.empty(0, np.uint8) if pictures is None else pictures
    )
