"""The other schemes on a `split` model, each with the best that its sensor and edge can give it."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from shared.config.schema import methods
from shared.config.schema.node import Node
from shared.data.camera import Camera
from shared.images import Pixels
from shared.inference import Graph, SensorModel
from shared.schemes import digital, plain_bytes
from shared.schemes.base import Scheme, Verdict
from shared.schemes.label import Label
from shared.schemes.large_edge import LargeEdge
from shared.signals import Floats
from shared.split.calibration import (
    RIVAL,
    softmax,
)


class _LargeDigital(LargeEdge, digital.Digital):
    def judge(self, pictures: list[Pixels]) -> list[Verdict]:
        guesses = self.networks.classify(np.array(pictures)).argmax(1).tolist()
        return [
            Verdict(guess, picture=picture, edge_macs=self.operations("edge"))
            for guess, picture in zip(guesses, pictures, strict=True)
        ]


class Jpeg(_LargeDigital, digital.Jpeg):
    """`jpeg`, for the large network."""


class Webp(_LargeDigital, digital.Webp):
    """`webp` and `capacity`, for the large network, which was tuned on WebP."""


class _LargePicture(LargeEdge, plain_bytes.Picture):
    def judge(self, picture: Pixels) -> Verdict:
        return super().judge(picture)._replace(edge_macs=self.operations("edge"))


class ByteJpeg(_LargePicture, plain_bytes.Jpeg):
    """`jpeg` over a packet radio, for the large network."""


class ByteWebp(_LargePicture, plain_bytes.Webp):
    """`webp` over a packet radio, for the large network."""


class _WholeBudget(Scheme):
    """A sensor with no encoder, whose classifier has those operations as well."""

    @property
    def macs(self) -> int:
        return int(self.model.bundle.manifest.training["macs"]["rival"])

    @cached_property
    def _graph(self) -> Graph:
        return Graph(self.model.bundle.read(RIVAL), self.model.bundle.folder)

    def odds(self, camera: Camera, images: list[int]) -> Floats:
        """The sensor's chance of each class, as `[frames, classes]`."""
        pixels = map(camera.workload.pixels, images)
        return softmax(np.concatenate([self._graph(each[None])[0] for each in pixels]))


class WholeBudgetLabel(_WholeBudget, Label):
    """`label`, from the larger classifier."""

    sensor_files = (RIVAL,)

    def __init__(self, model: SensorModel, node: Node, spec: methods.Label) -> None:
        super().__init__(model, node, spec)
        self.clean_accuracy = float(model.bundle.manifest.training["rival_accuracy"])


class ByteLabel(_WholeBudget, plain_bytes.Label):
    """`label` over a packet radio, from the larger classifier."""

    sensor_files: Sequence[str] = (RIVAL,)
