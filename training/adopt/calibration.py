"""Measure adopted networks over SNR and length, and fit what policies go by."""

import math
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from scipy import interpolate, special

from shared.adopted import BATCH, image_statistics
from shared.bundle import PSNR_UNIT_DB, Table
from shared.pictures import GREY, psnr_db
from shared.progress import steps
from shared.schemes.adopted import prenet_file
from shared.schemes.framing import PILOT_CHOICES
from shared.signals import SNR_GRID_DB, Floats, pilot_count
from training.adopt.trial import Scores, Trial
from training.calibrate import fit_prenet
from training.export import count_macs, export_graph

# The tables are interpolated between these.
SNRS_DB = (-25.0, -18.0, -12.0, -8.0, -5.0, -2.0, 1.0, 4.0, 8.0, 12.0, 17.0, 25.0)
FRAMES_PER_CELL, MOST_DRAWS = 1000, 8
POWER_IMAGES, POWER_SNR_DB = 500, 15.0


def choose_gains(trial: Trial) -> list[float]:
    """Set the amplitude at which the decoder gets symbols. Returns the encoder's own powers.

    Frames are always sent at power 1. An encoder that keeps another power was most likely trained
    with its decoder at that power, and one that keeps none in a loop that scaled its code to 1.
    The other choices are tried too, and are taken only if they score better beyond chance.
    """
    design, step = trial.networks.design, max(1, len(trial.pixels) // POWER_IMAGES)
    few = replace(trial, pixels=trial.pixels[::step], labels=trial.labels[::step])
    told_db = np.full(len(few.pixels), POWER_SNR_DB)
    codes = [trial.networks.encode(pair, few.pixels, told_db) for pair in range(len(design.pairs))]
    powers, likeliest = np.ones((2, len(design.lengths)))
    for column, length in enumerate(design.lengths):
        each = np.abs(codes[design.pair_of(column)]) ** 2
        powers[column], frames = each[:, :length].mean(), each.mean(1)
        likeliest[column] = frames.mean() if frames.std() < 0.02 * frames.mean() else 1.0

    def merits(tried: Floats) -> Floats:
        """`[images, lengths]`. The prefixes of one code stand or fall together."""
        design.gains = np.sqrt(tried).tolist()
        scores = few.send([POWER_SNR_DB], 0)
        found = (scores.psnr_db if design.rebuilds else scores.right)[:, 0]
        return np.asarray(found if design.pairs[1:] else found.mean(1, keepdims=True))

    for other in (np.ones_like(powers), powers):
        if not np.allclose(other, likeliest, rtol=0.02):
            gaps = merits(other) - merits(likeliest)
            likeliest = np.where(
                gaps.mean(0) > 3 * gaps.std(0) / len(gaps) ** 0.5, other, likeliest
            )
    design.gains = np.sqrt(likeliest).tolist()
    return list(powers.tolist())


def calibrate(trial: Trial) -> tuple[list[Table], dict[str, bytes], list[float]]:
    """The tables, their Pre-Nets' files, and each length's mean PAPR. It completes the design."""
    design, images = trial.networks.design, len(trial.pixels)
    draws = min(MOST_DRAWS, math.ceil(FRAMES_PER_CELL / images))
    usual = (min(PILOT_CHOICES, key=lambda count: abs(count**2 - n)) for n in design.lengths)
    pilots = list(map(pilot_count, design.lengths, usual))
    passes = [
        trial.send(SNRS_DB, step // 2, pilots if step % 2 else ())
        for step in steps("Calibrating", 2 * draws)
    ]
    # Each of these has the draws first.
    known, piloted = (Scores(*np.swapaxes(passes[first::2], 0, 1)) for first in (0, 1))
    right, _, clean_db = trial.without_channel()
    measured: list[Any] = []
    if design.classifies:
        measured.append((known.right, piloted.right, right, None))
        design.trust = _fit_trust(piloted).round(4).tolist()
    if design.rebuilds:
        grey_db = psnr_db(trial.pixels, np.full_like(trial.pixels, GREY)).mean()
        in_db = known.psnr_db, piloted.psnr_db, clean_db, grey_db
        measured.append([values / PSNR_UNIT_DB for values in in_db])
    tables, files = [], {}
    statistics = torch.from_numpy(
        np.vstack([image_statistics(trial.pixels[i]) for i in trial.chunks()])
    )
    for exact, estimated, clean, grey in measured:
        outcomes = exact.mean(0)
        table = _table(outcomes, estimated.mean((0, 1)), design.lengths, pilots, clean, grey)
        departures = _between(np.moveaxis(outcomes - outcomes.mean(0), 1, 0))
        targets = torch.tensor(np.moveaxis(departures, 0, 1) + table.with_pilots(0)).float()
        prenet = fit_prenet(statistics, targets, table).requires_grad_(False)
        example = statistics[[0] * BATCH]
        graph = export_graph(prenet, {"statistics": example}, ["chances"]).SerializeToString()
        tables.append(table)
        files[prenet_file(table.in_db)] = graph
        # The statistics take about four operations for each sample of the image.
        design.prenet_macs = count_macs(prenet, example) + 4 * trial.pixels[0].size
    return tables, files, known.papr_db.mean((0, 1, 2)).tolist()


def _between(values: Floats) -> Floats:
    """From `[SNRS_DB, ...]` to `[SNR_GRID_DB, ...]`, along straight lines."""
    return np.asarray(interpolate.make_interp_spline(SNRS_DB, values, k=1)(SNR_GRID_DB))


def _table(
    outcomes: Floats, piloted: Floats, lengths: list[int], pilots: list[int], clean: Floats,
    grey: float | None,
) -> Table:  # fmt: skip
    """`outcomes` is by image, for a known gain. `piloted` is the mean with each length's `pilots`.

    Other counts of pilots are taken to do harm in proportion to their estimate's error.
    """
    known, estimated = (
        interpolate.pchip_interpolate(SNRS_DB, page, SNR_GRID_DB)
        for page in (outcomes.mean(0, dtype=float), piloted)
    )
    pages = {0: known}
    for count in (*PILOT_CHOICES, 32, 64):
        ratios = np.divide(pilots, [pilot_count(length, count) for length in lengths])
        harm = known - estimated
        pages[count] = known - harm * np.where(harm > 0, ratios, np.minimum(ratios, 1))
    return Table(
        images=len(outcomes),
        clean_accuracy=round(float(clean.mean()), 5),
        snr_db=SNR_GRID_DB.tolist(),
        accuracy={count: page.clip(0, 1).round(5).tolist() for count, page in pages.items()},
        grey=None if grey is None else round(float(grey), 5),
        spread=round(float(clean.std()), 5),
    )


def _fit_trust(scores: Scores) -> Floats:
    """Each cell's logistic regression of being right on the logits' gap, by Newton's method."""
    right, gaps = (np.concatenate(values).astype(float) for values in scores[:2])
    inputs, weights = np.stack([np.ones_like(gaps), gaps], -1), np.zeros((*right.shape[1:], 2))
    for _ in range(12):
        chances = special.expit((inputs * weights).sum(-1))
        slope = ((right - chances)[..., None] * inputs).sum(0) - 0.1 * weights
        curvature = np.einsum("n...,n...i,n...j->...ij", chances * (1 - chances), inputs, inputs)
        weights += np.linalg.solve(curvature + 0.1 * np.eye(2), slope[..., None])[..., 0]
    return _between(weights)
