"""The interface of a scheme that brings its own encoder and decoder."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import NamedTuple

from shared.config.schema.scenario import Node
from shared.images import Pixels
from shared.inference import SensorModel
from shared.signals import Symbols
from shared.wire import Grant


class Payload(NamedTuple):
    """What to send. The sensor scales each segment to mean power 1, and the edge is not told how.

    `header` arrives without error, and is charged for. At each of `pauses`, a count of symbols,
    the node waits for the edge to ask for more.
    """

    symbols: Symbols
    header: bytes = b""
    pauses: Sequence[int] = ()


class Received(NamedTuple):
    """One equalised segment, its linear SNR, and the pilots behind both (0 if they are exact).

    Pilots of the frame's other segments count too, for as much as their fades are alike.
    """

    symbols: Symbols
    snr: float
    pilots: float


class Verdict(NamedTuple):
    """An index into the model's classes, or None if decoding failed, and whether more is wanted."""

    prediction: int | None
    more: bool = False


class Scheme(ABC):
    """The sensor and the edge each build their own, for each node, and share no state.

    A plugin's scheme is built as `YourScheme(model, node, **options)`.
    """

    def __init__(self, model: SensorModel, node: Node) -> None:
        self.model, self.node = model, node

    @property
    @abstractmethod
    def macs(self) -> int:
        """The sensor's operations for one frame, which set its energy and delay."""

    @abstractmethod
    def encode(self, pixels: Pixels, grant: Grant) -> Payload:
        """Encode an image that has been resized for the model, uint8 `[size, size, channels]`."""

    @abstractmethod
    def decode(self, segments: list[Received], header: bytes) -> Verdict:
        """Called when a segment arrives, with all of that frame's segments so far."""

    def classify(self, pixels: Pixels) -> int:
        """The model's answer for an image, with no channel in the way."""
        return int(self.model.classify(self.model.features(pixels)).argmax())
