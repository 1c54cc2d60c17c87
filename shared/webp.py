"""Small pictures as WebP, without the bytes that are the same in every file."""

import bisect
import io
import struct
from functools import cache
from typing import NamedTuple

import numpy as np
from PIL import Image

from shared.images import Pixels
from shared.pictures import psnr_db

# Three bits name one of these.
SCALES = (1.0, 0.875, 0.75, 0.625, 0.5, 0.375, 0.25, 0.125)
_CONTAINER, _FRAME_HEADER, _LONG = 20, 10, 255


class Setting(NamedTuple):
    """The share of its side to which a picture is shrunk, and WebP's quality, from 0 to 100."""

    scale: float
    quality: int


def as_image(pixels: Pixels) -> Image.Image:
    """From uint8 `[size, size, channels]`."""
    return Image.fromarray(pixels[..., 0] if pixels.shape[2] == 1 else pixels)


def squeeze(pixels: Pixels, setting: Setting) -> bytes:
    """Compress uint8 `[size, size, channels]`. Of 30 bytes of header, one usually remains."""
    side, file = _side(len(pixels), setting.scale), io.BytesIO()
    small = as_image(pixels).resize((side, side), Image.Resampling.LANCZOS)
    small.save(file, "WEBP", quality=setting.quality, method=6)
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
        whole = image.convert("L" if channels == 1 else "RGB")
    resized = whole.resize((size, size), Image.Resampling.BICUBIC)
    return np.asarray(resized).reshape(size, size, channels)


def _side(size: int, scale: float) -> int:
    return max(1, round(size * scale))


class Squeezer:
    """One image at any setting up to `quality` and down to `least_scale`, each made only once."""

    def __init__(self, pixels: Pixels, quality: int, least_scale: float = 0.0) -> None:
        self._pixels, self._scales = pixels, [s for s in SCALES if s >= least_scale]
        self.file = cache(lambda setting: squeeze(pixels, setting))
        self.best, self.least = Setting(1.0, quality), Setting(self._scales[-1], 0)

    def fit(self, most_bytes: int) -> Setting:
        """The setting with the highest PSNR that fits, or else the least."""
        if len(self.file(self.best)) <= most_bytes:
            return self.best
        found, falls = (-np.inf, self.least), 0
        for scale in self._scales:
            if len(self.file(Setting(scale, 0))) <= most_bytes:
                setting = self._fill(scale, most_bytes)
                picture = unsqueeze(self.file(setting), scale, *self._pixels.shape[1:])
                tried = (psnr_db(self._pixels[None], picture[None]).item(), setting)
                found, falls = max(found, tried), falls + (tried < found)
                if falls == 2 or setting.quality == self.best.quality:
                    break
        return found[1]

    def _fill(self, scale: float, most_bytes: int) -> Setting:
        settings = [Setting(scale, quality) for quality in range(self.best.quality + 1)]
        return settings[bisect.bisect(settings, most_bytes, 1, key=lambda s: len(self.file(s))) - 1]
