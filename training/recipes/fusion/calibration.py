"""Measure a trained code on held-out events, and teach its edge how sure to be."""

from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from shared.fusion.code import Summed, clarity
from shared.signals import Floats
from training.recipes.fusion.codes import (
    Learner,
    Links,
    fuse,
    perceptron,
    poll,
    receive,
    some_views,
)

# Held-out events are sent again with new noise, until there are so many on each kind of link.
TRIALS = 9000
# Those kinds, by their distance in dB from the usual SNR.
STEADY_DB, MIXED_DB = (-6, -3, 0, 0, 3, 8, 16, 40), (-3, 0, 5, 15)
# The range of the gain in Brier score that a poll's next piece must promise, and the share of polls
# that hear every piece.
PRICES, FREE_SHARE = (0.015, 0.8), 0.1
STEPS, BATCH, RATE = 1500, 2048, 0.03


def _trials(message: Tensor, labels: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """At least `TRIALS` of these events: some of their views, those views' marks, and labels."""
    repeats = -(-TRIALS // len(labels))
    return *some_views(message.repeat(repeats, 1, 1)), labels.repeat(repeats)


@torch.no_grad()
def _answers(code: Any, said: Tensor, views: Tensor, links: Links) -> tuple[Tensor, Tensor]:
    """Each trial's class, and the facts for its `Code.sureness`."""
    received, heard = receive(code, said, links), links.heard
    if "ask" in code.weights:
        # A poll stops where it is sure, so its answers are unlike those from views taken at random.
        polled = poll(code, received, views, links, views.shape[1] * code.pieces)
        price = torch.empty(len(views), 1).uniform_(*np.log(PRICES)).exp()
        price *= torch.rand_like(price) > FREE_SHARE
        stop = torch.arange(len(views)), (polled.promised[:, 1:] > price).cumprod(1).sum(1)
        logits, heard = polled.logits[stop], polled.heard[stop].float()
    else:
        logits = fuse(code, received, views, heard)
    (top, guess), pieces = logits.softmax(1).max(1), heard.sum(1)
    facts = [pieces, heard.sign().sum(1), (heard * clarity(links.mean_snr)).sum(1) / pieces]
    if isinstance(code, Summed):
        facts = [torch.full_like(top, usual) for usual in Summed.HEARD]
    return guess, torch.stack([top, *facts], dim=1)


def calibrate(learner: Learner, message: Tensor, labels: Tensor, snr_db: float) -> Any:
    """The finished `Code`, as sure of its answers on held-out events as it is right about them."""
    code, (said, views, truths), found = learner.code(), _trials(message, labels), []
    for kind, offsets_db in ((Links.steady, STEADY_DB), (Links.mixed, MIXED_DB)):
        for offset_db in offsets_db:
            links = kind(len(views), views.shape[1], snr_db + offset_db)
            guesses, facts = _answers(code, said, views, links)
            found.append(((guesses == truths).float(), facts))
    right, facts = map(torch.cat, zip(*found, strict=True))

    weights = perceptron("sureness", 4, 24, 1)
    weights["sureness1"].zero_()
    code.weights |= weights
    tuned = [each.requires_grad_() for each in weights.values()]
    # The decay is a Gaussian prior of deviation 3, for a few events that may all be right.
    optimiser = torch.optim.Adam(tuned, weight_decay=1 / (9 * len(labels)), fused=True)
    for step in range(STEPS):
        optimiser.param_groups[0]["lr"] = RATE * (1 - step / STEPS)
        optimiser.zero_grad()
        some = torch.randint(len(right), (BATCH,))
        loss = functional.binary_cross_entropy_with_logits(code.sureness(facts[some]), right[some])
        loss.backward()
        optimiser.step()
    return code


@torch.no_grad()
def accuracy_at(code: Any, message: Tensor, labels: Tensor, snrs_db: Floats) -> Floats:
    """With all views at each SNR. Every fifth is measured, and the rest lie between those."""
    (said, views, labels), found = _trials(message, labels), []
    for snr_db in snrs_db[::5].tolist():
        guesses = _answers(code, said, views, Links.steady(len(views), views.shape[1], snr_db))[0]
        found.append((guesses == labels).float().mean().item())
    return np.interp(snrs_db, snrs_db[::5], found)
