"""Train the `compact` codec on the clean classifier's evidence."""

from dataclasses import dataclass, replace

import torch
from torch import Tensor, nn

from shared.arguments import between
from shared.errors import InputError
from shared.networks.compact import PROTOTYPES_PER_CLASS, CompactDecoder, CompactEncoder
from shared.progress import steps
from shared.signals import LENGTHS
from training.backbones import SMALL
from training.classifier import Classifier, Plan
from training.corpus import FEW_IMAGES, Corpus
from training.noise import add_noise
from training.recipes import option
from training.recipes.whole import WholeBackbone
from training.work import Work

BATCH = 256
ERROR_WEIGHT = 5

TUNED = Plan("mobilenetv3_large_100.ra_in1k", resolution=128, epochs=6.0)
FROZEN = Plan("efficientnet_b0.ra_in1k", resolution=224, epochs=0.0)
FROM_SCRATCH = Plan(SMALL, resolution=28, epochs=8.0, learning_rate=4e-3)


@dataclass(frozen=True, kw_only=True)
class Compact(WholeBackbone):
    """Code a classifier's evidence in 1 to 64 symbols.

    It tunes MobileNetV3-Large at 128 px for 6 epochs. With few images and no --epochs, it also
    tries a frozen backbone, EfficientNet-B0 at 224 px unless you name one, and keeps the better.
    """

    kind = "compact"
    codec_steps: int = option(2000, "of the codec's training", False, type=between(int, 1, 1e7))

    def __post_init__(self) -> None:
        if self.backbone == SMALL and (self.epochs == 0 or self.weights):
            raise InputError(f"{SMALL} trains from scratch: give it some epochs, and no weights.")

    @property
    def _tuned(self) -> Plan:
        return self.plan(FROM_SCRATCH if self.backbone == SMALL else TUNED)

    @property
    def max_size(self) -> int:
        return self._tuned.resolution

    def classifier(self, corpus: Corpus, work: Work) -> Classifier:
        plans = [self._tuned]
        if self.epochs is None and self.backbone != SMALL and len(corpus.train) <= FEW_IMAGES:
            named = self.backbone or self.weights
            plans.insert(0, replace(self._tuned, epochs=0.0) if named else self.plan(FROZEN))
        return self.fit(corpus, plans, work)

    def codec(self, classifier: Classifier) -> tuple[CompactEncoder, CompactDecoder, list[int]]:
        return *train_compact(classifier.head, classifier.features, self.codec_steps), LENGTHS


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
