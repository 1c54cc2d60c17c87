"""Tune a second picture code, for weak links, on the errors that matter to a classifier."""

from pathlib import Path

import numpy as np
import torch
from scipy.fft import dct
from torch import Tensor

from shared.split.layout import PLANES
from training.corpus import Indices
from training.recipes.split.codec import Codec
from training.recipes.split.fitting import Schedule, Stage, fit

WEAK_CODEC = Stage(20, 4500, 40, 3e-3, 0.01)
# How often training draws each prefix, and the SNR in dB that its attempts usually add up to.
SHARES = np.array([0.1, 0.1, 0.6, 4, 8, 1, 2, 1, 0.4, 0.4])
USUAL_SNR_DB = np.array([7, 7, 6, 5, 4, 4, 3.5, 3.5, 3, 3])
# An error counts for more in colour, in fine detail and in the middle. Chosen on held-out images.
COLOUR, DETAIL, MIDDLE = 2.0, 0.4, 0.2


def weighted(errors: Tensor) -> Tensor:
    """Errors `[batch, channels, size, size]`, as spatial frequencies, each by what it counts."""
    size, grey = errors.shape[2], errors.mean(1, keepdim=True)
    places, cosines = np.linspace(-1, 1, size), dct(np.eye(size), norm="ortho", axis=0)
    cycles = np.hypot(*np.indices((size, size))) / size
    window, cosines, tilt = (
        torch.tensor(part, dtype=torch.float32, device=errors.device)
        for part in (
            np.exp(-MIDDLE * (places[:, None] ** 2 + places**2)),
            cosines,
            ((16 * cycles + 1) / 3).clip(max=2.5) ** DETAIL,
        )
    )
    with torch.autocast(errors.device.type, enabled=False):
        return cosines @ (window * (grey + COLOUR * (errors - grey))) @ cosines.T * tilt


def train_weak_code(
    codec: Codec, pixels: Tensor, images: Indices, schedule: Schedule, checkpoint: Path
) -> None:
    """Tune `codec` in place on `pixels[images]`, uint8 `[images, size, size, channels]`."""
    device = next(codec.parameters()).device

    def loss(chosen: Indices, rng: np.random.Generator) -> Tensor:
        pictures = codec.shown(pixels[chosen], rng)
        prefix = rng.choice(len(PLANES), (len(chosen), 1), p=SHARES / SHARES.sum())
        snr = 10 ** (rng.normal(USUAL_SNR_DB[prefix], 3) / 10) * (np.arange(len(PLANES)) <= prefix)
        links = (
            torch.tensor(part).float().to(device) for part in (snr, rng.normal(2, 2, len(snr)))
        )
        errors = weighted(codec(pictures, *links) - pictures)
        return (errors.square().mean((1, 2, 3)) + 1e-4).log().mean()

    codec.to(memory_format=torch.channels_last)
    fit("Training the code for weak links", codec.train(), loss, images, schedule, checkpoint)
