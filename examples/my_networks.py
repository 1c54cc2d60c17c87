"""A small encoder and decoder, with a minute's training, to stand in for your own."""

import numpy as np
import torch
from torch import nn

from shared.data.datasets import open_images
from shared.images import prepare

LENGTHS = [4, 6, 8, 12, 16, 24, 32, 48, 64]
STEPS, BATCH = 1500, 64


def _halve(channels: int, width: int) -> nn.Module:
    return nn.Sequential(nn.Conv2d(channels, width, 4, 2, 1), nn.BatchNorm2d(width), nn.ReLU())


def trained(data: str) -> tuple[nn.Module, nn.Module]:
    """Trained on the training split, over AWGN from 0 to 15 dB and every prefix in `LENGTHS`."""
    found, symbols = open_images(data, "train"), LENGTHS[-1]
    pixels = np.array([prepare(found.image(index), 32, 3) for index in range(len(found))])
    images = torch.tensor(pixels).permute(0, 3, 1, 2)
    labels = torch.tensor([sorted(found.classes).index(found.classes[n]) for n in found.labels])
    torch.manual_seed(0)
    encoder = nn.Sequential(
        *(_halve(3, 32), _halve(32, 64), _halve(64, 96), nn.Flatten()),
        *(nn.Linear(96 * 16, 2 * symbols), nn.Unflatten(1, (symbols, 2))),
    )
    decoder = nn.Sequential(
        nn.Flatten(), nn.Linear(2 * symbols, 256), nn.ReLU(), nn.Linear(256, len(found.classes))
    )
    optimiser = torch.optim.Adam([*encoder.parameters(), *decoder.parameters()])
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 4e-3, total_steps=STEPS)
    for step in range(STEPS):
        rows, length = torch.randint(len(images), (BATCH,)), LENGTHS[step % len(LENGTHS)]
        sent = encoder(images[rows] / 255)[:, :length]
        sent = sent / (2 * sent.square().mean((1, 2), keepdim=True)).sqrt()
        noise = torch.randn_like(sent) * (10 ** (-1.5 * torch.rand(BATCH, 1, 1)) / 2).sqrt()
        logits = decoder(nn.functional.pad(sent + noise, (0, 0, 0, symbols - length)))
        optimiser.zero_grad()
        nn.functional.cross_entropy(logits, labels[rows]).backward()
        optimiser.step()
        schedule.step()
    return encoder.eval(), decoder.eval()
