"""The clean classifier: logistic regression on pooled backbone features."""

import copy
from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional

from training.corpus import class_weights

PENALTIES = (1e-1, 1e-2, 1e-3, 1e-4)
TEMPERATURES = torch.logspace(-1, 0.7, 52)


@dataclass(frozen=True)
class Choice:
    """The penalty and temperature that suit the held-out images best.

    `penalty` indexes `PENALTIES`. `logits` is `[held-out images, classes]`, and `losses` and
    `errors` are each image's cross-entropy and whether it is missed, weighted as its class is.
    """

    penalty: int
    temperature: float
    logits: Tensor
    losses: Tensor
    errors: Tensor

    def head(self, heads: Sequence[nn.Linear]) -> nn.Linear:
        """The chosen one of `fit_heads`, at the chosen temperature."""
        head = copy.deepcopy(heads[self.penalty])
        head.weight.div_(self.temperature)
        head.bias.div_(self.temperature)
        return head


def fit_heads(features: Tensor, labels: Tensor, classes: int) -> list[nn.Linear]:
    """A classifier of `features`, `[images, channels]`, for each of `PENALTIES`."""
    centre = features.mean(0)
    scale = (features - centre).square().mean().sqrt() + 1e-6
    inputs, heads = (features - centre) / scale, []
    weight = torch.zeros(classes, features.shape[1], requires_grad=True)
    bias = torch.zeros(classes, requires_grad=True)
    for penalty in PENALTIES:
        _minimise(weight, bias, inputs, labels, penalty)
        heads.append(nn.Linear(features.shape[1], classes).requires_grad_(False))
        heads[-1].weight.copy_(weight.detach() / scale)
        heads[-1].bias.copy_((bias - weight @ centre / scale).detach())
    return heads


def choose(logits: Tensor, labels: Tensor) -> Choice:
    """Choose from held-out images' `logits`, which are `[penalties, images, classes]`."""
    weights = _weights(labels, logits.shape[2])[labels]
    weights = weights / weights.mean()
    # Smoothing worth one image keeps a small, faultless set from implying certainty.
    smoothing = 1 / (len(labels) + 2)

    def judge(penalty: int, temperature: float) -> Choice:
        scaled = logits[penalty] / temperature
        losses = functional.cross_entropy(
            scaled, labels, reduction="none", label_smoothing=smoothing
        )
        errors = scaled.argmax(1) != labels
        return Choice(penalty, temperature, scaled, weights * losses, weights * errors)

    tried = (judge(penalty, t) for penalty in range(len(logits)) for t in TEMPERATURES.tolist())
    return min(tried, key=lambda choice: float(choice.losses.sum()))


def features_for(head: nn.Linear, logits: Tensor) -> Tensor:
    """Features `[images, channels]` to which `head` gives the same chances as `logits` do.

    They let a codec be tried on what another head, which had not seen the images, made of them.
    """
    weight, wanted = head.weight.double(), (logits - head.bias).double()
    inverse = torch.linalg.pinv(weight - weight.mean(0), rtol=1e-5)
    features: Tensor = (wanted - wanted.mean(1, keepdim=True)) @ inverse.T
    return features.float()


def _weights(labels: Tensor, classes: int) -> Tensor:
    return torch.from_numpy(class_weights(labels.numpy(), classes))


def _minimise(weight: Tensor, bias: Tensor, inputs: Tensor, labels: Tensor, penalty: float) -> None:
    optimiser = torch.optim.LBFGS([weight, bias], max_iter=60, line_search_fn="strong_wolfe")
    weights = _weights(labels, len(bias))

    def evaluate() -> Tensor:
        optimiser.zero_grad()
        loss = functional.cross_entropy(inputs @ weight.T + bias, labels, weights)
        loss = loss + penalty / 2 * weight.square().sum()
        loss.backward()
        return loss

    optimiser.step(evaluate)
