"""Train the picture code for PSNR, over every prefix and the SNRs at which each is used."""

from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from shared.networks.split import PictureDecoder, PictureEncoder, to_unit
from shared.split.layout import EVIDENCE, PLANES
from training.corpus import Indices
from training.finetune import augment
from training.recipes.split.fitting import Schedule, fit

# How often training draws each prefix, and the SNR in dB about which a policy would choose it.
SHARES = np.array([0.3, 0.5, 7, 2, 11, 1, 1, 1.2, 1, 1])
USUAL_SNR_DB = np.array([13, 12, 11, 10, 10, 8, 7, 4, 2, 0])


class Codec(nn.Module):
    """The encoder and the decoder, with a noisy channel between them."""

    def __init__(self, size: int, channels: int) -> None:
        super().__init__()
        self.encoder, self.decoder = PictureEncoder(size, channels), PictureDecoder(size, channels)

    def forward(self, pictures: Tensor, snr: Tensor, estimate_db: Tensor) -> Tensor:
        """Rebuilt pictures, given each increment's linear SNR `[batch, prefixes]`, 0 if unsent."""
        maps = self.encoder(pictures, estimate_db)
        # The edge takes the carrier's phase from the evidence, and errs by about this much.
        last = (snr > 0).sum(1) - 1
        energy = snr[:, 0] * torch.tensor(EVIDENCE, device=snr.device)[last]
        turn = (torch.randn_like(energy) * (2 * energy).rsqrt())[:, None, None, None]
        turned = torch.stack([-maps[:, 1::2], maps[:, ::2]], dim=2).flatten(1, 2)
        deviation = (2 * snr + 1e-6).rsqrt()[:, self.decoder.members.argmax(1), None, None]
        received = maps * turn.cos() + turned * turn.sin() + deviation * torch.randn_like(maps)
        rebuilt: Tensor = self.decoder(received, snr)
        return rebuilt


def draw_links(count: int, rng: np.random.Generator) -> tuple[Tensor, Tensor]:
    """Linear SNRs `[count, prefixes]` for a random prefix, and the sensor's estimates in dB.

    Some links are far from the usual, some fade between rounds, and half the estimates are stale.
    """

    def sometimes(share: float, deviation_db: float, columns: int = 1) -> np.ndarray:
        return rng.normal(0, deviation_db, (count, columns)) * (rng.random((count, 1)) < share)

    prefix = rng.choice(len(PLANES), (count, 1), p=SHARES / SHARES.sum())
    snr_db = USUAL_SNR_DB[prefix] + sometimes(1, 3) + sometimes(0.25, 10)
    snr = 10 ** ((snr_db + sometimes(0.15, 5, len(PLANES))) / 10)
    snr *= np.arange(len(PLANES)) <= prefix
    return torch.tensor(snr).float(), torch.tensor(snr_db + sometimes(0.5, 6))[:, 0].float()


def distortion(rebuilt: Tensor, pictures: Tensor) -> Tensor:
    """The mean log of each picture's squared error, which falls as the mean PSNR rises."""
    return ((rebuilt - pictures).square().mean((1, 2, 3)) + 1e-4).log().mean()


def train_codec(
    codec: Codec, pixels: Tensor, images: Indices, schedule: Schedule, checkpoint: Path
) -> None:
    """Tune `codec` in place on `pixels[images]`, uint8 `[images, size, size, channels]`."""
    device = next(codec.parameters()).device

    def loss(chosen: Indices, rng: np.random.Generator) -> Tensor:
        pictures = to_unit(augment(pixels[chosen], True, rng).to(device))
        snr, estimate_db = draw_links(len(chosen), rng)
        return distortion(codec(pictures, snr.to(device), estimate_db.to(device)), pictures)

    codec.to(memory_format=torch.channels_last)
    fit("Training the picture code", codec.train(), loss, images, schedule, checkpoint)
