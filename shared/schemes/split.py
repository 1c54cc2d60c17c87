"""The learned code of a `split` model: the sensor's evidence, and features where they pay."""

from collections.abc import Sequence
from functools import cached_property, partial

import numpy as np

from shared.bundle import CODEC
from shared.config.schema import methods
from shared.config.schema.node import Node
from shared.data.camera import Camera
from shared.inference import SensorModel
from shared.schemes.arrivals import gain_correlation
from shared.schemes.base import Arrivals, Menu, Payload, Scheme, Verdict
from shared.schemes.large_edge import LargeEdge
from shared.schemes.picture_code import PictureCode
from shared.schemes.repeating import Repeating
from shared.signals import Floats, at_snr, to_db
from shared.split.calibration import WEAK
from shared.split.frames import Framer, level_of
from shared.split.pace import timing_of
from shared.split.reception import receive
from shared.wire import SYMBOL_BYTES, Grant


class Split(LargeEdge):
    """Short frames carry the sensor's class. Long ones add a picture, for the edge to classify."""

    per_node, needs_pilots, finds_length = False, False, True
    chooses_by_image = learns_lengths = reads_estimate = gives_pictures = True

    def __init__(self, model: SensorModel, node: Node, spec: methods.Semantic) -> None:
        super().__init__(model, node)
        bundle, code = model.bundle, model.bundle.label_code
        framer = self.framer = Framer(bundle.manifest.image_size, code, node.policy.pauses)
        self.code = PictureCode(bundle, framer, "")
        self.sensor_files = self.code.sensor_files
        # The edge can judge whether to ask for features only once it has the sensor's doubt.
        self._first = len(framer.short) - 1 if node.policy.must_pause else 0
        self.lengths = framer.lengths[self._first :]
        columns = np.searchsorted(bundle.lengths, self.lengths)
        self._known = bundle.table.with_pilots(0)[:, columns]
        self._blind = np.array(bundle.table.blind)[:, columns]

    @cached_property
    def weak_code(self) -> PictureCode:
        """The usual code, unless the model has one for weak links."""
        bundle = self.model.bundle
        has_one = WEAK + CODEC in bundle.manifest.checksums
        return PictureCode(bundle, self.framer, WEAK) if has_one else self.code

    def for_node(self, node: Node) -> Scheme:
        timing = timing_of(node, self.model.bundle)
        return Repeating(self, node, timing) if timing else self

    @property
    def macs(self) -> int:
        return self.model.bundle.manifest.backbone_macs

    def table(self, pilots: int) -> Floats:
        return self._known

    def blind_table(self) -> Floats:
        return self._blind

    def odds(self, camera: Camera, images: list[int]) -> Floats:
        return camera.odds(images)

    def menu(self, camera: Camera, images: list[int], grants: list[Grant]) -> Menu:
        chances = self.odds(camera, images)
        labels, levels = chances.argmax(1), level_of(chances.max(1))

        def payload(place: int, length: int) -> Payload:
            if length <= self.framer.short[-1]:
                return Payload(self.framer.write(length, labels[place], levels[place]))
            estimate_db = np.array([grants[place].snr_estimate_db], np.float32)
            (maps,) = self.code.encoder(camera.workload.pixels(images[place])[None], estimate_db)
            frame = self.framer.write(length, labels[place], levels[place], maps[0])
            return Payload(frame, extra_macs=self.model.bundle.manifest.codec_macs)

        def take(lengths: Sequence[int]) -> list[Payload]:
            return [payload(place, length) for place, length in enumerate(lengths)]

        return Menu(self.code.prenet(chances.max(1))[..., self._first :], take)

    def receive(self, arrivals: Arrivals) -> list[Verdict]:
        told = arrivals.lengths * [frame[0].delimited for frame in arrivals.frames]
        rounds = {
            row: (
                (np.cumsum([len(s.symbols) for s in f]) // SYMBOL_BYTES).tolist(),
                gain_correlation(f),
            )
            for row, f in enumerate(arrivals.frames)
            if len(f) > 1
        }
        received = arrivals.over_noise(self.lengths[-1])
        untold = [frame[0].node for frame in arrivals.frames if not frame[0].delimited]
        weigh = partial(self.habits.weigh, untold)
        reception = receive(self.framer, self.networks, received, told, rounds, weigh)
        chances = reception.chances(self.networks, self.code.calibration)
        pictures = dict(zip(reception.rows.tolist(), reception.pictures, strict=True))
        macs = self.operations("decoder") + self.operations("edge")
        _, lengths, snrs = reception.reading
        earlier = {
            row: sum(np.greater(ends[:-1], self.framer.short[-1]).tolist())
            for row, (ends, _) in rounds.items()
        }
        return [
            Verdict(
                int(own.argmax()),
                confidence=float(own.max()),
                headroom=self._headroom(float(own.max()), length, snr),
                picture=pictures.get(row),
                snr=snr,
                edge_macs=macs * (row in pictures),
                earlier_macs=macs * earlier.get(row, 0),
            )
            for row, (own, length, snr) in enumerate(
                zip(chances, lengths, snrs.tolist(), strict=True)
            )
        ]

    def _headroom(self, confidence: float, length: int, snr: float) -> float:
        """This frame's doubt, times the share of errors that the longest frame would mend."""
        if not self.node.policy.pauses:
            return 0.0
        errors = 1.001 - at_snr(self._known, float(to_db(snr)))
        mended = 1 - errors[-1] / errors[np.searchsorted(self.lengths, length)]
        return (1 - confidence) * max(float(mended), 0.0)
