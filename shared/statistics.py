"""Accuracy by class, and 95% intervals that count related frames as the few trials they are."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from shared.signals import Floats

Z_95 = 1.959964


def wilson_interval(share: float, count: float, z: float = Z_95) -> tuple[float, float]:
    """Wilson's score interval for a share of `count` independent trials."""
    centre = share + z * z / (2 * count)
    half = z * math.sqrt(max(0.0, share * (1 - share)) / count + z * z / (4 * count * count))
    return max(0.0, (centre - half) / (1 + z * z / count)), min(
        1.0, (centre + half) / (1 + z * z / count)
    )


def effective_trials(share: float, variance: float, least: float, most: float = math.inf) -> float:
    """How many independent trials would give a share this variance. With none, it is `least`."""
    return min(most, share * (1 - share) / variance) if variance > 0 else least


def independent_trials(hits: ArrayLike, frames: ArrayLike) -> float:
    """How many independent trials these frames are worth, for `wilson_interval`.

    Both are `[groups]`: each group's right answers, and its frames. The count is the frames over
    the design effect, less an allowance for judging that from few groups (Korn and Graubard, 1998).
    """
    from scipy.special import stdtrit  # late, since sensors import this module and must start fast

    hits, frames = np.asarray(hits, dtype=float), np.asarray(frames, dtype=float)
    total, groups = frames.sum(), np.count_nonzero(frames)
    if groups < 2:
        return 1.0
    share, size = hits.sum() / total, frames @ frames / total
    # Few errors cannot show whether errors come in groups. So add one group that is right or wrong
    # as a whole, at the toss of a coin. With no errors at all, that counts each group once.
    scatter = np.square(hits - share * frames).sum() * groups / (groups - 1) + size**2 / 4
    effect = max(1.0, scatter / (total * share * (1 - share) + size / 4))
    return float(total / effect * (Z_95 / stdtrit(groups - 1, 0.975)) ** 2)


def mean_interval(
    right: Floats, draws: int, groups: NDArray[np.int64] | None = None, batch: float = math.inf
) -> tuple[float, float, float]:
    """Accuracy and its interval, from each image's share of right answers in `draws` frames.

    Related images share an id in `groups`, which is `[images]` like `right`. The interval is for
    the long run, or else for the score on a `batch` of new images, in new groups. That one holds
    each score that a pooled two-sample score test would not tell from `right`.
    """
    accuracy, spread = float(right.mean(dtype=float)), float(right.var(dtype=float))
    trials = len(right) * effective_trials(accuracy, spread, 1, draws)
    if groups is not None and (sizes := np.bincount(groups)).max() > 1:
        trials = min(trials, independent_trials(np.bincount(groups, right) * draws, sizes * draws))
    # The test bounds the mean of both sets together, from which the batch's own score follows.
    ratio = len(right) / batch
    low, high = (
        pooled + (pooled - accuracy) * ratio
        for pooled in wilson_interval(accuracy, trials * (1 + ratio))
    )
    return accuracy, float(np.clip(low, 0, accuracy)), float(np.clip(high, accuracy, 1))


def value_interval(values: Floats, groups: NDArray[np.int64]) -> tuple[float, float, float]:
    """The mean of `[images]` values and its interval, which counts each of their `groups` once."""
    from scipy.special import stdtrit

    mean, count = float(values.mean(dtype=float)), len(np.unique(groups))
    scatter = np.square(np.bincount(groups, values - mean)).sum() * count / max(count - 1, 1)
    half = float(stdtrit(count - 1, 0.975) * math.sqrt(scatter) / len(values))
    return mean, mean - half, mean + half


def class_figures(classes: Sequence[str], hits: ArrayLike, frames: ArrayLike) -> dict[str, Any]:
    """What accuracy alone hides, from each class's right answers and frames, both `[classes]`.

    `recall` is None for a class with no frames, and `balanced_accuracy` is its mean over the
    others. `commonest_class_accuracy` is what always guessing `commonest_class` scores.
    """
    hits, frames = np.asarray(hits, dtype=float), np.asarray(frames, dtype=float)
    recall = {
        name: float(right / count) if count else None
        for name, right, count in zip(classes, hits, frames, strict=True)
    }
    known = [share for share in recall.values() if share is not None]
    return {
        "recall": recall,
        "balanced_accuracy": sum(known) / len(known) if known else None,
        "commonest_class": classes[int(frames.argmax())] if known else None,
        "commonest_class_accuracy": float(frames.max() / frames.sum()) if known else None,
    }


def describe_classes(figures: dict[str, Any], most: int = 12) -> str:
    """`class_figures` of at least one frame, in words. The `most` weakest classes are named."""
    recall = figures["recall"]
    known = sorted((share, name) for name, share in recall.items() if share is not None)
    listed = ", ".join(f"{name} {share:.0%}" for share, name in known[:most])
    absent = [name for name, share in recall.items() if share is None]
    return (
        f"Balanced accuracy is {figures['balanced_accuracy']:.1%}. Always guessing "
        f"{figures['commonest_class']} scores {figures['commonest_class_accuracy']:.1%}.\n"
        f"Recall by class: {listed}"
        + (f", and {len(known) - most} more that are no lower." if known[most:] else ".")
        + (f" Not measured, for want of images: {', '.join(absent)}." if absent else "")
    )


def aim_for(target: float, margin: float | None, calibration_images: int) -> float:
    """The accuracy that a policy steers to. A calibration on few images earns more caution."""
    if margin is None:
        margin = min(0.02, math.sqrt(target * (1 - target) / calibration_images) * 0.75)
    return min(1.0, target + margin)
