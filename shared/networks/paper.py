"""The `paper` codec: the backbone's whole feature map, ranked by importance and weighted by ACC."""

import math

import torch
from torch import Tensor, nn

from shared.networks.attention import ChannelAttention
from shared.networks.codec import Decoder, Encoder

RATES = [percent / 100 for percent in (*range(10, 91, 5), 100)]


def kept_pairs(channels: int) -> list[int]:
    """How many pairs of channels each compression rate keeps. A pair makes complex symbols."""
    return sorted({math.ceil(round(rate * channels / 2, 6)) for rate in RATES})


class PaperEncoder(Encoder):
    order: Tensor

    def __init__(self, order: Tensor, attention: bool = True) -> None:
        super().__init__()
        self.register_buffer("order", order)
        self.attention = ChannelAttention(len(order)) if attention else None

    def gains(self, means: Tensor, snr_db: Tensor) -> Tensor:
        """ACC's weight for each channel, given the channels' means in ranked order."""
        gains: Tensor = self.attention(means, snr_db) if self.attention else torch.ones_like(means)
        return gains

    def forward(self, features: Tensor, snr_db: Tensor) -> Tensor:
        ranked = features.flatten(2).index_select(1, self.order)
        weighted = ranked * self.gains(ranked.mean(2), snr_db)[..., None]
        return torch.unflatten(weighted, 1, (-1, 2)).transpose(2, 3).flatten(1, 2)

    def statistics(self, features: Tensor) -> Tensor:
        """Each channel's mean and deviation after ACC at 25 dB, as in the paper's figures."""
        maps = features.flatten(2)
        means = maps.mean(2)
        deviations = (maps - means[..., None]).square().mean(2).sqrt()
        means, deviations = means[:, self.order], deviations[:, self.order]
        gains = self.gains(means, torch.full_like(means[:, 0], 25.0))
        return torch.cat([gains * means, gains * deviations], dim=1)


class PaperDecoder(Decoder):
    """Global average pooling over `area` positions, and one fully connected layer."""

    area: Tensor

    def __init__(self, channels: int, classes: int, area: int) -> None:
        super().__init__()
        self.pool = area
        self.register_buffer("area", torch.tensor(area))
        self.weight = nn.Parameter(torch.zeros(classes, channels))
        self.bias = nn.Parameter(torch.zeros(classes))

    @classmethod
    def shaped_like(cls, weights: dict[str, Tensor]) -> Decoder:
        classes, channels = weights["weight"].shape
        return cls(channels, classes, int(weights["area"]))

    def logits(self, means: Tensor) -> Tensor:
        return means @ self.weight[:, : means.shape[1]].T + self.bias

    def forward(self, symbols: Tensor, snr: Tensor) -> tuple[Tensor, Tensor]:
        chances = self.logits(symbols.flatten(1)).softmax(1)
        return chances, 1 - chances.amax(1)
