"""What every recipe's encoder and decoder provide."""

from abc import ABC, abstractmethod
from functools import cached_property

import numpy as np
import torch
from torch import Tensor, nn

from shared.signals import Floats, Symbols


class Encoder(nn.Module, ABC):
    @abstractmethod
    def forward(self, features: Tensor, snr_db: Tensor) -> Tensor:
        """Backbone features and the SNR estimate to ordered symbols `[batch, length, 2]`."""

    @abstractmethod
    def statistics(self, features: Tensor) -> Tensor:
        """What Pre-Net is told about each image, as `[batch, statistics]`."""


class Decoder(nn.Module, ABC):
    # The decoder sees only the mean of each run of this many symbols.
    pool = 1

    @classmethod
    @abstractmethod
    def shaped_like(cls, weights: dict[str, Tensor]) -> "Decoder":
        """An untrained decoder that these stored weights fit."""

    @abstractmethod
    def forward(self, symbols: Tensor, snr: Tensor) -> tuple[Tensor, Tensor]:
        """Classify pooled, equalised symbols `[batch, n, 2]`, given each one's linear SNR.

        The symbols are any prefix of the code, and those not sent are 0 with SNR 0. Returns class
        probabilities `[batch, classes]` and the accuracy that more symbols could add, `[batch]`.
        """

    @cached_property
    def _device(self) -> torch.device:
        return next(self.parameters()).device

    @torch.inference_mode()
    def classify_pooled(self, symbols: Symbols, snr: Floats) -> tuple[Floats, Floats]:
        """`forward` on NumPy arrays, wherever the weights are."""
        device = self._device
        chances, headroom = self.forward(
            torch.view_as_real(torch.from_numpy(symbols)).to(device),
            torch.from_numpy(snr.astype(np.float32, copy=False)).to(device),
        )
        return chances.cpu().numpy(), headroom.cpu().numpy()

    def classify(self, symbols: Symbols, snr: Floats) -> tuple[Floats, Floats]:
        """Classify equalised symbols `[batch, n]`, given each one's linear SNR."""
        if self.pool == 1:
            return self.classify_pooled(symbols, snr)
        shape = (len(symbols), -1, self.pool)
        return self.classify_pooled(symbols.reshape(shape).mean(2), snr.reshape(shape).sum(2))
