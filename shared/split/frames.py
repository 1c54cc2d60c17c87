"""Write and read a `split` frame, which has no pilots and no header.

A short frame is the label code's word for the sensor's class. In a long one that word also tells
the sensor's doubt, and gives the edge the carrier's phase. The frame's power gives the gain's size.

Received symbols are divided by the noise's deviation, as in `shared.codebook`.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from shared.codebook import Codebook
from shared.label_code import LabelCode
from shared.signals import LENGTHS, Floats, Symbols, from_db
from shared.split.habits import match_prefixes
from shared.split.layout import EVIDENCE, Layout

# The confidence that each level of doubt stands for, and the borders between the levels.
LEVELS, _BORDERS = np.array([0.48, 0.73, 0.92, 0.99]), (0.6, 0.85, 0.97)
# The SNRs over which each guess at a frame's length is summed.
_SNR_STEP_DB = 0.5
_SNRS = from_db(np.arange(-20, 60, _SNR_STEP_DB))

# From log likelihoods to chances, both `[frames, lengths]`.
Weigh = Callable[[Floats], Floats]


def softmax(logits: Floats) -> Floats:
    """Along the last axis."""
    odds = np.exp(logits - logits.max(-1, keepdims=True))
    return np.asarray(odds / odds.sum(-1, keepdims=True))


def level_of(confidence: Floats) -> NDArray[np.int64]:
    """Indices into `LEVELS`."""
    return np.searchsorted(_BORDERS, confidence)


def class_chances(words: Floats) -> Floats:
    """Each class's chance, from those of the sensor's words, `[frames, classes, levels]`."""
    rest = (1 - LEVELS) / (words.shape[1] - 1)
    return np.asarray((words * (LEVELS - rest)).sum(2) + (words * rest).sum((1, 2))[:, None])


class Reading(NamedTuple):
    """The chances of the sensor's `words`, and each frame's `length` and linear `snr`."""

    words: Floats
    length: NDArray[np.int64]
    snr: Floats


class Framer:
    """For pictures of `size`, and the `code` of their classes.

    With `nested`, every length is a prefix of the longest, so that a frame can go in rounds. That
    rules out the label code's longer words.
    """

    def __init__(self, size: int, code: LabelCode, nested: bool = False) -> None:
        words = code.nested.words[LENGTHS[-1]]
        self.layout, self._classes = Layout(size), len(words)
        # The level turns a quarter of the symbols by right angles, which costs the class little.
        plain = words.repeat(len(LEVELS), axis=0)
        turns = np.arange(len(plain))[:, None] % len(LEVELS) * (np.arange(EVIDENCE[-1]) % 16 >= 12)
        self.words = (plain[:, : EVIDENCE[-1]] * 1j**turns).astype(np.complex64)
        limit = EVIDENCE[0] + 1 if nested else self.layout.lengths[0]
        self.short = [length for length in LENGTHS if length < limit]
        self.lengths = [*self.short, *self.layout.lengths]
        self._short = Codebook.nested(self.words if nested else plain, self.short)
        self._openings = self.words if nested else words
        self._long = Codebook.nested(self.words, sorted(set(EVIDENCE)))

    def write(self, length: int, label: int, level: int, maps: Floats | None = None) -> Symbols:
        """One frame. A length that is not `short` needs the encoder's `maps`."""
        word = label * len(LEVELS) + level
        if maps is None:
            return np.asarray(self._short.words[length][word])
        frame = np.empty(self.lengths[-1], np.complex64)
        frame[self.layout.evidence] = self.words[word]
        frame[self.layout.features] = (maps[::2] + 1j * maps[1::2])[~self.layout.gaps]
        return frame[:length]

    def read(
        self, received: Symbols, told: NDArray[np.int64], weigh: Weigh | None = None
    ) -> Reading:
        """Frames `[frames, longest length]`, and their lengths, or 0 where it must be found.

        `weigh` is given the frames that are not told. By default all lengths are as likely.
        """
        length, layout, blind = told.copy(), self.layout, told == 0
        words, snr = np.empty((len(told), len(self.words))), np.empty(len(told))
        if blind.any():
            length[blind], guessed = self._find(received[blind], weigh or softmax)
        if (rows := length <= self.short[-1]).any():
            decision = self._short.decode(received[rows, : self.short[-1]], length[rows])
            words[rows], snr[rows] = decision.chances, decision.snr
        if (rows := length > self.short[-1]).any():
            counts = np.searchsorted(layout.evidence, length[rows])
            words[rows] = self._long.decode(received[rows][:, layout.evidence], counts).chances
            energies = _power(received[rows]).cumsum(1)[np.arange(len(counts)), length[rows] - 1]
            snr[rows] = np.maximum(energies / length[rows] - 1, _SNRS[0])
        if blind.any():
            words[blind] = guessed
        return Reading(words.reshape(len(told), self._classes, -1), length, snr)

    def _find(self, received: Symbols, weigh: Weigh) -> tuple[NDArray[np.int64], Floats]:
        """The likeliest lengths, and the words' chances over all. Features count as Gaussian."""
        layout, counts = self.layout, sorted(set(EVIDENCE))
        short, openings = match_prefixes(received, self._openings, self.short)
        evidence = received[:, layout.evidence]
        long = {count: self._long.decode(evidence, count) for count in counts}
        energies, scores = _power(received[:, layout.features]).cumsum(1), [short]
        for length, count in zip(layout.lengths, EVIDENCE, strict=True):
            values, (own, *_, snr) = length - count, long[count]
            rest = energies[:, values - 1, None] * _SNRS / (1 + _SNRS) - values * np.log1p(_SNRS)
            scores.append(_score(snr, count, rest) - np.log(len(self.words) * own.max(1)))
        chances = weigh(np.column_stack(scores))
        shorts, longs = np.split(chances, [len(self.short)], axis=1)
        levels = len(self.words) // len(self._openings)
        words = (shorts[..., None] * openings).sum(1).repeat(levels, axis=1) / levels
        for share, count in zip(longs.T, EVIDENCE, strict=True):
            words += share[:, None] * long[count].chances
        return np.take(self.lengths, chances.argmax(1)), words

    def equalise(
        self, received: Symbols, words: Floats, ends: Sequence[int], correlation: Floats
    ) -> tuple[Floats, Floats]:
        """The decoder's maps, and each increment's linear SNR, for one frame with features.

        Its rounds stop at `ends`, and `correlation`, `[rounds, rounds]`, is between their gains.
        A round with no evidence of its own takes its phase from the others.
        """
        layout, sizes = self.layout, np.diff([0, *ends])
        starts, matched = np.subtract(ends, sizes), np.zeros_like(received)
        matched[layout.evidence] = received[layout.evidence] * self.words[words.argmax()].conj()
        phases = np.angle(correlation @ np.add.reduceat(matched[: ends[-1]], starts))
        power = np.add.reduceat(_power(received[: ends[-1]]), starts) / sizes
        snr = np.zeros(len(received), np.float32)
        snr[: ends[-1]] = np.maximum(power - 1, _SNRS[0]).repeat(sizes)
        symbols = np.zeros_like(received)
        symbols[: ends[-1]] = np.exp(-1j * phases).repeat(sizes) / np.sqrt(snr[: ends[-1]])
        planes = np.zeros(layout.gaps.shape, np.complex64)
        planes[~layout.gaps] = (symbols * received)[layout.features]
        maps = np.stack([planes.real, planes.imag], axis=1).reshape(-1, *planes.shape[1:])
        return maps, snr[np.subtract(layout.lengths, 1)]


def _power(symbols: Symbols) -> Floats:
    return np.asarray(np.square(symbols.real, dtype=float) + np.square(symbols.imag, dtype=float))


def _score(snr: Floats, symbols: int, rest: Floats) -> Floats:
    """A log likelihood against noise alone, `[frames]`, summed over `_SNRS`.

    The best word spans `symbols`, and showed `snr` to a `Codebook`. `rest` is for the others.
    """
    match, energy = snr[:, None].astype(float) * symbols + 1, symbols * _SNRS
    # The prior is `dA / (1 + A)` for the word's energy `A`, as in a `Codebook`.
    prior = np.log(energy / (1 + energy) * _SNR_STEP_DB * np.log(10) / 10)
    terms = match * energy / (1 + energy) - np.log1p(energy) + rest + prior
    best = terms.max(1)
    return np.asarray(best + np.log(np.exp(np.maximum(terms - best[:, None], -40)).sum(1)))
