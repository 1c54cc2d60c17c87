"""95% intervals for means over frames, allowing for both the images and the seeds.

Frames that show the same or related images fare alike, and so do frames that share a seed's fades.
The variances from resampling groups of images and from resampling seeds are added, each in closed
form. That counts frame-to-frame noise twice, so the intervals err on the wide side.
"""

import math
from dataclasses import dataclass
from typing import Any

from scipy.special import stdtrit

from shared.statistics import Z_95, effective_trials, wilson_interval


@dataclass(frozen=True)
class Estimate:
    """A ratio of sums, and how much each group and each seed pulls on it (as pandas Series)."""

    value: float
    by_group: Any
    by_seed: Any

    @classmethod
    def ratio(cls, top: Any, bottom: Any) -> "Estimate":
        """From two Series of sums, indexed by `seed`, and last by the group of related images."""
        total = float(bottom.sum()) or math.nan
        value = float(top.sum()) / total
        pull = (top - value * bottom) / total
        return cls(value, pull.groupby(level=-1).sum(), pull.groupby("seed").sum())

    def __mul__(self, factor: float) -> "Estimate":
        return Estimate(factor * self.value, factor * self.by_group, factor * self.by_seed)

    def __sub__(self, other: "Estimate") -> "Estimate":
        """The paired difference: what a group or a seed does to both cancels."""
        return Estimate(
            self.value - other.value,
            self.by_group.sub(other.by_group, fill_value=0),
            self.by_seed.sub(other.by_seed, fill_value=0),
        )

    def interval(self) -> tuple[float, float]:
        half = math.prod(self._spread())
        return self.value - half, self.value + half

    def share_interval(self) -> tuple[float, float]:
        """For a share, whose spread near 0 and 1 understates the doubt.

        It is Wilson's interval, for as many independent trials as would give this spread.
        """
        error, quantile = self._spread()
        trials = effective_trials(self.value, error**2, len(self.by_group))
        return wilson_interval(self.value, trials, quantile)

    def share_difference_interval(self) -> tuple[float, float]:
        """For a difference of shares, which may rest on few groups that disagree, or on none.

        The variance allows for one more such group each way, after Bonett and Price.
        """
        half = math.prod(self._spread(2 / len(self.by_group) ** 2))
        return max(self.value - half, -1.0), min(self.value + half, 1.0)

    def _spread(self, more_variance: float = 0.0) -> tuple[float, float]:
        """The standard error, and Student's t with Satterthwaite's degrees of freedom."""
        pulls = [pull for pull in (self.by_group, self.by_seed) if len(pull) > 1]
        parts = [
            (float((pull**2).sum()) * len(pull) / (len(pull) - 1), len(pull) - 1) for pull in pulls
        ]
        variance = sum(part for part, _ in parts)
        if variance < 1e-30:
            return math.sqrt(more_variance) if pulls or more_variance else math.nan, Z_95
        variance += more_variance
        freedom = variance**2 / sum(part**2 / degrees for part, degrees in parts)
        return math.sqrt(variance), float(stdtrit(freedom, 0.975))
