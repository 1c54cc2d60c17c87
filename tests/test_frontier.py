"""Costs at equal quality, and their intervals, on simulated curves whose answer is known."""

import math

import numpy as np
import pandas
import pytest
from scipy.special import ndtr, ndtri

from ssac.study import frontier
from ssac.study.frontier import Frontier, prices
from ssac.study.measures import estimate, measure

TRIALS = 100


def sums_of(right, cost, frames=1, labels=None, per_group=1):
    """`right` is `[seeds, images]`."""
    seed, image = np.indices(right.shape).reshape(2, -1)
    label = np.zeros_like(image) if labels is None else labels[image]
    index = pandas.MultiIndex.from_arrays(
        [seed, image // per_group, image, label], names=["seed", "group", "image", "label"]
    )
    columns = {"correct": right.ravel(), "channel_uses": cost * frames}
    columns |= {"frames": frames, "has_correct": frames}
    return pandas.DataFrame(columns, index)


def exact(*points):
    """A frontier with no noise, from pairs of cost and accuracy."""
    runs = [sums_of(np.full((2, 4), accuracy), cost) for cost, accuracy in points]
    return Frontier(runs)


def test_a_frontier_mixes_settings_and_drops_those_that_a_mix_beats():
    found = exact((30, 0.9), (10, 0.5), (20, 0.6), (40, 0.85), (10, 0.4))
    assert found.places == [1, 0]
    assert found.cost_at(0.8) == pytest.approx(25)
    assert found.accuracy_at(20).value == pytest.approx(0.7)
    assert math.isnan(found.cost_at(0.95))
    assert math.isnan(found.cost_at(0.45))


def test_each_rival_gets_the_verdict_that_its_settings_support():
    rivals = {
        "dearer": exact((39, 0.79), (41, 0.81)),
        "cheapest": exact((19, 0.79), (21, 0.81)),
        "within chance of the cheapest": exact((10, 0.5), (50, 0.9)),  # too coarse to tell
        "overshoots": exact((30, 0.95)),
        "not reached": exact((5, 0.5), (9, 0.7)),
    }
    found = prices(list(rivals.values()), 0.8)
    assert [price.verdict for price in found] == list(rivals)
    assert [price.cost[0] for price in found] == pytest.approx(
        [40, 20, 40, 30, math.nan], nan_ok=True
    )
    assert [price.ratio[0] for price in found[1:4]] == pytest.approx([0.5, 1, 0.75])
    assert [price.exceeds for price in found] == [False, False, False, True, False]


def test_a_cheaper_rival_that_misses_by_chance_leaves_the_question_open():
    right = np.random.default_rng(0).permutation(400) < 318
    short = Frontier([sums_of(np.tile(right, (2, 1)), 5)])
    assert prices([exact((19, 0.79), (21, 0.81)), short], 0.8)[1].verdict == frontier.JUST_SHORT


def accuracy(cost, scale):
    return 0.95 - 0.6 * scale / cost


@pytest.mark.parametrize(
    ("costs", "seeds", "images", "per_group", "seed_spread", "target"),
    [
        pytest.param([2, 4, 8, 16, 32], 5, 2000, 1, 0, 0.85, id="coarse"),
        pytest.param([3, 4, 5, 6, 7, 8, 10, 12], 3, 200, 1, 0.1, 0.85, id="fine, few seeds"),
        pytest.param([3, 5, 7, 10, 40], 5, 1000, 10, 0.05, 0.85, id="related images"),
        pytest.param([6, 12, 20, 30, 60], 5, 500, 1, 0.05, 0.92, id="nearly flat"),
    ],
)
def test_intervals_cover_the_true_cost_and_ratio(
    costs, seeds, images, per_group, seed_spread, target
):
    """A frame is right if its group's, its seed's and its own luck stay under a threshold."""
    rng, scales, found = np.random.default_rng(0), (1, 0.8), []
    truth, own_spread = 0.6 / (0.95 - target), math.sqrt(1 - 0.8**2 - seed_spread**2)
    for _ in range(TRIALS):
        luck = 0.8 * rng.normal(size=images // per_group).repeat(per_group)
        luck = luck + rng.normal(0, seed_spread, (seeds, 1))

        def run(cost, scale, luck=luck):
            chance = ndtr((ndtri(accuracy(cost, scale)) - luck) / own_spread)
            return sums_of(rng.binomial(2, chance), cost, 2, per_group=per_group)

        rivals = [Frontier([run(c, scale) for c in costs]) for scale in scales]
        first, second = prices(rivals, target)
        found.append([first.cost, second.ratio])
    value, low, high = np.moveaxis(found, -1, 0)
    # A trial in which the target is not reached has no interval, and counts as a miss.
    covered = ((low <= [truth, 0.8]) & ([truth, 0.8] <= high)).mean(axis=0)
    print(f"Covered: cost {covered[0]:.0%}, ratio {covered[1]:.0%}")
    assert all(covered >= 0.9)
    widths = np.nanmedian(high - low, axis=0)
    assert widths[0] < 3 * 3.92 * np.nanstd(value[:, 0])
    if per_group > 1:  # the images' luck is most of the doubt, and pairing cancels it
        assert widths[1] / 0.8 < 0.6 * widths[0] / truth


def test_balanced_accuracy_and_its_interval_with_a_rare_class():
    rng, labels = np.random.default_rng(0), np.repeat(["common", "rare"], [300, 8])
    covered, balanced = 0, measure("balanced_accuracy")
    for _ in range(TRIALS):
        right = rng.random(308) < np.where(labels == "rare", 0.85, 0.95)
        sums = sums_of(np.tile(right, (3, 1)), 1, labels=labels)
        found = balanced.compute(sums)
        assert found.value == pytest.approx((right[:300].mean() + right[300:].mean()) / 2)
        assert estimate(sums, "recall.rare").value == pytest.approx(right[300:].mean())
        low, high = balanced.interval(found)
        covered += low <= 0.9 <= high
    assert covered >= 0.9 * TRIALS


def test_a_group_of_related_images_counts_once():
    right = np.tile(np.arange(20) < 15, (2, 1))
    single, bursts = sums_of(right, 1), sums_of(right.repeat(5, axis=1), 1, per_group=5)
    intervals = [estimate(sums, "accuracy").share_interval() for sums in (single, bursts)]
    assert intervals[1] == pytest.approx(intervals[0])
    perfect = sums_of(np.ones((2, 50)), 1, labels=np.repeat("rare", 50), per_group=5)
    assert estimate(perfect, "recall.rare").share_interval() == pytest.approx((0.73, 1), abs=0.02)
    assert math.isnan(estimate(sums_of(right, 1, per_group=20), "accuracy").interval()[0])
