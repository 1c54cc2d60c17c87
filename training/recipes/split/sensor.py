"""Train the sensor's classifier, from labels and from a teacher's logits."""

from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from shared.networks.split import to_unit
from training.corpus import Indices
from training.finetune import augment
from training.recipes.split.fitting import Schedule, fit

TEMPERATURE = 2.0


def train_sensor(
    classifier: nn.Module,
    pixels: Tensor,
    labels: Tensor,
    images: Indices,
    schedule: Schedule,
    checkpoint: Path,
    mirror: bool,
    teacher: Tensor | None = None,
) -> None:
    """Tune `classifier` in place. `teacher` holds logits for every row of `pixels`."""
    device = next(classifier.parameters()).device

    def loss(chosen: Indices, rng: np.random.Generator) -> Tensor:
        logits = classifier(to_unit(augment(pixels[chosen], mirror, rng).to(device))).float()
        hard = functional.cross_entropy(logits, labels[chosen].to(device))
        if teacher is None:
            return hard
        wanted = (teacher[chosen].to(device) / TEMPERATURE).softmax(1)
        return 0.3 * hard + TEMPERATURE**2 * functional.cross_entropy(logits / TEMPERATURE, wanted)

    classifier.to(memory_format=torch.channels_last)
    fit("Training the sensor's classifier", classifier.train(), loss, images, schedule, checkpoint)
