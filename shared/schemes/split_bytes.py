"""A `split` model's bytes: the label, or with it features or WebP at several sizes."""

from collections.abc import Mapping, Sequence
from functools import cached_property, lru_cache
from typing import ClassVar

import numpy as np

from shared.bundle import BACKBONE, HEAD
from shared.config.schema import methods
from shared.config.schema.node import Node
from shared.data.camera import Camera
from shared.errors import InputError
from shared.images import Pixels
from shared.inference import Graph, SensorModel
from shared.memo import ENTRY_BYTES, Memo
from shared.schemes import label_or_webp, plain_bytes, rivals
from shared.schemes.base import Verdict
from shared.schemes.label import Label
from shared.schemes.large_edge import LargeEdge
from shared.schemes.offers import Offer
from shared.split.calibration import EDGE, RIVAL, Route
from shared.split.entropy import EntropyCoder
from shared.split.payloads import DECODER, ENCODER, FEATURES, MENUS, PICTURE, PRIOR, Format, Shelf


class _Coding(LargeEdge):
    """A scheme that has the model's code of bytes."""

    exact: ClassVar[bool]  # whether a payload must keep to its size, which takes a search

    @cached_property
    def _format(self) -> Format:
        bundle, manifest = self.model.bundle, self.model.bundle.manifest
        if EDGE not in manifest.checksums:
            raise InputError(
                f"in '{manifest.name}' the sensor runs the whole classifier, so a picture adds "
                "nothing. Use a model of the split recipe, such as fashion-split."
            )
        if MENUS not in manifest.checksums:
            raise InputError(
                f"'{manifest.name}' has no code of bytes. Add one with "
                "python -m training.add_bytes."
            )
        coder = EntropyCoder(**bundle.tensors(PRIOR))
        return Format(manifest.image_size, manifest.image_channels, len(bundle.classes), coder)

    @cached_property
    def _coding_macs(self) -> int:
        coder_macs = self._format.coder.macs(self._format.blocks**2, self.exact)
        return self.operations("byte_encoder") + coder_macs

    @cached_property
    def _encoder(self) -> Graph:
        return Graph(self.model.bundle.read(ENCODER), self.model.bundle.folder)

    def open_edge(self, device: str) -> None:
        from shared.networks.byte_code import ByteDecoder  # torch, which sensors do without
        from shared.networks.edge import load_weights

        super().open_edge(device)
        decoder = ByteDecoder(self._format.size, self._format.channels)
        self.networks = self.networks.with_decoder(
            load_weights(decoder, self.model.bundle, DECODER)
        )


class _Choice(_Coding, plain_bytes.Label):
    """Entries are `label`, and one such as `features_115` for each kind and limit in bytes.

    Only the chosen one is made. Recent work is kept at both ends, since images repeat.
    """

    gives_pictures = exact = True
    shelves: ClassVar[Mapping[str, str]]  # for each kind of payload, its name in `MENUS`

    def __init__(self, model: SensorModel, node: Node, spec: object = None) -> None:
        super().__init__(model, node)
        samples, menus = self._format.size**2 * self._format.channels, model.bundle.tensors(MENUS)
        shelves = {kind: Shelf.from_tensors(menus, name) for kind, name in self.shelves.items()}
        self._shelves = shelves
        self._plans = [(kind, most) for kind in shelves for most in shelves[kind].limits.tolist()]
        self.entries = ("label", *(f"{kind}_{most}" for kind, most in self._plans))
        self._sizes = np.concatenate([[self.size], *(shelf.filled for shelf in shelves.values())])
        macs = {FEATURES: self._coding_macs, PICTURE: plain_bytes.Webp.sample_macs * samples}
        self._extra_macs = [0, *(macs[kind] for kind, _ in self._plans)]
        room = plain_bytes.CACHE_BYTES // (2 * samples + 1024)
        self._payload = lru_cache(room)(self._make)
        self._judged = Memo[bytes, Verdict](room * ENTRY_BYTES)  # it does not count their pictures

    def offer(self, camera: Camera, images: list[int]) -> Offer:
        labels = super().offer(camera, images)
        richer = (shelf.chances(labels.chances[:, 0]) for shelf in self._shelves.values())

        def take(entries: Sequence[int]) -> list[bytes]:
            rows = zip(images, entries, labels.take(entries), strict=True)
            return [self._payload(camera, image, n) if n else word for image, n, word in rows]

        sizes = np.tile(self._sizes, (len(images), 1))
        return Offer(
            np.hstack([labels.chances, *richer]), sizes, take, self._extra_macs, labels.odds
        )

    def _make(self, camera: Camera, image: int, entry: int) -> bytes:
        (kind, most), (odds,) = self._plans[entry - 1], self.odds(camera, [image])
        return self._format.write(kind, camera.workload.pixels(image), self._encoder, odds, most)

    def read(self, payloads: list[bytes]) -> list[Verdict]:
        rich = [payload for payload in payloads if len(payload) > self.size]
        verdicts = self._judged.each(rich, lambda new: self._judge([rich[n] for n in new]))
        judged = dict(zip(rich, verdicts, strict=True))
        return [judged.get(p, v) for p, v in zip(payloads, super().read(payloads), strict=True)]

    def _judge(self, payloads: list[bytes]) -> list[Verdict]:
        opened, verdicts = self._format.read(payloads, self.networks), []
        logits = self.networks.classify(np.array([each.picture for each in opened]))
        for payload, own, (kind, words, picture) in zip(payloads, logits, opened, strict=True):
            chances = self._shelves[kind].route.fuse(own[None], words[None], np.log([len(payload)]))
            macs = self.operations("edge") + self.operations("byte_decoder") * (kind == FEATURES)
            verdicts.append(Verdict(int(chances.argmax()), picture=picture, edge_macs=macs))
        return verdicts


class Features(_Choice):
    """`semantic`: the label, features or WebP."""

    sensor_files = BACKBONE, HEAD, ENCODER, PRIOR, MENUS
    shelves: ClassVar = {FEATURES: FEATURES, PICTURE: PICTURE}


class LabelOrWebp(_Choice, rivals.ByteLabel):
    """`label_or_webp`: the same with no features, from the larger classifier."""

    sensor_files = RIVAL, MENUS
    shelves: ClassVar = {PICTURE: "rival"}


class LabelOrBytes(_Coding, label_or_webp.LabelOrWebp):
    """`label_or_bytes`: features as bytes on an analog link, where they go as WebP would.

    A frame is as long as its file needs, so the sensor spares itself the search for an exact size.
    """

    sensor_files, exact = Features.sensor_files, False

    def _parts(self) -> tuple[Label, Route]:
        assert self._format  # which refuses a model that has no such code
        shelf = Shelf.from_tensors(self.model.bundle.tensors(MENUS), FEATURES)
        return _SensorLabel(self.model, self.node, methods.Label()), shelf.route

    def _compress(self, pixels: Pixels, size: int) -> tuple[bytes, int, int]:
        return self._format.compress(pixels, self._encoder, size, self.exact), 0, self._coding_macs

    def _expand(self, files: list[tuple[bytes, int]]) -> tuple[Pixels, int]:
        pictures = self._format.expand([file for file, _ in files], self.networks)
        return pictures, self.operations("byte_decoder")


class _SensorLabel(Label):
    def __init__(self, model: SensorModel, node: Node, spec: methods.Label) -> None:
        super().__init__(model, node, spec)
        self.clean_accuracy = float(model.bundle.manifest.training["sensor_accuracy"])
