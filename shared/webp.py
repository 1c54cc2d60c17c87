"""Small pictures as WebP, without the bytes that are the same in every file."""

import io
import struct
from functools import cache, partial
from typing import NamedTuple

import numpy as np
from PIL import Image

from shared.images import Pixels
from shared.pictures import psnr_db

# Three bits name one of these.
SCALES = (1.0, 0.875, 0.75, 0.625, 0.5, 0.375, 0.25, 0.125)
_CONTAINER, _FRAME_HEADER, _LONG = 20, 10, 255
# How a file usually grows with each quality from 0 to 101. It only guides a search.
_GROWTH = np.interp(
    range(102), (0, 1, 5, 12, 30, 75, 85, 90, 101), (0, 0.05, 0.1, 0.15, 0.25, 0.5, 0.77, 1, 2)
)


class Setting(NamedTuple):
    """The share of its side to which a picture is shrunk, and WebP's quality, from 0 to 100."""

    scale: float
    quality: int


def as_image(pixels: Pixels) -> Image.Image:
    """From uint8 `[size, size, channels]`."""
    return Image.fromarray(pixels[..., 0] if pixels.shape[2] == 1 else pixels)


def squeeze(pixels: Pixels, setting: Setting) -> bytes:
    """Compress uint8 `[size, size, channels]`. Of 30 bytes of header, one usually remains."""
    return _compress(_shrink(as_image(pixels), setting.scale), setting.quality)


def _shrink(image: Image.Image, scale: float) -> Image.Image:
    return image.resize((_side(image.width, scale),) * 2, Image.Resampling.LANCZOS)


def _enlarge(image: Image.Image, size: int) -> Pixels:
    return np.asarray(image.resize((size, size), Image.Resampling.BICUBIC)).reshape(size, size, -1)


def _compress(image: Image.Image, quality: int) -> bytes:
    image.save(file := io.BytesIO(), "WEBP", quality=quality, method=6)
    frame = file.getvalue()[_CONTAINER:]
    # Only the length of the first partition varies: RFC 6386, section 9.1.
    partition = int.from_bytes(frame[:3], "little") >> 5
    length = bytes([partition]) if partition < _LONG else bytes([_LONG]) + frame[:3]
    return length + frame[_FRAME_HEADER:].rstrip(b"\0")


def unsqueeze(content: bytes, scale: float, size: int, channels: int) -> Pixels:
    """The picture, as uint8 `[size, size, channels]`. Zeros after the content change nothing."""
    side = _side(size, scale)
    if content[0] == _LONG:
        tag, content = content[1:4], content[4:]
    else:  # a key frame that is shown, in the profile that libwebp writes by default
        tag, content = (content[0] << 5 | 0x10).to_bytes(3, "little"), content[1:]
    frame = tag + b"\x9d\x01\x2a" + struct.pack("<HH", side, side) + content
    frame += bytes(2 * side**2 + 256 + len(frame) % 2)  # for the zeros that were left off
    container = struct.pack("<4sI8sI", b"RIFF", len(frame) + 12, b"WEBPVP8 ", len(frame))
    with Image.open(io.BytesIO(container + frame)) as image:
        return _enlarge(image.convert("L" if channels == 1 else "RGB"), size)


def _side(size: int, scale: float) -> int:
    return max(1, round(size * scale))


class Squeezer:
    """One image at any setting up to `quality` and down to `least_scale`, each made only once."""

    def __init__(self, pixels: Pixels, quality: int, least_scale: float = 0.0) -> None:
        self._pixels, self._scales = pixels, [s for s in SCALES if s >= least_scale]
        self._small = small = cache(partial(_shrink, as_image(pixels)))
        self.file = cache(lambda setting: _compress(small(setting.scale), setting.quality))
        self.best, self.least = Setting(1.0, quality), Setting(self._scales[-1], 0)

    def fit(self, most_bytes: int) -> Setting:
        """The setting with the highest PSNR that fits, or else the least."""
        if len(self.file(self.best)) <= most_bytes:
            return self.best
        found, (size, _, channels) = (-np.inf, self.least), self._pixels.shape
        # PSNR peaks where a side is a whole number of WebP's blocks, so it may fall and rise
        # again. The search ends only where shrinking alone loses too much.
        for scale in self._scales:
            if found[0] > 0 and self._psnr_db(_enlarge(self._small(scale), size)) < found[0]:
                break
            if len(self.file(Setting(scale, 0))) <= most_bytes:
                setting = self._fill(scale, most_bytes)
                picture = unsqueeze(self.file(setting), scale, size, channels)
                found = max(found, (self._psnr_db(picture), setting))
                if setting.quality == self.best.quality:
                    break
        return found[1]

    def _psnr_db(self, picture: Pixels) -> float:
        return float(psnr_db(self._pixels[None], picture[None])[0])

    def _fill(self, scale: float, most_bytes: int) -> Setting:
        """A quality that fills the room, or that fits where the next does not."""
        low, high, fits = 0, self.best.quality + 1, len(self.file(Setting(scale, 0)))
        overflows = max(most_bytes + 1, len(self.file(self.best)) * scale**1.4)  # a first guess
        while high - low > 1 and fits < most_bytes:
            share = (most_bytes + 0.5 - fits) / (overflows - fits)
            wanted = _GROWTH[low] + share * (_GROWTH[high] - _GROWTH[low])
            quality = low + int(_GROWTH[low + 2 : high].searchsorted(wanted)) + 1
            if (size := len(self.file(Setting(scale, quality)))) <= most_bytes:
                low, fits = quality, size
            else:
                high, overflows = quality, size
        return Setting(scale, low)
