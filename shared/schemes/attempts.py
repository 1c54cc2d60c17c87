"""Frames that are sent again until the edge acknowledges them, and both ends of such a label."""

from functools import cache, lru_cache

import numpy as np

from shared.belief import fade_law
from shared.config.schema.node import Node
from shared.label_code import LabelCode
from shared.randomness import complex_normal, stream
from shared.schemes.arrivals import Arrivals, gain_correlation
from shared.schemes.base import Payload, Verdict
from shared.signals import LENGTHS, Floats, Symbols, from_db
from shared.split.combining import Matcher, over_words
from shared.split.pace import MOST_ATTEMPTS, PATHS, Pace, answer_uses
from shared.wire import Segment

# The edge asks for a label again while its chance of being misread is above this, at the least.
LEAST_DOUBT = 0.002
# Longer words than bring this energy would seldom be sent twice, and gain nothing from attempts.
MOST_ENERGY = 64


def repeated(symbols: Symbols, attempts: int, wait_s: float = 0.0) -> Payload:
    """`symbols`, as often as the edge asks."""
    size = len(symbols)
    pauses = range(size, size * attempts, size)
    return Payload(np.tile(symbols, attempts), pauses=pauses, repeats=attempts > 1, wait_s=wait_s)


def each_attempt(frame: list[Segment], width: int) -> Symbols:
    """What arrived, over the noise's deviation: `[attempts, width]`."""
    return Arrivals([[segment] for segment in frame]).over_noise(width)


class Labels:
    """Both ends of one node's labels. `clean` is the accuracy of the classifier behind them."""

    def __init__(self, node: Node, code: LabelCode, pace: Pace, clean: float) -> None:
        self._node, self._code, self._pace = node, code, pace
        self._words = code.nested.words[LENGTHS[-1]]
        self._matcher = _matcher(code)
        # A target below the classifier's accuracy leaves room for labels that are misread.
        self._doubt = max(LEAST_DOUBT, clean - node.policy.target_accuracy)
        self._outlook = cache(self._new_outlook)

    def forecast(self, confidence: Floats, means_db: Floats) -> tuple[Floats, Floats]:
        """The chance of a right answer and the mean channel uses, each `[frames, LENGTHS]`."""
        arrival, uses = np.array(list(map(self._outlook, means_db.tolist()))).swapaxes(0, 1)
        return self._code.accuracy(arrival, confidence[:, None]), uses

    def _new_outlook(self, mean_db: float) -> tuple[Floats, Floats]:
        if self._pace.attempts == 1:
            return fade_law(mean_db, 0.0) @ self._code.arrival(True), np.array(LENGTHS, float)
        arrival, sent = _try_labels(self._code, self._pace, self._doubt, mean_db)
        return arrival, sent * np.add(LENGTHS, answer_uses(self._node, mean_db))

    def payload(self, label: int, column: int, wait_s: float = 0.0) -> Payload:
        """`column` is one of the forecast's."""
        return repeated(self._words[label, : LENGTHS[column]], self._pace.attempts, wait_s)

    def read(self, frame: list[Segment], received: Symbols) -> tuple[Floats, Floats]:
        """Each length's log likelihood, and the classes' chances given it, from `each_attempt`."""
        mean_snr = 1 / frame[-1].noise_variance
        return over_words(self._matcher(received, gain_correlation(frame), mean_snr))

    def verdict(self, chances: Floats) -> Verdict:
        """From each class's chance of having been sent."""
        return Verdict(int(chances.argmax()), bool(1 - chances.max() > self._doubt), snr=0.0)


@lru_cache(maxsize=4)
def _matcher(code: LabelCode) -> Matcher:
    return Matcher(code.nested.words[LENGTHS[-1]], LENGTHS)


@cache
def _noise() -> Symbols:
    shape = PATHS, MOST_ATTEMPTS, LENGTHS[-1]
    return complex_normal(stream(0, "labels"), np.arange(np.prod(shape))).reshape(shape)


@lru_cache(maxsize=1024)
def _try_labels(code: LabelCode, pace: Pace, doubt: float, mean_db: float) -> tuple[Floats, Floats]:
    """By simulation, for each of `LENGTHS`: the chance that a label arrives, and its attempts."""
    words, snr, correlation = code.nested.words[LENGTHS[-1]], from_db(mean_db), pace.correlation
    gains, labels = (snr**0.5 * pace.gains()).astype(np.complex64), np.arange(PATHS) % len(words)
    arrival, sent = np.zeros(len(LENGTHS)), np.ones(len(LENGTHS))
    for column, length in enumerate(LENGTHS):
        if length * snr > MOST_ENERGY and column > 2:
            break
        match, right, counts = Matcher(words, [length]), np.zeros(PATHS), np.zeros(PATHS)
        going = np.arange(PATHS)
        for count in range(1, pace.attempts + 1):
            signal = gains[going, :count, None] * words[labels[going], None, :length]
            received = signal + _noise()[going, :count, :length]
            scores = match(received, correlation[:count, :count], float(snr))
            chances = over_words(scores[:, 0])[1]
            right[going], counts[going] = chances.argmax(1) == labels[going], count
            if not len(going := going[1 - chances.max(1) > doubt]):
                break
        arrival[column], sent[column] = right.mean(), counts.mean()
    return arrival, sent
