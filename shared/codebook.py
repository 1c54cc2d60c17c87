"""Decode a short code with no pilots and no header, by summing over what the edge does not know.

Received symbols are divided by the noise's deviation, so that `y = g c + n`, with `n ~ CN(0, 1)`
and `|g|^2` the SINR. All that `n` symbols say about a codeword `c` is its match,
`t = |c^H y|^2 / |c|^2`. If `g` is circular Gaussian and the frame's mean energy is `A`, the
likelihood is `exp(t A / (1 + A)) / (1 + A)`. Over a prior `dA / (1 + A)`, which favours no scale,
that sums to `(e^t - 1) / t`. The receiver uses `e^t / (2 + t)`, which has the same slope at both
ends. If the length is unknown too, every length is as likely as another.

A frame's result does not depend on the frames that are decoded with it.
"""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from itertools import pairwise
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from shared.signals import Floats, Symbols

# Matrix kernels round differently for each shape, so every product is of this many frames.
_BLOCK = 16
# Frames are decoded a few at a time, so that their matches stay in the processor's cache.
_MATCHES_AT_ONCE = 2**18


class Decision(NamedTuple):
    """Class `chances`, `[frames, classes]`, and three numbers for each frame.

    `headroom` is the accuracy that more symbols could add. `length` is the likeliest, if it was not
    told. `snr` is the linear SINR that the frame seems to have met. It is noisy, and reads high
    where the frame was too weak to decode.
    """

    chances: Floats
    headroom: Floats
    length: NDArray[np.int64]
    snr: Floats


def odds(matches: Any, best: Any, scatter: Any, xp: Any = np) -> Any:
    """Likelihoods, up to a factor for each frame, given the `best` of its `matches`.

    `xp` is NumPy or torch, so that training and the edge share this law.
    """
    return _tempered(matches, best, scatter, xp) / (2 + matches)


def _tempered(evidence: Any, best: Any, scatter: Any, xp: Any = np) -> Any:
    # The floor keeps subnormal floats, which are very slow, out of later products.
    return xp.exp(((evidence - best) / (1 + scatter * best)).clip(-40, 0))


