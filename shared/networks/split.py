"""The `split` picture code: a light encoder for the sensor, and a heavy decoder for the edge.

Between them are maps `[batch, 64, rows, columns]`: the real and imaginary part of each plane in
turn. `shared.split.layout` says how they travel.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional

from shared.networks.attention import ChannelAttention
from shared.split.layout import PATCH, PLANES, Layout


def to_unit(pixels: Tensor) -> Tensor:
    """uint8 `[batch, size, size, channels]` to pictures `[batch, channels, size, size]`, 0 to 1."""
    return pixels.permute(0, 3, 1, 2).float() / 255


def to_pixels(pictures: Tensor) -> Tensor:
    """The inverse of `to_unit`, to the nearest value."""
    return (255 * pictures.clamp(0, 1)).round().byte().permute(0, 2, 3, 1)


def _increments() -> Tensor:
    """`[channels, prefixes]`: 1 for each real channel that a prefix adds to the one before."""
    index = torch.bucketize(torch.arange(2 * PLANES[-1]) // 2, torch.tensor(PLANES), right=True)
    return functional.one_hot(index).float()


class Scene(nn.Module):
    """What a fixed camera's pictures share: their `mean`, and orthonormal `looks`, such as night.

    The sensor takes most of that out, and the edge puts it back, so the power goes to what is new.
    The share that is `KEPT` tells the edge how much of each look the picture had.
    """

    KEPT, CONTRAST = 0.25, 2.0
    mean: Tensor
    looks: Tensor

    def __init__(self, samples: int, looks: int) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(samples))
        self.register_buffer("looks", torch.zeros(looks, samples))

    def remove(self, pictures: Tensor) -> Tensor:
        """What is left is about mid grey, like any picture."""
        left = self._scaled(pictures.flatten(1) - self.mean, self.KEPT)
        return (0.5 + self.CONTRAST * left).view(pictures.shape)

    def restore(self, left: Tensor) -> Tensor:
        """The inverse of `remove`."""
        change = self._scaled((left.flatten(1) - 0.5) / self.CONTRAST, 1 / self.KEPT)
        return (self.mean + change).view(left.shape)

    def _scaled(self, change: Tensor, factor: float) -> Tensor:
        with torch.autocast(change.device.type, enabled=False):
            return change + ((factor - 1) * functional.linear(change, self.looks)) @ self.looks


class _Coder(nn.Module):
    """What both ends know: each real channel's increment, which values are sent, and any scene."""

    members: Tensor
    sent: Tensor

    def __init__(self, size: int, channels: int, looks: int, width: int) -> None:
        super().__init__()
        self.scene = Scene(channels * size**2, looks) if looks else None
        sent = torch.from_numpy(~Layout(size).gaps).repeat_interleave(2, dim=0).float()
        self.register_buffer("sent", sent, persistent=False)
        self.register_buffer("members", _increments(), persistent=False)
        self.gap = nn.Parameter(torch.zeros(width))

    def gap_marks(self) -> Tensor:
        """`[width, rows, columns]`: a mark on the patches that have most gaps."""
        gaps = (1 - self.sent).sum(0)
        return self.gap[:, None, None] * (gaps == gaps.max())


def _depthwise(width: int) -> nn.Conv2d:
    return nn.Conv2d(width, width, 3, padding=1, groups=width, bias=False)


