"""Whether a coded packet decodes. The channel decides, and the edge gets no bytes unless it does.

The receiver divides each attempt by the gain that its pilots show, and adds the attempts up in
proportion to the SNR that they seem to have (Chase combining).
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from shared.coding import CODES, Code, decode_chance
from shared.randomness import branch, complex_normal, uniform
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


def decodes(packet: Packet, attempts: Sequence[Attempt], key: int) -> bool:
    """After these attempts. `key` seeds the frame's noise."""
    starts, symbols, gains, noise, pilots = map(np.array, zip(*attempts, strict=True))
    if packet.decoder == "capacity":  # the slack is for rounding, at a rate that is just right
        bits = symbols @ np.log2(1 + 1.0001 * np.abs(gains) ** 2 / noise)
        return bool(bits >= 8 * len(packet.content))
    code, doubt = CODES[packet.code], (pilots > 0) / np.maximum(pilots, 1)
    estimates = propagate(1, gains, noise * doubt, complex_normal(key, starts + MAX_FRAME_SYMBOLS))
    factors, snrs = equalise(np.complex64(1), estimates.astype(complex), noise)
    snrs /= 1 + doubt
    factors *= snrs / snrs.sum()
    # What comes out is `gain * symbol`, where a gain of 1 is expected, plus noise.
    gain, deviations = factors @ gains, factors * np.sqrt(noise)
    if packet.decoder == "real":
        return _really_decodes(packet.content, code, gain, deviations, snrs.sum(), starts, key)
    # The gain scales the signal as it does the noise, and its error acts as more noise.
    disturbance = abs(gain - 1) ** 2 * code.gain_harm + np.sum(np.abs(deviations) ** 2)
    snr = max(gain.real, 0.0) ** 2 / disturbance
    # One draw serves all attempts, since each sum holds the noise of those before it.
    luck = uniform(key, 3 * MAX_FRAME_SYMBOLS)
    return bool(luck < decode_chance(to_db(snr), *code.cliff(len(packet.content))))


def _really_decodes(
    content: bytes, code: Code, gain: complex, deviations: Symbols, snr: float, starts: Floats,
    key: int,
) -> bool:  # fmt: skip
    from shared.networks.ldpc import modem  # Sionna and torch, which no other run needs here

    blocks, size = code.blocks(len(content))
    octets = np.frombuffer(content.ljust(blocks * size, b"\0"), np.uint8)
    # Whitened, so that padding does not skew the symbols' power.
    whitened = octets ^ branch(0, np.arange(len(octets))).astype(np.uint8)
    sent = modem(code, size).send(bits := np.unpackbits(whitened).reshape(blocks, -1))
    noise = complex_normal(key, starts[:, None] + np.arange(code.copies * sent.size))
    received = gain * sent + (deviations @ noise).reshape(code.copies, *sent.shape).mean(0)
    guess = modem(code, size).receive(received, np.full((blocks, 1), snr * code.copies))
    return bool((guess == bits).all())
