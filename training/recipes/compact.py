"""Train the `compact` codec on the clean classifier's evidence."""

import torch
from torch import Tensor, nn

from shared.networks.compact import PROTOTYPES_PER_CLASS, CompactDecoder, CompactEncoder
from shared.progress import steps
from shared.signals import LENGTHS
from training.noise import add_noise

BATCH = 256
ERROR_WEIGHT = 5


def train_compact(
    head: nn.Linear, features: Tensor, total_steps: int
) -> tuple[CompactEncoder, CompactDecoder]:
    """The decoder learns to give the head's probabilities, from every prefix at every SNR."""
    encoder, decoder = CompactEncoder(head), CompactDecoder(head.out_features)
    logits = head(features)
    _start_at_codewords(encoder, decoder, logits.softmax(1).mean(0))
    tuned = [p for p in (*encoder.parameters(), *decoder.parameters()) if p.requires_grad]
    optimiser = torch.optim.Adam(tuned, fused=True)
    # Runs spend most of their frames at the short lengths, so those weigh more.
    weights = torch.tensor(LENGTHS) ** -0.25
    for step in steps("Training the codec", total_steps):
        optimiser.param_groups[0]["lr"] = 0.02 * (1 - step / total_steps)
        batch = _with_doubt(logits)
        snr_db, estimate_db = _draw_snr()
        snr = 10 ** (snr_db / 10)
        received = add_noise(encoder.from_logits(batch, estimate_db), snr)
        losses = _losses(decoder.every_length(received, snr), batch.softmax(1))
        optimiser.zero_grad()
        (weights @ losses / weights.sum()).backward()
        optimiser.step()
    return encoder.eval(), decoder.eval()


def _losses(chances: Tensor, wanted: Tensor) -> Tensor:
    """By length: cross-entropy, which alone spends power on doubt, and a smooth error rate."""
    log_chances = (chances + 1e-8).log()
    decisions = (3 * log_chances).softmax(2)
    return -(wanted * (log_chances + ERROR_WEIGHT * decisions)).sum(2).mean(1)


@torch.no_grad()
def _start_at_codewords(encoder: CompactEncoder, decoder: CompactDecoder, shares: Tensor) -> None:
    """Give each class one sure prototype at its codeword, and a few doubtful ones beside it."""
    own = torch.eye(len(shares))
    codewords = encoder.from_logits(20 * own, torch.zeros(len(shares)))
    decoder.prototypes.copy_(codewords.repeat(PROTOTYPES_PER_CLASS, 1, 1))
    decoder.prototypes.add_(0.1 * torch.randn_like(decoder.prototypes))
    doubtful = [3 * own + torch.randn_like(own) / 2 for _ in range(PROTOTYPES_PER_CLASS - 1)]
    decoder.class_logits.copy_(torch.cat([6 * own, *doubtful]) * max(1.0, len(shares) / 10) ** 0.2)
    prior = (shares + 1e-6).log()
    decoder.log_prior.copy_(torch.cat([prior, (prior - 2.5).repeat(PROTOTYPES_PER_CLASS - 1)]))


def _with_doubt(logits: Tensor) -> Tensor:
    """A batch in which some images are blended, since a model is too sure of its training set."""
    first, second = logits[torch.randint(len(logits), (2, BATCH))]
    blend = torch.rand(BATCH, 1) * (torch.rand(BATCH, 1) < 0.1)
    return torch.lerp(first, second, blend)


def _draw_snr() -> tuple[Tensor, Tensor]:
    """True SNRs, most of them where length matters, and estimates, half of them stale."""
    anywhere = 50 * torch.rand(BATCH) - 25
    snr_db = torch.where(torch.rand(BATCH) < 0.3, anywhere, 1 + 6 * torch.randn(BATCH))
    error_db = 8 * torch.randn(BATCH) * (torch.rand(BATCH) < 0.5)
    return snr_db, snr_db + error_db
