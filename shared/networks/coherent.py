"""The decoder of a `compact` bundle of format 1, whose code needs pilots and a known length."""

from functools import cached_property

import torch
from torch import Tensor, nn

from shared.networks.codec import Decoder

_PROTOTYPES_PER_CLASS, _SYMBOLS = 4, 64


class CoherentDecoder(Decoder):
    """Bayes' rule over learned prototype codewords, each of which stands for a mix of classes.

    Evidence adds up symbol by symbol, weighted by SNR. A frame's length alone therefore says
    nothing, and segments that met different fades combine as they should.
    """

    def __init__(self, classes: int) -> None:
        super().__init__()
        count = classes * _PROTOTYPES_PER_CLASS
        self.prototypes = nn.Parameter(torch.zeros(count, _SYMBOLS, 2))
        self.log_prior = nn.Parameter(torch.zeros(count))
        self.class_logits = nn.Parameter(torch.zeros(count, classes))
        # How far real codewords scatter about a prototype, which bounds the useful SNR.
        self.log_scatter = nn.Parameter(torch.tensor(-3.0))

    @classmethod
    def shaped_like(cls, weights: dict[str, Tensor]) -> Decoder:
        return cls(weights["class_logits"].shape[1])

    def _weights(self, snr: Tensor) -> Tensor:
        return snr / (1 + snr * self.log_scatter.exp())

    @cached_property
    def _trained(self) -> tuple[Tensor, Tensor, Tensor]:
        """What `forward` needs of the weights, which are final once loaded."""
        mixes = self.class_logits.softmax(1)
        return (
            2 * self.prototypes.flatten(1).T.contiguous(),
            -self.prototypes.square().sum(2).T.contiguous(),
            torch.cat([mixes, mixes.amax(1, keepdim=True)], dim=1),
        )

    def forward(self, symbols: Tensor, snr: Tensor) -> tuple[Tensor, Tensor]:
        matches, energies, mixes = self._trained
        weights, length = self._weights(snr), snr.shape[1]
        evidence = torch.addmm(self.log_prior, weights, energies[:length])
        evidence.addmm_((symbols * weights.unsqueeze(2)).flatten(1), matches[: 2 * length])
        # The floor keeps subnormal floats, which are very slow, out of the product.
        posterior = evidence.log_softmax(1).clamp(min=-40).exp()
        chances, if_known = (posterior @ mixes).tensor_split([-1], dim=1)
        return chances, if_known.squeeze(1) - chances.amax(1)
