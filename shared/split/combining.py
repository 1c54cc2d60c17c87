"""How the edge adds up attempts at one frame, and finds what kind of frame they hold."""

from collections.abc import Sequence

import numpy as np

from shared.signals import Floats, Symbols, from_db
from shared.split.frames import Framer
from shared.split.layout import EVIDENCE

# The powers of a Rayleigh gain, in equal steps of dB, and the log of each step's chance.
_FADES = from_db(np.arange(-30, 12, 0.5))
_LOG_PRIOR = np.log(_FADES * np.exp(-_FADES) / (_FADES * np.exp(-_FADES)).mean())


class Matcher:
    """Log likelihoods against noise alone, if each attempt began with the same one of `words`.

    The gains count as circular Gaussian. Along each of their independent directions, a word of mean
    energy `A` and match `t` then adds `t A / (1 + A) - log(1 + A)`, as in `shared.codebook`.
    """

    def __init__(self, words: Symbols, lengths: Sequence[int]) -> None:
        self._lengths = np.array(lengths)[:, None]
        within = np.arange(lengths[-1])[:, None, None] < self._lengths
        filters = within * words.T[: lengths[-1], None].conj() / np.sqrt(self._lengths)
        self._filters = filters.reshape(lengths[-1], -1).astype(np.complex64)

    def __call__(self, received: Symbols, correlation: Floats, mean_snr: float) -> Floats:
        """`[..., attempts, symbols]` to `[..., lengths, words]`."""
        powers, shapes = np.linalg.eigh(correlation)
        sums = shapes.T @ (received[..., : len(self._filters)] @ self._filters)
        matches = (sums.real**2 + sums.imag**2).reshape(*sums.shape[:-1], len(self._lengths), -1)
        energy = mean_snr * powers.clip(0)[:, None, None] * self._lengths
        return np.asarray((matches * (energy / (1 + energy)) - np.log1p(energy)).sum(-3))


def over_words(scores: Floats) -> tuple[Floats, Floats]:
    """Log likelihoods `[..., words]` to that of any word, and to each one's chance."""
    best = scores.max(-1, keepdims=True)
    total = (odds := np.exp(np.maximum(scores - best, -40))).sum(-1, keepdims=True)
    return (best + np.log(total / scores.shape[-1]))[..., 0], odds / total


class Finder:
    """Tells whether attempts hold features, and how many."""

    def __init__(self, framer: Framer) -> None:
        self._layout, counts = framer.layout, sorted(set(EVIDENCE))
        self._matcher, self._rows = Matcher(framer.words, counts), np.searchsorted(counts, EVIDENCE)

    def __call__(self, received: Symbols, correlation: Floats, mean_snr: float) -> Floats:
        """`[attempts, symbols]` to each prefix's log likelihood. Features count as Gaussian."""
        layout, snrs = self._layout, mean_snr * _FADES
        words = over_words(self._matcher(received[:, layout.evidence], correlation, mean_snr))[0]
        values = np.subtract(layout.lengths, EVIDENCE)
        energies = (np.abs(received[:, layout.features]).astype(float) ** 2).cumsum(1)
        each = energies[:, values - 1, None] * snrs / (1 + snrs) - values[:, None] * np.log1p(snrs)
        return np.asarray(words[self._rows] + over_words(each + _LOG_PRIOR)[0].sum(0))


def combine(received: Symbols, length: int) -> Symbols:
    """`[attempts, symbols]` to one frame whose SNR is the sum of theirs (maximal-ratio combining).

    The attempts are one frame times their gains, plus noise. So the gains lie along the main
    eigenvector of their covariance, which every symbol helps to find.
    """
    own = received[:, :length].astype(complex)
    gains = np.linalg.eigh(own @ own.conj().T)[1][:, -1]
    return np.asarray(gains.conj() @ received, np.complex64)
