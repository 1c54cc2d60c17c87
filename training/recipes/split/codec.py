"""Train the picture code for PSNR, over every prefix and the SNRs at which each is used."""

from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from shared.networks.split import PictureDecoder, PictureEncoder, Scene, to_unit
from shared.split.layout import EVIDENCE, PLANES
from training.corpus import Indices
from training.finetune import augment
from training.recipes.split.fitting import Schedule, fit

# How often training draws each prefix, and the SNR in dB about which a policy would choose it.
SHARES = np.array([0.3, 0.5, 7, 2, 11, 1, 1, 1.2, 1, 1])
USUAL_SNR_DB = np.array([13, 12, 11, 10, 10, 8, 7, 4, 2, 0])
# A sensor that has learnt from few images is often wrong, so on a good link it sends long frames.
CLEAR_SHARE, CLEAR_SNR_DB = 0.6, 12
LOOKS, SCENE_IMAGES = 8, 1024
# A scene is kept if it leaves no more than this share of a usual held-out picture's fine detail.
MOST_DETAIL_LEFT = 0.85


class Codec(nn.Module):
    """The encoder and the decoder, with a noisy channel between them."""

    def __init__(self, size: int, channels: int, looks: int = 0) -> None:
        super().__init__()
        shape = size, channels, looks
        self.encoder, self.decoder = PictureEncoder(*shape), PictureDecoder(*shape)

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

    def shown(self, pixels: Tensor, rng: np.random.Generator) -> Tensor:
        """Pictures to train on, which are moved unless the code knows where their scene lies."""
        batch = pixels if self.encoder.scene else augment(pixels, True, rng)
        return to_unit(batch.to(self.encoder.gap.device))


def find_scene(pixels: Tensor, train: Indices, held: Indices) -> Scene | None:
    """The scene of `pixels[train]`, if `pixels[held]` show that they come from a fixed camera."""
    pictures, others = (to_unit(pixels[p[:: len(p) // SCENE_IMAGES + 1]]) for p in (train, held))
    rows = pictures.flatten(1)
    scene = Scene(rows.shape[1], min(LOOKS, len(rows)))
    changes = rows - rows.mean(0)
    mixes = torch.linalg.eigh(changes @ changes.T)[1][:, -LOOKS:].flip(1)
    # In 16 bits, as the edge stores them, so that both ends have the same.
    scene.mean.copy_(rows.mean(0).half())
    scene.looks.copy_(torch.linalg.qr(changes.T @ mixes)[0].T.half())
    left, whole = (
        each.diff().square().mean((1, 2, 3))
        for each in (scene.remove(others) / scene.CONTRAST, others)
    )
    return scene if (left < MOST_DETAIL_LEFT * whole).float().mean() > 0.5 else None


def draw_links(count: int, rng: np.random.Generator, few: bool) -> tuple[Tensor, Tensor]:
    """Linear SNRs `[count, prefixes]` for a random prefix, and the sensor's estimates in dB.

    Some links are far from the usual, some fade between rounds, and half the estimates are stale.
    `few` is for a model that has few images to learn from.
    """

    def sometimes(share: float, deviation_db: float, columns: int = 1) -> np.ndarray:
        return rng.normal(0, deviation_db, (count, columns)) * (rng.random((count, 1)) < share)

    prefix = rng.choice(len(PLANES), (count, 1), p=SHARES / SHARES.sum())
    clear = rng.random((count, 1)) < CLEAR_SHARE * few
    prefix = np.where(clear, rng.integers(len(PLANES), size=(2, count, 1)).max(0), prefix)
    snr_db = np.where(clear, CLEAR_SNR_DB, USUAL_SNR_DB[prefix] + sometimes(0.25, 10))
    snr_db = snr_db + sometimes(1, 3)
    snr = 10 ** ((snr_db + sometimes(0.15, 5, len(PLANES))) / 10)
    snr *= np.arange(len(PLANES)) <= prefix
    return torch.tensor(snr).float(), torch.tensor(snr_db + sometimes(0.5, 6))[:, 0].float()


def distortion(rebuilt: Tensor, pictures: Tensor, few: bool) -> Tensor:
    """The mean log of each picture's squared error, which falls as the mean PSNR rises.

    It levels off at 40 dB, or at 47 dB for the long frames of a model with `few` images.
    """
    return ((rebuilt - pictures).square().mean((1, 2, 3)) + (2e-5 if few else 1e-4)).log().mean()


def train_codec(
    codec: Codec, pixels: Tensor, images: Indices, schedule: Schedule, checkpoint: Path, few: bool
) -> None:
    """Tune `codec` in place on `pixels[images]`, uint8 `[images, size, size, channels]`."""
    device = next(codec.parameters()).device

    def loss(chosen: Indices, rng: np.random.Generator) -> Tensor:
        pictures = codec.shown(pixels[chosen], rng)
        snr, estimate_db = draw_links(len(chosen), rng, few)
        return distortion(codec(pictures, snr.to(device), estimate_db.to(device)), pictures, few)

    codec.to(memory_format=torch.channels_last)
    fit("Training the picture code", codec.train(), loss, images, schedule, checkpoint)
