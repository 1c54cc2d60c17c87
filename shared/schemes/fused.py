"""One camera's share of an event: its features, or as rivals its label, with or without doubt."""

from collections.abc import Sequence

import numpy as np

from shared.config.schema.methods import SchemeSpec
from shared.config.schema.node import Node
from shared.data.camera import Camera
from shared.errors import InputError, suggest
from shared.fusion.code import LEVELS, messages
from shared.fusion.model import BYTES, ViewModel
from shared.inference import SensorModel
from shared.schemes.base import Menu, Payload, Scheme, Verdict
from shared.schemes.offers import ByteScheme, Offer
from shared.signals import Floats
from shared.wire import Grant, Segment


class Fused(Scheme):
    """The edge does not decode its frames one by one: see `edge_receiver.fusion`."""

    per_node = needs_pilots = reads_mean = False
    length_bits = 0

    def __init__(self, model: SensorModel, node: Node, spec: SchemeSpec) -> None:
        super().__init__(model, node)
        if not (
            node.fusion and isinstance(model, ViewModel) and (views := model.bundle.viewpoints)
        ):
            raise InputError(f"'{spec.kind}' needs `fusion`, and a model that was trained for it.")
        if node.view is None and node.place >= len(views):
            raise InputError(
                f"the model knows {len(views)} viewpoints, and a scene has more cameras. "
                "Set fusion.cameras."
            )
        if node.view is not None and node.view not in views:
            raise InputError(
                f"the model has no viewpoint '{node.view}'. {suggest(node.view, views)}"
            )
        self.view = node.view_among(views)
        way = BYTES if node.phy.carries_bytes else node.fusion.kind
        file, self.code = model.code(spec.kind, way, node.fusion.symbols)
        self._model, self._message, self.reads_estimate = model, spec.kind, node.fusion.aligns
        self.sensor_files = (*model.classifier_files, file)
        self.most_symbols = self.code.pieces * self.code.width // 2

    @property
    def macs(self) -> int:
        manifest = self.model.bundle.manifest
        return manifest.backbone_macs + manifest.codec_macs

    def _encode(self, camera: Camera, events: list[int]) -> Floats:
        summaries = self._model.summaries(camera.workload, events, self.view)
        message = messages(summaries, len(self.model.bundle.classes))[self._message]
        return np.asarray(self.code.encode(message), np.float32).reshape(len(events), -1)

    def menu(self, camera: Camera, images: list[int], grants: list[Grant]) -> Menu:
        size, symbols = self.code.width // 2, self._encode(camera, images).view(np.complex64)
        pauses = range(size, symbols.shape[1], size)
        return Menu(np.empty(0), lambda _: [Payload(own, pauses=pauses) for own in symbols])

    def unpack(self, segments: list[Segment]) -> Floats:
        """What the code reads of each piece, as `[segments, 1, width]`."""
        received = np.frombuffer(b"".join([segment.symbols for segment in segments]), "<f4")
        noise = np.array([segment.noise_variance for segment in segments], np.float32)
        return np.asarray(received.reshape(len(segments), 1, -1) * noise[:, None, None] ** -0.5)


class FusedBytes(Fused, ByteScheme):
    """Two values in each byte."""

    entries = ("view",)

    def offer(self, camera: Camera, images: list[int]) -> Offer:
        levels = np.rint((self._encode(camera, images) + 1) / 2 * (LEVELS - 1)).astype(np.uint8)
        payloads = list(map(bytes, levels[:, ::2] * LEVELS + levels[:, 1::2]))
        sizes = np.full((len(images), 1), len(payloads[0]))

        def take(_: Sequence[int]) -> list[bytes]:
            return payloads

        return Offer(np.full(sizes.shape, np.nan), sizes, take)

    def unpack(self, segments: list[Segment]) -> Floats:
        content = np.frombuffer(b"".join([segment.packet for segment in segments]), np.uint8)
        levels = np.stack(np.divmod(content, LEVELS), axis=1).reshape(len(segments), 1, -1)
        return levels.astype(np.float32) * (2 / (LEVELS - 1)) - 1

    def read(self, payloads: list[bytes]) -> list[Verdict]:
        raise InputError("one camera's bytes are read only as part of their event.")
