"""The clean classifier: logistic regression on pooled backbone features."""

import torch
from torch import Tensor, nn
from torch.nn import functional

PENALTIES = (1e-1, 1e-2, 1e-3, 1e-4)
TEMPERATURES = torch.logspace(-1, 0.7, 52)


def fit_head(
    features: Tensor, labels: Tensor, held_features: Tensor, held_labels: Tensor, classes: int
) -> nn.Linear:
    """Fit on the training part. The held-out part picks the penalty and the temperature."""
    centre = features.mean(0)
    scale = (features - centre).square().mean().sqrt() + 1e-6
    inputs, held_inputs = (features - centre) / scale, (held_features - centre) / scale
    weight = torch.zeros(classes, features.shape[1], requires_grad=True)
    bias = torch.zeros(classes, requires_grad=True)
    head, least = nn.Linear(features.shape[1], classes).requires_grad_(False), torch.inf
    for penalty in PENALTIES:
        _minimise(weight, bias, inputs, labels, penalty)
        with torch.no_grad():
            logits = held_inputs @ weight.T + bias
            # Smoothing worth one image keeps a small, faultless set from implying certainty.
            smoothing = 1 / (len(held_labels) + 2)
            losses = [
                float(functional.cross_entropy(logits / t, held_labels, label_smoothing=smoothing))
                for t in TEMPERATURES
            ]
            if min(losses) < least:
                least = min(losses)
                temperature = TEMPERATURES[losses.index(least)]
                head.weight.copy_(weight / scale / temperature)
                head.bias.copy_((bias - weight @ centre / scale) / temperature)
    return head


def _minimise(weight: Tensor, bias: Tensor, inputs: Tensor, labels: Tensor, penalty: float) -> None:
    optimiser = torch.optim.LBFGS([weight, bias], max_iter=60, line_search_fn="strong_wolfe")

    def evaluate() -> Tensor:
        optimiser.zero_grad()
        loss = functional.cross_entropy(inputs @ weight.T + bias, labels)
        loss = loss + penalty / 2 * weight.square().sum()
        loss.backward()
        return loss

    optimiser.step(evaluate)
