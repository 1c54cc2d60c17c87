"""The prediction-based scalable semantic generator's (PSSG) choice of length.

Each frame gets the length that maximises `chance of a right answer - price * CR`. One price for
all frames is what minimises symbols at a given mean accuracy. The chance is Pre-Net's, averaged
over the SNRs that the frame may meet. The price is the highest that would have met the aim on the
frames so far, adjusted to repay any accuracy that the node still owes.
"""

import bisect

import numpy as np

from sensor_node.policies import Choice, Context, Policy
from shared.belief import Belief
from shared.schema import methods
from shared.signals import Floats, at_snr
from shared.statistics import aim_for
from shared.wire import Grant

PRICES = np.geomspace(40, 0.002, 96, dtype=np.float32)
MEMORY_FRAMES = 2000
# Debt is repaid over this share of the frames so far, within these bounds.
HORIZON_SHARE, HORIZON_FRAMES = 0.15, (40, 1000)
# However much a good spell has saved up, never aim more than this below the target.
MOST_SLACK = 0.05
BURST_FRAMES = 16


class Pssg(Policy):
    def __init__(self, context: Context, spec: methods.Pssg) -> None:
        super().__init__(context)
        self._aim = aim_for(spec.target_accuracy, spec.margin, context.calibration_images)
        self._belief = Belief(context.node)
        self._costs = (
            PRICES[:, None] * np.array(context.lengths, dtype=np.float32) / context.lengths[-1]
        )
        self._accuracy_at_price = np.zeros(len(PRICES), dtype=np.float32)
        self._frames = self._reports = 0
        self._debt = 0.0  # right answers still owed
        self._optimism = 0.0  # mean prediction less mean hindsight, which takes in lost frames
        self._allowance = 0.0  # symbols that the medium's budget has left
        self._unreported: dict[int, tuple[float, Floats, float, float]] = {}

    def choose(self, grant: Grant, chances: Floats) -> Choice:
        for frame, snr_db in grant.reports:
            self._look_back(frame, snr_db)
        surface = chances * self.context.pilot_loss
        curve = self._belief.update(grant) @ surface
        allowed = self._allowed_lengths(grant.budget_symbols)
        best_at_price = (curve[:allowed] - self._costs[:, :allowed]).argmax(1)
        self._frames += 1
        change = curve[best_at_price] - self._accuracy_at_price
        self._accuracy_at_price += change / min(self._frames, MEMORY_FRAMES)

        horizon = min(max(HORIZON_SHARE * self._frames, HORIZON_FRAMES[0]), HORIZON_FRAMES[1])
        self._debt = max(self._debt, -MOST_SLACK * horizon)
        needed = self._aim + self._optimism + self._debt / horizon
        price = min(int(self._accuracy_at_price.searchsorted(needed)), len(PRICES) - 1)
        column = best_at_price[price]
        symbols, predicted = self.context.lengths[column], min(1.0, float(curve[column]))
        self._debt += self._aim - predicted
        self._allowance = max(0.0, self._allowance - symbols)
        belief = self._belief
        self._unreported[grant.frame] = (
            predicted,
            surface[:, column].copy(),
            belief.centre_db,
            belief.trust,
        )
        return Choice(symbols, predicted)

    def _look_back(self, frame: int, snr_db: float | None) -> None:
        """Replace a frame's predicted accuracy by that at the SNR it met, or by 0 if it was lost."""
        shortfall = self._aim  # a frame that fell in an outage, and so never came here
        if frame in self._unreported:
            shortfall, by_snr, centre_db, trust = self._unreported.pop(frame)
            if snr_db is not None:
                shortfall -= float(
                    at_snr(by_snr, self._belief.filter_report(snr_db, centre_db, trust))
                )
        self._debt += shortfall
        self._reports += 1
        self._optimism += (shortfall - self._optimism) / min(self._reports + 100, MEMORY_FRAMES)

    def _allowed_lengths(self, budget_symbols: float | None) -> int:
        """A token bucket: a frame may use what the last few left unspent."""
        lengths = self.context.lengths
        if budget_symbols is None:
            return len(lengths)
        self._allowance = min(self._allowance + budget_symbols, BURST_FRAMES * budget_symbols)
        return max(1, bisect.bisect_right(lengths, self._allowance))
