"""Fading and noise on complex symbols, for a whole batch of segments at once: `y = h z + n`."""

from itertools import accumulate, pairwise

import numpy as np

from channel.phy.base import Sent
from shared.columns import Columns
from shared.randomness import branch, complex_normal, uniform
from shared.signals import propagate
from shared.wire import MAX_FRAME_SYMBOLS, SYMBOL_BYTES, Segment

# More symbols than this at once would overflow the CPU's cache, and take three times as long.
CACHED_SYMBOLS = 2**13


def observe(batch: Columns[Sent]) -> Columns[Segment]:
    """Noise depends only on the node, the frame, and the symbol's place in that frame.

    The mean of `n` received pilots is the gain plus noise of variance `N0 / n`. So they go
    through as one more symbol, of value 1, whose noise is from past the longest frame's end.
    """
    keys = branch(batch.array("noise_key", np.uint64), batch["frame"])
    # Each frame has a carrier phase of its own, so that no link gives its gain away.
    phases = np.exp(2j * np.pi * uniform(keys, 2 * MAX_FRAME_SYMBOLS))
    gains = (batch.array("gain", complex) * phases).astype(np.complex64)
    variances, offsets = batch.array("noise_variance"), batch.array("offset", int)
    estimates = np.zeros_like(gains)
    if any(batch["pilots"]) or any(batch["knows_gain"]):
        pilots = batch.array("pilots")
        error = np.where(pilots, variances / np.maximum(pilots, 1), 0).astype(np.float32)
        estimates = propagate(1, gains, error, complex_normal(keys, offsets + MAX_FRAME_SYMBOLS))
        estimates *= (pilots > 0) | batch.array("knows_gain", bool)

    symbols = np.frombuffer(b"".join(batch["symbols"]), dtype="<c8").copy()
    cuts = list(accumulate(map(len, batch["symbols"]), initial=0))
    starts = np.array(cuts) // SYMBOL_BYTES
    shifts, variances = offsets - starts[:-1], variances.astype(np.float32)
    for first in range(0, len(symbols), CACHED_SYMBOLS):
        part = symbols[first : first + CACHED_SYMBOLS]
        within = np.minimum(np.maximum(starts, first), first + len(part))
        sizes = within[1:] - within[:-1]
        places = shifts.repeat(sizes) + np.arange(first, first + len(part))
        noise = complex_normal(keys.repeat(sizes), places)
        part[:] = propagate(part, gains.repeat(sizes), variances.repeat(sizes), noise)
    content = symbols.tobytes()
    observed = {
        "symbols": [content[a:b] for a, b in pairwise(cuts)],
        "gain_real": estimates.real.tolist(),
        "gain_imag": estimates.imag.tolist(),
    }
    return Columns(Segment, [observed.get(name) or batch[name] for name in Segment._fields])
