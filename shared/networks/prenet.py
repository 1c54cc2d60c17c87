"""Pre-Net: the chance that one image is classified correctly, at each SNR and length."""

import torch
from torch import Tensor, nn

from shared.signals import SNR_GRID_DB

WIDTH, RANK = 32, 6


class ResidualBlock(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.layers = nn.Sequential(nn.Linear(WIDTH, WIDTH), nn.ReLU(), nn.Linear(WIDTH, WIDTH))

    def forward(self, hidden: Tensor) -> Tensor:
        return torch.relu(hidden + self.layers(hidden))


class PreNet(nn.Module):
    """Predicts a correction to the accuracy table's log-odds, so that untrained it is the table.

    The image's statistics pass through two residual blocks once. The last layer joins them with
    the SNR and compression rate of every cell, which gives the whole surface from one call.
    """

    centre: Tensor
    scale: Tensor
    cells: Tensor
    log_odds: Tensor

    def __init__(self, statistics: Tensor, table: Tensor, lengths: list[int]) -> None:
        super().__init__()
        self.register_buffer("centre", statistics.mean(0))
        self.register_buffer(
            "scale", (statistics - statistics.mean(0)).square().mean().sqrt() + 1e-6
        )
        self.register_buffer("log_odds", table.logit(eps=1e-3))
        snr = torch.tensor(SNR_GRID_DB, dtype=torch.float32)[:, None].expand_as(table) / 25
        rate = (torch.tensor(lengths) / lengths[-1]).log().expand_as(table) / 2
        self.register_buffer("cells", torch.stack([snr, rate, self.log_odds / 2], dim=-1))
        last = nn.Linear(WIDTH, RANK)
        nn.init.zeros_(last.weight)
        nn.init.zeros_(last.bias)
        first = nn.Linear(statistics.shape[1], WIDTH)
        self.image = nn.Sequential(first, ResidualBlock(), ResidualBlock(), last)
        self.cell = nn.Sequential(nn.Linear(3, 16), nn.ReLU(), nn.Linear(16, RANK))

    def forward(self, statistics: Tensor) -> Tensor:
        """`[batch, statistics]` to log-odds `[batch, SNR grid, lengths]`."""
        image = self.image((statistics - self.centre) / self.scale)
        correction: Tensor = image @ self.cell(self.cells).flatten(0, 1).T
        return self.log_odds + correction.view(-1, *self.log_odds.shape)
