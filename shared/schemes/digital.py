"""Send the image as a compressed file over LDPC and QAM, and classify it at the edge."""

import importlib.util
import io
import json
import struct
import zlib
from functools import cache
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from PIL import Image

from shared.belief import Belief
from shared.config.schema import methods
from shared.config.schema.scenario import Node
from shared.errors import InputError
from shared.images import Pixels, prepare
from shared.inference import SensorModel
from shared.schemes.base import Payload, Received, Scheme, Verdict
from shared.shipped import ASSETS
from shared.signals import SNR_GRID_DB, Symbols
from shared.wire import MAX_FRAME_SYMBOLS, Grant

if TYPE_CHECKING:
    from shared.networks.ldpc import Modem

BLOCK_BYTES = 128
THRESHOLDS = ASSETS / "ldpc_thresholds.json"
_PREFIX = struct.Struct("<II")  # the file's length and CRC-32


class Mode(NamedTuple):
    """A modulation, and the coded bits of each 1,024-bit block."""

    bits_per_symbol: int
    coded_bits: int

    def symbols(self, file_bytes: int) -> int:
        blocks = -(-(_PREFIX.size + file_bytes) // BLOCK_BYTES)
        return blocks * self.coded_bits // self.bits_per_symbol


PAPER_MODE = Mode(4, 1536)
MODES = [
    *(Mode(2, bits) for bits in (5120, 3072, 2048, 1536)),
    *(Mode(4, bits) for bits in (2048, 1536, 1232)),
    *(Mode(6, bits) for bits in (1536, 1230)),
    *(Mode(8, bits) for bits in (1368, 1168)),
]


@cache
def modem(mode: Mode) -> "Modem":
    from shared.networks.ldpc import Modem  # Sionna and torch load only where they are used

    return Modem(8 * BLOCK_BYTES, mode.coded_bits, mode.bits_per_symbol)


def modulate(file: bytes, mode: Mode) -> Symbols:
    packet = _PREFIX.pack(len(file), zlib.crc32(file)) + file
    return modem(mode).send(packet + bytes(-len(packet) % BLOCK_BYTES))


def demodulate(symbols: Symbols, snr: float, mode: Mode) -> bytes | None:
    """The file, or None if its checksum fails."""
    for packet in modem(mode).receive(symbols, snr):
        length, crc = _PREFIX.unpack_from(packet)
        file = packet[_PREFIX.size :][:length]
        if length and len(file) == length and zlib.crc32(file) == crc:
            return file
    return None


class _Digital(Scheme):
    # Assumed operations for each sample of the image, channel coding included.
    sample_macs: int
    length_bits = 6  # a count of blocks

    def __init__(self, model: SensorModel, node: Node) -> None:
        super().__init__(model, node)
        if importlib.util.find_spec("sionna") is None:
            raise InputError(f"'{node.scheme.kind}' needs Sionna. Install the 'digital' extra.")

    @property
    def macs(self) -> int:
        manifest = self.model.bundle.manifest
        return self.sample_macs * manifest.image_size**2 * manifest.image_channels

    def _verdict(self, file: bytes | None) -> Verdict:
        if file is None:
            return Verdict(None, more=True)
        manifest = self.model.bundle.manifest
        with Image.open(io.BytesIO(file)) as image:
            return Verdict(
                self.classify(prepare(image, manifest.image_size, manifest.image_channels))
            )


def compress(pixels: Pixels, image_format: str, quality: int) -> bytes:
    file = io.BytesIO()
    image = Image.fromarray(pixels[..., 0] if pixels.shape[2] == 1 else pixels)
    image.save(file, image_format, quality=quality, optimize=True)
    return file.getvalue()


def _symbol_snr(segment: Received) -> float:
    """Pilot error acts on each QAM symbol as a little more noise."""
    return segment.snr / (1 + 1 / segment.pilots) if segment.pilots else segment.snr


class Jpeg(_Digital):
    """The whole file, with its headers and Huffman tables, sent once."""

    sample_macs = 150

    def __init__(self, model: SensorModel, node: Node, spec: methods.Jpeg) -> None:
        super().__init__(model, node)
        self._quality = spec.quality

    def encode(self, pixels: Pixels, grant: Grant) -> Payload:
        return Payload(modulate(compress(pixels, "JPEG", self._quality), PAPER_MODE))

    def decode(self, segments: list[Received], header: bytes) -> Verdict:
        return self._verdict(demodulate(segments[0].symbols, _symbol_snr(segments[0]), PAPER_MODE))


class Webp(_Digital):
    """Link adaptation with repetition below the slowest mode, and Chase combining of attempts."""

    sample_macs = 1000
    MOST_DOUBLINGS = 4
    # A mode is chosen for the SNR that the link exceeds this often.
    CONFIDENCE = 0.75

    def __init__(self, model: SensorModel, node: Node, spec: methods.Webp) -> None:
        super().__init__(model, node)
        self._spec, self._belief = spec, Belief(node)
        self._thresholds_db = np.array(json.loads(THRESHOLDS.read_text())["snr_db"])

    def encode(self, pixels: Pixels, grant: Grant) -> Payload:
        below = self._belief.update(grant).cumsum()
        snr_db = np.interp(1 - self.CONFIDENCE, below, SNR_GRID_DB + 0.5)
        index = max(0, int(self._thresholds_db.searchsorted(snr_db, "right")) - 1)
        doublings = int(
            np.clip(np.ceil((self._thresholds_db[0] - snr_db) / 3.01), 0, self.MOST_DOUBLINGS)
        )
        for quality in [*range(self._spec.quality, 0, -10), 0]:
            # The 20 bytes of container are the same for every file but for its length.
            file = compress(pixels, "WEBP", quality)[20:]
            if MODES[index].symbols(len(file)) << doublings <= self._spec.max_symbols:
                break
        once = modulate(file, MODES[index])
        while doublings and len(once) << doublings > MAX_FRAME_SYMBOLS:
            doublings -= 1
        size = len(once) << doublings
        attempts = max(1, min(self._spec.attempts, MAX_FRAME_SYMBOLS // size))
        header = bytes([index << 4 | doublings])
        return Payload(
            np.tile(once, attempts << doublings), header, range(size, size * attempts, size)
        )

    def decode(self, segments: list[Received], header: bytes) -> Verdict:
        mode, copies = MODES[header[0] >> 4], 1 << (header[0] & 15)
        snrs = [_symbol_snr(segment) * copies for segment in segments]
        means = [segment.symbols.reshape(copies, -1).mean(0) for segment in segments]
        combined = np.average(means, axis=0, weights=snrs).astype(np.complex64)
        if (file := demodulate(combined, sum(snrs), mode)) is None:
            return self._verdict(None)
        container = struct.pack("<4sI8sI", b"RIFF", len(file) + 12, b"WEBPVP8 ", len(file))
        return self._verdict(container + file)
