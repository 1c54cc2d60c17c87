"""Scale samples of more than 8 bits to 8, by the depth that their file states.

Pillow opens such files, but clips or truncates them when it converts.
"""

import re

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps
from PIL.ImageFile import ImageFile
from PIL.TiffImagePlugin import BITSPERSAMPLE, TiffImageFile


def stored_bits(file: ImageFile) -> int:
    """Bits to a sample, before decoding. It is 8 where Pillow scales the samples by itself."""
    if isinstance(file, TiffImageFile):
        return int(np.max(file.tag_v2.get(BITSPERSAMPLE, 1)))
    layout = str([tile.args for tile in file.tile]) if file.format in ("PNG", "PPM") else ""
    return 16 if ";16B" in layout or "65535" in layout else 8


def _stated_bits(file: ImageFile) -> int | None:
    """The depth in a 16-bit PNG's sBIT chunk, which Pillow passes over."""
    if file.format != "PNG" or stored_bits(file) != 16:
        return None
    with open(file.filename, "rb") as raw:
        chunk = re.search(rb"\0\0\0[\x01-\x04]sBIT([\x01-\x10])", raw.read(file.tile[0].offset))
    return ord(chunk[1]) if chunk else None


def decode_8_bits(file: ImageFile) -> tuple[Image.Image, bool]:
    """The image, upright and 8 bits deep, and whether the file settles its white level."""
    stored, stated = stored_bits(file), _stated_bits(file)
    image = ImageOps.exif_transpose(file)
    if image.mode.startswith("I"):
        samples = np.asarray(image, dtype=np.uint16)
    elif stated and image.mode == "RGB":
        # Pillow keeps only each colour's high byte. Read in the other order, that is the low one.
        with Image.open(file.filename) as again:
            again.tile = [tile._replace(args="RGB;16L") for tile in again.tile]
            low = np.asarray(ImageOps.exif_transpose(again))
        samples = np.asarray(image, dtype=np.uint16) << 8 | low
    else:
        return image, stated == 16
    bits = stated if stated and _is_unscaled(samples, stated) else 12 if stored == 12 else 16
    # Pillow's own conversion clips at 255, which would leave a white frame.
    return Image.fromarray((samples << (16 - bits) >> 8).astype(np.uint8)), bits in (stated, 12)


def _is_unscaled(samples: NDArray[np.uint16], bits: int) -> bool:
    """PNG asks that samples be scaled up to 16 bits, but many cameras leave them as they are.

    Scaling can give only certain levels, so a sample between them proves that it was not done.
    """
    if int(samples.max()) >> bits:
        return False
    levels = np.unique(samples)
    return bool(np.any(levels > np.ceil((levels >> (16 - bits)) * (65535 / (2**bits - 1)))))
