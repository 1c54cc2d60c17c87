"""A `split` model's strongest rival: the label, with a WebP picture where the sensor doubts."""

from collections.abc import Sequence
from functools import cached_property, lru_cache

import numpy as np

from shared import webp
from shared.config.schema import methods
from shared.config.schema.node import Node
from shared.data.camera import Camera
from shared.errors import InputError
from shared.images import Pixels
from shared.inference import SensorModel
from shared.schemes import attempts, digital
from shared.schemes.airtime_menu import airtime_budgets, budgeted_menu, flat_pages
from shared.schemes.base import Arrivals, Menu, Payload, Verdict
from shared.schemes.label import Label
from shared.schemes.large_edge import LargeEdge
from shared.schemes.picture_plans import Plan, Planner
from shared.schemes.rivals import WholeBudgetLabel
from shared.signals import LENGTHS, SNR_GRID_DB, Floats
from shared.split.calibration import (
    CALIBRATION,
    RIVAL,
    WEBP_QUALITY,
    Calibration,
    Route,
    doubt_hats,
    file_sizes,
)
from shared.split.frames import LEVELS, level_of
from shared.split.habits import match_prefixes
from shared.split.pace import timing_of
from shared.wire import Grant, Segment


@lru_cache(maxsize=2**13)
def _fitted(content: bytes, shape: tuple[int, ...], size: int) -> tuple[bytes, int]:
    """A picture's best file within `size`, and its scale's index. The search is slow."""
    source = webp.Squeezer(np.frombuffer(content, np.uint8).reshape(shape), WEBP_QUALITY)
    setting = source.fit(size)
    return source.file(setting), webp.SCALES.index(setting.scale)


