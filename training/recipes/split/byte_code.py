"""Train the picture code for packet radios, for few bits and a small error at every step."""

from pathlib import Path

import numpy as np
import torch
from scipy.special import expit
from torch import Tensor, nn
from torch.nn import functional

from shared.networks.byte_code import ByteDecoder, ByteEncoder
from shared.networks.split import to_unit
from shared.split import entropy
from shared.split.entropy import BLOCK, CHANNELS, FINE, GROUP_ENDS, ONE, STEPS, EntropyCoder
from training.corpus import Indices
from training.finetune import augment
from training.recipes.split.fitting import Schedule, fit

# Bits that a squared error of one step is worth. Theory gives 6 / ln 2 for plain rounding.
ERROR_BITS = 10.0
USUAL_STEP, STEP_DEVIATION = 14, 5.5
LEAST_SPREAD = 0.3


class Prior(nn.Module):
    """The model of `EntropyCoder`, in floating point."""

    PREDICTED, UNITS = 16, 6  # the channels that have a mean, and the hidden units of each group

    def __init__(self) -> None:
        super().__init__()
        hidden = self.UNITS * len(GROUP_ENDS)
        self.means = nn.Linear(3 * CHANNELS, self.PREDICTED, bias=False)
        self.first, self.second = nn.Linear(3 * CHANNELS, hidden), nn.Linear(hidden, CHANNELS)
        self.step, self.borders = (nn.Linear(n, hidden, bias=False) for n in (1, 2))
        nn.init.zeros_(self.means.weight)

    def _weights(self) -> list[Tensor]:
        """`[inputs, outputs]` of the three large layers. None sees what is decoded later."""
        groups = torch.bucketize(torch.arange(CHANNELS), torch.tensor(GROUP_ENDS), right=True)
        known = functional.pad(groups, [0, 2 * CHANNELS], value=-1)[:, None]
        units = torch.arange(self.first.out_features) // self.UNITS
        masks = known < groups[: self.PREDICTED], known < units, units[:, None] <= groups
        layers = zip((self.means, self.first, self.second), masks, strict=True)
        most = (2**15 - 1) / ONE
        return [own.weight.T.clamp(-most, most) * mask.to(own.weight) for own, mask in layers]

    def _biases(self, steps: Tensor) -> Tensor:
        biases: Tensor = self.step(6 * steps[:, None] / len(STEPS) - 3) + self.first.bias
        return biases

    def forward(self, values: Tensor, steps: Tensor) -> tuple[Tensor, Tensor]:
        """The mean and the scale of each of `values`, `[batch, rows, columns, CHANNELS]`."""
        means, first, second = self._weights()
        left, upper = (functional.pad(values, [0, 0, *pad]) for pad in ((1, -1), (0, 0, 1, -1)))
        context = torch.cat([values, left, upper], dim=3)
        borders = values.new_zeros(*values.shape[1:3], 2)
        borders[:, 0, 0] = borders[0, :, 1] = 1
        hidden = context.detach().abs().sqrt() @ first + self.borders(borders)
        hidden = (hidden + self._biases(steps)[:, None, None]).relu()
        log_scales = hidden @ second + self.second.bias
        log_scales = log_scales + (log_scales.clamp(*entropy.LOG_SCALES) - log_scales).detach()
        return functional.pad(context @ means, [0, CHANNELS - self.PREDICTED]), 2**log_scales

    @torch.no_grad()
    def coder(self, spreads: Tensor) -> EntropyCoder:
        """The same model in integers."""

        def whole(values: Tensor | np.ndarray, kind: type = np.int32) -> np.ndarray:
            return np.ascontiguousarray((np.asarray(values) * ONE).round(), kind)

        means, first, second = (whole(weight, np.int16) for weight in self._weights())
        (low, high), (least, most) = entropy.DEVIATES, entropy.LOG_SCALES
        deviates = np.linspace(low, high, FINE * (high - low) + 1)
        return EntropyCoder(
            spreads=spreads.numpy(),
            means=means,
            first=first,
            biases=whole(self._biases(torch.arange(len(STEPS)))),
            borders=whole(self.borders.weight.T),
            second=second,
            offsets=whole(self.second.bias),
            inverse_scales=whole(2 ** -np.arange(least + 0.5 / FINE, most, 1 / FINE)),
            cumulative=(entropy.TOTAL * expit(deviates)).round().astype(np.int32),
        )


