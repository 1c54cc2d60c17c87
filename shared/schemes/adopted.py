"""The code of a user's own networks, which `ssac.adopt` has made into a bundle."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

import numpy as np

from shared.adopted import AdoptedModel, image_statistics
from shared.config.schema.node import Node
from shared.data.camera import Camera
from shared.schemes.base import Arrivals, Menu, Payload, Received, Scheme, Verdict
from shared.signals import Floats, Symbols, at_snr, from_db, to_db
from shared.wire import Grant

# A byte gives a power in steps of this, down from the highest.
STEP_DB = 0.2
USUAL_PILOTS = 8


def prenet_file(in_db: bool) -> str:
    """The graph that forecasts PSNR, or else accuracy."""
    return f"prenet-{'psnr' if in_db else 'accuracy'}.onnx"


class Adopted(Scheme):
    """A prefix of one network's code, or the whole code of one of several.

    Each round of a frame is sent at power 1, which would distort a code that was made as a whole.
    So a frame that may pause has in its header the power between each two lengths, a byte each.
    """

    per_node, forecasts_psnr = False, True

    def __init__(self, model: AdoptedModel, node: Node, spec: object = None) -> None:
        super().__init__(model, node)
        self._networks, self._design = model.networks, model.networks.design
        self.lengths, self.gives_pictures = model.bundle.lengths, self._design.rebuilds
        self._table = model.bundle.table_for(node.policy)
        asked = node.policy.must_pause or bool(getattr(node.policy, "edge", None))
        self.can_pause = asked and len(self._design.pairs) == 1
        self._least_macs = min(pair.encoder_macs for pair in self._design.pairs)
        encoders = (f"encoder-{pair}.onnx" for pair in range(len(self._design.pairs)))
        self.sensor_files = [*encoders, prenet_file(self._table.in_db)]
        self._trust, self._usual = np.array(self._design.trust), self.table(USUAL_PILOTS)

    @property
    def macs(self) -> int:
        return self._least_macs + self._design.prenet_macs * self.node.policy.varies

    def table(self, pilots: int) -> Floats:
        return self._table.with_pilots(pilots)

    def menu(self, camera: Camera, images: list[int], grants: list[Grant]) -> Menu:
        pixels = np.array(list(map(camera.workload.pixels, images)))
        estimates_db = np.array([grant.snr_estimate_db for grant in grants])
        prenet = self._networks.graph(prenet_file(self._table.in_db))
        (chances,) = prenet.padded(image_statistics(pixels))

        def take(lengths: Sequence[int]) -> list[Payload]:
            payloads = {}
            pairs = (self._design.pair_of(self.lengths.index(length)) for length in lengths)
            for pair, rows in _places(pairs).items():
                codes = self._networks.encode(pair, pixels[rows], estimates_db[rows])
                extra_macs = self._design.pairs[pair].encoder_macs - self._least_macs
                for row, code in zip(rows, codes, strict=True):
                    sent = code[: lengths[row]]
                    payloads[row] = Payload(sent, self._powers(sent), (), extra_macs)
            return [payloads[row] for row in range(len(lengths))]

        return Menu(chances, take)

    def _powers(self, code: Symbols) -> bytes:
        starts = [0, *(length for length in self.lengths if length < len(code))]
        if not self.can_pause or len(starts) == 1:
            return b""
        energies = np.add.reduceat(np.abs(code) ** 2, starts)
        powers_db = to_db(energies / np.diff([*starts, len(code)]))
        return bytes(np.minimum((powers_db.max() - powers_db) / STEP_DB, 255).round().astype("u1"))

    def _joined(self, rounds: list[Received], header: bytes) -> Symbols:
        """A frame's rounds, each at the power that it had within their prefix."""
        if len(rounds) == 1:
            return rounds[0].symbols
        stretches = np.diff([0, *self.lengths[: len(header)]])
        powers = from_db(-STEP_DB * np.array(list(header))).repeat(stretches)
        *shares, _ = np.split(powers, np.cumsum([len(each.symbols) for each in rounds]))
        mean = np.concatenate(shares).mean()
        parts = zip(rounds, shares, strict=True)
        return np.concatenate([r.symbols * float(np.sqrt(p.mean() / mean)) for r, p in parts])

    def receive(self, arrivals: Arrivals) -> list[Verdict]:
        headers = (frame[0].header for frame in arrivals.frames)
        symbols = list(map(self._joined, arrivals.each(), headers))
        snrs_db, verdicts = to_db(arrivals.mean_snr()), {}
        for length, rows in _places(map(len, symbols)).items():
            column = self.lengths.index(length)
            logits, pictures = self._networks.decode(
                column, np.array([symbols[row] for row in rows]), snrs_db[rows]
            )
            for place, row in enumerate(rows):
                own = None if logits is None else logits[place]
                verdicts[row] = Verdict(
                    None if own is None else int(own.argmax()),
                    False,
                    *self._outlook(column, snrs_db.item(row), own),
                    picture=None if pictures is None else pictures[place],
                )
        return [verdicts[row] for row in range(len(symbols))]

    def _outlook(
        self, column: int, snr_db: float, logits: Floats | None
    ) -> tuple[float | None, float]:
        """The verdict's confidence and headroom, which only a policy that pauses goes by."""
        if not self.can_pause:
            return None, 0.0
        if logits is None or self._table.in_db:
            by_length = at_snr(self._usual, snr_db)
            return by_length.item(column), float(by_length[column:].max() - by_length[column])
        offset, slope = at_snr(self._trust, snr_db)[column]
        sure = float(1 + np.tanh((offset + slope * logit_gap(logits)) / 2)) / 2
        return sure, 1 - sure


def logit_gap(logits: Floats) -> Floats:
    """How clearly the best class leads, from `[..., classes]`. The log tames a huge lead."""
    ranked = np.sort(logits)
    return np.asarray(np.log1p(ranked[..., -1] - ranked[..., -2]))


def _places(keys: Iterable[int]) -> dict[int, list[int]]:
    places = defaultdict(list)
    for place, key in enumerate(keys):
        places[key].append(place)
    return places
