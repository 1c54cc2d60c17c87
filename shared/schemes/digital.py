"""Send the image as a compressed file in a coded packet, and classify it at the edge."""

import copy
import io
from abc import abstractmethod
from collections.abc import Sequence
from functools import cached_property

import numpy as np
from PIL import Image

from shared import webp
from shared.coding import PAPER_CODE
from shared.config.schema import methods
from shared.config.schema.node import Node
from shared.data.camera import Camera
from shared.errors import need_extra
from shared.images import Pixels, prepare
from shared.inference import SensorModel
from shared.machine import side_by_side
from shared.schemes.base import Arrivals, Menu, Payload, Scheme, Verdict
from shared.schemes.packets import Adapter, packet_payload
from shared.signals import Floats
from shared.wire import Decoder, Grant


class Digital(Scheme):
    """A file in a packet, which reaches the edge whole or not at all."""

    gives_pictures, can_pause = True, False
    # Assumed operations for each sample of the image, channel coding included.
    sample_macs: int
    sensor_files = ()

    def __init__(self, model: SensorModel, node: Node, decoder: Decoder) -> None:
        super().__init__(model, node)
        manifest, self.decoder = model.bundle.manifest, decoder
        self.size, self.channels = manifest.image_size, manifest.image_channels
        if decoder == "real":
            need_extra("digital", "the real decoder", "sionna")

    @property
    def macs(self) -> int:
        return self.sample_macs * self.size**2 * self.channels

    @abstractmethod
    def unpack(self, packet: bytes, header: bytes) -> Pixels:
        """The picture in a packet."""

    def judge(self, pictures: list[Pixels]) -> list[Verdict]:
        """The edge's verdict on each of the pictures that have come."""
        guesses = [self.classify(pictures[0])]  # alone, or each thread would load the network
        guesses += side_by_side(self.classify, pictures[1:])
        return [Verdict(guess, picture=seen) for guess, seen in zip(guesses, pictures, strict=True)]

    def receive(self, arrivals: Arrivals) -> list[Verdict]:
        came = ((frame[-1].packet, frame[0].header) for frame in arrivals.frames)
        return [Verdict(None, pending=own) if own[0] else Verdict(None, more=True) for own in came]

    def conclude(self, pending: list[tuple[bytes, bytes]]) -> list[Verdict]:
        return self.judge([self.unpack(*each) for each in pending])


def jpeg_file(pixels: Pixels, quality: int) -> bytes:
    """With Huffman tables made for this image."""
    file = io.BytesIO()
    webp.as_image(pixels).save(file, "JPEG", quality=quality, optimize=True)
    return file.getvalue()


class Jpeg(Digital):
    """The whole file, with its headers and Huffman tables, sent once in blocks of 1,024 bits."""

    sample_macs, per_node = 150, False
    PREFIX_BYTES = 8  # the file's length and CRC-32

    def __init__(self, model: SensorModel, node: Node, spec: methods.Jpeg) -> None:
        super().__init__(model, node, spec.decoder)
        self._quality = spec.quality

    def encode(self, pixels: Pixels, grant: Grant) -> Payload:
        file = jpeg_file(pixels, self._quality)
        blocks, _ = PAPER_CODE.blocks(len(file) + self.PREFIX_BYTES)
        symbols = blocks * PAPER_CODE.block_symbols(PAPER_CODE.most_block_bytes)
        return packet_payload(file, PAPER_CODE, symbols, self.decoder)

    def unpack(self, packet: bytes, header: bytes) -> Pixels:
        with Image.open(io.BytesIO(packet)) as image:
            return prepare(image, self.size, self.channels)


class Webp(Digital):
    """The picture's size and quality, and the code, all suit the link."""

    sample_macs, reads_estimate = 1000, True
    # Lost frames may use up this much of the errors that the target allows.
    LOSS_SHARE = 0.25

    def __init__(
        self, model: SensorModel, node: Node, spec: methods.Webp | methods.Capacity
    ) -> None:
        super().__init__(model, node, spec.decoder)
        self._spec, self.needs_pilots = spec, spec.decoder != "capacity"
        if isinstance(policy := node.policy, methods.Fixed):
            self.lengths = [policy.symbols] if policy.symbols else model.bundle.lengths

    @cached_property
    def _adapter(self) -> Adapter:
        return Adapter(self.node, self.decoder, self._spec.margin_db)

    def menu(self, camera: Camera, images: list[int], grants: list[Grant]) -> Menu:
        def pack(job: tuple[int, Adapter, int]) -> Payload:
            (image, adapter, budget), spec = job, self._spec
            source = webp.Squeezer(camera.workload.pixels(image), spec.quality, spec.least_scale)
            return _within(source, adapter, budget) if budget else self._sized(source, adapter)

        def take(lengths: Sequence[int]) -> list[Payload]:
            adapters = []  # as each frame finds it
            for grant in grants:
                self._adapter.update(grant)
                adapters.append(copy.copy(self._adapter))
            return side_by_side(pack, list(zip(images, adapters, lengths, strict=True)))

        return Menu(self.table(0)[None].repeat(len(images), axis=0), take)

    def _sized(self, source: webp.Squeezer, adapter: Adapter) -> Payload:
        """The best picture that fits `max_symbols`, in as few symbols as the target allows."""
        spec, setting = self._spec, source.best
        loss = self.LOSS_SHARE * (1 - self.node.policy.target_accuracy)
        for _ in range(2):  # a smaller file may do better with another code
            code = adapter.cheapest(len(source.file(setting)), spec.attempts, loss)
            tried, setting = setting, source.fit(adapter.room(code, spec.max_symbols))
            if setting == tried:
                break
        if len(file := source.file(setting)) > adapter.room(code, spec.max_symbols):
            return _within(source, adapter, spec.max_symbols)
        return adapter.payload(file, code, 0, spec.attempts, webp.SCALES.index(setting.scale))

    def unpack(self, packet: bytes, header: bytes) -> Pixels:
        return webp.unsqueeze(packet, webp.SCALES[header[0] & 7], self.size, self.channels)


def _within(source: webp.Squeezer, adapter: Adapter, symbols: int) -> Payload:
    """One attempt in exactly `symbols`. If no picture fits, the frame is silent, and fails."""
    least, most = (len(source.file(setting)) for setting in (source.least, source.best))

    def worth(sizes: Floats) -> Floats:
        """A picture's gain in dB over plain grey grows about as the log of its size."""
        return np.asarray((sizes >= least) * np.log1p(np.minimum(sizes, most) / 8))

    code = adapter.best_within(symbols, worth)
    if (room := adapter.room(code, symbols)) < least:
        return Payload(np.zeros(symbols, np.complex64))
    setting = source.fit(room)
    tag = webp.SCALES.index(setting.scale)
    return adapter.payload(source.file(setting), code, symbols, tag=tag)
