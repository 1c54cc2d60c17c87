"""From received segments to predictions. Nothing here sees a label or an image's identity."""

from dataclasses import dataclass, field

import numpy as np
import torch

from edge_receiver.stopping import Stopper
from shared.bundle import Bundle
from shared.errors import InputError
from shared.inference import SensorModel
from shared.networks.loading import choose_device, load_decoder
from shared.plugins import Plugins
from shared.schema import methods
from shared.schema.scenario import Node, Scenario
from shared.schemes.base import Received, Scheme
from shared.schemes.catalogue import build_scheme
from shared.schemes.label import LabelCode
from shared.signals import Floats, Symbols, equalise, pilot_penalty
from shared.statistics import aim_for
from shared.wire import SYMBOL_BYTES, Segment

# Kernels round differently for each shape, so every batch is padded to this many frames.
BATCH = 32


@dataclass(slots=True)
class Reception:
    """A frame's segments so far, and what the edge makes of them."""

    header: bytes
    segments: list[Received] = field(default_factory=list)
    prediction: int | None = None
    confidence: float | None = None
    headroom: float = 0.0
    more: bool = False


class Classifier:
    def __init__(self, scenario: Scenario, bundle: Bundle, plugins: Plugins) -> None:
        torch.set_num_threads(1)
        self.device = choose_device(scenario.device)
        self._bundle, self._nodes = bundle, scenario.expand()
        self._decoder = load_decoder(bundle, self.device)
        self._schemes = self._build_schemes(plugins)
        self._stoppers = {
            node.index: Stopper(
                aim_for(node.policy.target_accuracy, node.policy.margin, bundle.table.images),
                bundle.table.clean_accuracy,
            )
            for node in self._nodes
            if isinstance(node.policy, methods.Incremental) and node.index not in self._schemes
        }
        self._open: dict[tuple[int, int], Reception] = {}

    def _build_schemes(self, plugins: Plugins) -> dict[int, Scheme]:
        model = SensorModel(self._bundle)
        built = {node.index: build_scheme(node, model, plugins) for node in self._nodes}
        return {index: scheme for index, scheme in built.items() if scheme}

    def decode(self, segments: list[Segment]) -> None:
        """Take in segments, of which no two belong to one frame, and classify their frames."""
        learned = []
        for segment, received in zip(segments, _equalise(segments), strict=True):
            reception = self._open.setdefault(
                (segment.node, segment.frame), Reception(segment.header)
            )
            reception.segments.append(received)
            node = self._nodes[segment.node]
            if scheme := self._schemes.get(segment.node):
                self._decode_scheme(scheme, reception)
            elif node.scheme.kind == "label":
                self._decode_label(node, reception)
            else:
                learned.append(reception)
        for start in range(0, len(learned), BATCH):
            self._decode_learned(learned[start : start + BATCH])

    def _decode_scheme(self, scheme: Scheme, reception: Reception) -> None:
        prediction, more = scheme.decode(reception.segments, reception.header)
        if prediction is not None and prediction not in range(len(self._bundle.classes)):
            raise InputError(
                f"{type(scheme).__name__} predicted {prediction!r}, which is no class's index."
            )
        reception.prediction, reception.more = (
            None if prediction is None else int(prediction),
            bool(more),
        )

    def _decode_label(self, node: Node, reception: Reception) -> None:
        length = sum(len(segment.symbols) for segment in reception.segments)
        symbols, snr = np.empty(length, dtype=np.complex64), np.empty(length)
        _lay_out(reception, symbols, snr)
        code = LabelCode(len(self._bundle.classes), nested=node.policy.kind == "incremental")
        posterior, clean = code.posterior(symbols, snr), self._bundle.table.clean_accuracy
        reception.prediction = int(posterior.argmax())
        reception.confidence = float(code.accuracy(posterior.max(), clean))
        reception.headroom = clean - reception.confidence

    def _decode_learned(self, batch: list[Reception]) -> None:
        symbols = np.zeros((BATCH, self._bundle.full_length), dtype=np.complex64)
        snr = np.zeros(symbols.shape, dtype=np.float32)
        for row, reception in enumerate(batch):
            _lay_out(reception, symbols[row], snr[row])
        chances, headroom = self._decoder.classify(symbols, snr)
        confidences = chances.max(1) - self._bundle.table.confidence_bias
        results = zip(
            batch, chances.argmax(1).tolist(), confidences.tolist(), headroom.tolist(), strict=False
        )
        for reception, *result in results:
            reception.prediction, reception.confidence, reception.headroom = result

    def wants_more(self, segment: Segment) -> bool:
        """A policy that pauses without being `incremental` is answered at one fixed price."""
        reception = self._open[segment.node, segment.frame]
        if stopper := self._stoppers.get(segment.node):
            return stopper.wants_more(
                reception.headroom, reception.segments[-1].snr, len(reception.segments) == 1
            )
        return reception.more or reception.headroom > 0.01

    def close(self, node: int, frame: int) -> tuple[int | None, float | None]:
        """A frame is over. Returns the prediction, and the confidence if the edge steers by it."""
        reception = self._open.pop((node, frame), None) or Reception(b"")
        if stopper := self._stoppers.get(node):
            stopper.settle(reception.confidence or 0.0)
            return reception.prediction, reception.confidence
        return reception.prediction, None


def _equalise(segments: list[Segment]) -> list[Received]:
    if not segments:
        return []
    lengths = np.array([len(segment.symbols) // SYMBOL_BYTES for segment in segments])
    ends = lengths.cumsum()
    symbols, snr = equalise(
        np.frombuffer(b"".join([segment.symbols for segment in segments]), dtype="<c8"),
        np.repeat([complex(*segment.gain) for segment in segments], lengths),
        np.repeat([segment.noise_variance for segment in segments], lengths),
    )
    parts = zip(
        segments, (ends - lengths).tolist(), ends.tolist(), snr[ends - 1].tolist(), strict=True
    )
    return [
        Received(symbols[start:end], each, segment.pilots) for segment, start, end, each in parts
    ]


def _lay_out(reception: Reception, symbols: Symbols, snr: Floats) -> None:
    start = 0
    for segment in reception.segments:
        end = start + len(segment.symbols)
        symbols[start:end] = segment.symbols
        snr[start:end] = segment.snr / pilot_penalty(end - start, segment.pilots)
        start = end
