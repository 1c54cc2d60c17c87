"""Train a code for a classifier's evidence, which the edge decodes with no pilots and no header."""

import torch
from torch import Tensor, nn

from shared.codebook import Codebook, odds
from shared.label_code import nested_design
from shared.networks.compact import EvidenceEncoder
from shared.progress import steps
from shared.signals import LENGTHS

BATCH = 256
# Where each class's prototypes start: how far they are bent, their confidence, and their share.
DOUBTS = ((0.05, 0.99, 0.8), (0.4, 0.9, 0.1), (0.9, 0.6, 0.1))
ERROR_WEIGHT = 10
# Codewords start near their best, where larger steps would only shake them.
WORD_RATE, RATE = 0.005, 0.02

_ENDS = torch.tensor(LENGTHS)
_PREFIXES = torch.arange(LENGTHS[-1]) < _ENDS[:, None]


class _Prototypes(nn.Module):
    """A `Codebook` that can be trained: each class's word, bent by a few amounts."""

    def __init__(self, encoder: EvidenceEncoder, shares: Tensor) -> None:
        super().__init__()
        bends, confidences, priors = torch.tensor(DOUBTS).repeat_interleave(len(shares), 0).T
        self.encoder, self.choices = encoder, torch.eye(len(shares)).repeat(len(DOUBTS), 1)
        self.amounts = nn.Parameter(bends[:, None].clone())
        boldness = ((len(shares) - 1) * confidences / (1 - confidences)).log()
        self.mixes = nn.Parameter(boldness[:, None] * self.choices)
        self.prior = nn.Parameter((priors * (self.choices @ shares) + 1e-6).log())
        self.scatter = nn.Parameter(torch.tensor(-6.0))

    def forward(self, received: Tensor, told: Tensor) -> Tensor:
        """Class chances `[2, batch, classes]`: given the index of each length, and then blind."""
        words = self.encoder.bent(self.choices, self.amounts)
        turned = torch.stack([-words[..., 1], words[..., 0]], dim=2)
        sizes = (2 * _ENDS.diff(prepend=torch.zeros(1, dtype=torch.long))).tolist()
        filters, rows = (
            x.flatten(1).split(sizes, 1) for x in (torch.cat([words, turned]), received)
        )
        parts = torch.stack([f @ row.T for f, row in zip(filters, rows, strict=True)]).cumsum(0)
        real, imaginary = parts.square().chunk(2, dim=1)
        matches = (real + imaginary) / _ENDS[:, None, None]
        known = matches.gather(0, told.expand(1, len(words), -1))
        likelihoods = [
            odds(t, t.detach().amax((0, 1)), self.scatter.exp(), torch).sum(0)
            for t in (known, matches)
        ]
        posterior = torch.stack(likelihoods).mT * self.prior.softmax(0)
        return posterior / posterior.sum(2, keepdim=True) @ self.mixes.softmax(1)

    @torch.no_grad()
    def codebook(self) -> Codebook:
        return Codebook.nested(
            torch.view_as_complex(self.encoder.bent(self.choices, self.amounts)).numpy(),
            LENGTHS,
            mixes=self.mixes.softmax(1).numpy(),
            prior=self.prior.softmax(0).numpy(),
            scatter=float(self.scatter.exp()),
        )


def train_evidence(logits: Tensor, total_steps: int) -> tuple[EvidenceEncoder, Codebook]:
    """An encoder for logits like these, `[images, classes]`, and its decoder.

    The edge learns to give the classifier's probabilities, whether or not it is told the length.
    """
    classes = logits.shape[1]
    encoder = EvidenceEncoder(torch.view_as_real(torch.tensor(nested_design(classes))))
    prototypes = _Prototypes(encoder, logits.softmax(1).mean(0))
    slow = [encoder.words, encoder.bends]
    rest = [p for p in prototypes.parameters() if p not in set(slow)]
    optimiser = torch.optim.Adam([{"params": slow}, {"params": rest}], fused=True)
    for step in steps("Training the codec", total_steps):
        for group, rate in zip(optimiser.param_groups, (WORD_RATE, RATE), strict=True):
            group["lr"] = rate * (1 - step / total_steps)
        batch = _with_doubt(logits)
        told, snr_db, estimate_db = _draw_links(classes)
        # Matches ignore the gain's phase, so it need not be drawn.
        gains = 10 ** (snr_db[:, None] / 20) * _PREFIXES[told]
        sent = encoder(batch, estimate_db) * gains[..., None]
        chances = prototypes(sent + torch.randn_like(sent) * 0.5**0.5, told)
        optimiser.zero_grad()
        _loss(chances, batch.softmax(1)).backward()
        optimiser.step()
    return encoder.eval(), prototypes.codebook()


def _loss(chances: Tensor, wanted: Tensor) -> Tensor:
    """Cross-entropy, which alone spends power on doubt, and a smooth error rate."""
    log_chances = (chances + 1e-8).log()
    decisions = (3 * log_chances).softmax(2)
    return -(wanted * (log_chances + ERROR_WEIGHT * decisions)).sum(2).mean()


def _with_doubt(logits: Tensor) -> Tensor:
    """A batch in which some images are blended, since a model is too sure of its training set."""
    first, second = logits[torch.randint(len(logits), (2, BATCH))]
    blend = torch.rand(BATCH, 1) * (torch.rand(BATCH, 1) < 0.1)
    return torch.lerp(first, second, blend)


def _draw_links(classes: int) -> tuple[Tensor, Tensor, Tensor]:
    """Indices into `_ENDS`, SNRs at which a sensor might choose them, and estimates, half stale."""
    told = torch.multinomial(_ENDS**-0.25, BATCH, replacement=True)
    length = _ENDS[told]
    # The energy at which a few percent of words are lost, by the sphere-packing bound's trend.
    energy = 5 + (1.5 * (length - 1) * (classes ** (1 / (length - 1)) - 1))
    # Some links are much better than they need be, and there a code can afford to tell of doubt.
    spare_db = 15 * torch.rand(BATCH) * (torch.rand(BATCH) < 0.3)
    snr_db = 10 * (energy / length).log10() + 2 * torch.randn(BATCH) + spare_db
    return told, snr_db, snr_db + 8 * torch.randn(BATCH) * (torch.rand(BATCH) < 0.5)
