"""The one interface of every scheme. Write the methods for one frame, or those for a batch."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, ClassVar, NamedTuple

import numpy as np

from shared.config.schema.node import Node
from shared.data.camera import Camera
from shared.errors import InputError
from shared.images import Pixels
from shared.inference import SensorModel
from shared.schemes.arrivals import Arrivals, Received
from shared.signals import SNR_GRID_DB, Floats, Symbols
from shared.wire import Grant, Packet

__all__ = ["Arrivals", "Menu", "Payload", "Received", "Scheme", "Verdict"]


class Payload(NamedTuple):
    """What to send. The sensor scales each segment to mean power 1, and the edge is not told how.

    `header` is charged for, and arrives intact or else the frame is lost. At each of `pauses`, a
    count of symbols, the node waits for the edge to ask for more. `extra_macs` are operations
    that this frame took beyond the scheme's `macs`.
    """

    symbols: Symbols
    header: bytes = b""
    pauses: Sequence[int] = ()
    extra_macs: int = 0
    packet: Packet | None = None  # coded bytes in place of `symbols`: see `shared.schemes.packets`
    pilots: int = 0  # for each segment, from a scheme that as a rule sends none
    header_worth: float = 0.0  # what losing it costs, in symbols, if not as `control_worth` has it
    repeats: bool = False  # whether each segment is the whole frame again: see `shared.wire.Frame`
    wait_s: float = 0.0  # before each answer, beside the feedback's delay


class Menu(NamedTuple):
    """What a batch of images could be sent as.

    `chances` is each image's forecast for a known gain, as `[frames, SNR_GRID_DB, lengths]`.
    `take` makes the payloads, given the length that was chosen for each frame.
    """

    chances: Floats
    take: Callable[[Sequence[int]], list[Payload]]


class Verdict(NamedTuple):
    """An index into the model's classes, or None if decoding failed, and whether more is wanted.

    `confidence` is the calibrated chance that it is right, and `headroom` what more could add.
    `picture` is the image as the edge rebuilt it, uint8 `[size, size, channels]`.
    """

    prediction: int | None
    more: bool = False
    confidence: float | None = None
    headroom: float = 0.0
    picture: Pixels | None = None
    snr: float | None = None  # linear, that another round can expect, if no pilots tell that
    edge_macs: int = 0  # the edge's operations for it, if they are enough to take time
    earlier_macs: int = 0  # and those for its earlier rounds
    pending: Any = None  # what `Scheme.conclude` needs, to put the real verdict in its place


class Scheme(ABC):
    """The sensor and the edge each build their own, and share no state.

    A plugin's scheme is built as `YourScheme(model, node, **options)`.
    """

    # The prefixes of its code that a policy may choose among, in rising order. A scheme that has
    # none sizes its own frames, and takes no policy.
    lengths: Sequence[int] = ()
    # Whether a prefix can be decoded when it is sent in rounds.
    can_pause = True
    # Whether its verdicts may have a `picture`. A frame that it loses then scores as plain grey.
    gives_pictures = False
    # Whether its table and forecasts are of PSNR where the target is, as in `shared.goals`.
    forecasts_psnr = False
    # Without pilots, the edge gets no estimate of the gain.
    needs_pilots = True
    # Whether it can decode a frame in one piece whose length it is not told. See `blind_table`.
    finds_length = False
    # Whether its edge learns which lengths a node keeps to, and then does as if it were told.
    learns_lengths = False
    # Whether the best length varies so much from image to image that no plan should be held.
    chooses_by_image = False
    # Whether it needs a fresh SNR estimate for every frame, whatever its policy.
    reads_estimate = True
    # For a scheme with no `lengths` and no fresh estimate: whether it goes by its mean SNR.
    reads_mean = True
    # For a scheme with no `lengths`: its longest frame, if known, so that frames go in batches.
    most_symbols = 0
    # For a scheme with no `lengths`: the bits that tell the edge a frame's length, 0 if constant.
    length_bits = 12
    # The bundle's files that the sensor must hold in flash. By default, all that it could need.
    sensor_files: Sequence[str] | None = None
    # What a run's notes should say of its node, such as a setting that the scenario does not show.
    run_note = ""
    # Whether its edge runs torch. If no scheme does, the edge is spared the import.
    uses_device = False
    # If not, nodes with the same scheme and kind of policy share an instance, and its batches.
    per_node: ClassVar[bool] = True

    def __init__(self, model: SensorModel, node: Node) -> None:
        self.model, self.node = model, node

    def for_node(self, node: Node) -> "Scheme":
        """A scheme that nodes share may give one of them another, which suits its link better."""
        return self

    @property
    @abstractmethod
    def macs(self) -> int:
        """The sensor's operations for one frame, which set its energy and delay."""

    def table(self, pilots: int) -> Floats:
        """Accuracy as `[SNR_GRID_DB, lengths]`, or NaN if unmeasured. 0 pilots is a known gain."""
        return np.full((len(SNR_GRID_DB), len(self.lengths)), np.nan)

    @property
    def window(self) -> int:
        """How far the edge listens for a frame whose length it must find."""
        return self.lengths[-1]

    def blind_table(self) -> Floats:
        """`table` for frames whose length the edge must find."""
        return self.table(0)

    def encode(self, pixels: Pixels, grant: Grant) -> Payload:
        """Encode an image that has been resized for the model, uint8 `[size, size, channels]`."""
        raise InputError(f"{type(self).__name__} needs an `encode` or a `menu`.")

    def odds(self, camera: Camera, images: list[int]) -> Floats | None:
        """Each class's chance as `[frames, classes]`, if the sensor's work gives that."""
        return None

    def menu(self, camera: Camera, images: list[int], grants: list[Grant]) -> Menu:
        """`encode` for a batch. `images` index the camera's workload, one for each grant."""
        whole = list(map(self.encode, map(camera.workload.pixels, images), grants))

        def take(lengths: Sequence[int]) -> list[Payload]:
            cut = zip(whole, lengths, strict=True)
            return [p._replace(symbols=np.ravel(p.symbols)[: n or None]) for p, n in cut]

        return Menu(self.table(0)[None].repeat(len(whole), axis=0), take)

    def open_edge(self, device: str) -> None:  # noqa: B027
        """Load what decoding needs, on `cpu` or, if it `uses_device`, perhaps `cuda`."""

    def decode(self, segments: list[Received], header: bytes) -> Verdict:
        """Called when a segment arrives, with all of that frame's segments so far."""
        raise InputError(f"{type(self).__name__} needs a `decode` or a `receive`.")

    def receive(self, arrivals: Arrivals) -> list[Verdict]:
        """`decode` for a batch. No result may depend on what else is in the batch."""
        verdicts = []
        for segments, frame in zip(arrivals.each(), arrivals.frames, strict=True):
            verdict = Verdict(*self.decode(segments, frame[0].header))
            prediction = verdict.prediction
            if prediction is not None and prediction not in range(len(self.model.bundle.classes)):
                raise InputError(
                    f"{type(self).__name__} predicted {prediction!r}, which is no class's index."
                )
            verdicts.append(verdict)
        return verdicts

    def conclude(self, pending: list[Any]) -> list[Verdict]:
        """The verdicts that `receive` put off, since no answer at a pause needed them.

        The clock waits for each answer, so this way a slow network still gets whole batches.
        """
        raise InputError(f"{type(self).__name__} left a verdict pending, and needs a `conclude`.")

    def classify(self, pixels: Pixels) -> int | None:
        """The model's answer for an image with no channel in the way, if it has classes."""
        if not self.model.bundle.classes:
            return None
        return int(self.model.classify(self.model.features(pixels)).argmax())
