"""Three networks such as users bring, with the plain loops that train and test them."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

SYMBOLS = 256
LENGTHS = list(range(32, SYMBOLS + 1, 32))


def _down(channels: int, width: int) -> list[nn.Module]:
    return [nn.Conv2d(channels, width, 4, 2, 1), nn.BatchNorm2d(width), nn.ReLU()]


def classifier() -> tuple[nn.Module, nn.Module]:
    """Real pairs in, logits out."""
    code = [nn.Flatten(), nn.Linear(64 * 16, 2 * SYMBOLS), nn.Unflatten(1, (SYMBOLS, 2))]
    head = [nn.Flatten(), nn.Linear(2 * SYMBOLS, 256), nn.ReLU(), nn.Linear(256, 10)]
    return nn.Sequential(*_down(3, 16), *_down(16, 32), *_down(32, 64), *code), nn.Sequential(*head)


class _ToComplex(nn.Module):
    def forward(self, features: Tensor) -> Tensor:
        return torch.view_as_complex(features.reshape(len(features), -1, 2))


class _FromComplex(nn.Module):
    def forward(self, symbols: Tensor) -> Tensor:
        return torch.stack([symbols.real, symbols.imag], -1).reshape(-1, 8, 8, 8)


def autoencoder() -> tuple[nn.Module, nn.Module]:
    """Complex symbols in, a picture out."""
    encoder = nn.Sequential(*_down(3, 16), *_down(16, 32), nn.Conv2d(32, 8, 3, 1, 1), _ToComplex())
    up = [nn.ConvTranspose2d(32, 16, 4, 2, 1), nn.PReLU(), nn.ConvTranspose2d(16, 3, 4, 2, 1)]
    first = [_FromComplex(), nn.Conv2d(8, 32, 3, 1, 1), nn.PReLU()]
    return encoder, nn.Sequential(*first, *up, nn.Sigmoid())


class _Tokens(nn.Module):
    """Sixteen tokens through one layer of attention, which is told the SNR."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.first, self.snr, self.last = (
            nn.Linear(inputs, 64),
            nn.Linear(1, 64),
            nn.Linear(64, outputs),
        )
        self.places = nn.Parameter(torch.zeros(16, 64))
        self.layer = nn.TransformerEncoderLayer(64, 4, 128, 0.0, batch_first=True, norm_first=True)

    def mix(self, tokens: Tensor, snr_db: Tensor) -> Tensor:
        hidden = self.first(tokens) + self.places + self.snr(snr_db.view(-1, 1, 1) / 20)
        return self.last(self.layer(hidden))  # type: ignore[no-any-return]


class _PatchEncoder(_Tokens):
    def forward(self, images: Tensor, snr_db: Tensor) -> Tensor:
        tokens = functional.pixel_unshuffle(images - 0.5, 8).flatten(2).mT
        return torch.complex(*(part.mT.flatten(1) for part in self.mix(tokens, snr_db).chunk(2, 2)))


class _PatchDecoder(_Tokens):
    def forward(self, symbols: Tensor, snr_db: Tensor) -> tuple[Tensor, Tensor]:
        tokens = torch.cat([part.view(-1, 16, 16).mT for part in (symbols.real, symbols.imag)], 2)
        patches, votes = self.mix(tokens, snr_db).split([192, 10], 2)
        return votes.mean(1), functional.pixel_shuffle(
            patches.mT.reshape(-1, 192, 4, 4), 8
        ).sigmoid()


def transformer() -> tuple[nn.Module, nn.Module]:
    """Both halves take the SNR, and the decoder gives logits and a picture."""
    return _PatchEncoder(192, 32), _PatchDecoder(32, 202)


def _call(network: nn.Module, first: Tensor, snr_db: Tensor) -> Any:
    return network(first, snr_db) if isinstance(network, _Tokens) else network(first)


def _receive(decoder: nn.Module, code: Tensor, length: int, snr_db: Tensor) -> dict[int, Tensor]:
    """The decoder's outputs, by their number of axes."""
    sent = (code if code.is_complex() else torch.view_as_complex(code))[:, :length]
    sent = sent / torch.view_as_real(sent).square().sum(2).mean(1, keepdim=True).sqrt()
    noisy = sent + 10 ** (-snr_db[:, None] / 20) * torch.randn_like(sent)
    padded = functional.pad(noisy, (0, SYMBOLS - length))
    given = _call(decoder, padded if code.is_complex() else torch.view_as_real(padded), snr_db)
    return {output.ndim: output for output in (given if isinstance(given, tuple) else [given])}


def train(
    build: Callable[[], tuple[nn.Module, nn.Module]], images: Tensor, labels: Tensor, steps: int
) -> tuple[nn.Module, nn.Module]:
    """On random SNRs from -5 to 20 dB, and random lengths."""
    torch.manual_seed(0)
    both = nn.ModuleList(build())
    optimiser = torch.optim.Adam(both.parameters())
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 5e-3, total_steps=steps)
    for step in range(steps):
        rows, snr_db = torch.randint(len(images), (32,)), 25 * torch.rand(32) - 5
        code = _call(both[0], images[rows], snr_db)
        outputs = _receive(both[1], code, LENGTHS[step % len(LENGTHS)], snr_db)
        losses = [functional.cross_entropy(outputs[2], labels[rows])] if 2 in outputs else []
        losses += [100 * functional.mse_loss(outputs[4], images[rows])] if 4 in outputs else []
        optimiser.zero_grad()
        torch.stack(losses).sum().backward()
        optimiser.step()
        schedule.step()
    return both[0].eval(), both[1].eval()


@torch.inference_mode()
def plain_loop(
    pair: Sequence[nn.Module], images: Tensor, labels: Tensor, snrs_db: Sequence[float],
    lengths: Sequence[int],
) -> Any:  # fmt: skip
    """`[2, images, SNRs, lengths]`: right answers and PSNR, or NaN. It encodes once an SNR."""
    scores = np.full((2, len(images), len(snrs_db), len(lengths)), np.nan)
    for rows in torch.arange(len(images)).split(128):
        for row, level_db in enumerate(snrs_db):
            snr_db = torch.full((len(rows),), level_db)
            code = _call(pair[0], images[rows], snr_db)
            for column, length in enumerate(lengths):
                outputs = _receive(pair[1], code, length, snr_db)
                if 2 in outputs:
                    scores[0, rows, row, column] = outputs[2].argmax(1) == labels[rows]
                if 4 in outputs:
                    errors = (outputs[4] - images[rows]).square().mean((1, 2, 3))
                    scores[1, rows, row, column] = -10 * errors.log10()
    return scores