class LabelOrWebp(LargeEdge):
    """The label alone, or the label and a WebP picture, as the policy finds best for each image.

    A length past the label code's is the airtime that a picture may take on average, with its
    header, pilots and repeats: see `shared.schemes.picture_plans`. The header carries the class and
    the doubt, which stand if the picture fails.
    """

    needs_pilots, finds_length, can_pause = False, True, False
    chooses_by_image = learns_lengths = reads_estimate = gives_pictures = True
    sensor_files: Sequence[str] = (RIVAL,)

    def __init__(self, model: SensorModel, node: Node, spec: methods.LabelOrFile) -> None:
        super().__init__(model, node)
        bundle, self._spec = model.bundle, spec
        if RIVAL not in bundle.manifest.checksums:
            raise InputError(
                f"in '{bundle.manifest.name}' the sensor runs the whole classifier, so a picture "
                "adds nothing. Use a model of the split recipe, such as fashion-split."
            )
        if not node.policy.varies or node.policy.holds(pays=False):
            raise InputError(
                f"{dict(spec)['kind']} needs a policy that chooses for each image, such as pssg. "
                "For one length, use label or webp."
            )
        self._label, self._route = self._parts()
        self._shape = bundle.manifest.image_size, bundle.manifest.image_channels
        self._sizes = file_sizes(bundle.manifest.image_size)
        self._gains = self._route.gains_at(np.log(self._sizes))
        self._budgets = airtime_budgets(bundle.full_length)
        self.lengths = [*LENGTHS, *self._budgets.tolist()]
        self._repeated: attempts.Labels | None = None
        self._label_wait_s = self._picture_wait_s = 0.0
        if (timing := timing_of(node, bundle)) and timing.label.attempts > 1:
            code, clean = bundle.label_code, self._label.clean_accuracy
            self._repeated = attempts.Labels(node, code, timing.label, clean)
            # It lets as much time pass as features do, so that its fades move on as far.
            self._label_wait_s = (bundle.full_length - self.window) * node.symbol_s
            self._picture_wait_s, most = timing.network_s, timing.picture.attempts
            self._spec = spec.model_copy(update={"attempts": min(spec.attempts, most)})

    def _parts(self) -> tuple[Label, Route]:
        """The sensor's classifier, and what a file adds to it."""
        route = Calibration.from_tensors(self.model.bundle.tensors(CALIBRATION)).webp
        return WholeBudgetLabel(self.model, self.node, methods.Label()), route

    def _compress(self, pixels: Pixels, size: int) -> tuple[bytes, int, int]:
        """A file of about `size` bytes, 3 bits for its header, and the operations that made it."""
        file, tag = _fitted(pixels.tobytes(), pixels.shape, size)
        return file, tag, digital.Webp.sample_macs * pixels.size

    def _expand(self, files: list[tuple[bytes, int]]) -> tuple[Pixels, int]:
        """The pictures in these files and tags, and the edge's operations to rebuild one."""
        pictures = [webp.unsqueeze(file, webp.SCALES[tag], *self._shape) for file, tag in files]
        return np.array(pictures), 0

    @property
    def macs(self) -> int:
        return self._label.macs

    @property
    def window(self) -> int:
        return LENGTHS[-1]

    def _new_planner(self) -> Planner:
        gains = np.maximum(self._gains[-2], 1e-3)
        return Planner(
            self.node, self._spec, self._sizes, gains, self._budgets, self._picture_wait_s
        )

    _planner = cached_property(_new_planner)

    @cached_property
    def _table(self) -> Floats:
        planner, alone, pictured = self._new_planner(), self._label.table(0), []
        gains = self._route.shares @ self._gains
        for snr_db in SNR_GRID_DB.tolist():
            planner.assume(snr_db)
            plan = planner.plan()
            pictured.append(plan.heard * alone[-1, -1] + plan.arrives * gains[plan.size])
        return np.hstack([alone, pictured]).clip(0, 1)

    def table(self, pilots: int) -> Floats:
        return self._table

    def blind_table(self) -> Floats:
        if self._repeated:
            return self._table
        return np.hstack([self._label.blind_table(), self._table[:, len(LENGTHS) :]])

    def odds(self, camera: Camera, images: list[int]) -> Floats:
        return self._label.odds(camera, images)

    def menu(self, camera: Camera, images: list[int], grants: list[Grant]) -> Menu:
        odds, planner = self.odds(camera, images), self._planner
        labels, plans, means_db = self._label.offer(odds), [], []
        for grant in grants:
            planner.update(grant)
            plans.append(planner.plan())
            means_db.append(planner.mean_db)
        gains, clean = doubt_hats(odds.max(1)) @ self._gains, labels.chances[:, -1, -1]
        rows = zip(plans, clean, gains, strict=True)
        pictured = np.array([p.heard * own + p.arrives * gain[p.size] for p, own, gain in rows])

        def picture(place: int, entry: int) -> Payload:
            pixels = camera.workload.pixels(images[place])
            return self._picture(pixels, odds[place], plans[place], entry)

        if repeated := self._repeated:

            def make(place: int, way: int) -> Payload:
                if way < len(LENGTHS):
                    return repeated.payload(int(odds[place].argmax()), way, self._label_wait_s)
                return picture(place, way - len(LENGTHS))

            alone, uses = repeated.forecast(odds.max(1), np.array(means_db))
            uses = np.hstack([uses, np.broadcast_to(self._budgets, pictured.shape)])
            chances, ceilings = np.hstack([alone, pictured]), clean + gains[:, -1]
            return budgeted_menu(self.lengths, chances, uses, ceilings, make)

        def take(lengths: Sequence[int]) -> list[Payload]:
            payloads = labels.take(np.minimum(lengths, LENGTHS[-1]).tolist())
            for place in np.flatnonzero(np.greater(lengths, LENGTHS[-1])).tolist():
                payloads[place] = picture(place, int(self._budgets.searchsorted(lengths[place])))
            return payloads

        pages = flat_pages(pictured, clean + gains[:, -1])
        return Menu(np.concatenate([labels.chances, pages], axis=2, dtype=np.float32), take)

    def _picture(self, pixels: Pixels, chances: Floats, plan: Plan, entry: int) -> Payload:
        planner, size = self._planner, self._sizes[plan.size[entry]]
        file, tag, macs = self._compress(pixels, size)
        code = planner.codes[plan.code[entry]]
        payload = planner.payload(file, code, 0, self._spec.attempts, tag)
        word = int(chances.argmax() * len(LEVELS) + level_of(chances.max()))
        width = ((len(chances) * len(LEVELS) - 1).bit_length() + 7) // 8
        assert payload.packet
        return payload._replace(
            header=payload.header + word.to_bytes(width),
            header_worth=plan.worth.item(entry),
            pilots=planner.pilots(next(iter(payload.pauses), payload.packet.symbols)),
            extra_macs=macs,
            repeats=planner.repeats,
            wait_s=self._picture_wait_s,
        )

    def open_edge(self, device: str) -> None:
        super().open_edge(device)
        self._label.open_edge(device)

    def _read_labels(self, arrivals: Arrivals) -> list[Verdict]:
        """Lengths that are not told are found as they are for features."""
        if repeated := self._repeated:
            return [self._read_attempts(repeated, frame) for frame in arrivals.frames]
        if arrivals.frames[0][0].delimited:
            return self._label.receive(arrivals)
        words = self.model.bundle.label_code.nested.words[self.window]
        scores, chances = match_prefixes(arrivals.over_noise(self.window), words, LENGTHS)
        shares = self.habits.weigh([self.node.index] * len(scores), scores)
        return list(map(Verdict, (shares[..., None] * chances).sum(1).argmax(1).tolist()))

    def _read_attempts(self, labels: attempts.Labels, frame: list[Segment]) -> Verdict:
        scores, chances = labels.read(frame, attempts.each_attempt(frame, self.window))
        return labels.verdict(self.habits.weigh([self.node.index], scores[None])[0] @ chances)

    def receive(self, arrivals: Arrivals) -> list[Verdict]:
        bare = [frame for frame in arrivals.frames if not frame[0].header]
        labels, verdicts = iter(self._read_labels(Arrivals(bare)) if bare else ()), []
        for frame in arrivals.frames:
            if not (header := frame[0].header):
                verdicts.append(next(labels))
                continue
            word, file = int.from_bytes(header[1:]), frame[-1].packet
            pending = (file, header[0] & 7, word) if file else None
            verdicts.append(Verdict(word // len(LEVELS), more=not file, pending=pending))
        return verdicts

    def conclude(self, pending: list[tuple[bytes, int, int]]) -> list[Verdict]:
        pictures, macs = self._expand([(file, tag) for file, tag, _ in pending])
        told = np.zeros((len(pending), len(self.model.bundle.classes), len(LEVELS)))
        labels, levels = np.divmod([word for *_, word in pending], len(LEVELS))
        told[np.arange(len(told)), labels, levels] = 1
        quality = np.log([len(file) for file, *_ in pending])
        chances = self._route.fuse(self.networks.classify(pictures), told, quality)
        return [
            Verdict(guess, picture=picture, edge_macs=macs + self.operations("edge"))
            for guess, picture in zip(chances.argmax(1).tolist(), pictures, strict=True)
        ]
