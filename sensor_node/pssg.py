"""The prediction-based scalable semantic generator's (PSSG) choice of length.

Each frame gets the length that maximises `chance of a right answer - price * CR`. One price for
all frames is what minimises symbols at a given mean accuracy. The chance is Pre-Net's, averaged
over the SNRs that the frame may meet.
"""

import bisect
import math
from collections import defaultdict
from functools import cache

import numpy as np
from numpy.typing import NDArray

from sensor_node.holding import Holder
from sensor_node.policies import Choice, Context, Policy
from sensor_node.pricing import PRICES, Pricer
from sensor_node.stakes import Weigh
from shared.columns import new_row
from shared.config.schema import methods
from shared.schemes.framing import PLAN_STEPS
from shared.signals import Floats
from shared.wire import Grant

BURST_FRAMES = 16


class Pssg(Policy):
    """Holds the target with the fewest symbols."""

    def __init__(self, context: Context, spec: methods.Pssg) -> None:
        super().__init__(context)
        aim = context.goal.aim
        # With weights, the pricer is given each frame's surplus over the aim.
        steady = bool(context.holder and context.holder.steady)
        self._aim, self._pricer = aim, Pricer(0.0 if spec.weights else aim, steady)
        self._likeness = id(context.pilot_loss), not context.holder
        self._weight = 1.0  # of a usual frame
        self._allowance = 0.0  # symbols that the medium's budget has left
        self._carry, self._capped = 0.5, False
        self._budget: float | None = None

    @classmethod
    def choose_each(
        cls, policies: list["Pssg"], grants: list[Grant], chances: Floats, beliefs: Floats
    ) -> list[Choice]:
        """Only the price depends on earlier choices, so the rest is done for all frames at once."""
        context = policies[0].context
        eases = chances[:, -1, -1] - np.float32(context.table[-1, -1])
        alike: dict[tuple[int, bool], list[int]] = defaultdict(list)
        for row, policy in enumerate(policies):
            alike[policy._likeness].append(row)
        curves = np.empty_like(chances[:, 0])
        for (_, by_image), rows in alike.items():
            loss, own = (
                policies[rows[0]].context.pilot_loss,
                rows if len(alike) > 1 else slice(None),
            )
            if by_image:
                curves[own] = (beliefs[own, None] @ (chances[own] * loss))[:, 0]
            else:  # the edge must be able to follow a plan, so its lengths ignore the images
                page = context.table.astype(np.float32) * loss
                curves[own] = (beliefs[own, None] @ page)[:, 0] + eases[own, None]
        best = _best_by_price(curves, context.lengths)
        accuracies = _at(curves, best) - eases[:, None]
        return list(map(cls._choose, policies, grants, curves, best, accuracies, eases.tolist()))

    @classmethod
    def choose_weighing(
        cls,
        policies: list["Pssg"],
        grants: list[Grant],
        chances: Floats,
        beliefs: Floats,
        weigh: Weigh,
    ) -> list[Choice]:
        """Each frame's surplus over the aim counts by its weight.

        A plan cannot follow the image, so there the mix only changes how easy each image is.
        """
        context, top = policies[0].context, chances[:, -1:, -1]
        if not context.node.policy.weights:
            return cls.choose_each(
                policies, grants, chances + (weigh(top).chances - top)[..., None], beliefs
            )
        losses = np.array([policy.context.pilot_loss for policy in policies])
        worth = weigh((beliefs[:, None] @ (chances * losses))[:, 0])
        curves = worth.values - (worth.weights * [policy._aim for policy in policies])[:, None]
        best = _best_by_price(curves, context.lengths)
        scores = _at(curves, best)
        choices = []
        for row, (policy, grant) in enumerate(zip(policies, grants, strict=True)):
            policy._weight += (worth.weights.item(row) - policy._weight) / (grant.frame + 1)
            choice = policy._choose(grant, curves[row], best[row], scores[row], 0.0)
            chance = worth.chances.item(row, context.lengths.index(choice.symbols))
            choices.append(choice._replace(predicted_accuracy=chance))
        return choices

    def _choose(
        self, grant: Grant, curve: Floats, best: NDArray[np.int64], accuracies: Floats, ease: float
    ) -> Choice:
        """`curve` is by length. `best` and `accuracies` are a column and its chance, by price."""
        pricer, holder, lengths = self._pricer, self.context.holder, self.context.lengths
        for _, snr_db in grant.reports:
            pricer.lost += self._weight * (self._aim - self.context.goal.lost) * (snr_db is None)
        if holder:
            place, share = pricer.solve(accuracies, ease)
            column = self._follow_plan(holder, grant, best[place - 1 : place + 1], share)
        else:
            within, budget = best, grant.budget_symbols
            if budget is not None and (allowed := self._allowed_lengths(budget)) <= best.item(-1):
                within = (curve[:allowed] - _costs(tuple(lengths))[:, :allowed]).argmax(1)
                accuracies = curve[within] - ease
            place, share = pricer.solve(accuracies, ease)
            price = place - self._takes_turn(share)
            column = within.item(price)
            self._capped = within is not best and column < best.item(price)
            if self._allowance:
                self._allowance = max(0.0, self._allowance - lengths[column])
        predicted = curve.item(column)
        pricer.debt += pricer.aim - predicted + ease
        plan = holder.plan if holder else None
        chance = 0.0 if predicted < 0.0 else 1.0 if predicted > 1.0 else predicted
        return new_row(Choice, (lengths[column], chance, (), self._capped, plan))

    def _takes_turn(self, share: float) -> bool:
        """True for that share of the frames, evenly spread."""
        turn, self._carry = divmod(self._carry + share, 1)
        return turn > 0

    def _follow_plan(
        self, holder: Holder, grant: Grant, pair: NDArray[np.int64], share: float
    ) -> int:
        """A plan is a mean length, made up of the two lengths beside it. Returns a column."""
        lengths, budget = self.context.lengths, grant.budget_symbols or math.inf
        moved = grant.budget_symbols != self._budget and holder.plan >= 0
        self._budget = grant.budget_symbols
        if holder.renews(grant, moved and (self._capped or lengths[int(holder.value)] > budget)):
            wished = share * lengths[pair[0]] + (1 - share) * lengths[pair[1]]
            place = np.interp(min(wished, budget), lengths, range(len(lengths)))
            holder.value, self._capped = round(place * PLAN_STEPS) / PLAN_STEPS, wished > budget
            self._carry = 0.5
        return int(holder.value) + self._takes_turn(holder.value % 1)

    def _allowed_lengths(self, budget_symbols: float) -> int:
        """A token bucket: a frame may use what the last few left unspent."""
        self._allowance = min(self._allowance + budget_symbols, BURST_FRAMES * budget_symbols)
        return max(1, bisect.bisect_right(self.context.lengths, self._allowance))


def _best_by_price(curves: Floats, lengths: list[int]) -> NDArray[np.int64]:
    """From chances `[frames, lengths]` to the best column, as `[frames, prices]`.

    This is `argmax`, in steps that run along the frames. On such short rows that is faster.
    """
    gains = np.ascontiguousarray(curves.T)[:, None] - _costs(tuple(lengths)).T[..., None].copy()
    ranks = np.arange(len(lengths), dtype=np.min_scalar_type(len(lengths)))[::-1, None, None]
    firsts = (~(gains < gains.max(0)) * ranks).max(0)
    return np.ascontiguousarray(len(lengths) - 1 - firsts.T, np.int64)


def _at(curves: Floats, columns: NDArray[np.int64]) -> Floats:
    return curves.take(columns + np.arange(0, curves.size, curves.shape[1])[:, None])


@cache
def _costs(lengths: tuple[int, ...]) -> Floats:
    """`[prices, lengths]`, shared by all nodes."""
    return PRICES[:, None] * np.array(lengths, dtype=np.float32) / lengths[-1]
