"""Measure the accuracy table and fit Pre-Net, both on images that the codec has not seen."""

import copy
import math
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from shared.bundle import Bundle, Table
from shared.codebook import Codebook
from shared.label_code import TRIALS, LabelCode, fresh_label_code
from shared.networks.prenet import PreNet
from shared.progress import steps
from shared.signals import SNR_GRID_DB, Floats
from training.measure import Trial

PILOTS = (1, 2, 4, 8, 16, 64)
FRAMES_PER_CELL = 12_000
PRENET_STEPS, PRENET_BATCH = 600, 128


def label_code_for(classes: int, images: int) -> LabelCode:
    """The label code, measured as finely as a table from so many held-out images is."""
    # It depends only on the count of classes, and takes longer than adopting a small model.
    if classes == len((shipped := Bundle("fashion")).classes):
        return shipped.label_code
    usual = 2 * min(4 * images, FRAMES_PER_CELL)
    return fresh_label_code(classes, max(TRIALS, round(usual * blind_effort(classes))))


def measure_table(trial: Trial, clean_accuracy: float, seed: int) -> tuple[Table, Floats]:
    """The table, and its first page image by image, as `[images, SNR grid, lengths]`."""
    trial, images = replace(trial, thrifty=True), len(trial.labels)
    draws = min(16, math.ceil(FRAMES_PER_CELL / images))
    pilots = () if isinstance(trial.decoder, Codebook) else PILOTS
    # A fading link averages over many rows, so some pages need fewer draws. A codebook is so quick
    # that it can have more.
    few, most = max(1, draws // 2), draws if pilots else 4 * draws
    untold = max(1, round(draws * blind_effort(int(trial.labels.max()) + 1)))
    known, piloted, blind = [], [], []
    for index in steps("Calibrating", len(SNR_GRID_DB)):
        snr_db = SNR_GRID_DB[index]
        known.append(trial.outcomes(snr_db, most, seed))
        piloted.append([trial.outcomes(snr_db, few, seed, n).mean(0) for n in pilots])
        if not pilots:
            blind.append(trial.outcomes(snr_db, untold, seed, blind=True).mean(0))
    outcomes = np.stack(known, axis=1)
    pages = {0: outcomes.mean(0)} | dict(zip(pilots, np.swapaxes(piloted, 0, 1), strict=True))
    table = Table(
        images=images,
        clean_accuracy=round(clean_accuracy, 4),
        snr_db=SNR_GRID_DB.tolist(),
        accuracy={n: _rising(page).round(4).tolist() for n, page in pages.items()},
        blind=_rising(np.array(blind)).round(4).tolist() if blind else [],
    )
    return table, outcomes


def blind_effort(classes: int) -> float:
    """A share of the usual draws, since finding the length costs time for each class."""
    return 10 / max(10, classes)


def _rising(page: Floats) -> Floats:
    """Level out dips from sampling noise, where a policy would otherwise chase lucky cells."""

    def envelope(values: Floats) -> Floats:
        return np.maximum.accumulate(np.maximum.accumulate(values, axis=0), axis=1)

    return (envelope(page.astype(float)) - np.flip(envelope(-np.flip(page)))) / 2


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
