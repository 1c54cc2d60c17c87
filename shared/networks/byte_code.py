"""The `split` picture code for packet radios, whose features `shared.split.entropy` makes bytes of.

Each end is a fixed transform of 8x8 blocks, which a network corrects.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional

from shared.networks.split import SteeredBlock
from shared.split.entropy import BLOCK, CHANNELS, STEPS


class ByteEncoder(nn.Module):
    """Pictures to features `[batch, CHANNELS, rows, columns]`, each divided by its spread."""

    WIDTH = 32
    basis: Tensor

    def __init__(self, channels: int) -> None:
        super().__init__()
        width = self.WIDTH
        self.register_buffer("basis", torch.zeros(CHANNELS, channels, BLOCK, BLOCK))
        self.embed = nn.Conv2d(channels, width, BLOCK // 2, BLOCK // 2)
        self.bend = nn.Sequential(
            nn.Conv2d(width, width, 3, padding=1, groups=4), nn.ReLU(), nn.Conv2d(width, width, 1)
        )
        self.code = nn.Conv2d(width, CHANNELS, 2, 2)

    def forward(self, pictures: Tensor) -> Tensor:
        centred = pictures - 0.5
        if spare := -pictures.shape[-1] % BLOCK:
            centred = functional.pad(centred, [0, spare, 0, spare], "replicate")
        hidden = self.embed(4 * centred)
        change = self.code(hidden + self.bend(hidden)).float()
        with torch.autocast(pictures.device.type, enabled=False):
            features: Tensor = functional.conv2d(centred, self.basis, stride=BLOCK) + change / 4
        return features


class ByteDecoder(nn.Module):
    """Rounded features, and the index of each picture's step, to pictures of `size`."""

    WIDTH, FINE, CONTEXT, BLOCKS = 64, 24, 16, 3
    basis: Tensor

    def __init__(self, size: int, channels: int) -> None:
        super().__init__()
        self.size, width, context = size, self.WIDTH, self.CONTEXT
        self.register_buffer("basis", torch.zeros(CHANNELS, channels, BLOCK, BLOCK))
        self.context = nn.Sequential(nn.Linear(1, context), nn.SiLU())
        self.embed = nn.Conv2d(channels, width, BLOCK // 2, BLOCK // 2)
        self.spread = nn.ConvTranspose2d(CHANNELS, width, 2, 2)
        self.blocks = nn.ModuleList(SteeredBlock(width, context) for _ in range(self.BLOCKS))
        self.grow = nn.ConvTranspose2d(width, self.FINE, 2, 2)
        self.refine = SteeredBlock(self.FINE, context)
        self.paint = nn.Conv2d(self.FINE, 4 * channels, 3, padding=1)

    def forward(self, features: Tensor, steps: Tensor) -> Tensor:
        with torch.autocast(features.device.type, enabled=False):
            plain = functional.conv_transpose2d(features, self.basis, stride=BLOCK)
        context = self.context(6 * steps[:, None] / len(STEPS) - 3)
        hidden = self.embed(4 * plain) + self.spread(torch.tanh(2 * features))
        for block in self.blocks:
            hidden = block(hidden, context)
        fine = self.paint(self.refine(self.grow(hidden), context))
        pictures = plain + functional.pixel_shuffle(fine.float(), 2) / 8 + 0.5
        return pictures[..., : self.size, : self.size]
