"""The `compact` codec: class evidence, coded into a few ordered symbols."""

from functools import cached_property

import torch
from torch import Tensor, nn

from shared.networks.attention import ChannelAttention
from shared.networks.codec import Decoder, Encoder
from shared.signals import LENGTHS

PROTOTYPES_PER_CLASS = 4
HIDDEN = 64


def increments() -> Tensor:
    """`[symbols, lengths]`: 1 where a symbol is one that a length adds to the length before."""
    index = torch.bucketize(torch.arange(LENGTHS[-1]), torch.tensor(LENGTHS), right=True)
    return nn.functional.one_hot(index).float()


class CompactEncoder(Encoder):
    """Each increment has mean power 1 by itself, so a prefix is the same whatever follows it."""

    averaging: Tensor

    def __init__(self, head: nn.Linear) -> None:
        super().__init__()
        self.head = head.requires_grad_(False)
        classes, outputs = head.out_features, 2 * LENGTHS[-1]
        self.codebook = nn.Parameter(torch.randn(classes, outputs))
        self.hidden = nn.Linear(classes, HIDDEN)
        self.attention = ChannelAttention(HIDDEN, hidden=16)
        self.detail = nn.Linear(HIDDEN, outputs, bias=False)
        members = increments()
        self.register_buffer("averaging", members / members.sum(0) @ members.T)

    def from_logits(self, logits: Tensor, snr_db: Tensor) -> Tensor:
        hidden = torch.relu(self.hidden(logits.softmax(1)))
        detail = self.detail(hidden * self.attention(hidden, snr_db))
        # Sharpening keeps a doubtful image near one codeword, not in the gap between two.
        code: Tensor = ((4 * logits).softmax(1) @ self.codebook + detail).view(-1, LENGTHS[-1], 2)
        power = code.square().sum(2) @ self.averaging
        return code * torch.rsqrt(power + 1e-12)[..., None]

    def forward(self, features: Tensor, snr_db: Tensor) -> Tensor:
        return self.from_logits(self.head(features), snr_db)

    def statistics(self, features: Tensor) -> Tensor:
        top = self.head(features).softmax(1).topk(2).values
        return torch.cat([top, (1.001 - top[:, :1]).log() / 2], dim=1)


class CompactDecoder(Decoder):
    """Bayes' rule over learned prototype codewords, each of which stands for a mix of classes.

    Evidence adds up symbol by symbol, weighted by SNR. A frame's length alone therefore says
    nothing, and segments that met different fades combine as they should.
    """

    def __init__(self, classes: int) -> None:
        super().__init__()
        count = classes * PROTOTYPES_PER_CLASS
        self.prototypes = nn.Parameter(torch.zeros(count, LENGTHS[-1], 2))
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
        """What `forward` needs of the weights. Training uses `every_length`, so they are final."""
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
        chances, if_known = (_posterior(evidence) @ mixes).tensor_split([-1], dim=1)
        return chances, if_known.squeeze(1) - chances.amax(1)

    def every_length(self, symbols: Tensor, snr: Tensor) -> Tensor:
        """Class probabilities `[lengths, batch, classes]` for all prefixes of full codes."""
        evidence, total = [], self.log_prior[None]
        weights = self._weights(snr)[:, None]
        for start, end in zip([0, *LENGTHS], LENGTHS, strict=False):
            part = self.prototypes[:, start:end].flatten(1)
            match = symbols[:, start:end].flatten(1) @ part.T
            total = total + weights * (2 * match - part.square().sum(1))
            evidence.append(total)
        return _posterior(torch.stack(evidence)) @ self.class_logits.softmax(1)


def _posterior(evidence: Tensor) -> Tensor:
    """The floor keeps subnormal floats, which are very slow, out of later products."""
    return evidence.log_softmax(-1).clamp(min=-40).exp()
