"""Measure the accuracy table and fit Pre-Net, both on images that the codec has not seen."""

import copy
import math

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from shared.bundle import Table
from shared.networks.prenet import PreNet
from shared.progress import steps
from shared.signals import SNR_GRID_DB, Floats
from training.measure import Trial

PILOTS = (1, 2, 4, 8, 16, 64)
FRAMES_PER_CELL = 12_000
PRENET_STEPS, PRENET_BATCH = 600, 128


def measure_table(trial: Trial, clean_accuracy: float, seed: int) -> tuple[Table, Floats]:
    """The table, and its first page image by image, as `[images, SNR grid, lengths]`."""
    images = len(trial.labels)
    draws = min(16, math.ceil(FRAMES_PER_CELL / images))
    known, faded, overconfidence = [], [], []
    for index in steps("Calibrating", len(SNR_GRID_DB)):
        snr_db = SNR_GRID_DB[index]
        known.append(trial.outcomes(snr_db, draws, seed))
        overconfidence.append(_overconfidence(trial, snr_db, draws, seed + 1))
        # A fading link averages over many rows, so these pages need fewer draws.
        faded.append([trial.outcomes(snr_db, max(1, draws // 2), seed, n).mean(0) for n in PILOTS])
    outcomes = np.stack(known, axis=1)
    pages = {0: outcomes.mean(0)} | dict(zip(PILOTS, np.swapaxes(faded, 0, 1), strict=True))
    table = Table(
        images=images,
        clean_accuracy=round(clean_accuracy, 4),
        overconfidence=overconfidence,
        snr_db=SNR_GRID_DB.tolist(),
        accuracy={n: _rising(page).round(4).tolist() for n, page in pages.items()},
    )
    return table, outcomes


def _rising(page: Floats) -> Floats:
    """Level out dips from sampling noise, where a policy would otherwise chase lucky cells."""

    def envelope(values: Floats) -> Floats:
        return np.maximum.accumulate(np.maximum.accumulate(values, axis=0), axis=1)

    return (envelope(page.astype(float)) - np.flip(envelope(-np.flip(page)))) / 2


def _overconfidence(
    trial: Trial, snr_db: float, draws: int, seed: int
) -> list[tuple[float, float]]:
    """For each length, a line for the decoder's confidence less its accuracy, by headroom."""
    sums = np.zeros((len(trial.lengths), 4))
    for rows, column, chances, headroom in trial.decode(snr_db, draws, seed):
        excess = chances.max(2) - (chances.argmax(2) == trial.labels[rows])
        sums[column] += [term.sum() for term in (headroom, excess, headroom**2, headroom * excess)]
    x, y, xx, xy = sums.T / (draws * len(trial.labels))
    slope = (xy - x * y) / (xx - x * x + 5 / (draws * len(trial.labels)))
    return list(zip((y - slope * x).round(4).tolist(), slope.round(3).tolist(), strict=True))


def fit_prenet(statistics: Tensor, outcomes: Tensor, table: Table) -> PreNet:
    """Fit on three quarters of the images, and keep the weights that do best on the others."""
    prenet = PreNet(statistics, torch.tensor(table.accuracy[0]))
    shuffled = torch.randperm(len(outcomes))
    checked, fitted = shuffled.tensor_split([math.ceil(len(outcomes) / 4)])
    optimiser = torch.optim.AdamW(prenet.parameters(), lr=3e-3, weight_decay=0.1)

    def loss(rows: Tensor) -> Tensor:
        return functional.mse_loss(prenet(statistics[rows]), outcomes[rows])

    best, least = prenet, math.inf
    for step in steps("Fitting Pre-Net", PRENET_STEPS):
        if step % 10 == 0 and (checked_loss := loss(checked).item()) < least:
            best, least = copy.deepcopy(prenet), checked_loss
        optimiser.zero_grad()
        loss(fitted[torch.randint(len(fitted), (PRENET_BATCH,))]).backward()
        optimiser.step()
    best.recentre(statistics)
    return best.eval()
