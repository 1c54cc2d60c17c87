"""95% intervals for means over frames, allowing for both the images and the seeds.

Frames of related images fare alike, and so do frames that share a seed's fades. The variances
from resampling groups of images and from resampling seeds are added, each in closed form. That
counts frame-to-frame noise twice, so the intervals err on the wide side.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from shared.signals import Floats
from shared.statistics import Z_95, effective_trials, wilson_interval


@dataclass(frozen=True)
class Estimate:
    """A ratio of sums, and how much each group of images and each seed pulls on it (as Series).

    `unseen` is variance that the pulls cannot show, for want of groups.
    """

    value: float
    by_group: Any
    by_seed: Any
    unseen: float = 0.0

    @classmethod
    def ratio(cls, top: Any, bottom: Any) -> "Estimate":
        """From two Series of sums, indexed by `seed` and `group`."""
        total = float(bottom.sum()) or math.nan
        value = float(top.sum()) / total
        return cls.pulled(value, (top - value * bottom) / total)

    @classmethod
    def pulled(cls, value: float, pull: Any, unseen: float = 0.0) -> "Estimate":
        """From the first-order effect on `value` of each row of the sums."""
        return cls(value, pull.groupby("group").sum(), pull.groupby("seed").sum(), unseen)

    def __mul__(self, factor: float) -> "Estimate":
        pulls = factor * self.by_group, factor * self.by_seed
        return Estimate(factor * self.value, *pulls, factor**2 * self.unseen)

    def __sub__(self, other: "Estimate") -> "Estimate":
        """The paired difference: what an image or a seed does to both cancels."""
        return Estimate(
            self.value - other.value,
            self.by_group.sub(other.by_group, fill_value=0),
            self.by_seed.sub(other.by_seed, fill_value=0),
            self.unseen + other.unseen,
        )

    def interval(self) -> tuple[float, float]:
        half = math.prod(self._spread())
        return self.value - half, self.value + half

    def share_interval(self) -> tuple[float, float]:
        """For a share, whose spread near 0 and 1 understates the doubt.

        It is Wilson's interval, for as many independent trials as would give this spread.
        """
        error, quantile = self._spread()
        if math.isnan(error):
            return math.nan, math.nan
        trials = effective_trials(self.value, error**2, len(self.by_group))
        if self.unseen:  # it has a spread to match, or a share of 1 would rest on no trials
            trials += math.sqrt(self.unseen) / error**2
        return wilson_interval(self.value, trials, quantile)

    def share_difference_interval(self) -> tuple[float, float]:
        """For a difference of shares, which may rest on few groups that disagree, or on none.

        The variance allows for one more such group each way, after Bonett and Price.
        """
        half = math.prod(self._spread(2 / max(len(self.by_group), 1) ** 2))
        return max(self.value - half, -1.0), min(self.value + half, 1.0)

    def _spread(self, more_variance: float = 0.0) -> tuple[float, float]:
        """The standard error, and Student's t with Satterthwaite's degrees of freedom."""
        from scipy.special import stdtrit  # late, so that a sweep's workers start first

        if len(self.by_group) < 2 or math.isnan(self.value):  # nothing shows how images differ
            return math.nan, math.nan
        parts = [
            (float((pull**2).sum()) * len(pull) / (len(pull) - 1), len(pull) - 1)
            for pull in (self.by_group, self.by_seed)
            if len(pull) > 1
        ]
        seen = sum(part for part, _ in parts)
        variance = seen + more_variance + self.unseen
        if seen < 1e-30:
            return math.sqrt(more_variance + self.unseen), Z_95
        freedom = variance**2 / sum(part**2 / degrees for part, degrees in parts)
        return math.sqrt(variance), float(stdtrit(freedom, 0.975))


def draw_together(estimates: Sequence[Estimate], count: int) -> Floats:
    """Values that the estimates might truly have, as `[estimates, count]`. The same on each call.

    A group or a seed moves all the estimates at once, so any function of them stays paired. Each
    of the two sources is a multivariate t, as in Behrens and Fisher's interval.
    """
    import pandas  # late, so that a sweep's workers start first

    rng = np.random.default_rng(0)
    values, unseen = np.array([(each.value, each.unseen) for each in estimates]).T[..., None]
    draws: Floats = values + np.sqrt(unseen) * rng.standard_normal((len(estimates), count))
    for source in ([each.by_group for each in estimates], [each.by_seed for each in estimates]):
        pulls = pandas.concat(source, axis=1).fillna(0).to_numpy()
        if (units := len(pulls)) > 1:
            # The symmetric root of the covariance, which unlike other factors is unique.
            sizes, axes = np.linalg.svd(pulls, full_matrices=False)[1:]
            spread = axes.T * sizes @ (axes @ rng.standard_normal(draws.shape))
            draws += spread * np.sqrt(units / rng.chisquare(units - 1, count))
    return draws
