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
from shared.signals import Floats
from shared.statistics import aim_for
from shared.wire import Grant

BURST_FRAMES = 16


class Pssg(Policy):
    """Holds the target with the fewest symbols."""

    def __init__(self, context: Context, spec: methods.Pssg) -> None:
        super().__init__(context)
        aim = aim_for(spec.target_accuracy, spec.margin, context.calibration_images)
        self._pricer, self._belief = Pricer(aim), Belief(context.node)
        self._allowance = 0.0  # symbols that the medium's budget has left

    def choose(self, grant: Grant, chances: Floats) -> Choice:
        return self.choose_each([self], [grant], chances[None])[0]

    @classmethod
    def choose_each(
        cls, policies: list["Pssg"], grants: list[Grant], chances: Floats
    ) -> list[Choice]:
        """Only the price depends on a node's earlier choices, so the rest is done for all at once."""
        context, pairs = policies[0].context, list(zip(policies, grants, strict=True))
        weights = np.array([policy._belief.update(grant) for policy, grant in pairs])
        losses = np.array([policy.context.pilot_loss for policy in policies])
        curves = (weights[:, None] @ (chances * losses))[:, 0]
        eases = chances[:, -1, -1] - np.float32(context.table[-1, -1])
        costs = _costs(tuple(context.lengths))
        best = (curves[:, None] - costs).argmax(2)
        accuracies = np.take_along_axis(curves, best, 1) - eases[:, None]
        choices = []
        for row, (policy, grant) in enumerate(pairs):
            pricer, columns, at_price = policy._pricer, best[row], accuracies[row]
            for _, snr_db in grant.reports:
                pricer.lost += pricer.aim * (snr_db is None)
            if (allowed := policy._allowed_lengths(grant.budget_symbols)) <= columns[-1]:
                columns = (curves[row, :allowed] - costs[:, :allowed]).argmax(1)
                at_price = curves[row, columns] - eases[row]
            price = pricer.choose(at_price, eases.item(row))
            symbols = context.lengths[column := columns.item(price)]
            policy._allowance = max(0.0, policy._allowance - symbols)
            predicted = min(max(curves.item(row, column), 0.0), 1.0)
            choices.append(Choice(symbols, predicted, (), column < best.item(row, price)))
        return choices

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
