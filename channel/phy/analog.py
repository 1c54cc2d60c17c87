"""Complex symbols on the air as they are: `y = h z + n`."""

from itertools import pairwise

import numpy as np

from channel.phy.base import Phy, Plan, Sent
from shared.columns import Columns
from shared.randomness import branch, complex_normal
from shared.signals import pilot_count, propagate
from shared.wire import MAX_FRAME_SYMBOLS, SYMBOL_BYTES, Frame, Segment

# More symbols than this at once would overflow the CPU's cache, and take three times as long.
CACHED_SYMBOLS = 2**13


class Analog(Phy):
    """A segment is a header, pilots and the payload, all at the medium's symbol rate."""

    def plan(self, frame: Frame, start: int, end: int, sinr: float) -> Plan:
        medium, feedback, rate_hz = self.medium, self.scenario.feedback, self.medium.symbol_rate_hz
        header_bits = 0 if start else medium.header_bits + 8 * len(frame.header)
        pilots = pilot_count(end - start, self.node.estimate.pilots)
        uses = medium.control_symbols(header_bits, sinr) + pilots + end - start
        if end == frame.ends[-1] and not medium.acknowledges:
            return Plan(uses, 0, pilots, uses / rate_hz, 0.0, 0.0)
        answer_uses = medium.control_symbols(feedback.bits, sinr)
        answer_s = answer_uses / rate_hz
        return Plan(
            uses, answer_uses, pilots, uses / rate_hz, answer_s, answer_s + feedback.delay_s
        )

    @staticmethod
    def observe(batch: Columns[Sent]) -> Columns[Segment]:
        """Noise depends only on the node, the frame, and the symbol's place in that frame.

        The mean of `n` received pilots is the gain plus noise of variance `N0 / n`. So they go
        through as one more symbol, of value 1, whose noise is from past the longest frame's end.
        """
        keys = branch(batch.array("noise_key", np.uint64), batch["frame"])
        gains, variances = batch.array("gain", np.complex64), batch.array("noise_variance")
        offsets, pilots = batch.array("offset", int), batch.array("pilots")
        error = np.where(pilots, variances / np.maximum(pilots, 1), 0).astype(np.float32)
        estimates = propagate(1, gains, error, complex_normal(keys, offsets + MAX_FRAME_SYMBOLS))

        symbols = np.frombuffer(b"".join(batch["symbols"]), dtype="<c8").copy()
        starts = np.cumsum([0, *map(len, batch["symbols"])]) // SYMBOL_BYTES
        shifts, variances = offsets - starts[:-1], variances.astype(np.float32)
        for first in range(0, len(symbols), CACHED_SYMBOLS):
            part = symbols[first : first + CACHED_SYMBOLS]
            sizes = np.diff(starts.clip(first, first + len(part)))
            places = shifts.repeat(sizes) + np.arange(first, first + len(part))
            noise = complex_normal(keys.repeat(sizes), places)
            part[:] = propagate(part, gains.repeat(sizes), variances.repeat(sizes), noise)
        content = symbols.tobytes()
        observed = {
            "symbols": [content[a:b] for a, b in pairwise((starts * SYMBOL_BYTES).tolist())],
            "gain_real": estimates.real.tolist(),
            "gain_imag": estimates.imag.tolist(),
        }
        return Columns(Segment, [observed.get(name) or batch[name] for name in Segment._fields])
