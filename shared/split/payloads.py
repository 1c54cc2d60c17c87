"""What a `split` model sends over a packet radio when a label is not enough.

A payload opens with one number, in as few bytes as hold it: the sensor's class, its level of doubt,
and what follows. That is coded features, or WebP at one of its scales.
"""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from shared import webp
from shared.images import Pixels
from shared.inference import Graph
from shared.signals import Floats
from shared.split.calibration import WEBP_QUALITY, Route, doubt_hats
from shared.split.entropy import BLOCK, EntropyCoder, guess_step
from shared.split.frames import LEVELS, level_of

if TYPE_CHECKING:
    from shared.networks.edge import EdgeNetworks

# A bundle's files for packet radios. `PRIOR` is the entropy coder's tables.
ENCODER, PRIOR = "bytes-encoder.onnx", "bytes-prior.safetensors"
DECODER, MENUS = "bytes-decoder.safetensors", "bytes-menus.safetensors"
START = "bytes-start.safetensors"

FEATURES, PICTURE = "features", "picture"
# With ten classes, five scales and features leave the opening number at one byte.
_SCALES = webp.SCALES[:5]
# These grow by about a quarter, and 51, 98, 115, 147, 222 and 339 fill whole LoRa packets.
_SIZES = [32, 40, 51, 64, 80, 98, 115, 147, 180, 222, 280, 339]
_SIZES += [round(440 * 1.25**n) for n in range(20)]


def payload_sizes(size: int) -> list[int]:
    """The limits in bytes that are offered for pictures of `size` pixels a side."""
    return [most for most in _SIZES if size**2 / 48 <= most <= size**2 / 2]


class Shelf(NamedTuple):
    """One kind of payload beside one classifier, as held-out images showed it.

    `route` goes by the log of the bytes. `filled` is the mean bytes taken under each of `limits`.
    """

    route: Route
    limits: NDArray[np.int64]
    filled: NDArray[np.int64]

    def chances(self, confidence: Floats) -> Floats:
        """`[frames, limits]`: the chance of a right answer, given the sensor's own."""
        gains = doubt_hats(confidence)[..., None] * self.route.gains_at(np.log(self.limits))
        return np.asarray((confidence[:, None] + gains.sum(1)).clip(0, 1))

    def tensors(self, name: str) -> dict[str, NDArray[Any]]:
        """As a bundle stores it."""
        parts = self.route._asdict() | {"limits": self.limits, "filled": self.filled}
        return {f"{name}.{key}": np.ascontiguousarray(part) for key, part in parts.items()}

    @classmethod
    def from_tensors(cls, tensors: Mapping[str, NDArray[Any]], name: str) -> Self:
        """The inverse of `tensors`."""
        *route, limits, filled = (tensors[f"{name}.{k}"] for k in Route._fields + cls._fields[1:])
        return cls(Route(*route), limits, filled)


class Opened(NamedTuple):
    """A payload as the edge has read it. `words` is 1 at the sensor's `[class, level]`."""

    kind: str
    words: Floats
    picture: Pixels


class Format(NamedTuple):
    """For pictures of `size` a side, with `channels`, and for so many `classes`."""

    size: int
    channels: int
    classes: int
    coder: EntropyCoder

    @property
    def blocks(self) -> int:
        """Along each side."""
        return -(-self.size // BLOCK)

    @property
    def _shape(self) -> tuple[int, int, int]:
        return len(_SCALES) + 1, self.classes, len(LEVELS)

    @property
    def _opening(self) -> int:
        return ((int(np.prod(self._shape)) - 1).bit_length() + 7) // 8

    def compress(self, pixels: Pixels, encoder: Graph, size: int, exact: bool = True) -> bytes:
        """A picture's features alone, in about `size` bytes.

        If that must be `exact`, they take no more, unless even the coarsest step does.
        """
        features = encoder(pixels[None])[0][0].transpose(1, 2, 0) * self.coder.spreads
        return self.coder.write(features, (self.coder.fit if exact else guess_step)(features, size))

    def expand(self, codes: list[bytes], networks: "EdgeNetworks") -> Pixels:
        """The pictures of what `compress` gave. `networks` has the `ByteDecoder`."""
        coded = (self.coder.read(code, self.blocks, self.blocks) for code in codes)
        features, steps = map(np.array, zip(*coded, strict=True))
        return networks.rebuild(features.transpose(0, 3, 1, 2), steps)

    def write(self, kind: str, pixels: Pixels, encoder: Graph, odds: Floats, most: int) -> bytes:
        """The best payload of at most `most` bytes, or else the shortest.

        `odds` is the sensor's chance of each class.
        """
        if kind == FEATURES:
            tag, body = len(_SCALES), self.compress(pixels, encoder, most - self._opening)
        else:
            source = webp.Squeezer(pixels, WEBP_QUALITY, _SCALES[-1])
            setting = source.fit(most - self._opening)
            tag, body = _SCALES.index(setting.scale), source.file(setting)
        number = np.ravel_multi_index((tag, odds.argmax(), level_of(odds.max())), self._shape)
        return int(number).to_bytes(self._opening) + body

    def read(self, payloads: list[bytes], networks: "EdgeNetworks") -> list[Opened]:
        """`networks` has the `ByteDecoder`."""
        numbers = [int.from_bytes(payload[: self._opening]) for payload in payloads]
        tags, labels, levels = np.unravel_index(numbers, self._shape)
        words = np.zeros((len(payloads), *self._shape[1:]))
        words[np.arange(len(payloads)), labels, levels] = 1
        bodies = list(zip(tags.tolist(), (p[self._opening :] for p in payloads), strict=True))
        codes = [body for tag, body in bodies if tag == len(_SCALES)]
        rebuilt = iter(self.expand(codes, networks) if codes else ())
        return [
            Opened(FEATURES, own, next(rebuilt))
            if tag == len(_SCALES)
            else Opened(PICTURE, own, webp.unsqueeze(body, _SCALES[tag], self.size, self.channels))
            for own, (tag, body) in zip(words, bodies, strict=True)
        ]
