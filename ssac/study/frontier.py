"""Cost at equal quality: the best that each rival can do, and what it pays to reach a target.

A rival that spends a share of its time in one setting, and the rest in another, gets the mean of
their costs and of their qualities. So its frontier is the upper hull of its settings' results.
"""

import math
from bisect import bisect_left
from collections.abc import Collection, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy.special import expit, logit

from shared.signals import Floats
from ssac.study.intervals import Estimate, draw_together
from ssac.study.measures import Sums, estimate, measure

DRAWS = 4000
CHEAPEST, TIED, DEARER = "cheapest", "within chance of the cheapest", "dearer"
OVERSHOOTS, JUST_SHORT, NOT_REACHED = "overshoots", "short, within chance", "not reached"
BOUND = "bound"


def upper_hull(costs: Sequence[float], qualities: Sequence[float]) -> list[int]:
    """The places of the results that no mix of the others beats, from the cheapest up."""

    def slope(low: int, high: int) -> float:
        return (qualities[high] - qualities[low]) / (costs[high] - costs[low])

    hull: list[int] = []
    known = (place for place, quality in enumerate(qualities) if not math.isnan(quality))
    for place in sorted(known, key=lambda place: (costs[place], -qualities[place])):
        if hull and qualities[place] <= qualities[hull[-1]]:
            continue
        while len(hull) > 1 and slope(hull[-1], place) >= slope(*hull[-2:]):
            hull.pop()
        hull.append(place)
    return hull


class Frontier:
    """From the sums of each of a rival's settings, and the names of two measures."""

    def __init__(
        self, runs: Sequence[Sums], cost: str = "mean_channel_uses", quality: str = "accuracy"
    ) -> None:
        costs, qualities = ([estimate(sums, name) for sums in runs] for name in (cost, quality))
        self.places = upper_hull([c.value for c in costs], [q.value for q in qualities])
        self.of_shares = measure(quality).share
        self.costs = [costs[place] for place in self.places]
        self.qualities = [qualities[place] for place in self.places]
        self._costs, self._levels = ([e.value for e in s] for s in (self.costs, self.qualities))

    def cost_at(self, quality: float) -> float:
        """NaN if it lies beyond either end of the frontier."""
        return float(np.interp(quality, self._levels, self._costs, left=math.nan, right=math.nan))

    def slack_at(self, quality: float) -> float:
        """How much less than `cost_at` a setting between those that were tried might cost.

        A frontier is concave, so it cannot rise above the lines of the neighbouring segments.
        """
        costs, levels = self._costs, self._levels
        if not 0 < (above := bisect_left(levels, quality)) < len(levels):
            return 0.0
        lines = (
            costs[a] + (quality - levels[a]) * (costs[b] - costs[a]) / (levels[b] - levels[a])
            for a, b in ((above - 2, above - 1), (above, above + 1))
            if a >= 0 and b < len(levels)
        )
        return self.cost_at(quality) - max([costs[above - 1], *lines])

    def accuracy_at(self, cost: float) -> Estimate:
        """The quality at a cost. Beyond an end of the frontier, it is that end's."""
        for (start, low), (end, high) in pairwise(zip(self.costs, self.qualities, strict=True)):
            if cost <= end.value:
                return low - (low - high) * max(
                    0.0, (cost - start.value) / (end.value - start.value)
                )
        return self.qualities[-1]


class Price(NamedTuple):
    """What a rival pays for the target, and that over the first rival's, with 95% intervals.

    An upper end is infinite where the target may be out of reach. If even the cheapest setting
    `exceeds` the target, `cost` is that setting's: a rival's cost at the target is at most this.
    """

    cost: tuple[float, float, float]
    ratio: tuple[float, float, float]
    exceeds: bool
    verdict: str


def prices(
    frontiers: Sequence[Frontier], target: float, bounds: Collection[int] = ()
) -> list[Price]:
    """Compare rivals at one quality. Shared images and seeds are paired.

    Intervals also allow for the frontier's unknown shape between settings, so that a rival does
    not lose for having been tried on a coarser grid. The rivals at the places `bounds` are
    priced, and take no part in the contest.
    """
    sides = [side for each in frontiers for side in (each.costs, each.qualities)]
    estimates = [each for side in sides for each in side]
    # Column 0 is what was measured, and the others are what might be true.
    worlds = np.zeros((0, 1 + DRAWS))
    if estimates:
        worlds = np.c_[[each.value for each in estimates], draw_together(estimates, DRAWS)]
    parts = np.split(worlds, np.cumsum([len(side) for side in sides])[:-1])
    rng, costs = np.random.default_rng(1), []
    for frontier, spent, reached in zip(frontiers, parts[::2], parts[1::2], strict=True):
        cost = _least_cost(spent, _skewed(reached) if frontier.of_shares else reached, target)
        # In half of the draws, no setting between those tried does better than their mix.
        saving = frontier.slack_at(target) * rng.uniform(-1, 1, DRAWS).clip(min=0)
        cost[1:] = np.maximum(0, cost[1:] - saving)
        costs.append(cost)
    real = [cost for place, cost in enumerate(costs) if place not in bounds]
    cheapest, found = min(real or costs, key=lambda cost: cost[0]), []
    for place, (frontier, cost) in enumerate(zip(frontiers, costs, strict=True)):
        exceeds = bool(frontier.places) and frontier.qualities[0].value > target
        if place in bounds:
            verdict = NOT_REACHED if math.isinf(cost[0]) else BOUND
        elif math.isinf(cost[0]):
            verdict = JUST_SHORT if np.mean(cost[1:] < cheapest[1:]) > 0.025 else NOT_REACHED
        elif cost is cheapest:
            verdict = CHEAPEST
        elif not _ratio(cost, cheapest)[1] > 1:
            verdict = TIED
        else:
            verdict = OVERSHOOTS if exceeds else DEARER
        ratio = _ratio(cost, costs[0]) if cost is not costs[0] else _summarise(cost * math.nan)
        found.append(Price(_summarise(cost), ratio, exceeds, verdict))
    return found


def _skewed(shares: Floats) -> Floats:
    """The same steps from column 0 in log-odds, since a share near 1 errs more by being high."""
    measured = shares[:, :1].clip(1e-9, 1 - 1e-9)
    steps = (shares[:, 1:] - shares[:, :1]) / (measured * (1 - measured))
    return np.hstack([shares[:, :1], expit(logit(measured) + steps)])


def _least_cost(costs: Floats, qualities: Floats, target: float) -> Floats:
    """Where each column's path first reaches the target. Both are `[settings, columns]`."""
    least = np.full(costs.shape[1], np.inf)
    for place in reversed(range(len(costs))):
        before = max(0, place - 1)
        surplus, rise = qualities[place] - target, qualities[place] - qualities[before]
        back = np.divide(surplus, rise, out=np.zeros_like(rise), where=rise > 0)
        least = np.where(surplus >= 0, costs[place] - back * (costs[place] - costs[before]), least)
    return least


def _ratio(top: Floats, bottom: Floats) -> tuple[float, float, float]:
    with np.errstate(invalid="ignore", divide="ignore"):
        return _summarise(top / np.where(np.isinf(bottom[0]), math.nan, bottom))


def _summarise(worlds: Floats) -> tuple[float, float, float]:
    """The value and its interval. A draw in which neither rival has a cost has no ratio."""
    if not math.isfinite(worlds[0]):
        return math.nan, math.nan, math.nan
    low, high = np.nanquantile(worlds, [0.025, 0.975], method="nearest")
    return float(worlds[0]), float(min(low, worlds[0])), float(max(high, worlds[0]))
