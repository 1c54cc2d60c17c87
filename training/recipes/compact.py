"""Train the `compact` codec on the clean classifier's evidence."""

from dataclasses import dataclass, replace

from torch import Tensor, nn

from shared.arguments import between
from shared.codebook import Codebook
from shared.errors import InputError
from shared.networks.classifiers import SMALL
from shared.networks.compact import CompactEncoder
from shared.signals import LENGTHS
from training.classifier import Classifier, Plan
from training.corpus import FEW_IMAGES, Corpus
from training.recipes import option
from training.recipes.evidence import train_evidence
from training.recipes.whole import WholeBackbone
from training.work import Work

TUNED = Plan("mobilenetv3_large_100.ra_in1k", resolution=128, epochs=6.0)
FROZEN = Plan("efficientnet_b0.ra_in1k", resolution=224, epochs=0.0)
FROM_SCRATCH = Plan(SMALL, resolution=28, epochs=8.0, learning_rate=4e-3)


@dataclass(frozen=True, kw_only=True)
class Compact(WholeBackbone):
    """Code a classifier's evidence in 2 to 128 symbols.

    It tunes MobileNetV3-Large at 128 px for 6 epochs. With few images and no --epochs, it also
    tries a frozen backbone, EfficientNet-B0 at 224 px unless you name one, and keeps it if better.
    """

    kind = "compact"
    codec_steps: int = option(1000, "of the codec's training", False, type=between(int, 1, 1e7))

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

    def codec(self, classifier: Classifier) -> tuple[CompactEncoder, Codebook, list[int]]:
        return *train_compact(classifier.head, classifier.features, self.codec_steps), LENGTHS


def train_compact(
    head: nn.Linear, features: Tensor, total_steps: int
) -> tuple[CompactEncoder, Codebook]:
    """A codec for what `head` makes of features like these, `[images, channels]`."""
    evidence, codebook = train_evidence(head(features).detach(), total_steps)
    return CompactEncoder(head, evidence), codebook