class Codebook:
    """A receiver for `words`, which holds the candidates `[words, length]` at each length.

    Word `k` is sent with chance `prior[k]`, and stands for the class chances `mixes[k]`. What is
    really sent may stray from a word by a share `scatter` of its power, which bounds the useful
    energy. By default each word is one class, and all are equally likely.
    """

    def __init__(
        self,
        words: Mapping[int, Symbols],
        mixes: Floats | None = None,
        prior: Floats | None = None,
        scatter: float = 0.0,
    ) -> None:
        self.words, self.lengths = words, sorted(words)
        count = len(words[self.lengths[0]])
        self._mixes = mixes = np.eye(count, dtype=np.float32) if mixes is None else mixes
        self._prior = np.ones(count, np.float32) if prior is None else prior.astype(np.float32)
        self._scatter = np.float32(scatter)
        # Sums over words: each class, the accuracy if the word were known, and the total.
        sums = np.column_stack([mixes, mixes.max(1), np.ones(count)])
        self._sums = (sums.T * self._prior).astype(np.float32)
        self._filters = {length: _filters(words[length]) for length in self.lengths}
        self._rounds = lru_cache(64)(self._round_filters)

    @classmethod
    def nested(cls, words: Symbols, lengths: Sequence[int], **meanings: Any) -> Self:
        """For a code whose words at each of `lengths` are the prefixes of `words`."""
        return cls({length: words[:, :length] for length in lengths}, **meanings)

    @classmethod
    def from_tensors(
        cls, tensors: Mapping[str, NDArray[Any]], lengths: Sequence[int], classes: int
    ) -> Self:
        """The nested code that gave these `tensors`."""
        prior, scatter = tensors["prior"], tensors["scatter"]
        words = tensors["words"].view(np.complex64).reshape(len(prior), lengths[-1])
        mixes = tensors["mixes"].reshape(len(prior), classes)
        return cls.nested(words, lengths, mixes=mixes, prior=prior, scatter=scatter)

    def tensors(self) -> dict[str, NDArray[Any]]:
        """A nested code, as a bundle stores it."""
        words, scatter = self.words[self.lengths[-1]].view(np.float32), np.array(self._scatter)
        return {"words": words, "mixes": self._mixes, "prior": self._prior, "scatter": scatter}

    def decode(self, received: Symbols, lengths: ArrayLike | None = None) -> Decision:
        """Decode frames `[frames, width]` that each came in one piece.

        With `lengths`, one for all or one for each, whatever lies beyond them is ignored. Without,
        each row must run on with noise alone, and its length is any of the code's that fits.
        """
        if lengths is None:
            return self._decode(received, [n for n in self.lengths if n <= received.shape[1]])
        told = np.broadcast_to(lengths, len(received))
        return self._decode(received, np.unique(told).tolist(), told)

    def _decode(
        self, received: Symbols, lengths: list[int], told: NDArray[Any] | None = None
    ) -> Decision:
        frames, count = len(received), len(self._prior)
        step = _BLOCK * max(1, _MATCHES_AT_ONCE // (_BLOCK * count * len(lengths)))
        if frames > step:
            parts = [
                self._decode(received[rows], lengths, None if told is None else told[rows])
                for rows in (slice(start, start + step) for start in range(0, frames, step))
            ]
            return Decision(*map(np.concatenate, zip(*parts, strict=True)))

        symbols = np.ascontiguousarray(received[:, : lengths[-1]], dtype=np.complex64)
        columns = _padded(symbols.view(np.float32).T)
        parts_squared = np.empty((len(lengths), 2 * count, columns.shape[1]), np.float32)
        blocks = _blocks(columns)
        for out, length in zip(_blocks(parts_squared), lengths, strict=True):
            np.matmul(self._filters[length], blocks[:, : 2 * length], out=out)
        parts_squared *= parts_squared
        matches = parts_squared[:, :count] + parts_squared[:, count:]
        if told is not None and len(lengths) > 1:
            own = matches[np.searchsorted(lengths, told), :, np.arange(frames)]
            matches = _padded(own.T)[None]
        peaks = matches.max(1)
        best = peaks.max(0)
        chances, headroom = self._mix(odds(matches, best, self._scatter).sum(0), frames)
        found = np.array(lengths)[peaks.argmax(0)[:frames]] if told is None else told
        return Decision(chances, headroom, found, np.maximum(best[:frames] - 1, 0) / found)

    def decode_rounds(
        self,
        received: Symbols,
        ends: Sequence[int],
        correlation: ArrayLike = 1.0,
        mean_snr: ArrayLike | None = None,
        steady_share: ArrayLike = 0.0,
    ) -> Decision:
        """Decode frames `[frames, width]` whose rounds stop at `ends`, each with its own gain.

        `correlation` is between the rounds' gains, as `[rounds, rounds]` or one for each frame.
        `mean_snr`, which broadcasts to `[frames, rounds]`, is what the edge expects of the link,
        and `steady_share`, for each frame or all, is the part of that which does not fade. The
        gains are then Rician, with an unknown common phase, and the likelihood is exact.

        Without `mean_snr` a frame goes by its own power. It is decided about as well, but its
        chances are too bold on a weak link, since one frame cannot tell a signal from lucky noise.
        """
        frames, bounds = len(received), (0, *ends)
        symbols, (sizes, filters) = received[:, : ends[-1]].astype(complex), self._rounds(bounds)
        power = (symbols.real**2 + symbols.imag**2).sum(1) / ends[-1] - 1
        matched = np.concatenate(
            [symbols[:, None, start:end] @ filters[start:end] for start, end in pairwise(bounds)], 1
        )

        if mean_snr is None:
            mean_snr = np.maximum(power, 10 / ends[-1])[:, None]
        size = np.sqrt(np.multiply(mean_snr, sizes, out=np.empty((frames, len(ends)))))
        steady = np.asarray(steady_share).reshape(-1, 1, 1)
        fading = size[:, :, None] * (np.asarray(correlation) - steady) * size[:, None]
        rest = (np.linalg.inv(np.eye(len(ends)) + fading) @ matched.view(float)).view(complex)
        evidence = (matched.conj() * (matched - rest)).real.sum(1)
        evidence += _log_bessel(2 * np.abs((np.sqrt(steady) * size[..., None] * rest).sum(1)))
        likelihoods = _tempered(evidence.T, evidence.max(1), self._scatter)
        chances, headroom = self._mix(_padded(likelihoods), frames)
        return Decision(chances, headroom, np.full(frames, ends[-1]), np.maximum(power, 0))

    def _round_filters(self, bounds: tuple[int, ...]) -> tuple[NDArray[Any], NDArray[Any]]:
        """Each round's size, and `[symbols, words]` that match each round by itself."""
        words, sizes = self.words[bounds[-1]], np.diff(bounds)
        norms = np.sqrt(np.add.reduceat(np.abs(words) ** 2, bounds[:-1], axis=1))
        return sizes, (words.conj() / norms.repeat(sizes, axis=1)).T.astype(complex)

    def _mix(self, likelihoods: Floats, frames: int) -> tuple[Floats, Floats]:
        """Likelihoods `[words, padded frames]` to class chances and headroom."""
        sums = np.empty((len(self._sums), likelihoods.shape[1]), np.float32)
        np.matmul(self._sums, _blocks(likelihoods), out=_blocks(sums))
        shares = sums[:-1, :frames] / sums[-1, :frames]
        return shares[:-1].T, np.maximum(shares[-1] - shares[:-1].max(0), 0)


def _filters(words: Symbols) -> Floats:
    """`[2 words, 2 length]`: from symbols' real and imaginary parts to those of `c^H y / |c|`."""
    unit = (words / np.linalg.norm(words, axis=1, keepdims=True)).astype(np.complex64)
    return np.concatenate([unit, unit * np.complex64(1j)]).view(np.float32)


def _padded(columns: Floats) -> Floats:
    """A copy of `[rows, frames]`, with zeros up to a whole number of blocks."""
    rows, frames = columns.shape
    padded = np.zeros((rows, frames + -frames % _BLOCK), np.float32)
    padded[:, :frames] = columns
    return padded


def _blocks(columns: Floats) -> Floats:
    """A view of `[..., rows, padded frames]` as `[..., blocks, rows, _BLOCK]`."""
    return columns.reshape(*columns.shape[:-1], -1, _BLOCK).swapaxes(-2, -3)


def _log_bessel(x: Floats) -> Floats:
    """`log I0(x)` within 0.1, as the integral of Amos's bound on `I1 / I0`."""
    root = np.sqrt(x * x + 2.25)
    return np.asarray(root - 1.5 - np.log((root + 0.5) / 2) / 2)
