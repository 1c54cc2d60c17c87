"""What held-out images show of a `split` model: Pre-Net, and how the edge weighs what it is told.

Both go by one number for a picture's quality. For features that is the mean PSNR in dB at the
frame's length and SNR, and for WebP the log of the file's bytes.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from shared.label_code import LabelCode
from shared.signals import LENGTHS, SNR_GRID_DB, Floats
from shared.split.frames import Framer, class_chances
from shared.split.frames import softmax as softmax
from shared.split.layout import EVIDENCE

# The files that a split bundle has beside the usual ones.
CALIBRATION, EDGE = "calibration.safetensors", "edge.safetensors"
RIVAL, START, COURSES = "rival.onnx", "start.safetensors", "courses.safetensors"
# Starts the names of the files of a second picture code, for weak links, if a bundle has one.
WEAK = "weak-"
# Pre-Net is linear between these values of the square root of the sensor's doubt.
DOUBT_KNOTS = np.array([0.0, 0.1, 0.25, 0.45, 0.65, 0.85])
# The sensor's confidence in the kind of image that it sends. Plans for all images go by that.
USUAL_CONFIDENCE = 0.6
# The highest quality to which a WebP file rises to fill its size.
WEBP_QUALITY = 95


def hats(values: Floats, knots: Floats) -> Floats:
    """`[..., knots]`: the weights that interpolate linearly between knots, and are flat outside."""
    return np.stack([np.interp(values, knots, one) for one in np.eye(len(knots))], axis=-1)


def doubt_hats(confidence: Floats) -> Floats:
    """`[frames, DOUBT_KNOTS]`."""
    return hats(np.sqrt(np.maximum(1 - confidence, 0)), DOUBT_KNOTS)


class Route(NamedTuple):
    """One way for a picture to reach the edge, measured at `knots` of quality.

    `gains`, `[DOUBT_KNOTS, knots]`, is the accuracy that the picture adds to the sensor's.
    `weights`, `[knots, 2]`, scale the edge's logits and the sensor's before they are added.
    `shares`, `[DOUBT_KNOTS]`, is how the held-out images spread over the sensor's doubt.
    """

    knots: Floats
    gains: Floats
    weights: Floats
    shares: Floats

    def gains_at(self, quality: Floats) -> Floats:
        """`[DOUBT_KNOTS, ...]`."""
        return np.moveaxis(hats(quality, self.knots) @ self.gains.T, -1, 0)

    def fuse(self, logits: Floats, words: Floats, quality: Floats) -> Floats:
        """Class chances, from the edge's `logits` and the chances of the sensor's `words`."""
        own, told = (hats(quality, self.knots)[:, :, None] * self.weights).sum(1).T[..., None]
        return softmax(own * logits + told * np.log(class_chances(words)))


class Calibration(NamedTuple):
    """`psnr_db` is the quality of features, as `[SNR_GRID_DB, prefixes]`."""

    psnr_db: Floats
    features: Route
    webp: Route

    def tensors(self) -> dict[str, NDArray[Any]]:
        """As a bundle stores it."""
        routes = {"features": self.features, "webp": self.webp}
        parts = {f"{name}.{k}": v for name, r in routes.items() for k, v in r._asdict().items()}
        return {k: np.ascontiguousarray(v) for k, v in (parts | {"psnr_db": self.psnr_db}).items()}

    @classmethod
    def from_tensors(cls, tensors: Mapping[str, NDArray[Any]]) -> Self:
        """The inverse of `tensors`."""
        features, webp = (
            Route(*(tensors[f"{name}.{field}"] for field in Route._fields))
            for name in ("features", "webp")
        )
        return cls(tensors["psnr_db"], features, webp)


class Courses(NamedTuple):
    """How the edge's answer moved as the pictures of held-out images rose through `quality`.

    `confidence` is the sensor's in each image. The last two are `[images, quality]`: the edge's
    doubt, and 1 where its answer mended the sensor's, or -1 where it spoilt it.
    """

    quality: Floats
    confidence: Floats
    doubt: Floats
    added: NDArray[np.int8]


def quality_at(psnr_db: Floats, snr_db: Floats, prefixes: NDArray[np.int64]) -> Floats:
    """`[frames]`, from `Calibration.psnr_db`."""
    return np.asarray((hats(snr_db, SNR_GRID_DB) * psnr_db.T[prefixes]).sum(1))


def arrival_table(framer: Framer, code: LabelCode, blind: bool = False) -> Floats:
    """The chance that the sensor's class arrives, as `[SNR_GRID_DB, framer.lengths]`."""
    short = code.arrival(nested=True, blind=blind)[:, : len(framer.short)]
    return np.hstack([short, code.arrival(nested=True)[:, np.searchsorted(LENGTHS, EVIDENCE)]])


class PreNet:
    """Forecasts each length for each image, from the sensor's confidence.

    That is the chance that the sensor is right and its class arrives, plus what the picture adds.
    """

    def __init__(
        self, framer: Framer, code: LabelCode, calibration: Calibration, blind: bool = False
    ) -> None:
        self._code, self._arrival = code, arrival_table(framer, code, blind)
        gains = calibration.features.gains_at(calibration.psnr_db)
        self._gains = np.pad(gains, [(0, 0), (0, 0), (len(framer.short), 0)])

    def __call__(self, confidence: Floats) -> Floats:
        """`[frames]` to `[frames, SNR_GRID_DB, lengths]`."""
        own = self._code.accuracy(self._arrival, confidence[:, None, None])
        added = (doubt_hats(confidence)[..., None, None] * self._gains).sum(1)
        return np.asarray((own + added).clip(0, 1), dtype=np.float32)


def file_sizes(size: int) -> list[int]:
    """The sizes in bytes at which WebP is measured and offered, for pictures of `size` a side."""
    sizes: list[int] = np.geomspace(size**2 / 32, size**2 / 2, 24).round().astype(int).tolist()
    return sizes
