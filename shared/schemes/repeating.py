"""A `split` model's learned code, for a node whose frames are sent again until the edge is sure."""

from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from shared.belief import Belief
from shared.config.schema.node import Node
from shared.data.camera import Camera
from shared.schemes import attempts
from shared.schemes.airtime_menu import airtime_budgets, budgeted_menu
from shared.schemes.arrivals import gain_correlation
from shared.schemes.base import Arrivals, Menu, Payload, Verdict
from shared.schemes.large_edge import LargeEdge
from shared.signals import LENGTHS, SNR_GRID_DB, Floats, to_db
from shared.split.calibration import CALIBRATION, doubt_hats
from shared.split.combining import combine
from shared.split.frames import level_of
from shared.split.pace import Timing, answer_uses
from shared.split.reception import receive
from shared.wire import Grant, Segment

if TYPE_CHECKING:
    from shared.schemes.split import Split

# The encoder is told of the SNR that a usual count of attempts adds up to.
COMBINED_DB = 3.0


class Repeating(LargeEdge):
    """Its lengths are mean channel uses. `once` is the scheme for frames that are sent once."""

    needs_pilots, finds_length, can_pause = False, True, False
    chooses_by_image = learns_lengths = reads_estimate = gives_pictures = True

    def __init__(self, once: "Split", node: Node, timing: Timing) -> None:
        super().__init__(once.model, node)
        bundle, self._once, self._timing = once.model.bundle, once, timing
        self._code = once.weak_code if timing.weak else once.code
        self.sensor_files = [*self._code.sensor_files, self._code.courses_file]
        if self._code is not once.code:
            self.sensor_files.append(CALIBRATION)  # the usual code's, for `table` and the ceilings
            self.run_note = "uses the model's picture code for weak links"
        self.lengths = [*LENGTHS, *airtime_budgets(bundle.full_length).tolist()]
        clean = bundle.manifest.training["sensor_accuracy"]
        self._labels = attempts.Labels(node, bundle.label_code, timing.label, clean)

    @property
    def macs(self) -> int:
        return self._once.macs

    @property
    def window(self) -> int:
        return self._once.window

    @cached_property
    def _table(self) -> Floats:
        """With no fades, if the usual code's longest frame that fits were repeated to fill each."""
        own, known = np.array(self._once.lengths), self._once.table(0)
        columns = np.searchsorted(own, self.lengths, side="right") - 1
        pairs = zip(to_db(self.lengths / own[columns]), known.T[columns], strict=True)
        return np.column_stack([np.interp(SNR_GRID_DB + db, SNR_GRID_DB, one) for db, one in pairs])

    def table(self, pilots: int) -> Floats:
        return self._table

    def odds(self, camera: Camera, images: list[int]) -> Floats:
        return self._once.odds(camera, images)

    @cached_property
    def _belief(self) -> Belief:
        return Belief(self.node)

    def forecast(self, confidence: Floats, means_db: Floats) -> tuple[Floats, Floats]:
        """The chance of a right answer and the mean channel uses, as `[frames, ways]`.

        The ways are labels of `LENGTHS`, and then each prefix of the features.
        """
        once, pace = self._once, self._timing.picture
        outlooks = np.array([self._code.patience.forecast(pace, db) for db in means_db.tolist()])
        gains, counts = (doubt_hats(confidence)[:, None, :, None] * outlooks).sum(2).swapaxes(0, 1)
        each = answer_uses(self.node, means_db)[:, None] + once.framer.layout.lengths
        alone, uses = self._labels.forecast(confidence, means_db)
        return np.hstack([alone, confidence[:, None] + gains]), np.hstack([uses, counts * each])

    def menu(self, camera: Camera, images: list[int], grants: list[Grant]) -> Menu:
        once, timing, odds = self._once, self._timing, self.odds(camera, images)
        prefixes, confidence = once.framer.layout.lengths, odds.max(1)
        means_db = np.array([self._belief.mean_after(grant) for grant in grants])

        def make(place: int, way: int) -> Payload:
            label = int(odds[place].argmax())
            if way < len(LENGTHS):
                return self._labels.payload(label, way)
            pixels, level = camera.workload.pixels(images[place]), level_of(confidence[place])
            snr_db = (means_db[[place]] + COMBINED_DB).astype("f")
            (maps,) = self._code.encoder(pixels[None], snr_db)
            frame = once.framer.write(prefixes[way - len(LENGTHS)], label, int(level), maps[0])
            payload = attempts.repeated(frame, timing.picture.attempts, timing.network_s)
            return payload._replace(extra_macs=self.model.bundle.manifest.codec_macs)

        chances, uses = self.forecast(confidence, means_db)
        ceilings = once.code.prenet(confidence)[:, -1, -1]
        return budgeted_menu(self.lengths, chances, uses, ceilings, make)

    def open_edge(self, device: str) -> None:
        super().open_edge(device)
        self.networks = self._code.edge_singly(device)

    def receive(self, arrivals: Arrivals) -> list[Verdict]:
        return list(map(self._read, arrivals.frames))

    def _read(self, frame: list[Segment]) -> Verdict:
        once, code, mean_snr = self._once, self._code, 1 / frame[-1].noise_variance
        received = attempts.each_attempt(frame, self.window)
        shorts, labels = self._labels.read(frame, received)
        longs = code.finder(received, gain_correlation(frame), mean_snr)
        (shares,) = self.habits.weigh([self.node.index], np.hstack([shorts, longs])[None])
        if shares[: len(shorts)].sum() > 0.5:
            # Any chance of features is left out, and so counts as doubt.
            return self._labels.verdict(shares[: len(shorts)] @ labels)
        length = once.framer.layout.lengths[prefix := int(shares[len(shorts) :].argmax())]
        whole = combine(received, length)[None]
        heard = receive(once.framer, self.networks, whole, np.array([length]))
        chances = heard.chances(self.networks, code.calibration)
        more = code.patience.wants_more(1 - chances.max(1), heard.reading.snr, mean_snr, prefix)
        macs = self.operations("decoder") + self.operations("edge")
        verdict = Verdict(int(chances.argmax()), bool(more[0]), picture=heard.pictures[0], snr=0.0)
        return verdict._replace(edge_macs=macs, earlier_macs=macs * (len(frame) - 1))