def _bits(values: Tensor, means: Tensor, scales: Tensor) -> Tensor:
    """`[batch]`, under logistic laws, in a form that holds far out in their tails."""
    low, high = ((values - means + half) / scales for half in (-0.5, 0.5))
    nats = functional.softplus(low) + functional.softplus(-high) - (-(-1 / scales).expm1()).log()
    return nats.sum((1, 2, 3)) / float(np.log(2))


class ByteCodec(nn.Module):
    """The encoder, the prior and the decoder, with rounding between them."""

    spreads: Tensor

    def __init__(self, size: int, channels: int) -> None:
        super().__init__()
        self.encoder, self.decoder = ByteEncoder(channels), ByteDecoder(size, channels)
        self.prior = Prior()
        self.register_buffer("spreads", torch.ones(CHANNELS))

    @torch.no_grad()
    def start(self, pixels: Tensor) -> None:
        """Begin as the Karhunen-Loeve transform of the blocks of these pictures."""
        blocks = functional.unfold(to_unit(pixels) - 0.5, BLOCK, stride=BLOCK // 2).mT.flatten(0, 1)
        powers, axes = torch.linalg.eigh(blocks.T @ blocks / len(blocks))
        self.spreads.copy_(powers.flip(0)[:CHANNELS].clamp(LEAST_SPREAD**2).sqrt())
        self.decoder.basis.copy_(axes.T.flip(0)[:CHANNELS].view_as(self.decoder.basis))
        self.encoder.basis.copy_(self.decoder.basis / self.spreads[:, None, None, None])
        for layer in (self.encoder.code, self.decoder.paint):
            for weight in layer.parameters():
                weight.zero_()

    def forward(self, pictures: Tensor, steps: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Rebuilt pictures, each one's bits, and a smooth stand-in for those, for the encoder."""
        sizes = torch.tensor(STEPS).to(pictures)[steps, None, None, None]
        exact = self.encoder(pictures).permute(0, 2, 3, 1) * self.spreads / sizes
        whole = (exact.abs() + entropy.ROUNDING).floor().clamp(max=entropy.LIMIT) * exact.sign()
        values = exact + (whole - exact).detach()
        with torch.autocast(pictures.device.type, enabled=False):
            means, scales = self.prior(values, steps)
            bits = _bits(whole.detach(), means, scales)
            # A law that is all but certain of 0 would push on the encoder far too hard.
            widths = scales.detach().hypot(scales.new_tensor(0.15))
            smooth = _bits(exact + torch.rand_like(exact) - 0.5, means.detach(), widths)
        return self.decoder((values * sizes).permute(0, 3, 1, 2), steps), bits, smooth


def train_byte_code(
    codec: ByteCodec, pixels: Tensor, images: Indices, schedule: Schedule, checkpoint: Path
) -> None:
    """Tune `codec` in place on `pixels[images]`, uint8 `[images, size, size, channels]`."""
    device = codec.spreads.device

    def loss(chosen: Indices, rng: np.random.Generator) -> Tensor:
        pictures = to_unit(augment(pixels[chosen], True, rng).to(device))
        steps = rng.normal(USUAL_STEP, STEP_DEVIATION, len(chosen)).round().clip(0, len(STEPS) - 1)
        sizes = torch.tensor(STEPS[steps.astype(int)]).to(pictures)
        rebuilt, bits, smooth = codec(pictures, torch.tensor(steps).long().to(device))
        errors = (rebuilt - pictures).square().sum((1, 2, 3)) / sizes**2
        # A finer step has more bits, and would otherwise count for more.
        costs: Tensor = (bits + smooth - smooth.detach() + ERROR_BITS * errors) * sizes**0.5
        return costs.mean() / pictures[0].numel()

    codec.to(memory_format=torch.channels_last)
    fit("Training the code for packets", codec.train(), loss, images, schedule, checkpoint)
