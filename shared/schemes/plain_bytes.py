"""A label or a picture, as bytes for a packet radio."""

import io
from abc import abstractmethod
from collections.abc import Sequence
from functools import lru_cache

import numpy as np
from PIL import Image

from shared import webp
from shared.config.schema import methods
from shared.config.schema.node import Node
from shared.data.camera import Camera
from shared.errors import InputError
from shared.images import Pixels, prepare
from shared.inference import SensorModel
from shared.schemes import digital
from shared.schemes.base import Verdict
from shared.schemes.offers import ByteScheme, Offer
from shared.signals import Floats

CACHE_BYTES = 2**26


class Label(ByteScheme):
    """The index of the sensor's own class, in one byte for up to 256 classes."""

    entries: Sequence[str] = ("label",)

    def __init__(self, model: SensorModel, node: Node, spec: object = None) -> None:
        super().__init__(model, node)
        self.sensor_files = self.sensor_files or model.classifier_files
        count = len(model.bundle.classes)
        self.size = ((count - 1).bit_length() + 7) // 8
        self.words = [label.to_bytes(self.size, "big") for label in range(count)]
        self._verdicts = {word: Verdict(label) for label, word in enumerate(self.words)}

    @property
    def macs(self) -> int:
        return self.model.bundle.manifest.backbone_macs

    def odds(self, camera: Camera, images: list[int]) -> Floats:
        return camera.odds(images)

    def offer(self, camera: Camera, images: list[int]) -> Offer:
        odds = self.odds(camera, images)

        def take(_: Sequence[int]) -> list[bytes]:
            return [self.words[label] for label in odds.argmax(1).tolist()]

        return Offer(odds.max(1)[:, None], np.full((len(odds), 1), self.size), take, (), odds)

    def read(self, payloads: list[bytes]) -> list[Verdict]:
        return [self._verdicts.get(payload) or Verdict(None) for payload in payloads]


class Picture(ByteScheme):
    """A compressed file, which the edge classifies. Recent work is kept, since images repeat."""

    entries, gives_pictures, sensor_files = ("picture",), True, ()
    sample_macs: int

    def __init__(self, model: SensorModel, node: Node) -> None:
        super().__init__(model, node)
        manifest = model.bundle.manifest
        self.size, self.channels = manifest.image_size, manifest.image_channels
        kept = lru_cache(CACHE_BYTES // (2 * self.size**2 * self.channels + 1024))
        self.file = kept(lambda camera, image: self.pack(camera.workload.pixels(image)))
        self._verdict = kept(lambda payload: self.judge(self.unpack(payload)))

    @property
    def macs(self) -> int:
        return self.sample_macs * self.size**2 * self.channels

    @abstractmethod
    def pack(self, pixels: Pixels) -> bytes:
        """Compress uint8 `[size, size, channels]`."""

    @abstractmethod
    def unpack(self, payload: bytes) -> Pixels:
        """The picture in a payload."""

    def judge(self, picture: Pixels) -> Verdict:
        """The edge's verdict on a picture that has come."""
        return Verdict(self.classify(picture), picture=picture)

    def offer(self, camera: Camera, images: list[int]) -> Offer:
        files = [self.file(camera, image) for image in images]
        sizes = np.array([[len(file)] for file in files])
        return Offer(np.full(sizes.shape, np.nan), sizes, lambda _: files)

    def read(self, payloads: list[bytes]) -> list[Verdict]:
        return list(map(self._verdict, payloads))


class Jpeg(Picture):
    """The whole file, with its headers and Huffman tables."""

    sample_macs = digital.Jpeg.sample_macs

    def __init__(self, model: SensorModel, node: Node, spec: methods.Jpeg) -> None:
        super().__init__(model, node)
        self._quality = spec.quality

    def pack(self, pixels: Pixels) -> bytes:
        return digital.jpeg_file(pixels, self._quality)

    def unpack(self, payload: bytes) -> Pixels:
        with Image.open(io.BytesIO(payload)) as image:
            return prepare(image, self.size, self.channels)


class Webp(Picture):
    """WebP without its constant headers. Under `max_bytes`, a first byte gives its scale."""

    sample_macs = digital.Webp.sample_macs

    def __init__(self, model: SensorModel, node: Node, spec: methods.Webp) -> None:
        super().__init__(model, node)
        self._spec = spec

    def pack(self, pixels: Pixels) -> bytes:
        source = webp.Squeezer(pixels, self._spec.quality, self._spec.least_scale)
        if (most := self._spec.max_bytes) is None:
            return source.file(source.best)
        setting = source.fit(most - 1)
        if len(payload := bytes([webp.SCALES.index(setting.scale)]) + source.file(setting)) > most:
            raise InputError(
                f"a picture takes at least {len(payload):,} bytes, and max_bytes is {most:,}. "
                "Raise that, or lower least_scale."
            )
        return payload

    def unpack(self, payload: bytes) -> Pixels:
        if self._spec.max_bytes is None:
            return webp.unsqueeze(payload, 1.0, self.size, self.channels)
        return webp.unsqueeze(payload[1:], webp.SCALES[payload[0]], self.size, self.channels)
