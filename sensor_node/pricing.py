"""The price of airtime, in accuracy per unit of CR, at which a node meets its aim in the long run.

The node keeps the mean accuracy that every price would have given on its frames so far, and takes
the price that gives the aim, plus enough to offset lost frames and to repay what it owes.
"""

import numpy as np

from shared.signals import Floats

PRICES = np.geomspace(40, 0.02, 56, dtype=np.float32)
MEMORY_FRAMES = 2000
# A debt is repaid over a share of the frames so far, but no fewer than some. Savings last longer.
REPAY, SPEND = (0.3, 60), (1.0, 1000)
LONGEST_HORIZON = 4000
# However much a good spell has saved up, never plan more than this below the aim.
MOST_SLACK = 0.05
# Where accuracy is dearer than at this price, the plan gives way a little, since the last
# fraction of a point can double the cost. Where it is cheaper, a young node saves for worse times.
FAIR_PRICE, GIVE, THRIFT = 0.3, 0.003, 5.0
# While its link is worse than usual by more than fading explains, a young node waits for better.
PATIENCE_PER_DB, USUAL_DIP_DB = 10.0, 1.5
_DEAR = np.maximum(np.log(FAIR_PRICE / PRICES), 0)
_CHEAP = np.maximum(np.log(PRICES / FAIR_PRICE), 0)


class Pricer:
    def __init__(self, aim: float) -> None:
        self.aim = aim
        self._accuracy = np.zeros(len(PRICES), dtype=np.float32)
        self._frames = 0
        self._debt = 0.0  # in right answers, as planned
        self._lost = self._luck = self._luck_variance = 0.0
        self._carry, self._usual_db = 0.5, 0.0

    def choose(self, accuracies: Floats, ease: float, recent_db: float) -> int:
        """An index into `PRICES`, given this frame's accuracy at each.

        `ease` is how much better than the mean this image would do with no channel, and
        `recent_db` is the link's mean SNR of late.
        """
        self._frames += 1
        self.note_luck(ease)
        self._accuracy += (accuracies - ease - self._accuracy) / min(self._frames, MEMORY_FRAMES)
        self._usual_db += (recent_db - self._usual_db) / min(self._frames, MEMORY_FRAMES)
        dip_db, youth = self._usual_db - recent_db - USUAL_DIP_DB, 1 / (self._frames + 100)
        give = GIVE + PATIENCE_PER_DB * max(dip_db, 0.0) * youth
        worth = self._accuracy + give * _DEAR - THRIFT * youth * _CHEAP
        needed = self.aim + self._correction()
        price = min(int(worth.searchsorted(needed)), len(PRICES) - 1)
        if price and worth[price] >= needed:
            # Alternate between the two prices on either side, in the ratio that gives just enough.
            self._carry += float((worth[price] - needed) / (worth[price] - worth[price - 1]))
            price, self._carry = price - int(self._carry), self._carry % 1
        self._debt += self.aim - float(accuracies[price]) + ease
        return price

    def lose(self, accuracy: float) -> None:
        self._lost += accuracy

    def note_luck(self, gain: float) -> None:
        self._luck += gain
        self._luck_variance += gain * gain

    def _correction(self) -> float:
        """How far above the aim to plan.

        Easy and hard images, and kind and cruel fades, mostly cancel, and chasing them costs
        symbols. So luck counts only beyond its standard deviation.
        """
        spread = self._luck_variance**0.5
        unforeseen = self._lost - self._luck + min(max(self._luck, -spread), spread)
        debt = self._debt + unforeseen
        share, least = REPAY if debt > 0 else SPEND
        horizon = min(max(share * self._frames, least), LONGEST_HORIZON)
        return max(-MOST_SLACK, unforeseen / (self._frames + 100) + debt / horizon)
