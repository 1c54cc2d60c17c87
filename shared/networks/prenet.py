"""Pre-Net: the chance that one image is classified correctly, at each SNR and length."""

import torch
from torch import Tensor, nn

WIDTH = 32


class ResidualBlock(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.layers = nn.Sequential(nn.Linear(WIDTH, WIDTH), nn.ReLU(), nn.Linear(WIDTH, WIDTH))

    def forward(self, hidden: Tensor) -> Tensor:
        return torch.relu(hidden + self.layers(hidden))


class PreNet(nn.Module):
    """Predicts how one image departs from the accuracy table, so that untrained it is the table.

    The image's statistics pass through two residual blocks, and give three numbers: how it fares
    with no channel, with a useless one, and in between. SNR and length enter through how far the
    table has risen at that cell. A freer form fits noise, which a policy then seeks out.
    """

    centre: Tensor
    scale: Tensor
    table: Tensor
    shapes: Tensor

    def __init__(self, statistics: Tensor, table: Tensor) -> None:
        super().__init__()
        centred = statistics - statistics.mean(0)
        self.register_buffer("centre", statistics.mean(0))
        self.register_buffer("scale", centred.square().mean().sqrt() + 1e-6)
        self.register_buffer("table", table)
        risen = ((table - table.min()) / (table.max() - table.min() + 1e-6)).flatten()
        self.register_buffer("shapes", torch.stack([risen, 1 - risen, risen * (1 - risen)]))
        self.last = nn.Linear(WIDTH, len(self.shapes))
        nn.init.zeros_(self.last.weight)
        nn.init.zeros_(self.last.bias)
        first = nn.Linear(statistics.shape[1], WIDTH)
        self.departures = nn.Sequential(first, ResidualBlock(), ResidualBlock(), self.last)

    def forward(self, statistics: Tensor) -> Tensor:
        """`[batch, statistics]` to chances `[batch, SNR grid, lengths]`, not yet held to [0, 1]."""
        correction: Tensor = self.departures((statistics - self.centre) / self.scale) @ self.shapes
        return self.table + correction.view(-1, *self.table.shape)

    @torch.no_grad()
    def recentre(self, statistics: Tensor) -> None:
        """Make the mean prediction for these images the table, so that targets hold on average."""
        self.last.bias.sub_(self.departures((statistics - self.centre) / self.scale).mean(0))
