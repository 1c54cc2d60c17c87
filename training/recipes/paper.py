"""Train the `paper` codec with the settings of the paper's Table 3.

ACC scales whole channels and the decoder averages each one, so a feature map matters only through
its channels' means and mean squares. Training on those is exact, and takes seconds.
"""

from dataclasses import dataclass, replace

import torch
from torch import Tensor, nn
from torch.nn import functional

from shared.errors import InputError
from shared.networks.classifiers import SMALL
from shared.networks.paper import PaperDecoder, PaperEncoder, kept_pairs
from shared.progress import steps
from training.classifier import Classifier, Plan
from training.corpus import Corpus
from training.noise import add_noise
from training.recipes.whole import WholeBackbone
from training.work import Work

LOOPS, EPOCHS, BATCH = 10, 30, 64
LEARNING_RATE, MOMENTUM, DECAY_EPOCHS, DECAY = 0.001, 0.9, 7, 0.1
TUNED = Plan("resnet18.tv_in1k", 224, epochs=1.0, learning_rate=3e-4, batch=32, pooled=False)


@dataclass(frozen=True, kw_only=True)
class Paper(WholeBackbone):
    """Send part of a feature map, as in the paper. It tunes ResNet-18 at 224 px for an epoch."""

    kind = "paper"

    def __post_init__(self) -> None:
        if self.backbone == SMALL:
            raise InputError(f"{SMALL} has no feature map to send: use the compact recipe.")

    @property
    def max_size(self) -> int:
        return self.plan(TUNED).resolution

    def classifier(self, corpus: Corpus, work: Work) -> Classifier:
        # This codec learns from labels, so it must be calibrated on images kept from it.
        return self.fit(replace(corpus, folds=[corpus.validation]), [self.plan(TUNED)], work)

    def codec(self, classifier: Classifier) -> tuple[PaperEncoder, PaperDecoder, list[int]]:
        head, moments = classifier.head, Moments.of(classifier.features)
        lengths = [pairs * moments.area for pairs in kept_pairs(head.in_features)]
        return *train_paper(head, moments, classifier.labels, PaperSettings()), lengths


@dataclass(frozen=True)
class PaperSettings:
    """The defaults are the paper's. Other values serve ablations and baselines."""

    attention: bool = True
    beta: float = 1e-4
    snr_db: tuple[float, float] = (0.0, 25.0)
    kept: Tensor | None = None  # 1 for each channel that is always sent, in place of a random CR


@dataclass(frozen=True)
class Moments:
    """Each channel's mean and mean square over a map of `area` positions, `[images, channels]`."""

    means: Tensor
    squares: Tensor
    area: int

    @classmethod
    def of(cls, maps: Tensor) -> "Moments":
        area = maps[0, 0].numel()
        return cls(maps.mean((2, 3)), torch.linalg.vector_norm(maps, dim=(2, 3)) ** 2 / area, area)

    def __getitem__(self, rows: Tensor) -> "Moments":
        return Moments(self.means[rows], self.squares[rows], self.area)


def importance(head: nn.Linear, moments: Moments, labels: Tensor) -> Tensor:
    """`[classes, channels]`: the gradient of each class's score, times that class's activation."""
    gradient = head.weight - head.weight.mean(0)
    members = functional.one_hot(labels, head.out_features).float().T
    return (gradient * (members @ moments.means) / members.sum(1, keepdim=True).clamp(min=1)).abs()


def prefix_mask(rates: Tensor, channels: int) -> Tensor:
    pairs = torch.ceil(rates * channels / 2 - 1e-4)
    return (torch.arange(channels) < 2 * pairs[:, None]).float()


def transmit(encoder: PaperEncoder, moments: Moments, mask: Tensor, snr_db: Tensor) -> Tensor:
    """The pooled channels `[batch, channels]` that the decoder sees."""
    means, squares = moments.means[:, encoder.order], moments.squares[:, encoder.order]
    gains = encoder.gains(means, snr_db) * mask
    symbol_power = 2 * (gains.square() * squares).sum(1, keepdim=True) / mask.sum(1, keepdim=True)
    sent = gains * means * torch.rsqrt(symbol_power + 1e-12)
    return add_noise(sent, moments.area * 10 ** (snr_db / 10)) * mask


class VClub(nn.Module):
    """The variational CLUB bound on mutual information (eq. 10), with a diagonal Gaussian `q`."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.layers = nn.Sequential(nn.Linear(inputs, 64), nn.ReLU(), nn.Linear(64, 2 * outputs))

    def _gaussian(self, x: Tensor) -> tuple[Tensor, Tensor]:
        mean, raw = self.layers(x).chunk(2, dim=1)
        return mean, (4 * torch.tanh(raw / 4)).exp()

    def fitting_loss(self, x: Tensor, y: Tensor) -> Tensor:
        mean, variance = self._gaussian(x)
        return functional.gaussian_nll_loss(mean, y, variance)

    def bound(self, x: Tensor, y: Tensor) -> Tensor:
        mean, variance = self._gaussian(x)
        unpaired = y.var(0, correction=0) + (y.mean(0) - mean).square()
        return ((unpaired - (y - mean).square()) / (2 * variance)).sum(1).mean()


def train_paper(
    head: nn.Linear, moments: Moments, labels: Tensor, settings: PaperSettings
) -> tuple[PaperEncoder, PaperDecoder]:
    """Minimise eq. 11, in alternation with fitting vCLUB's network."""
    channels, classes = moments.means.shape[1], head.out_features
    order = importance(head, moments, labels).sum(0).argsort(descending=True)
    encoder = PaperEncoder(order, settings.attention)
    decoder = PaperDecoder(channels, classes, moments.area)
    club = VClub(channels, classes)
    optimiser = torch.optim.SGD(
        [*encoder.parameters(), *decoder.parameters()], LEARNING_RATE, MOMENTUM
    )
    schedule = torch.optim.lr_scheduler.StepLR(optimiser, DECAY_EPOCHS, DECAY)
    club_optimiser = torch.optim.Adam(club.parameters())

    def classify(rows: Tensor) -> Tensor:
        snr_db = torch.empty(len(rows)).uniform_(*settings.snr_db)
        rates = torch.empty(len(rows)).uniform_(0.1, 0.9)
        mask = prefix_mask(rates, channels) if settings.kept is None else settings.kept[None, order]
        return decoder.logits(transmit(encoder, moments[rows], mask, snr_db))

    for epoch in steps("Training the codec", EPOCHS):
        batches = torch.randperm(len(labels)).split(BATCH)
        if settings.beta and epoch % (EPOCHS // LOOPS) == 0:
            for rows in batches:
                club_optimiser.zero_grad()
                club.fitting_loss(
                    moments.means[rows], classify(rows).softmax(1).detach()
                ).backward()
                club_optimiser.step()
        for rows in batches:
            logits = classify(rows)
            loss = functional.cross_entropy(logits, labels[rows])
            if settings.beta:
                loss = loss - settings.beta * club.bound(moments.means[rows], logits.softmax(1))
            optimiser.zero_grad()
            loss.backward()
            optimiser.step()
        schedule.step()
    return encoder.eval(), decoder.eval()
