"""95% confidence intervals that count an image once, however often it was sent."""

import math

from shared.signals import Floats

Z_95 = 1.959964


def wilson_interval(share: float, count: float, z: float = Z_95) -> tuple[float, float]:
    """Wilson's score interval for a share of `count` independent trials."""
    centre = share + z * z / (2 * count)
    half = z * math.sqrt(max(0.0, share * (1 - share)) / count + z * z / (4 * count * count))
    return max(0.0, (centre - half) / (1 + z * z / count)), min(
        1.0, (centre + half) / (1 + z * z / count)
    )


def mean_interval(right: Floats, draws: int) -> tuple[float, float, float]:
    """Accuracy and its interval, from each image's share of right answers in `draws` frames."""
    accuracy, spread = float(right.mean(dtype=float)), float(right.var(dtype=float))
    worth = min(draws, accuracy * (1 - accuracy) / spread) if spread else 1
    return accuracy, *wilson_interval(accuracy, len(right) * worth)


def aim_for(target: float, margin: float | None, calibration_images: int) -> float:
    """The accuracy that a policy steers to. A calibration on few images earns more caution."""
    if margin is None:
        margin = min(0.02, math.sqrt(target * (1 - target) / calibration_images) * 0.75)
    return min(1.0, target + margin)
