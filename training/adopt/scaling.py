"""Networks that were trained on images in another range would pass for a bad model."""

from contextlib import suppress
from itertools import product

import numpy as np

from shared.adopted import BATCH
from shared.errors import InputError
from shared.pictures import GREY, psnr_db
from shared.signals import Floats
from training.adopt.graphs import CheckedPair
from training.adopt.trial import Trial

MOST_IMAGES = 256
# Another range must gain this much, over both the contract's and an answer that ignores the image.
CLEAR_ACCURACY, CLEAR_DB = 0.05, 2.0
AS_AGREED = "from 0 to 1"


def check_scaling(pair: CheckedPair, trial: Trial) -> None:
    """Try the usual ranges on the longest code, with no channel."""
    total, design = len(trial.pixels), trial.networks.design
    rows = np.linspace(0, total - 1, min(total, MOST_IMAGES) // BATCH * BATCH).astype(int)
    if not len(rows):
        return
    pixels, labels = trial.pixels[rows], trial.labels[rows]
    # The pixel values that each range takes for 0 and for a step of 1.
    ranges: dict[str, tuple[float | Floats, float | Floats]] = {
        AS_AGREED: (0, 255),
        "from -1 to 1": (127.5, 127.5),
        "from 0 to 255": (0, 1),
        "at mean 0 and deviation 1": (pixels.mean((0, 1, 2)), pixels.std((0, 1, 2)) + 1),
    }
    outputs, longest = {}, (design.lengths[-1], design.gains[-1])
    for name, (zero, step) in ranges.items():
        with suppress(*[InputError] * (name != AS_AGREED)):  # a network may fail out of its range
            outputs[name] = pair.without_channel((pixels - zero) / step, *longest)
    if design.classifies:
        right = {name: 1.0 * (found[0].argmax(1) == labels) for name, found in outputs.items()}
        best = max(right, key=lambda name: right[name].mean())
        blind = 1.0 * (labels == np.bincount(labels).argmax())
        if _beats(right[best], [right[AS_AGREED], blind], CLEAR_ACCURACY):
            raise InputError(
                f"the networks are right on {right[AS_AGREED].mean():.0%} of images {AS_AGREED}, "
                f"and on {right[best].mean():.0%} of images {best}. Scale the images inside the "
                "encoder, as its training did outside."
            )
    if design.rebuilds:
        levels = {}
        for taken, (given, (zero, step)) in product(outputs, ranges.items()):
            pictures = np.nan_to_num(zero + step * outputs[taken][-1]).clip(0, 255)
            levels[taken, given] = psnr_db(pixels, pictures.round().astype(np.uint8))
        taken, given = max(levels, key=lambda names: levels[names].mean())
        own, grey = levels[AS_AGREED, AS_AGREED], psnr_db(pixels, np.full_like(pixels, GREY))
        if _beats(levels[taken, given], [own, grey], CLEAR_DB):
            raise InputError(
                f"the pictures have {own.mean():.1f} dB with images {AS_AGREED}, and "
                f"{levels[taken, given].mean():.1f} dB if the encoder takes them {taken} and the "
                f"decoder gives them {given}. Do that scaling inside the networks."
            )


def _beats(scores: Floats, others: list[Floats], margin: float) -> bool:
    """By the margin, and by four standard errors. Each has a score for every image."""
    gaps = scores - np.array(others)
    return bool((gaps.mean(1) > np.maximum(margin, 4 * gaps.std(1) / len(scores) ** 0.5)).all())
