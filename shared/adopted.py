"""A user's own encoders and decoders, as the ONNX graphs of a bundle. No code of theirs is run."""

from collections.abc import Callable
from functools import cache, cached_property
from typing import NamedTuple

import numpy as np
from pydantic import BaseModel

from shared.bundle import Bundle
from shared.images import Pixels
from shared.inference import Graph, SensorModel
from shared.signals import SNR_GRID_DB, Floats, Symbols, normalise

DESIGN = "networks.json"
BATCH = 8  # the frames that each graph takes at once
SCALES = 4


class Pair(BaseModel):
    """An encoder and its decoder. They put out and take in `width` symbols."""

    width: int
    encoder_macs: int
    decoder_macs: int
    encoder_takes_snr: bool


class Design(BaseModel):
    """One pair whose prefixes are the bundle's lengths, or a pair for each length.

    For each length, `gains` is the amplitude at which its decoder expects symbols. `trust` turns
    the gap between the two highest logits into the log odds of a right answer: an offset and a
    slope, as `[SNR_GRID_DB, lengths, 2]`.
    """

    pairs: list[Pair]
    lengths: list[int]
    classifies: bool
    rebuilds: bool
    gains: list[float]
    trust: list[list[tuple[float, float]]] = []
    prenet_macs: int = 0

    def pair_of(self, column: int) -> int:
        """Which pair sends the length with this index."""
        return min(column, len(self.pairs) - 1)


class Decoded(NamedTuple):
    """Logits `[frames, classes]` and uint8 pictures, each None if the decoder gives none."""

    logits: Floats | None
    pictures: Pixels | None


class Networks:
    """`graph` opens a graph by its name, such as `encoder-0.onnx`. SNRs are `[frames]`, in dB."""

    def __init__(self, design: Design, graph: Callable[[str], Graph]) -> None:
        self.design, self.graph = design, cache(graph)

    def encode(self, pair: int, pixels: Pixels, snr_db: Floats) -> Symbols:
        """The encoder's whole output, `[frames, width]`, at the power that it gave."""
        (code,) = self.graph(f"encoder-{pair}.onnx").padded(pixels, snr_db.astype(np.float32))
        return code.view(np.complex64)[..., 0]

    def decode(self, column: int, symbols: Symbols, snr_db: Floats) -> Decoded:
        """From equalised symbols `[frames, length]`, sent at power 1. `column` is the length's."""
        design, pair = self.design, self.design.pair_of(column)
        padded = np.zeros((len(symbols), design.pairs[pair].width, 1), np.complex64)
        padded[:, : symbols.shape[1], 0] = symbols * np.float32(design.gains[column])
        inputs = padded.view(np.float32), snr_db.astype(np.float32)
        outputs = self.graph(f"decoder-{pair}.onnx").padded(*inputs)
        return Decoded(
            outputs[0] if design.classifies else None, outputs[-1] if design.rebuilds else None
        )

    def without_channel(self, pixels: Pixels) -> Decoded:
        """The longest code with no noise, while the networks are told of the highest SNR."""
        column, snr_db = len(self.design.lengths) - 1, np.full(len(pixels), SNR_GRID_DB[-1])
        code = self.encode(self.design.pair_of(column), pixels, snr_db)
        return self.decode(column, prefixes(code, self.design.lengths[-1]), snr_db)


def prefixes(codes: Symbols, length: int) -> Symbols:
    """The first symbols of each code, `[frames, length]`, scaled to power 1 as a sensor does."""
    return normalise(codes[:, :length].ravel(), [length] * len(codes)).reshape(-1, length)


def image_statistics(pixels: Pixels) -> Floats:
    """What Pre-Net sees: each channel's level, contrast, and detail at each of four scales.

    Sums are of whole numbers, so that no result depends on the batch.
    """
    level = pixels.astype(np.int64)
    count, total = level.shape[1] ** 2, level.sum((1, 2))
    energies = [np.square(level).sum((1, 2)) / count - (total / count) ** 2]
    for scale in range(SCALES):
        steps = (np.abs(np.diff(level, axis=axis)).sum((1, 2)) for axis in (1, 2))
        energies += [(step * 2**scale / count / 4) ** 2 for step in steps]
        even = level[:, : level.shape[1] // 2 * 2, : level.shape[1] // 2 * 2]
        level = (
            even[:, ::2, ::2] + even[:, 1::2, ::2] + even[:, ::2, 1::2] + even[:, 1::2, 1::2]
        ) // 4
    logs = np.log1p(np.maximum(np.hstack(energies), 0))
    return np.hstack([total / count / 32, logs]).astype(np.float32)


class AdoptedModel(SensorModel):
    """Its classifier, for `label` and for digital pictures, is both networks with no channel."""

    def __init__(self, bundle: Bundle) -> None:
        super().__init__(bundle)
        design = Design.model_validate_json(bundle.read(DESIGN))
        self.networks = Networks(design, lambda name: Graph(bundle.read(name), bundle.folder))

    @property
    def classifier_files(self) -> tuple[str, ...]:
        pair = len(self.networks.design.pairs) - 1
        return f"encoder-{pair}.onnx", f"decoder-{pair}.onnx"

    @cached_property
    def backbone(self) -> Graph:
        encoder, _ = map(self.networks.graph, self.classifier_files)
        return encoder

    def features(self, pixels: Pixels) -> Floats:
        """The logits."""
        return np.asarray(self.networks.without_channel(pixels[None]).logits)[0]  # type: ignore[no-any-return]

    def classify(self, features: Floats) -> Floats:
        odds = np.exp(features - features.max())
        return np.asarray(odds / odds.sum())
