"""Apply fading and noise to what was sent, for a whole batch of segments at once."""

from typing import NamedTuple

import numpy as np

from shared.randomness import branch, complex_normal
from shared.signals import estimate_gain, propagate
from shared.wire import MAX_FRAME_SYMBOLS, SYMBOL_BYTES, Segment


class Sent(NamedTuple):
    node: int
    frame: int
    symbols: bytes
    offset: int  # of the first symbol, within its frame
    noise_key: int
    gain: complex
    noise_variance: float
    pilots: int
    header: bytes
    asks: bool


def receive(batch: list[Sent]) -> list[Segment]:
    """Noise depends only on the node's key, the frame, and the symbol's place in that frame."""
    if not batch:
        return []
    _, frames, payloads, offsets, noise_keys, gains, variances, pilots, _, _ = zip(
        *batch, strict=True
    )
    lengths = np.array([len(payload) // SYMBOL_BYTES for payload in payloads])
    ends = lengths.cumsum()
    keys = branch(np.array(noise_keys, dtype=np.uint64), frames)
    places = np.arange(ends[-1]) + np.repeat(offsets - (ends - lengths), lengths)
    received = propagate(
        np.frombuffer(b"".join(payloads), dtype="<c8"),
        np.repeat(gains, lengths),
        np.repeat(variances, lengths),
        complex_normal(keys.repeat(lengths), places),
    ).tobytes()
    # The pilots' noise comes from past the end of the longest frame.
    pilot_noise = complex_normal(keys, np.add(offsets, MAX_FRAME_SYMBOLS))
    estimates = estimate_gain(gains, variances, pilots, pilot_noise).tolist()
    return [
        Segment(
            sent.node,
            sent.frame,
            received[end - len(sent.symbols) : end],
            (gain.real, gain.imag),
            sent.noise_variance,
            sent.pilots,
            sent.header,
            sent.asks,
        )
        for sent, gain, end in zip(batch, estimates, (ends * SYMBOL_BYTES).tolist(), strict=True)
    ]
