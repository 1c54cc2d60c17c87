"""The paper's adaptive channel condition (ACC) module."""

import torch
from torch import Tensor, nn

from shared.signals import SNR_GRID_DB


class ChannelAttention(nn.Module):
    """Weights in (0, 1) for each feature channel, from the pooled features and the SNR."""

    def __init__(self, channels: int, hidden: int = 32) -> None:
        super().__init__()
        self.layers = nn.Sequential(
            nn.Linear(channels + 1, hidden), nn.ReLU(), nn.Linear(hidden, channels), nn.Sigmoid()
        )

    def forward(self, pooled: Tensor, snr_db: Tensor) -> Tensor:
        """`[batch, channels]` and `[batch]` to `[batch, channels]`."""
        snr = snr_db.clamp(float(SNR_GRID_DB[0]), float(SNR_GRID_DB[-1]))[:, None] / 10
        weights: Tensor = self.layers(torch.cat([pooled, snr], dim=1))
        return weights
