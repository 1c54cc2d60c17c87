"""Turn an image file into the pixels that a model takes."""

import mmap
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image
from PIL.ImageFile import ImageFile

from shared.depth import decode_8_bits, stored_bits
from shared.errors import InputError

if TYPE_CHECKING:
    from shared.bundle import Manifest

Pixels = NDArray[np.uint8]

MAX_PIXELS = 120_000_000
GLANCE_SIZE = 12
DIM = 0.3  # of full scale
# Cameras put up to this many bits, unscaled, into files of 16.
CAMERA_BITS = 14
_END_MARKS = {"JPEG": b"\xff\xd9", "MPO": b"\xff\xd9", "PNG": b"IEND"}
_FORMATS = "avif bmp gif jfif jpe jpeg jpg pbm pgm png pnm ppm tif tiff webp"
SUFFIXES = frozenset(f".{name}" for name in _FORMATS.split())


def read_image(path: Path) -> Image.Image:
    """Decode a file as a viewer would show it: upright, 8 bits deep, and on white."""
    with open_image(path) as file:
        return _flatten(decode_8_bits(file)[0])


class Glance(NamedTuple):
    """A uint8 thumbnail `[GLANCE_SIZE, GLANCE_SIZE, 3]`, and the EXIF capture time, if any."""

    pixels: Pixels
    taken: datetime | None


def glance_at(path: Path) -> Glance:
    """Enough of a file to tell which others it is related to. A JPEG is decoded at 1/8 scale."""
    with open_image(path) as file:
        file.draft(None, (GLANCE_SIZE, GLANCE_SIZE))
        stamp = file.getexif().get_ifd(ExifTags.IFD.Exif).get(ExifTags.Base.DateTimeOriginal)
        pixels = prepare(_flatten(decode_8_bits(file)[0]), GLANCE_SIZE, 3)
    try:
        return Glance(pixels, datetime.strptime(str(stamp)[:19], "%Y:%m:%d %H:%M:%S"))
    except ValueError:  # EXIF writes an unknown time as blanks, and cameras as zeros
        return Glance(pixels, None)


def check_images(paths: Iterable[Path], decode: bool) -> None:
    """Refuse unreadable files, and a set whose white level is unknown.

    Without `decode`, only suspect files are decoded, so damage inside another goes unseen.
    """
    dark, full_range = None, False
    for path in paths:
        with open_image(path) as file:
            suspect = decode or _lacks_end(file)
            # One bright frame shows that the dark ones are merely dark.
            if not full_range and stored_bits(file) == 16:
                image, depth_known = decode_8_bits(file)
                if not depth_known:
                    dark = dark or path
                    full_range = np.asarray(image.convert("RGB")).max() > 2 ** (CAMERA_BITS - 8)
            elif suspect:
                decode_8_bits(file)
    if dark and not full_range:
        raise InputError(
            f"{dark}: no sample in this or any other 16-bit image of the set is much above "
            f"{2**CAMERA_BITS:,} of 65,535. They seem to hold 8- to {CAMERA_BITS}-bit data, which "
            "would read as nearly black. Scale them to the full range, or save them with 8 bits."
        )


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
            # Pillow widens a deep PGM to 32 bits, but scales it to 16.
            if file.mode == "F" or (file.mode == "I" and file.format != "PPM"):
                raise ValueError(
                    "signed or 32-bit samples have no fixed white level; "
                    "save it with 8 or 16 bits, unsigned"
                )
            yield file


def _lacks_end(file: ImageFile) -> bool:
    """Whether a file seems cut short. A thumbnail has its own mark, so look past the header."""
    if not (file.fp and (mark := _END_MARKS.get(file.format or ""))):
        return False
    with mmap.mmap(file.fp.fileno(), 0, access=mmap.ACCESS_READ) as content:
        return content.rfind(mark, file.fp.tell()) < 0


def _flatten(image: Image.Image) -> Image.Image:
    if image.has_transparency_data:
        white = Image.new("RGBA", image.size, "white")
        return Image.alpha_composite(white, image.convert("RGBA")).convert("RGB")
    return image if image.mode in ("L", "RGB") else image.convert("RGB")


def prepare(image: Image.Image, size: int, channels: int) -> Pixels:
    """The whole frame, resized without cropping, as uint8 `[size, size, channels]`."""
    if image.mode != (mode := "L" if channels == 1 else "RGB"):
        image = image.convert(mode)
    if image.size != (size, size):
        image = image.resize((size, size), Image.Resampling.BICUBIC, reducing_gap=3.0)
    return np.asarray(image).reshape(size, size, channels)


def brighten(pixels: Pixels) -> Pixels:
    """Spread out the tones of a dark picture `[size, size, channels]`, as an exposure would.

    Samples are raised to the power that takes their mean to `DIM`, or at most to their square root.
    A brighter picture stays as it is.
    """
    power = np.log(DIM) / np.log(np.clip(pixels.mean() / 255, DIM**2, DIM))
    return np.asarray((255 * np.linspace(0, 1, 256) ** power).round(), np.uint8)[pixels]


def prepare_for(manifest: "Manifest", image: Image.Image) -> Pixels:
    """The picture that a model's sensor takes of `image`, whichever scheme then sends it."""
    pixels = prepare(image, manifest.image_size, manifest.image_channels)
    return brighten(pixels) if manifest.training.get("brightened") else pixels