class PictureEncoder(_Coder):
    """Each increment has mean power 1 by itself, so the edge needs to be told no scale."""

    WIDTH = 48
    COARSE = 16  # the real channels of the short prefixes, which also get a wider view

    def __init__(self, size: int, channels: int, looks: int = 0) -> None:
        super().__init__(size, channels, looks, self.WIDTH)
        width = self.WIDTH
        self.embed = nn.Conv2d(channels, width, PATCH, PATCH)
        self.expand = nn.Sequential(_depthwise(width), nn.Conv2d(width, width, 1), nn.SiLU())
        self.attention = ChannelAttention(width, hidden=12)
        self.project = nn.Conv2d(width, width, 1)
        self.spread = _depthwise(width)
        self.code = nn.Conv2d(width, 2 * PLANES[-1], 1)
        self.coarse = nn.Conv2d(24, self.COARSE, 3, padding=1, bias=False)

    def forward(self, pictures: Tensor, snr_db: Tensor) -> Tensor:
        """Pictures and SNR estimates `[batch]` to maps, with 0 in the gaps."""
        pictures = self.scene.remove(pictures) if self.scene else pictures
        hidden = self.embed(4 * pictures - 2) + self.gap_marks()
        bent = self.expand(hidden)
        weights = 2 * self.attention(bent.mean((2, 3)), snr_db)
        hidden = hidden + self.project(bent * weights[..., None, None])
        code = self.code(hidden + self.spread(hidden))
        coarse = self.coarse(hidden[:, : self.coarse.in_channels])
        code = torch.cat([code[:, : self.COARSE] + coarse, code[:, self.COARSE :]], dim=1)
        with torch.autocast(code.device.type, enabled=False):
            code = code.float() * self.sent
            symbols = (self.sent.sum((1, 2))[:, None] * self.members).sum(0) / 2
            power = code.square().sum((2, 3)) @ (self.members / symbols)
            scaled: Tensor = code * (torch.rsqrt(power + 1e-12) @ self.members.T)[..., None, None]
        return scaled


class SteeredBlock(nn.Module):
    """A residual block, steered by the link's state and by the picture as a whole."""

    def __init__(self, width: int, context: int) -> None:
        super().__init__()
        self.first = nn.Conv2d(width, width, 3, padding=1)
        self.second = nn.Conv2d(width, width, 1)
        self.steer = nn.Linear(context + width, width)

    def forward(self, hidden: Tensor, context: Tensor) -> Tensor:
        gain = 2 * self.steer(torch.cat([context, hidden.mean((2, 3))], dim=1)).sigmoid()
        change: Tensor = self.second(functional.silu(self.first(hidden)) * gain[..., None, None])
        return hidden + change


class PictureDecoder(_Coder):
    """Rebuilds the picture from any prefix, whose increments may have met different fades."""

    WIDTH, FINE, CONTEXT, BLOCKS = 96, 32, 64, 4

    def __init__(self, size: int, channels: int, looks: int = 0) -> None:
        super().__init__(size, channels, looks, self.WIDTH)
        width, fine, context = self.WIDTH, self.FINE, self.CONTEXT
        self.context = nn.Sequential(nn.Linear(2 * len(PLANES), context), nn.SiLU())
        self.trust = nn.Linear(context, 2 * PLANES[-1])
        self.embed = nn.Conv2d(2 * PLANES[-1], width, 1)
        self.shift = nn.Linear(context, width)
        self.blocks = nn.ModuleList(SteeredBlock(width, context) for _ in range(self.BLOCKS))
        self.grow = nn.ConvTranspose2d(width, fine, 2, 2)
        self.refine = SteeredBlock(fine, context)
        self.paint = nn.Conv2d(fine, 4 * channels, 3, padding=1)

    def forward(self, maps: Tensor, snr: Tensor) -> Tensor:
        """Equalised maps, and each increment's linear SNR `[batch, prefixes]`, to pictures."""
        share = snr / (1 + snr)  # the Wiener gain, which is 0 for what was not sent
        context = self.context(torch.cat([2 * share, snr.clamp(max=300).log1p() / 2], dim=1))
        gain = share @ self.members.T * 2 * self.trust(context).sigmoid()
        hidden = self.embed(maps * self.sent * gain[..., None, None])
        hidden = hidden + (self.shift(context)[..., None, None] + self.gap_marks()).to(hidden.dtype)
        for block in self.blocks:
            hidden = block(hidden, context)
        fine = self.paint(self.refine(self.grow(hidden), context))
        pictures = functional.pixel_shuffle(fine.float(), 2) / 4 + 0.5
        return self.scene.restore(pictures) if self.scene else pictures
