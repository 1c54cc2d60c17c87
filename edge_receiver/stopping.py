"""When the edge asks for more of an `incremental` frame.

It asks while the accuracy that more symbols could add, weighted by how useful a symbol is on the
link just now, exceeds a price. The edge has no labels, so a proportional-integral loop steers the
price until the decoder's own calibrated confidence averages the aim. A lost frame counts as 0.
"""

import math

PROPORTIONAL, INTEGRAL = 0.4, 0.002
LOG_PRICE_RANGE = (math.log(2e-4), math.log(2.0))
MEMORY_FRAMES = 200


class Stopper:
    def __init__(self, aim: float, clean_accuracy: float) -> None:
        self._aim = aim
        self._log_price = self._base = math.log(1.5 * max(clean_accuracy - aim, 0.002))
        self._surplus = 0.0
        self._frames, self._usual_use = 0, 0.0

    def wants_more(self, headroom: float, snr: float, first: bool) -> bool:
        use = snr / (1 + snr)
        if first:
            self._frames += 1
            self._usual_use += (use - self._usual_use) / min(self._frames, MEMORY_FRAMES)
        return headroom * use > math.exp(self._log_price) * self._usual_use

    def settle(self, confidence: float) -> None:
        low, high = LOG_PRICE_RANGE
        self._surplus = min(
            self._surplus + confidence - self._aim, (high - self._base) / PROPORTIONAL + 1
        )
        self._base = min(max(self._base + INTEGRAL * self._surplus, low), high)
        self._log_price = min(max(self._base + PROPORTIONAL * self._surplus, low), high)
