"""Whether a coded packet decodes. The channel decides, and the edge gets no bytes unless it does.

The receiver divides each attempt by the gain that its pilots show, and adds the attempts up in
proportion to the SNR that they seem to have (Chase combining).
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from shared.coding import CODES, Code, decode_chance
from shared.randomness import Keys, branch, complex_normal, uniform
from shared.signals import Floats, Symbols, equalise, propagate, to_db
from shared.wire import MAX_FRAME_SYMBOLS, Packet


class Attempt(NamedTuple):
    """One sending of a packet: where it lies in its frame, and what it met. 0 pilots is exact."""

    start: int
    symbols: int
    gain: complex
    noise_variance: float
    pilots: int


def fits(packet: Packet, ends: Sequence[int]) -> bool:
    """Whether every segment has room for the whole packet, in a code that exists."""
    return bool(packet.content) and (
        packet.decoder == "capacity"
        or (
            packet.code < len(CODES)
            and np.diff([0, *ends]).min() >= CODES[packet.code].symbols(len(packet.content))
        )
    )


def decodes(packet: Packet, attempts: Sequence[Attempt], keys: ArrayLike) -> NDArray[np.bool_]:
    """After these attempts, for each of the `keys` that seed a frame's noise."""
    keys = np.array(keys, np.uint64, ndmin=1)[:, None]
    starts, symbols, gains, noise, pilots = map(np.array, zip(*attempts, strict=True))
    if packet.decoder == "capacity":  # the slack is for rounding, at a rate that is just right
        bits = symbols @ np.log2(1 + 1.0001 * np.abs(gains) ** 2 / noise)
        return np.full(len(keys), bits >= 8 * len(packet.content))
    code, doubt = CODES[packet.code], (pilots > 0) / np.maximum(pilots, 1)
    estimates = propagate(1, gains, noise * doubt, complex_normal(keys, starts + MAX_FRAME_SYMBOLS))
    factors, snrs = equalise(np.complex64(1), estimates.astype(complex), noise)
    snrs /= 1 + doubt
    snr = snrs.sum(1, keepdims=True)
    factors *= snrs / snr
    # What comes out is `gain * symbol`, where a gain of 1 is expected, plus noise.
    gain, deviations = factors @ gains, factors * np.sqrt(noise)
    if packet.decoder == "real":
        return _really_decodes(packet.content, code, gain, deviations, snr, starts, keys)
    size, noise_left = len(packet.content), (np.abs(deviations) ** 2).sum(1)
    effective, widening = code.as_awgn(size, gain, noise_left, snr[:, 0])
    middle_db, spread_db, blocks = code.cliff(size)
    # One draw serves all attempts, since each sum holds the noise of those before it.
    luck = uniform(keys[:, 0], 3 * MAX_FRAME_SYMBOLS)
    return luck < decode_chance(to_db(effective), middle_db, spread_db * widening, blocks)


def _really_decodes(
    content: bytes, code: Code, gain: Symbols, deviations: Symbols, snr: Floats, starts: Floats,
    keys: Keys,
) -> NDArray[np.bool_]:  # fmt: skip
    from shared.networks.ldpc import modem  # Sionna and torch, which no other run needs here

    blocks, size = code.blocks(len(content))
    octets = np.frombuffer(content.ljust(blocks * size, b"\0"), np.uint8)
    # Whitened, so that padding does not skew the symbols' power.
    whitened = octets ^ branch(keys, 2 * MAX_FRAME_SYMBOLS + np.arange(len(octets))).astype("u1")
    bits = np.unpackbits(whitened).reshape(len(keys) * blocks, -1)
    sent = modem(code, size).send(bits).reshape(len(keys), -1)
    places = starts[:, None] + np.arange(code.copies * sent.shape[1])
    noise = (deviations[:, None] @ complex_normal(keys[:, None], places))[:, 0]
    received = gain[:, None] * sent + noise.reshape(len(keys), code.copies, -1).mean(1)
    snr = (snr * code.copies).repeat(blocks, 0)
    guess = modem(code, size).receive(received.reshape(len(bits), -1), snr)
    return np.asarray((guess == bits).reshape(len(keys), -1).all(1))
