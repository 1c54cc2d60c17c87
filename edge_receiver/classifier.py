"""From received segments to predictions. Nothing here sees a label or an image's identity."""

from dataclasses import dataclass

import numpy as np
import torch

from edge_receiver.gains import Equalised, equalise_frame
from edge_receiver.stopping import Stopper
from shared.bundle import HEADROOM_KNOTS, Bundle
from shared.config.schema import methods
from shared.config.schema.scenario import Node, Scenario
from shared.errors import InputError
from shared.inference import SensorModel
from shared.networks.loading import choose_device, load_decoder
from shared.plugins import Plugins
from shared.schemes.base import Scheme
from shared.schemes.catalogue import build_scheme
from shared.schemes.label import LabelCode
from shared.signals import Floats, Symbols, at_snr, to_db
from shared.statistics import aim_for
from shared.wire import Segment

# Kernels round differently for each shape, so every batch is padded to this many frames.
BATCH = 32


@dataclass(slots=True)
class Reception:
    """A frame's segments so far, and what the edge makes of them."""

    segments: list[Segment]
    equalised: Equalised
    prediction: int | None = None
    confidence: float | None = None
    headroom: float = 0.0
    more: bool = False
    settled: bool = False  # "done" has been said, and is final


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
        self._overconfidence_curves = np.array(bundle.table.overconfidence)
        self._open: dict[tuple[int, int], Reception] = {}

    def _build_schemes(self, plugins: Plugins) -> dict[int, Scheme]:
        model = SensorModel(self._bundle)
        built = {node.index: build_scheme(node, model, plugins) for node in self._nodes}
        return {index: scheme for index, scheme in built.items() if scheme}

    def decode(self, segments: list[Segment]) -> None:
        """Take in segments, of which no two belong to one frame, and classify their frames."""
        learned = []
        for segment in segments:
            key, node = (segment.node, segment.frame), self._nodes[segment.node]
            earlier = self._open.get(key)
            if earlier and earlier.settled:
                continue
            so_far = [*earlier.segments, segment] if earlier else [segment]
            reception = self._open[key] = Reception(
                so_far, equalise_frame(so_far, node.scattered_share)
            )
            if scheme := self._schemes.get(segment.node):
                self._decode_scheme(scheme, reception)
            elif node.scheme.kind == "label":
                self._decode_label(node, reception)
            else:
                learned.append(reception)
        for start in range(0, len(learned), BATCH):
            self._decode_learned(learned[start : start + BATCH])

    def _decode_scheme(self, scheme: Scheme, reception: Reception) -> None:
        prediction, more = scheme.decode(reception.equalised.segments, reception.segments[0].header)
        if prediction is not None and prediction not in range(len(self._bundle.classes)):
            raise InputError(
                f"{type(scheme).__name__} predicted {prediction!r}, which is no class's index."
            )
        reception.prediction, reception.more = (
            None if prediction is None else int(prediction),
            bool(more),
        )

    def _decode_label(self, node: Node, reception: Reception) -> None:
        length = sum(segment.length for segment in reception.segments)
        symbols, snr = np.empty(length, dtype=np.complex64), np.empty(length)
        _lay_out(reception.equalised, symbols, snr)
        code = LabelCode(len(self._bundle.classes), nested=node.policy.kind == "incremental")
        posterior, clean = code.posterior(symbols, snr), self._bundle.table.clean_accuracy
        reception.prediction = int(posterior.argmax())
        reception.confidence = float(code.accuracy(posterior.max(), clean))
        reception.headroom = clean - reception.confidence

    def _decode_learned(self, batch: list[Reception]) -> None:
        symbols = np.zeros((BATCH, self._bundle.full_length), dtype=np.complex64)
        snr = np.zeros(symbols.shape, dtype=np.float32)
        for row, reception in enumerate(batch):
            _lay_out(reception.equalised, symbols[row], snr[row])
        chances, headroom = self._decoder.classify(symbols, snr)
        results = (column.tolist() for column in (chances.argmax(1), chances.max(1), headroom))
        for reception, *result in zip(batch, *results, strict=False):
            reception.prediction, reception.confidence, reception.headroom = result

    def wants_more(self, segment: Segment) -> bool:
        """A policy that pauses without being `incremental` is answered at one fixed price."""
        reception = self._open[segment.node, segment.frame]
        if reception.settled:
            return False
        if stopper := self._stoppers.get(segment.node):
            more = stopper.wants_more(
                reception.headroom, reception.equalised.next_snr, len(reception.segments) == 1
            )
        else:
            more = reception.more or reception.headroom > 0.01
        reception.settled = not more
        return more

    def close(self, node: int, frame: int) -> tuple[int | None, float | None]:
        """A frame is over. Returns the prediction, and the confidence if the edge steers by it."""
        reception = self._open.pop((node, frame), None) or Reception([], Equalised([], [], 0.0))
        if not (stopper := self._stoppers.get(node)):
            return reception.prediction, None
        if reception.confidence is not None and self._nodes[node].scheme.kind == "semantic":
            reception.confidence -= self._overconfidence(reception)
        stopper.settle(reception.confidence or 0.0)
        return reception.prediction, reception.confidence

    def _overconfidence(self, reception: Reception) -> float:
        segments = reception.equalised.segments
        length = sum(len(segment.symbols) for segment in segments)
        energy = sum(len(segment.symbols) * segment.snr for segment in segments)
        curve = at_snr(self._overconfidence_curves, float(to_db(energy / length)))
        return float(np.interp(reception.headroom, HEADROOM_KNOTS, curve))


def _lay_out(frame: Equalised, symbols: Symbols, snr: Floats) -> None:
    """Fill in each symbol and its SNR, less what the gain's estimate owes to noise."""
    start = 0
    for segment, penalty in zip(frame.segments, frame.penalties, strict=True):
        end = start + len(segment.symbols)
        symbols[start:end], snr[start:end] = segment.symbols, segment.snr / penalty
        start = end
