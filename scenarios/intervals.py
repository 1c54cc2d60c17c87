"""95% intervals for means over frames, allowing for both the images and the seeds.

Frames that share an image fare alike, and so do frames that share a seed's fades. The variances
from resampling images and from resampling seeds are added, each in closed form. That counts
frame-to-frame noise twice, so the intervals err on the wide side.
"""

import math
from dataclasses import dataclass
from typing import Any

from scipy.special import stdtrit


@dataclass(frozen=True)
class Estimate:
    """A ratio of sums, and how much each image and each seed pulls on it (as pandas Series)."""

    value: float
    by_image: Any
    by_seed: Any

    @classmethod
    def ratio(cls, top: Any, bottom: Any) -> "Estimate":
        """From two Series of sums, indexed by `seed` and `image`."""
        total = float(bottom.sum()) or math.nan
        value = float(top.sum()) / total
        pull = (top - value * bottom) / total
        return cls(value, pull.groupby("image").sum(), pull.groupby("seed").sum())

    def __mul__(self, factor: float) -> "Estimate":
        return Estimate(factor * self.value, factor * self.by_image, factor * self.by_seed)

    def __sub__(self, other: "Estimate") -> "Estimate":
        """The paired difference: what an image or a seed does to both cancels."""
        return Estimate(
            self.value - other.value,
            self.by_image.sub(other.by_image, fill_value=0),
            self.by_seed.sub(other.by_seed, fill_value=0),
        )

    def interval(self) -> tuple[float, float]:
        """Student's t, with Satterthwaite's degrees of freedom."""
        groups = [pull for pull in (self.by_image, self.by_seed) if len(pull) > 1]
        parts = [
            (float((pull**2).sum()) * len(pull) / (len(pull) - 1), len(pull) - 1) for pull in groups
        ]
        variance = sum(part for part, _ in parts)
        if not groups:
            return math.nan, math.nan
        if variance < 1e-30:
            return self.value, self.value
        freedom = variance**2 / sum(part**2 / degrees for part, degrees in parts)
        half = float(stdtrit(freedom, 0.975)) * math.sqrt(variance)
        return self.value - half, self.value + half
