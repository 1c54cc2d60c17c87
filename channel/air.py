"""Apply fading and noise to what was sent, for a whole batch of segments at once."""

import struct
from typing import NamedTuple

import numpy as np

from shared.randomness import complex_normal
from shared.signals import propagate
from shared.wire import MAX_FRAME_SYMBOLS, SYMBOL_BYTES, Segment

# More symbols than this at once would overflow the CPU's cache, and take three times as long.
CACHED_BYTES = 2**16
_COMPLEX = struct.Struct("<ff")
_PILOT = _COMPLEX.pack(1, 0)
_PART = np.dtype(
    [("length", "i8"), ("shift", "i8"), ("key", "u8"), ("gain", "c8"), ("variance", "f4")]
)
_FIELDS = ("shift", "key", "gain", "variance")


class Sent(NamedTuple):
    node: int
    frame: int
    symbols: bytes
    offset: int  # of the first symbol, within its frame
    noise_key: int  # the frame's
    gain: complex
    noise_variance: float
    pilots: int
    header: bytes
    asks: bool
    fade_cycles: float = 0.0


def receive(batch: list[Sent]) -> list[Segment]:
    """Noise depends only on the frame's key and the symbol's place in that frame.

    The mean of `n` received pilots is the gain plus noise of variance `N0 / n`. So they go through
    as one more symbol, of value 1, whose noise comes from past the end of the longest frame.
    """
    if not batch:
        return []
    if len(batch) > 1 and sum(len(sent.symbols) for sent in batch) > CACHED_BYTES:
        return receive(batch[: len(batch) // 2]) + receive(batch[len(batch) // 2 :])
    parts, starts, count = [], [], 0
    for sent in batch:
        pilot_variance = sent.noise_variance / sent.pilots if sent.pilots else 0.0
        length = len(sent.symbols) // SYMBOL_BYTES
        parts += [
            (length, sent.offset - count, sent.noise_key, sent.gain, sent.noise_variance),
            (
                1,
                MAX_FRAME_SYMBOLS + sent.offset - count - length,
                sent.noise_key,
                sent.gain,
                pilot_variance,
            ),
        ]
        starts.append(count * SYMBOL_BYTES)
        count += length + 1
    table = np.array(parts, dtype=_PART)
    shifts, keys, gains, variances = (table[n].repeat(table["length"]) for n in _FIELDS)
    symbols = np.frombuffer(_PILOT.join([*(sent.symbols for sent in batch), b""]), dtype="<c8")
    noise = complex_normal(keys, shifts + np.arange(count))
    received = propagate(symbols, gains, variances, noise).tobytes()
    return [
        Segment(
            sent.node,
            sent.frame,
            received[start : start + len(sent.symbols)],
            _COMPLEX.unpack_from(received, start + len(sent.symbols)),
            sent.noise_variance,
            sent.pilots,
            sent.header,
            sent.asks,
            sent.fade_cycles,
        )
        for sent, start in zip(batch, starts, strict=True)
    ]
