"""Estimate the gain of each of a frame's segments, and undo it."""

from typing import NamedTuple

import numpy as np

from shared.schemes.base import Received
from shared.signals import equalise, fade_correlation, pilot_penalty
from shared.wire import Segment


class Equalised(NamedTuple):
    """`penalties` are as in `pilot_penalty`. `next_snr` is what another segment can expect."""

    segments: list[Received]
    penalties: list[float]
    next_snr: float


def equalise_frame(segments: list[Segment], scattered_share: float) -> Equalised:
    """A frame in one piece goes by its own pilots, as in a model's calibration."""
    first = segments[0]
    if first.pilots and (first.asks or len(segments) > 1):
        return _pool_pilots(segments, scattered_share)
    received = [_undo(segment, complex(*segment.gain), segment.pilots) for segment in segments]
    penalties = [pilot_penalty(len(part.symbols), part.pilots) for part in received]
    return Equalised(received, penalties, received[-1].snr)


def _pool_pilots(segments: list[Segment], scattered_share: float) -> Equalised:
    """The linear least-mean-square estimate of all the gains, from all the pilots.

    Rounds come close together, so they meet much the same fade, and each one's pilots sharpen the
    others' estimates. The prior also keeps a deep fade's noise from passing for a gain.
    """
    cycles, noise, pilots, lengths = np.array(
        [(s.fade_cycles, s.noise_variance, s.pilots, s.length) for s in segments]
    ).T
    prior = 1 - scattered_share * (1 - fade_correlation(cycles[:, None] - cycles))
    error = np.maximum(noise / pilots, 1e-9)  # of each segment's own estimate
    weights = np.linalg.solve(prior + np.diag(error), prior).T
    gains, left = weights @ [complex(*s.gain) for s in segments], weights * error
    worth = noise / left.diagonal()
    received = list(map(_undo, segments, gains.tolist(), worth.tolist()))
    # What error is left is shared by neighbouring segments, and adds up over all their symbols.
    # But those also bear witness to the gain, so it costs at most half the evidence.
    shared = np.maximum(left @ (lengths / noise), lengths / worth)
    penalties = np.maximum(1 + shared / (2 + shared), 1 + 1 / worth)
    return Equalised(received, penalties.tolist(), received[-1].snr + 1 / received[-1].pilots)


def _undo(segment: Segment, gain: complex, pilots: float) -> Received:
    symbols = np.frombuffer(segment.symbols, dtype="<c8")
    return Received(*equalise(symbols, gain, segment.noise_variance), pilots)
