"""The prediction-based scalable semantic generator's (PSSG) choice of length.

Each frame gets the length that maximises `chance of a right answer - price * CR`. One price for
all frames is what minimises symbols at a given mean accuracy. The chance is Pre-Net's, averaged
over the SNRs that the frame may meet.
"""

import bisect
from functools import cache

import numpy as np

from sensor_node.policies import Choice, Context, Policy
from sensor_node.pricing import PRICES, Pricer
from shared.belief import Belief
from shared.config.schema import methods
from shared.signals import Floats, at_snr
from shared.statistics import aim_for
from shared.wire import Grant

BURST_FRAMES = 16


class Pssg(Policy):
    def __init__(self, context: Context, spec: methods.Pssg) -> None:
        super().__init__(context)
        self._pricer = Pricer(
            aim_for(spec.target_accuracy, spec.margin, context.calibration_images)
        )
        self._belief = Belief(context.node)
        self._costs = _costs(tuple(context.lengths))
        self._allowance = 0.0  # symbols that the medium's budget has left
        self._unreported: dict[int, tuple[float, Floats, float, float]] = {}

    def choose(self, grant: Grant, chances: Floats) -> Choice:
        for frame, snr_db in grant.reports:
            self._look_back(frame, snr_db)
        belief, surface = self._belief, chances * self.context.pilot_loss
        curve = belief.update(grant) @ surface
        allowed = self._allowed_lengths(grant.budget_symbols)
        best_at_price = (curve[:allowed] - self._costs[:, :allowed]).argmax(1)
        ease = float(chances[-1, -1] - self.context.table[-1, -1])
        column = best_at_price[self._pricer.choose(curve[best_at_price], ease, belief.mean_db)]
        symbols, predicted = self.context.lengths[column], float(curve[column])
        self._allowance = max(0.0, self._allowance - symbols)
        self._unreported[grant.frame] = (
            predicted,
            surface[:, column].copy(),
            belief.centre_db,
            belief.trust,
        )
        return Choice(
            symbols, min(max(predicted, 0.0), 1.0), (), bool(allowed - 1 == column < len(curve) - 1)
        )

    def _look_back(self, frame: int, snr_db: float | None) -> None:
        """Replace a frame's predicted accuracy by that at the SNR it met, or by 0 if lost."""
        if frame not in self._unreported:  # it fell in an outage, and never came here
            return self._pricer.lose(self._pricer.aim)
        predicted, by_snr, centre_db, trust = self._unreported.pop(frame)
        if snr_db is None:
            return self._pricer.lose(predicted)
        hindsight = float(at_snr(by_snr, self._belief.filter_report(snr_db, centre_db, trust)))
        return self._pricer.note_luck(hindsight - predicted)

    def _allowed_lengths(self, budget_symbols: float | None) -> int:
        """A token bucket: a frame may use what the last few left unspent."""
        lengths = self.context.lengths
        if budget_symbols is None:
            return len(lengths)
        self._allowance = min(self._allowance + budget_symbols, BURST_FRAMES * budget_symbols)
        return max(1, bisect.bisect_right(lengths, self._allowance))


@cache
def _costs(lengths: tuple[int, ...]) -> Floats:
    """`[prices, lengths]`, shared by all nodes."""
    return PRICES[:, None] * np.array(lengths, dtype=np.float32) / lengths[-1]
