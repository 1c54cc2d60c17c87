"""The resumable loop and the optimiser that every stage of the recipe shares."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from shared.networks.split import to_unit
from training.corpus import Indices
from training.finetune import halved, mixed_precision, resumed_steps

Loss = Callable[[Indices, np.random.Generator], Tensor]


@dataclass(frozen=True)
class Schedule:
    """How long and how fast one stage learns. `decay` is the weight decay."""

    steps: int
    batch: int
    rate: float
    decay: float = 0.0
    seed: int = 0


class Stage(NamedTuple):
    """It runs for `epochs`, or for `most_steps` if that is less, and for `least_steps` at least."""

    epochs: float
    most_steps: int
    batch: int
    rate: float
    decay: float
    least_steps: int = 1

    def schedule(self, images: int, effort: float, seed: int) -> Schedule:
        """For so many `images`. `effort` scales its steps."""
        steps = min(max(self.epochs * images / self.batch, self.least_steps), self.most_steps)
        return Schedule(max(round(effort * steps), 1), self.batch, self.rate, self.decay, seed)


class Muon(torch.optim.Optimizer):
    """Momentum made orthogonal for each matrix (Jordan et al. 2024), and Adam for the rest.

    Small networks need about half the steps that they do under Adam alone. Orthogonal updates are
    scaled to the size of Adam's (Liu et al. 2025), so that one rate serves both.
    """

    def __init__(self, parameters: list[nn.Parameter], weight_decay: float) -> None:
        super().__init__(parameters, {"lr": 0.0, "weight_decay": weight_decay})

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        """Update every parameter that has a gradient."""
        (group,) = self.param_groups
        for weight in group["params"]:
            if weight.grad is None:
                continue
            state = self.state[weight]
            mean = state.setdefault("mean", torch.zeros_like(weight)).lerp_(weight.grad, 0.1)
            if weight.ndim > 1 and min(len(weight), weight[0].numel()) >= 12:
                update = _orthogonal(weight.grad.lerp(mean, 0.9).flatten(1)).view(weight.shape)
                weight.mul_(1 - group["lr"] * group["weight_decay"])
            else:
                square = state.setdefault("square", weight.grad.square())
                update = mean / (square.lerp_(weight.grad.square(), 0.01).sqrt() + 1e-8)
            weight.sub_(update, alpha=group["lr"])


def _orthogonal(matrix: Tensor) -> Tensor:
    """Bring all singular values near one another, by Newton-Schulz steps. The RMS is about 0.2."""
    tall = matrix.shape[0] > matrix.shape[1]
    wide = matrix.T if tall else matrix
    wide = (wide / (wide.norm() + 1e-12)).to(torch.bfloat16 if halved(matrix.device) else None)
    for _ in range(5):
        gram = wide @ wide.T
        series = torch.addmm(gram, gram, gram, beta=-4.775, alpha=2.0315)
        wide = torch.addmm(wide, series, wide, beta=3.4445)
    scale = 0.2 * math.sqrt(max(matrix.shape))
    return scale * (wide.T if tall else wide).float().contiguous()


def fit(
    title: str,
    model: nn.Module,
    loss: Loss,
    images: Indices,
    schedule: Schedule,
    checkpoint: Path,
    optimiser: torch.optim.Optimizer | None = None,
) -> None:
    """Minimise `loss` over batches of `images`. A step depends only on the seed and its number."""
    tuned = [p for p in model.parameters() if p.requires_grad]
    optimiser = optimiser or Muon(tuned, schedule.decay)
    device, total, batch = tuned[0].device, schedule.steps, min(schedule.batch, len(images))
    shuffled, order = -1, images
    for step in resumed_steps(title, total, checkpoint, model, optimiser):
        epoch, place = divmod(step, len(images) // batch)
        if epoch != shuffled:
            shuffled, order = (
                epoch,
                np.random.default_rng([schedule.seed, epoch]).permutation(images),
            )
        rng = np.random.default_rng([schedule.seed, epoch, place + 1])
        torch.manual_seed(int(rng.integers(2**62)))
        ramp = min((step + 1) / (0.02 * total), 1, (1 - step / total) / 0.7)
        for group in optimiser.param_groups:
            group["lr"] = schedule.rate * ramp * group.get("share", 1)
        with mixed_precision(model, device):
            value = loss(order[place * batch : (place + 1) * batch], rng)
        optimiser.zero_grad()
        value.backward()
        optimiser.step()
    model.eval()


@torch.no_grad()
def predict(classifier: nn.Module, pixels: Tensor) -> Tensor:
    """Logits `[images, classes]` for uint8 `[images, size, size, channels]`."""
    device = next(classifier.eval().parameters()).device
    with mixed_precision(classifier, device):
        parts = [classifier(to_unit(part.to(device))).float().cpu() for part in pixels.split(32)]
    return torch.cat(parts)
