"""The price of airtime, in accuracy per unit of CR, at which a node meets its aim in the long run.

The price is the multiplier of the one constraint, `mean accuracy >= aim`, and is found by following
the regularised leader. After `n` frames, let `A(p)` be the mean accuracy that the price `p` would
have given on them, `U` the right answers lost to what no price foresaw, and `D` the right answers
owed. With `m = n + PRIOR_FRAMES`, the next price solves

    A(p) + PRIOR_WEIGHT ln(PRIOR_PRICE / p) / m = aim + (U + REPAYMENT (D + U)) / m

So a young node leans towards a usual price, and a debt shrinks as `m ** -REPAYMENT`.
"""

import numpy as np

from shared.signals import Floats

PRICES = np.geomspace(100, 0.02, 64, dtype=np.float32)
PRIOR_PRICE, PRIOR_WEIGHT, PRIOR_FRAMES = 0.3, 2.0, 100
REPAYMENT = 3.0
STEADY = (0.5, 0.3)  # the prior's weight and the repayment, for long plans on a steady link
# The past is halved at this many frames, so that a long run still follows a change.
MEMORY_FRAMES = 8000

_LOG_PRICES = np.log(PRIOR_PRICE / PRICES.astype(float)).tolist()
_LAST = len(PRICES) - 1


class Pricer:
    """One node's price. `debt` and `lost` are in right answers.

    A `steady` link has no better or worse times to come, so there the prior only breaks ties.
    """

    def __init__(self, aim: float, steady: bool = False) -> None:
        self._prior_weight, self._repayment = STEADY if steady else (PRIOR_WEIGHT, REPAYMENT)
        self.aim, self.debt, self.lost = aim, 0.0, 0.0
        self._sums, self._frames = np.zeros(len(PRICES), dtype=np.float32), 0
        self._ease = self._ease_variance = 0.0
        self._place = 1

    def solve(self, accuracies: Floats, ease: float) -> tuple[int, float]:
        """An index into `PRICES`, and how often the price before it should take its place.

        `accuracies` is this frame's at each price, less its `ease`. Add to `debt` afterwards.
        `ease` is how much better than the mean this image would do with no channel. Easy and hard
        images mostly cancel, so their sum counts only beyond its standard deviation.
        """
        if self._frames == MEMORY_FRAMES:
            self._sums /= 2
            self._frames //= 2
            self.lost /= 2
            # What is forgotten as a rate is still owed, or still in hand.
            self.debt += self.lost - (self._ease - self._usual_ease()) / 2
            self._ease, self._ease_variance = self._ease / 2, self._ease_variance / 4
        self._sums += accuracies
        frames = self._frames = self._frames + 1
        eases = self._ease = self._ease + ease
        self._ease_variance += ease * ease
        weight, unforeseen = 1 / (frames + PRIOR_FRAMES), self.lost - eases + self._usual_ease()
        needed = self.aim + (unforeseen + self._repayment * (self.debt + unforeseen)) * weight

        # The price moves little from frame to frame, so walk from the last one.
        sums, prior, place = self._sums.item, self._prior_weight * weight, self._place
        rising = True
        while True:
            above = sums(place) / frames + prior * _LOG_PRICES[place] - needed
            below = sums(place - 1) / frames + prior * _LOG_PRICES[place - 1] - needed
            if above < 0 and rising and place < _LAST:
                place += 1
            elif below >= 0 and place > 1:
                place, rising = place - 1, False
            else:
                break
        self._place, gap = place, above - below
        share = above / (gap if gap > 1e-12 else 1e-12)
        return place, 0.0 if share < 0.0 else 1.0 if share > 1.0 else share

    def _usual_ease(self) -> float:
        """As much of the eases' sum as lies within its standard deviation."""
        spread, eases = self._ease_variance**0.5, self._ease
        return spread if eases > spread else -spread if eases < -spread else eases
