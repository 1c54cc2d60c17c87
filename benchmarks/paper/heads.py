"""SSAC, its ablations and the SC-AIT baseline, as heads over one backbone's cached features."""

import math
import time
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from shared.networks.paper import PaperDecoder, PaperEncoder
from shared.signals import Floats
from training.recipes.paper import (
    Moments,
    PaperSettings,
    importance,
    prefix_mask,
    train_paper,
    transmit,
)

TRAINING_SNRS_DB = (0, 5, 10, 15, 20, 25)
TRAINING_RATES = (0.1, 0.2, 0.3, 0.4)
ABLATIONS = {
    "SSAC": PaperSettings(),
    "no ACC": PaperSettings(attention=False),
    "no vCLUB": PaperSettings(beta=0),
}


@dataclass(frozen=True)
class Head:
    encoder: PaperEncoder
    decoder: PaperDecoder
    kept: Tensor | None
    training_s: float

    @classmethod
    def train(
        cls, clean: nn.Linear, moments: Moments, labels: Tensor, settings: PaperSettings, seed: int
    ) -> "Head":
        torch.manual_seed(seed)
        began = time.process_time()
        encoder, decoder = train_paper(clean, moments, labels, settings)
        return cls(encoder, decoder, settings.kept, time.process_time() - began)

    @torch.no_grad()
    def right(self, moments: Moments, labels: Tensor, snr_db: float, rate: float) -> Floats:
        """1 for each image that is classified correctly. Every head meets the same noise."""
        torch.manual_seed(0)
        order = self.encoder.order
        prefix = prefix_mask(torch.tensor([rate]), len(order))
        mask = prefix if self.kept is None else self.kept[None, order]
        received = transmit(self.encoder, moments, mask, torch.full([len(labels)], float(snr_db)))
        return (self.decoder.logits(received).argmax(1) == labels).float().numpy()


def sc_ait_for_snr(channels: int, snr_db: float) -> PaperSettings:
    return PaperSettings(False, 0, (snr_db, snr_db), torch.ones(channels))


def sc_ait_for_rate(
    clean: nn.Linear, moments: Moments, labels: Tensor, rate: float
) -> PaperSettings:
    """The classes take turns to add their most important channel.

    All frames send the same channels. A choice by each frame's class would hand the receiver the
    answer for free.
    """
    ranks = importance(clean, moments, labels).argsort(1, descending=True).argsort(1)
    channels = ranks.shape[1]
    chosen = ranks.amin(0).argsort(stable=True)[: 2 * math.ceil(rate * channels / 2)]
    return PaperSettings(False, 0, kept=torch.zeros(channels).index_fill(0, chosen, 1))
