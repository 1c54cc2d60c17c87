"""Tune the edge's classifier on rebuilt pictures and on WebP, as many of one as of the other."""

from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from shared.images import Pixels
from shared.networks.split import to_pixels, to_unit
from shared.split.calibration import WEBP_QUALITY
from shared.webp import Setting, squeeze, unsqueeze
from training.corpus import Indices
from training.finetune import augment
from training.recipes.split.codec import CLEAR_SHARE, Codec, draw_links
from training.recipes.split.fitting import Schedule, fit

# In a pretrained network, the first layer learns at this share of the last one's rate.
FIRST_LAYER_SHARE = 0.15


def through_webp(pixels: Pixels, rng: np.random.Generator, few: bool) -> Pixels:
    """A batch of pictures after WebP at random settings, which are mostly coarse unless `few`."""
    size, channels = pixels.shape[2:]
    scales = rng.choice([0.5, 0.75, 1.0], len(pixels), p=[0.15, 0.15, 0.7])
    qualities = (90 * rng.random(len(pixels)) ** 2.5).astype(int) + 30 * (scales == 0.5)
    clear = rng.random(len(pixels)) < CLEAR_SHARE * few
    scales[clear], qualities[clear] = 1.0, rng.integers(60, WEBP_QUALITY + 1, clear.sum())
    return np.stack(
        [
            unsqueeze(squeeze(picture, Setting(scale, min(100, quality))), scale, size, channels)
            for picture, scale, quality in zip(pixels, scales, qualities.tolist(), strict=True)
        ]
    )


def train_edge(
    classifier: nn.Module,
    codec: Codec,
    pixels: Tensor,
    labels: Tensor,
    images: Indices,
    schedule: Schedule,
    checkpoint: Path,
    mirror: bool,
    pretrained: bool,
    few: bool,
) -> None:
    """Tune `classifier` in place, on `pixels[images]` as they would reach the edge.

    If they are `few`, a third stay as they are. A coarse picture may have lost its subject, and
    then teaches the network to tell the class by the background.
    """
    device = next(classifier.parameters()).device

    def loss(chosen: Indices, rng: np.random.Generator) -> Tensor:
        # A few images are shifted only after the code, which may know where their scene lies.
        batch = pixels[chosen] if few else augment(pixels[chosen], mirror, rng)
        coded, filed, *whole = batch.tensor_split(2 + few)
        links = (part.to(device) for part in draw_links(len(coded), rng, few))
        with torch.no_grad():
            rebuilt = to_pixels(codec(to_unit(coded.to(device)), *links)).cpu()
        files = torch.from_numpy(through_webp(filed.numpy(), rng, few))
        shown = torch.cat([rebuilt, files, *whole])
        shown = augment(shown, mirror, rng) if few else shown
        logits = classifier(to_unit(shown.to(device))).float()
        return functional.cross_entropy(logits, labels[chosen].to(device), label_smoothing=0.05)

    classifier.train().to(memory_format=torch.channels_last)
    optimiser = _gentle_optimiser(classifier, schedule) if pretrained else None
    fit("Tuning the edge's classifier", classifier, loss, images, schedule, checkpoint, optimiser)


def _gentle_optimiser(classifier: nn.Module, schedule: Schedule) -> torch.optim.Optimizer:
    """Adam, slower in the early layers, whose pretrained weights transfer best."""
    parts = np.array_split(np.arange(len(weights := list(classifier.parameters()))), 8)
    shares = np.geomspace(FIRST_LAYER_SHARE, 1, len(parts)).tolist()
    groups = [
        {"params": [weights[index] for index in part], "share": share}
        for part, share in zip(parts, shares, strict=True)
    ]
    return torch.optim.AdamW(groups, weight_decay=schedule.decay, fused=True)
