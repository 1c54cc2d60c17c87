"""The channel as training sees it: `shared.signals.propagate` with a gradient."""

import torch
from torch import Tensor


def add_noise(values: Tensor, snr: Tensor) -> Tensor:
    """Add noise to real and imaginary parts `[batch, ...]`, given linear SNRs `[batch]`."""
    deviation = (2 * snr).rsqrt().view(-1, *[1] * (values.ndim - 1))
    return values + deviation * torch.randn_like(values)
