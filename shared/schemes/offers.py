"""Schemes for the packet radios, which offer each image as a menu of byte payloads."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from shared.data.camera import Camera
from shared.schemes.base import Arrivals, Scheme, Verdict
from shared.signals import Floats


class Offer(NamedTuple):
    """What a batch of images could be sent as. `chances` and `sizes` are `[frames, entries]`.

    `chances` is that of a right answer if the payload arrives, or NaN where there is one entry
    and no forecast. `sizes` is in bytes, and 0 is silence. `take` makes the payloads, given the
    entry chosen for each frame. An entry that is made only if chosen has `extra_macs`, and its size
    is then a forecast: the radio charges for what `take` returns. `odds` is the sensor's own
    belief, as `[frames, classes]`, if it has one.
    """

    chances: Floats
    sizes: NDArray[np.int64]
    take: Callable[[Sequence[int]], list[bytes]]
    extra_macs: Sequence[int] = ()  # for each entry, or none at all
    odds: Floats | None = None


class ByteScheme(Scheme):
    """The edge gets a payload whole or not at all, and must tell its entry from the bytes alone."""

    entries: Sequence[str]
    per_node = False

    @abstractmethod
    def offer(self, camera: Camera, images: list[int]) -> Offer:
        """`images` index the camera's workload. No row may depend on what else is in the batch."""

    @abstractmethod
    def read(self, payloads: list[bytes]) -> list[Verdict]:
        """The edge's verdict on each payload that has arrived."""

    def receive(self, arrivals: Arrivals) -> list[Verdict]:
        return self.read([frame[0].packet for frame in arrivals.frames])
