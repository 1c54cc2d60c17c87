"""The best classifier that a corpus allows: a backbone, frozen or tuned, and a linear head.

Where images are few, each fold is held out in turn. So every image gets an answer from a model that
has not seen its group, and the final model then learns from them all.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np
import torch
from scipy.special import stdtrit
from torch import Tensor, nn

from shared.inference import Graph, pool
from shared.networks.classifiers import SMALL
from shared.signals import Floats
from training.backbones import Backbone, load_backbone
from training.corpus import Corpus, Indices, evened
from training.export import export_backbone
from training.features import extract_features
from training.finetune import Tuning, finetune
from training.head import Choice, choose, features_for, fit_heads
from training.work import Work

# The head and the codec gain nothing from more images than this. The paper also used 5,000.
HEAD_IMAGES, HEAD_IMAGES_PER_CLASS = 5000, 100
ENOUGH_ANSWERS = 600
# With this many images to learn from, tuning gets the benefit of the doubt.
ENOUGH_TO_TUNE = 500
# Peak learning rates. Networks without batch normalisation, such as transformers, need the lower.
RATE, GENTLE_RATE = 1e-3, 1e-4


@dataclass(frozen=True)
class Plan:
    """One way to get features. With no `epochs`, the backbone stays frozen."""

    backbone: str
    resolution: int
    epochs: float
    learning_rate: float | None = None
    weights: str | None = None
    mirror: bool = False
    batch: int = 64
    pooled: bool = True

    def __str__(self) -> str:
        return f"{self.backbone} at {self.resolution} px, {'tuned' if self.epochs else 'frozen'}"


@dataclass
class Classifier:
    """A backbone's graph and head, and features `[images, channels, ...]` for a codec.

    `features` and `labels` are to train it on, with rare classes repeated. `held_features` are to
    calibrate it on, and belong to the images `held`. `plan` is as it was carried out.
    """

    plan: Plan
    corpus: Corpus
    graph: bytes
    macs: int
    head: nn.Linear
    features: Tensor
    labels: Tensor
    held: Indices
    held_features: Tensor
    held_labels: Tensor
    learnt_from: int
    folds: int


def fit_classifier(
    corpus: Corpus, plans: Sequence[Plan], seed: int, device: torch.device, work: Work
) -> Classifier:
    """Carry out the plan that does best on held-out images, which are `corpus.folds`.

    Each later plan, a tuned one, is dropped once it makes more errors beyond chance. If it never
    does, it is kept: a few groups cannot rank close plans, and a fold understates tuning, which
    gains more from more images. Only where images are too few to trust it does the loss decide.
    """
    best, *rivals = (_Candidate(corpus, plan, seed, device, work) for plan in plans)
    for rival in rivals:
        for count in range(1, rival.folds + 1):
            mine, theirs = rival.judge(count), best.judge(count)
            held, excess = np.concatenate(corpus.folds[:count]), mine.errors - theirs.errors
            if behind := _clearly_positive(np.asarray(excess), corpus.groups[held]):
                break
        if len(corpus.train) + len(corpus.validation) < ENOUGH_TO_TUNE:
            behind = behind or bool(mine.losses.sum() >= theirs.losses.sum())
        labels = torch.from_numpy(corpus.labels[held])
        print(f"On {len(labels):,} held-out images:")
        for candidate, choice in ((best, theirs), (rival, mine)):
            accuracy = (choice.logits.argmax(1) == labels).float().mean()
            print(f"  {candidate.plan}: {accuracy:.1%}, with a loss of {choice.losses.mean():.3f}")
        best = best if behind else rival
        print(f"Chose {best.plan}.", flush=True)
    return best.finish()


def _clearly_positive(values: Floats, groups: Indices) -> bool:
    """Whether a mean over images is above 0 at 97.5% confidence, counting groups as the trials."""
    members = np.unique(groups, return_inverse=True)[1]
    pulls = np.bincount(members, values - values.mean())
    if (count := len(pulls)) < 2:
        return False
    return bool(
        values.sum() > stdtrit(count - 1, 0.975) * np.sqrt(pulls @ pulls * count / (count - 1))
    )


class _Candidate:
    """One plan's models, which are made as they are asked for."""

    def __init__(
        self, corpus: Corpus, plan: Plan, seed: int, device: torch.device, work: Work
    ) -> None:
        self._seed, self._device, self._work = seed, device, work
        self._channels, self.plan = corpus.pixels.shape[3], plan
        self._name = "tuned" if plan.epochs else "frozen"
        backbone = self._load()
        rate = (
            RATE if any(isinstance(m, nn.BatchNorm2d) for m in backbone.modules()) else GENTLE_RATE
        )
        self.plan = replace(
            plan, resolution=backbone.resolution, learning_rate=plan.learning_rate or rate
        )
        fits = corpus.max_size == backbone.resolution
        self._corpus = corpus if fits else corpus.at_size(backbone.resolution)
        self._cross_fits = len(corpus.folds) > 1
        # Each fold costs a tuned plan another tuning, so it stops once it has enough answers.
        answers = np.cumsum([len(fold) for fold in corpus.folds[:-1]])
        self.folds = 1 + int(np.sum(answers < (ENOUGH_ANSWERS if plan.epochs else np.inf)))
        self._labels = torch.from_numpy(corpus.labels)
        self._logits: list[Tensor] = []
        self._taught = corpus.without(np.array([], int) if self._cross_fits else corpus.validation)
        most = max(HEAD_IMAGES, HEAD_IMAGES_PER_CLASS * len(corpus.classes))
        # The head's images are drawn after evening, so that a rare class is among them.
        order = np.random.default_rng(seed).permutation(
            self._taught[evened(corpus.labels[self._taught])]
        )
        self._sample = order[np.sort(np.unique(order, return_index=True)[1])][:most]
        held = np.concatenate(corpus.folds)
        self._needed = np.concatenate([self._sample, np.setdiff1d(held, self._sample)])
        self._rows = np.zeros(len(corpus.labels), dtype=np.int64)
        self._rows[self._needed] = np.arange(len(self._needed))

    def _load(self) -> Backbone:
        torch.manual_seed(self._seed)
        plan = self.plan
        weights = Path(plan.weights) if plan.weights else None
        return load_backbone(plan.backbone, plan.resolution, self._channels, weights, plan.pooled)

    def _tune(self, images: Indices, name: str) -> Backbone:
        backbone, plan = self._load(), self.plan
        if plan.epochs:
            pretrained, rate = plan.backbone != SMALL, plan.learning_rate or RATE
            tuning = Tuning(plan.epochs, rate, pretrained, plan.mirror, self._seed, plan.batch)
            checkpoint = self._work.path(f"{name}.safetensors")
            finetune(
                backbone, replace(self._corpus, train=images), tuning, checkpoint, self._device
            )
        return backbone

    @cached_property
    def _final(self) -> tuple[bytes, int, Tensor]:
        """The final backbone's graph, its operations, and its features for the needed images."""
        pixels, needed = self._corpus.pixels, self._needed
        graph, macs = export_backbone(
            self._tune(self._taught, "backbone"), torch.from_numpy(pixels)
        )
        cache = self._work.path(f"{self._name}-features")
        features = extract_features(
            Graph(graph, self._work.folder), lambda i: pixels[needed[i]], len(needed), cache
        )
        return graph, macs, torch.from_numpy(features)

    def _heads(self, features: Tensor, images: Indices) -> list[nn.Linear]:
        classes = len(self._corpus.classes)
        return fit_heads(features[self._rows[images]], self._labels[images], classes)

    def _answer(self, fold: int) -> Tensor:
        """Logits `[penalties, images, classes]` for a fold, from a model that has not seen it."""
        corpus, held = self._corpus, self._corpus.folds[fold]
        if self.plan.epochs and self._cross_fits:
            backbone = self._tune(corpus.without(held), f"fold-{fold}")
            batches = torch.from_numpy(corpus.pixels[self._needed]).split(32)
            with torch.no_grad():
                features = torch.cat([backbone(batch.to(self._device)).cpu() for batch in batches])
        else:
            features = _pooled(self._final[2])
        heads = self._heads(features, self._sample[~np.isin(self._sample, held)])
        return torch.stack([head(features[self._rows[held]]) for head in heads])

    def judge(self, folds: int) -> Choice:
        """How the plan fares on the first `folds` folds."""
        self._logits += [self._answer(fold) for fold in range(len(self._logits), folds)]
        labels = self._labels[np.concatenate(self._corpus.folds[:folds])]
        return choose(torch.cat(self._logits[:folds], dim=1), labels)

    def finish(self) -> Classifier:
        """The final model, and what a codec needs of it."""
        choice, held = self.judge(self.folds), np.concatenate(self._corpus.folds[: self.folds])
        graph, macs, features = self._final
        head = choice.head(self._heads(_pooled(features), self._sample))
        rows = evened(self._corpus.labels[self._sample])
        return Classifier(
            plan=self.plan,
            corpus=self._corpus,
            graph=graph,
            macs=macs,
            head=head,
            features=features[rows],
            labels=self._labels[self._sample[rows]],
            held=held,
            held_features=features_for(head, choice.logits)
            if self._cross_fits
            else features[self._rows[held]],
            held_labels=self._labels[held],
            learnt_from=len(self._taught),
            folds=self.folds,
        )


def _pooled(features: Tensor) -> Tensor:
    return torch.from_numpy(pool(features.numpy()))
