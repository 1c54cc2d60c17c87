"""The receive chain: estimate the gain of each segment that has arrived, and undo it."""

from functools import cached_property
from itertools import chain, pairwise
from typing import NamedTuple

import numpy as np

from shared.columns import Columns
from shared.signals import Floats, Symbols, equalise, fade_correlation, pilot_penalty
from shared.wire import SYMBOL_BYTES, Segment


class Received(NamedTuple):
    """One equalised segment, its linear SNR, and the pilots behind both (0 if they are exact).

    Pilots of the frame's other segments count too, for as much as their fades are alike.
    """

    symbols: Symbols
    snr: float
    pilots: float


class _Equalised(NamedTuple):
    symbols: Symbols  # of all segments, end to end
    snr: Floats  # this and the rest have a value for each segment
    pilots: Floats
    penalties: Floats
    next_snr: Floats


class Arrivals:
    """A batch of frames, each with all of its segments so far."""

    def __init__(self, frames: list[list[Segment]]) -> None:
        self.frames = frames
        self._segments = Columns.of(Segment, chain.from_iterable(frames))
        self._sizes = np.array(list(map(len, self._segments["symbols"]))) // SYMBOL_BYTES
        self._firsts = np.array([0, *map(len, frames)]).cumsum()
        self.lengths = np.add.reduceat(self._sizes, self._firsts[:-1])

    @cached_property
    def _equalised(self) -> _Equalised:
        """A frame in one piece goes by its own pilots, as in a model's calibration."""
        segments = self._segments
        gains = segments.array("gain_real") + 1j * segments.array("gain_imag")
        pilots, noise = segments.array("pilots"), segments.array("noise_variance")
        penalties, doubt = pilot_penalty(self._sizes, pilots), np.zeros(len(segments))
        for frame, start in zip(self.frames, self._firsts.tolist(), strict=False):
            if frame[0].pilots and (frame[0].asks or len(frame) > 1):
                own = slice(start, start + len(frame))
                gains[own], pilots[own], penalties[own] = _pool_pilots(frame, gains[own])
                doubt[own] = 1 / pilots[own]
        factors, snr = equalise(np.complex64(1), gains, noise)
        received = np.frombuffer(b"".join(segments["symbols"]), dtype="<c8")
        symbols = received * factors.astype(np.complex64).repeat(self._sizes)
        return _Equalised(symbols, snr, pilots, penalties, snr + doubt)

    def each(self) -> list[list[Received]]:
        """Each frame's equalised segments."""
        symbols, snr, pilots, *_ = self._equalised
        parts = np.split(symbols, self._sizes.cumsum()[:-1])
        received = list(map(Received, parts, snr.tolist(), pilots.tolist()))
        return [received[start:end] for start, end in pairwise(self._firsts.tolist())]

    def padded(self, rows: int, width: int) -> tuple[Symbols, Floats]:
        """Equalised symbols and their linear SNRs, as `[rows, width]`, with 0 where none came.

        The SNR is less what the gain's estimate owes to noise.
        """
        equalised, came = self._equalised, np.arange(width) < self.lengths[:, None]
        symbols, snr = np.zeros((rows, width), np.complex64), np.zeros((rows, width), np.float32)
        symbols[: len(came)][came] = equalised.symbols
        snr[: len(came)][came] = (equalised.snr / equalised.penalties).repeat(self._sizes)
        return symbols, snr

    def over_noise(self, width: int) -> Symbols:
        """Symbols as they came, over the noise's deviation: `[frames, width]`, 0 where none did."""
        received = np.frombuffer(b"".join(self._segments["symbols"]), dtype="<c8")
        scales = (self._segments.array("noise_variance") ** -0.5).astype(np.float32)
        scaled = received.view(np.float32) * scales.repeat(2 * self._sizes)
        if (self.lengths == width).all():
            return np.reshape(scaled.view(np.complex64), (-1, width))
        symbols = np.zeros((len(self.frames), width), np.complex64)
        symbols[np.arange(width) < self.lengths[:, None]] = scaled.view(np.complex64)
        return symbols

    def mean_snr(self) -> Floats:
        """Each frame's linear SNR, over all its symbols."""
        energies = np.add.reduceat(self._equalised.snr * self._sizes, self._firsts[:-1])
        return np.asarray(energies / self.lengths)

    def next_snr(self) -> Floats:
        """The linear SNR that each frame's next segment can expect."""
        return np.asarray(self._equalised.next_snr[self._firsts[1:] - 1])


def gain_correlation(segments: list[Segment]) -> Floats:
    """`[segments, segments]`: how alike the gains of one frame's rounds are."""
    if len(segments) == 1 or not segments[0].scattered_share:
        return np.ones((len(segments),) * 2)
    cycles = np.array([segment.fade_cycles for segment in segments])
    return 1 - segments[0].scattered_share * (1 - fade_correlation(cycles[:, None] - cycles))


def _pool_pilots(segments: list[Segment], gains: Symbols) -> tuple[Symbols, Floats, Floats]:
    """The linear least-mean-square estimate of all the gains, its worth in pilots, and penalties.

    Rounds come close together, so they meet much the same fade, and each one's pilots sharpen the
    others' estimates. The prior also keeps a deep fade's noise from passing for a gain.
    """
    noise, pilots, lengths = np.array(
        [(s.noise_variance, s.pilots, len(s.symbols) // SYMBOL_BYTES) for s in segments]
    ).T
    prior = gain_correlation(segments)
    error = np.maximum(noise / pilots, 1e-9)  # of each segment's own estimate
    weights = np.linalg.solve(prior + np.diag(error), prior).T
    left = weights * error
    worth = noise / left.diagonal()
    # What error is left is shared by neighbouring segments, and adds up over all their symbols.
    # But those also bear witness to the gain, so it costs at most half the evidence.
    shared = np.maximum(left @ (lengths / noise), lengths / worth)
    return weights @ gains, worth, np.maximum(1 + shared / (2 + shared), 1 + 1 / worth)
