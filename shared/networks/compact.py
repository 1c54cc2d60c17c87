"""The `compact` encoder: class evidence, coded into a few ordered symbols that need no pilots.

Its decoder is a `shared.codebook.Codebook`.
"""

import torch
from torch import Tensor, nn

from shared.networks.attention import ChannelAttention
from shared.networks.codec import Encoder
from shared.signals import LENGTHS

# These carry the class alone. Doubt among them would cost about half a point of accuracy.
PLAIN_SYMBOLS = 12


def constant_power(code: Tensor) -> Tensor:
    """Scale each stretch between two lengths of `[batch, symbols, 2]` to mean power 1.

    A prefix is then the same whatever follows it.
    """
    stretch = torch.tensor([sum(end <= index for end in LENGTHS) for index in range(LENGTHS[-1])])
    members = nn.functional.one_hot(stretch, len(LENGTHS)).float()
    power = code.square().sum(2) @ (members / members.sum(0))
    return code * torch.rsqrt(power + 1e-12).index_select(1, stretch)[..., None]


class EvidenceEncoder(nn.Module):
    """A classifier's logits `[batch, classes]` and SNR estimates to `[batch, symbols, 2]`.

    Each class has a codeword, and a direction in which doubt bends it. SNR attention sets how far.
    """

    def __init__(self, words: Tensor) -> None:
        """`words`, `[classes, symbols, 2]`, are where training starts."""
        super().__init__()
        self.words = nn.Parameter(words.flatten(1).clone())
        self.bends = nn.Parameter(0.4 * torch.randn_like(words[:, PLAIN_SYMBOLS:]).flatten(1))
        self.attention = ChannelAttention(1, hidden=16)

    def bent(self, choices: Tensor, amounts: Tensor) -> Tensor:
        """The code for class weights `[batch, classes]`, bent by `amounts`, `[batch, 1]`."""
        bends = nn.functional.pad(self.bends, (2 * PLAIN_SYMBOLS, 0))
        code = choices @ self.words + amounts * (choices @ bends)
        return constant_power(code.view(len(code), -1, 2))

    def forward(self, logits: Tensor, snr_db: Tensor) -> Tensor:
        doubt = (1.0001 - logits.softmax(1).amax(1, keepdim=True)).sqrt()
        # Sharpening keeps a doubtful image near one codeword, not in the gap between two.
        return self.bent((16 * logits).softmax(1), 3 * doubt * self.attention(doubt, snr_db))


class CompactEncoder(Encoder):
    """A frozen linear `head` on the backbone's features, and the code of its evidence."""

    def __init__(self, head: nn.Linear, evidence: EvidenceEncoder) -> None:
        super().__init__()
        self.head, self.evidence = head.requires_grad_(False), evidence

    def forward(self, features: Tensor, snr_db: Tensor) -> Tensor:
        code: Tensor = self.evidence(self.head(features), snr_db)
        return code

    def statistics(self, features: Tensor) -> Tensor:
        top = self.head(features).softmax(1).topk(2).values
        return torch.cat([top, (1.001 - top[:, :1]).log() / 2], dim=1)
