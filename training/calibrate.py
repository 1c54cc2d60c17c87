"""Measure the accuracy table and fit Pre-Net, both on images that the codec has not seen."""

import copy
import math

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from shared.bundle import Table
from shared.networks.prenet import PreNet
from shared.signals import SNR_GRID_DB, Floats
from training.measure import Trial
from shared.progress import steps

PILOTS = (1, 2, 4, 8, 16, 64)
FRAMES_PER_CELL = 12_000
PRENET_STEPS, PRENET_BATCH = 600, 128


def measure_table(trial: Trial, clean_accuracy: float, seed: int) -> tuple[Table, Floats]:
    """The table, and its first page image by image, as `[images, SNR grid, lengths]`."""
    images = len(trial.labels)
    draws = min(16, math.ceil(FRAMES_PER_CELL / images))
    known, faded = [], []
    for index in steps("Calibrating", len(SNR_GRID_DB)):
        snr_db = SNR_GRID_DB[index]
        known.append(trial.outcomes(snr_db, draws, seed))
        # A fading link averages over many rows, so these pages need fewer draws.
        faded.append([trial.outcomes(snr_db, max(1, draws // 4), seed, n).mean(0) for n in PILOTS])
    outcomes = np.stack(known, axis=1)
    pages = {0: outcomes.mean(0)} | dict(zip(PILOTS, np.swapaxes(faded, 0, 1), strict=True))
    table = Table(
        images=images,
        clean_accuracy=round(clean_accuracy, 4),
        confidence_bias=round(_confidence_bias(trial, pages[0], draws, seed), 4),
        snr_db=SNR_GRID_DB.tolist(),
        accuracy={n: page.astype(float).round(4).tolist() for n, page in pages.items()},
    )
    return table, outcomes


def _confidence_bias(trial: Trial, accuracy: Floats, draws: int, seed: int) -> float:
    """By how much the decoder's confidence exceeds its accuracy, near its best accuracy."""
    excess = []
    for row in range(0, len(SNR_GRID_DB), 5):
        share = accuracy[row] / accuracy.max()
        in_use = (share > 0.85) & (share < 0.995)
        for rows, column, chances in trial.decode(SNR_GRID_DB[row], draws, seed):
            if in_use[column]:
                excess.append((chances.max(2) - (chances.argmax(2) == trial.labels[rows])).ravel())
    return float(np.concatenate(excess).mean()) if excess else 0.0


def fit_prenet(statistics: Tensor, outcomes: Tensor, lengths: list[int]) -> PreNet:
    """Fit on three quarters of the images, and keep the weights that do best on the others."""
    table = outcomes.mean(0)
    prenet = PreNet(statistics, table, lengths)
    shuffled = torch.randperm(len(outcomes))
    checked, fitted = shuffled.tensor_split([math.ceil(len(outcomes) / 4)])
    optimiser = torch.optim.AdamW(prenet.parameters(), lr=3e-3, weight_decay=0.1)

    def loss(rows: Tensor) -> Tensor:
        return functional.binary_cross_entropy_with_logits(prenet(statistics[rows]), outcomes[rows])

    best, least = prenet, math.inf
    for step in steps("Fitting Pre-Net", PRENET_STEPS):
        if step % 10 == 0 and (checked_loss := loss(checked).item()) < least:
            best, least = copy.deepcopy(prenet), checked_loss
        optimiser.zero_grad()
        loss(fitted[torch.randint(len(fitted), (PRENET_BATCH,))]).backward()
        optimiser.step()
    with torch.no_grad():
        # Shift every cell until the mean prediction is the table, so that targets hold on average.
        for _ in range(8):
            mean = best(statistics).sigmoid().mean(0)
            best.log_odds += table.logit(eps=1e-3) - mean.logit(eps=1e-3)
    return best.eval()
