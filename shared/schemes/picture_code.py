"""One of a split model's analog picture codes, with its calibration. Its nodes share it."""

from functools import cache, cached_property
from typing import TYPE_CHECKING

from shared.bundle import BACKBONE, CODEC, DECODER, HEAD, Bundle
from shared.inference import Graph
from shared.split.calibration import CALIBRATION, COURSES, WEAK, Calibration, Courses, PreNet
from shared.split.combining import Finder
from shared.split.frames import Framer
from shared.split.patience import Patience

if TYPE_CHECKING:
    from shared.networks.edge import EdgeNetworks

# For `Patience`, chosen on held-out images. On a strong link a longer prefix does more than a
# repeated one. The code for weak links is best at a short prefix, so it is repeated for less.
LEAST_GAINS = {"": (0.045, 0.08), WEAK: (0.035, 0.08)}


class PictureCode:
    """The code whose files start with `prefix`: nothing for the usual one, or `WEAK`."""

    def __init__(self, bundle: Bundle, framer: Framer, prefix: str) -> None:
        self._bundle, self._framer, self._prefix = bundle, framer, prefix
        self.sensor_files = BACKBONE, HEAD, prefix + CODEC, prefix + CALIBRATION
        self.courses_file = prefix + COURSES
        self.calibration = Calibration.from_tensors(bundle.tensors(prefix + CALIBRATION))
        self.prenet = PreNet(framer, bundle.label_code, self.calibration)
        self.edge_singly = cache(self._load_networks)

    @cached_property
    def encoder(self) -> Graph:
        return Graph(self._bundle.read(self._prefix + CODEC), self._bundle.folder)

    @cached_property
    def patience(self) -> Patience:
        courses = Courses(**self._bundle.tensors(self.courses_file))
        return Patience(self.prenet, self.calibration, courses, LEAST_GAINS[self._prefix])

    @cached_property
    def finder(self) -> Finder:
        return Finder(self._framer)

    def _load_networks(self, device: str) -> "EdgeNetworks":
        from shared.networks.edge import load_decoder, load_networks  # sensors do without torch

        networks = load_networks(self._bundle, device).singly
        if not self._prefix:
            return networks
        return networks.with_decoder(load_decoder(self._bundle, self._prefix + DECODER))
