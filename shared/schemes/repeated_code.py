"""The picture code that a split model's repeated frames use, which all such nodes share."""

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


class RepeatedCode:
    """The usual code, or for a `weak` link the bundle's own, if it has one."""

    def __init__(self, bundle: Bundle, framer: Framer, weak: bool) -> None:
        self._bundle, self._framer = bundle, framer
        own = self._own = WEAK if weak and WEAK + CODEC in bundle.manifest.checksums else ""
        self.sensor_files = BACKBONE, HEAD, own + CODEC, own + CALIBRATION, own + COURSES
        self.calibration = Calibration.from_tensors(bundle.tensors(own + CALIBRATION))
        self.networks = cache(self._load_networks)

    @cached_property
    def encoder(self) -> Graph:
        return Graph(self._bundle.read(self._own + CODEC), self._bundle.folder)

    @cached_property
    def patience(self) -> Patience:
        prenet = PreNet(self._framer, self._bundle.label_code, self.calibration)
        courses = Courses(**self._bundle.tensors(self._own + COURSES))
        return Patience(prenet, self.calibration, courses, bool(self._own))

    @cached_property
    def finder(self) -> Finder:
        return Finder(self._framer)

    def _load_networks(self, device: str) -> "EdgeNetworks":
        from shared.networks.edge import load_decoder, load_networks  # sensors do without torch

        networks = load_networks(self._bundle, device).singly
        return networks.with_decoder(load_decoder(self._bundle, self._own + DECODER))
