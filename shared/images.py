"""Turn an image file into the pixels that a model takes."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps
from PIL.ImageFile import ImageFile

from shared.errors import InputError

Pixels = NDArray[np.uint8]

MAX_PIXELS = 120_000_000
SUFFIXES = frozenset(
    [
        ".avif",
        ".bmp",
        ".gif",
        ".jfif",
        ".jpe",
        ".jpeg",
        ".jpg",
        ".pbm",
        ".pgm",
        ".png",
        ".pnm",
        ".ppm",
        ".tif",
        ".tiff",
        ".webp",
    ]
)


def read_image(path: Path) -> Image.Image:
    """Decode a file as a viewer would show it: upright, 8 bits deep, and on white."""
    with open_image(path) as file:
        return _flatten(ImageOps.exif_transpose(file))


@contextmanager
def blame(path: Path | str) -> Iterator[None]:
    """Name a fault in the block as this image file's."""
    try:
        yield
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        raise InputError(f"{path}: cannot read this image ({error}). Fix or remove it.") from None


@contextmanager
def open_image(path: Path) -> Iterator[ImageFile]:
    """Read just the header. A fault in it, or in the block, is named as this file's."""
    with blame(path), warnings.catch_warnings():
        warnings.simplefilter("ignore", Image.DecompressionBombWarning)
        with Image.open(path) as file:
            if file.width * file.height > MAX_PIXELS:
                raise ValueError(f"it has more than {MAX_PIXELS:,} pixels")
            yield file


def _flatten(image: Image.Image) -> Image.Image:
    if image.mode.startswith("I;16"):
        # Pillow's own conversion clips at 255, which would leave a white frame.
        return Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
    if image.mode in ("I", "F"):
        raise ValueError("32-bit samples have no fixed white level; save it with 8 or 16 bits")
    if image.has_transparency_data:
        white = Image.new("RGBA", image.size, "white")
        return Image.alpha_composite(white, image.convert("RGBA")).convert("RGB")
    return image if image.mode in ("L", "RGB") else image.convert("RGB")


def prepare(image: Image.Image, size: int, channels: int) -> Pixels:
    """The whole frame, resized without cropping, as uint8 `[size, size, channels]`."""
    image = image.convert("L" if channels == 1 else "RGB")
    image = image.resize((size, size), Image.Resampling.BICUBIC, reducing_gap=3.0)
    return np.asarray(image).reshape(size, size, channels)
