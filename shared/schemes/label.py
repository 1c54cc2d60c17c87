"""Send only the label, as one of a set of points spread as far apart as they can be."""

from collections.abc import Sequence
from functools import cache

import numpy as np

from shared.config.schema import methods
from shared.config.schema.scenario import Node
from shared.data.camera import Camera
from shared.inference import SensorModel
from shared.randomness import complex_normal
from shared.schemes.base import Arrivals, Menu, Payload, Scheme, Verdict
from shared.signals import (
    LENGTHS,
    SNR_GRID_DB,
    Floats,
    Symbols,
    equalise,
    estimate_gain,
    from_db,
    pilot_count,
    propagate,
)
from shared.wire import Grant

DESIGN_STEPS = 400
TRIALS = 4000


@cache
def design(classes: int, ends: tuple[int, ...]) -> Symbols:
    """Codewords `[classes, ends[-1]]` that minimise the union bound on error, at each of `ends`.

    Each stretch between two ends has mean power 1. With one end and enough symbols, the result is
    the regular simplex, which is the best code there is.
    """
    code = (
        complex_normal(classes, np.arange(classes * ends[-1])).reshape(classes, -1).astype(complex)
    )
    starts, sizes = (0, *ends[:-1]), np.diff((0, *ends))
    for step in range(DESIGN_STEPS + 1):
        code /= np.sqrt(np.add.reduceat(np.abs(code) ** 2, starts, axis=1) / sizes).repeat(
            sizes, axis=1
        )
        push = np.zeros_like(code)
        for end in ends:
            prefix = code[:, :end]
            likeness = (prefix @ prefix.conj().T).real / end - 9 * np.eye(classes)
            nearest = likeness.max()
            weights = np.exp(4 * (likeness - nearest) / max(1 - nearest, 0.05))
            push[:, :end] += weights @ prefix / weights.sum(1).max()
        code -= 0.3 * (1 - step / DESIGN_STEPS) * push / np.sqrt(len(ends))
    return code.astype(np.complex64)


class LabelCode:
    """A code for each length, or with `nested` one code whose prefixes are all good."""

    def __init__(self, classes: int, nested: bool) -> None:
        self._classes, self._nested = classes, nested

    def codewords(self, length: int) -> Symbols:
        if self._nested:
            return design(self._classes, tuple(LENGTHS))[:, :length]
        return design(self._classes, (length,))

    def posterior(self, symbols: Symbols, snr: Floats) -> Floats:
        """The chance of each label, from one frame's equalised symbols and their linear SNRs."""
        evidence = -(np.abs(symbols - self.codewords(len(symbols))) ** 2 * snr).sum(1)
        odds = np.exp(evidence - evidence.max())
        return np.asarray(odds / odds.sum())

    def arrival_table(self, pilots: int) -> Floats:
        """The chance that the label arrives intact, as `[SNR_GRID_DB, LENGTHS]`, by simulation."""
        labels = np.arange(TRIALS) % self._classes
        table = np.empty((len(SNR_GRID_DB), len(LENGTHS)), dtype=np.float32)
        for column, length in enumerate(LENGTHS):
            code = self.codewords(length)
            noise = complex_normal(length, np.arange(TRIALS * (length + 1))).reshape(TRIALS, -1)
            # Correlating with the codewords is linear, so it is done once for all SNRs.
            signal, hiss = code[labels] @ code.conj().T, noise[:, 1:] @ code.conj().T
            for row, variance in enumerate(from_db(-SNR_GRID_DB).tolist()):
                gain = estimate_gain(variance, pilot_count(length, pilots), noise[:, :1])
                matches, _ = equalise(propagate(signal, 1.0, variance, hiss), gain, variance)
                table[row, column] = (matches.real.argmax(1) == labels).mean()
        return table

    def accuracy(self, arrival: Floats, clean_accuracy: float | Floats) -> Floats:
        """A wrong label that arrives wrongly is now and then right."""
        luck = (1 - clean_accuracy) / (self._classes - 1)
        return arrival * clean_accuracy + (1 - arrival) * luck


class Label(Scheme):
    """The clean classifier's label. Its confidence stands in for Pre-Net."""

    lengths, per_node = LENGTHS, False

    def __init__(self, model: SensorModel, node: Node, spec: methods.Label) -> None:
        super().__init__(model, node)
        self._code = LabelCode(len(model.bundle.classes), nested=node.policy.pauses)
        self._arrival, self._clean = (
            cache(self._code.arrival_table),
            model.bundle.table.clean_accuracy,
        )

    @property
    def macs(self) -> int:
        return self.model.bundle.manifest.backbone_macs

    def table(self, pilots: int) -> Floats:
        return self._code.accuracy(self._arrival(pilots), self._clean)

    def menu(self, camera: Camera, images: list[int], grants: list[Grant]) -> Menu:
        chances = np.array([self.model.classify(image) for image in camera.features(images)])

        def take(lengths: Sequence[int]) -> list[Payload]:
            sent = zip(lengths, chances.argmax(1), strict=True)
            return [Payload(self._code.codewords(length)[label]) for length, label in sent]

        return Menu(self._code.accuracy(self._arrival(0), chances.max(1)[:, None, None]), take)

    def receive(self, arrivals: Arrivals) -> list[Verdict]:
        verdicts, padded = [], arrivals.padded(len(arrivals.frames), LENGTHS[-1])
        for symbols, snr, length in zip(*padded, arrivals.lengths.tolist(), strict=True):
            posterior = self._code.posterior(symbols[:length], snr[:length].astype(float))
            sure = float(self._code.accuracy(posterior.max(), self._clean))
            verdicts.append(Verdict(int(posterior.argmax()), False, sure, self._clean - sure))
        return verdicts
