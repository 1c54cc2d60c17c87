"""Train one code, and the edge's fusion of it, through a channel that loses views at random."""

from bisect import bisect_left
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from shared.fusion.code import LEVELS, Code, Digital, Summed
from shared.label_code import design
from shared.signals import Floats
from training.corpus import Indices
from training.recipes.split.fitting import Schedule, fit

HIDDEN, SPARE_EVIDENCE = 96, 14
# The views of an event that one step of training fuses.
MOST_VIEWS = 8
# Held-out events are sent again with new noise, until there are so many.
TRIALS = 9000


@dataclass(frozen=True)
class Shape:
    """A code of `pieces`, each of `size` symbols or bytes. With `asks`, it can be polled."""

    kind: type[Code]
    size: int
    pieces: int = 1
    asks: bool = False


class Learner(nn.Module):
    """The weights of a `Code`, as they are tuned."""

    def __init__(self, shape: Shape, inputs: int, views: int, classes: int) -> None:
        super().__init__()
        self.shape, self.free = shape, nn.ParameterDict()
        width, states, evidence = 2 * shape.size, max(96, 2 * classes), classes + SPARE_EVIDENCE
        self._add_layers("encoder", inputs, HIDDEN, HIDDEN, shape.pieces * width)
        # It starts as the best code for labels: a message's first values are their chances.
        labels = torch.view_as_real(torch.tensor(design(classes, (max(shape.size, 2),))))
        typical = torch.stack(
            [labels.roll(piece, 0)[:, : shape.size] for piece in range(shape.pieces)]
        )
        direct = torch.zeros(inputs, shape.pieces * width)
        direct[:classes] = typical.transpose(0, 1).flatten(1) / 2
        self._add(direct=direct, start=torch.zeros(shape.pieces, width))
        if shape.kind is Summed:
            self._add_layers("fuser", width + 1, HIDDEN, HIDDEN, classes)
            return
        meaning = 0.3 * torch.randn(states, evidence)
        meaning[:, :classes] += 2 * functional.one_hot(torch.arange(states) % classes)
        self._add(meaning=meaning, prior=torch.zeros(views, states))
        self._add(place=0.3 * torch.randn(views, evidence))
        self._add_layers("fuser", 2 * evidence, HIDDEN, classes)
        if shape.kind is Digital:
            self._add_layers("reader", width, HIDDEN, states)
        else:
            self._add_layers("trust", 2, 8, 1)
            # A state starts as one class's word, with more or less of another's.
            second = torch.rand(states, 1, 1) * typical[:, torch.randint(classes, (states,))]
            words = typical[:, torch.arange(states) % classes] + 0.8 * second
            self._add(words=words.transpose(1, 2).contiguous())
        if shape.asks:
            self._add_layers("state", classes + 2, 32)
            self._add_layers("ask", 4, 32)
            self._add_layers("promise", 32, 32, 1)
            self._add(viewpoint=torch.zeros(views, 32))

    def _add(self, **weights: Tensor) -> None:
        self.free.update({name: nn.Parameter(value) for name, value in weights.items()})

    def _add_layers(self, name: str, *widths: int) -> None:
        for depth, (inputs, outputs) in enumerate(pairwise(widths)):
            matrix = torch.randn(inputs, outputs) / inputs**0.5
            self._add(**{f"{name}{depth}": matrix, f"{name}{depth}_bias": torch.zeros(outputs)})

    @property
    def macs(self) -> int:
        """Of its encoder."""
        return sum(
            self.free[name].numel() for name in ("direct", "encoder0", "encoder1", "encoder2")
        )

    def code(self) -> Any:
        """The `Code`, whose weights follow from the free ones."""
        weights: dict[str, Tensor] = dict(self.free)
        if "meaning" in weights:
            weights["meaning"] = weights["meaning"].clamp(-8, 8).exp()
            weights["before"] = (weights["prior"].softmax(1) @ weights["meaning"]).log()
        if (words := weights.pop("words", None)) is not None:
            # For the real and for the imaginary part of each word's match.
            real, imag = (
                words * (self.shape.size * 4 / words.square().sum((1, 3), True)) ** 0.5
            ).unbind(3)
            weights["real"] = torch.stack([real, imag], 2).flatten(1, 2)
            weights["imag"] = torch.stack([-imag, real], 2).flatten(1, 2)
        return self.shape.kind(weights, torch)


@dataclass
class Links:
    """What some events meet. All are `[events, views]`, and SNRs are linear.

    `heard` counts the pieces that arrive. `turn` is what is left of the phase in a sum, in radians.
    """

    mean_snr: Tensor
    snr: Tensor
    heard: Tensor
    turn: Tensor

    @classmethod
    def steady(cls, events: int, views: int, snr_db: float) -> "Links":
        """Every view's first piece arrives, at this SNR."""
        snr = torch.full((events, views), 10 ** (snr_db / 10))
        return cls(snr, snr, torch.ones(events, views), 0.2 * torch.randn(events, views))

    @classmethod
    def mixed(cls, events: int, views: int, snr_db: float, shape: Shape) -> "Links":
        """Most are near `snr_db`. Others are far from it, uneven, faded, or lack some views."""

        def some(share: float) -> Tensor:
            return torch.rand(events, 1) < share

        each = events, views
        far_db = 24 * torch.rand(events, 1) - 9 + 5 * torch.randn(each) * some(0.5)
        mean_snr = 10 ** ((snr_db + torch.where(some(0.3), far_db, torch.randn(each))) / 10)
        snr = mean_snr * torch.where(some(0.2), -(1 - torch.rand(each)).log(), 1)
        kept = torch.where(some(0.9 if shape.asks else 0.35), 0.2 + 0.8 * torch.rand(events, 1), 1)
        came = torch.rand(each) < kept
        came[:, 0] = True
        heard = came * (1 + shape.pieces * torch.rand(each) ** 3).floor()
        return cls(mean_snr, snr, heard, torch.where(some(0.2), 0.6, 0.2) * torch.randn(each))


def receive(code: Any, message: Tensor, links: Links) -> Tensor:
    """A sum's `[events, width]`, or else every piece's scores `[pieces, events, views, states]`."""
    sent = code.encode(message).movedim(2, 0)
    if isinstance(code, Summed):
        gains = torch.polar(links.snr.clamp(max=10).sqrt() * links.heard, links.turn)
        symbols = torch.view_as_complex(sent[0].unflatten(-1, (-1, 2))) * gains[..., None]
        total = torch.view_as_real(symbols.sum(1)).flatten(1)
        return total.add(torch.randn_like(total), alpha=0.5**0.5)
    if isinstance(code, Digital):
        received = sent + (2 * torch.rand_like(sent) - 1) / (LEVELS - 1)
    else:  # its scores are the same for any phase
        received = sent * links.snr[..., None].sqrt() + 0.5**0.5 * torch.randn_like(sent)
    snr = links.mean_snr[..., None]
    return torch.stack([code.scores(each, piece, snr) for piece, each in enumerate(received)])


def fuse(code: Any, received: Tensor, views: Tensor, heard: Tensor) -> tuple[Tensor, Tensor]:
    """Logits `[events, classes]` from what `receive` gave, and each view's evidence."""
    if isinstance(code, Summed):
        return code.decide(received), received
    came = torch.arange(len(received))[:, None, None] < heard
    evidence = code.evidence((received * came[..., None]).sum(0), views)
    return code.decide(evidence, views)[:, 0], evidence


def some_views(message: Tensor) -> tuple[Tensor, Tensor]:
    """Up to `MOST_VIEWS` of each event in `[events, views, inputs]`, shuffled, and their marks."""
    views = torch.rand(message.shape[:2]).argsort(1)[:, :MOST_VIEWS]
    marks = functional.one_hot(views, message.shape[1]).float()
    return marks @ message, marks


def train_code(
    title: str,
    learner: Learner,
    message: Tensor,
    labels: Tensor,
    snr_db: float,
    schedule: Schedule,
    checkpoint: Path,
) -> None:
    """Tune `learner` in place, on `message` `[events, views, inputs]`."""
    shape = learner.shape

    @torch.autocast("cpu", enabled=False)  # type: ignore[untyped-decorator]
    def loss(chosen: Indices, rng: np.random.Generator) -> Tensor:
        code, (said, views) = learner.code(), some_views(message[chosen])
        links = Links.mixed(len(views), views.shape[1], snr_db, shape)
        received = receive(code, said, links)
        logits, evidence = fuse(code, received, views, links.heard)
        wrong = functional.cross_entropy(logits, labels[chosen])
        if not shape.asks:
            return wrong
        with torch.no_grad():  # what one more piece of the last view would have changed
            more = links.heard + (torch.arange(views.shape[1]) == views.shape[1] - 1)
            odds, later = logits.softmax(1), fuse(code, received, views, more)[0].softmax(1)
        asks = torch.stack([links.heard, links.mean_snr], dim=2)[:, -1:]
        promised = code.promise(odds[:, None], evidence[:, -1:].detach(), views[:, -1:], asks)[:, 0]
        moved = (later - odds).square().sum(1)
        # Poisson's deviance is least at the mean, and minds small promises as much as large ones.
        missed = promised - moved * (promised + 1e-6).log()
        return torch.add(wrong, (missed * (links.heard[:, -1] < shape.pieces)).mean())

    optimiser = torch.optim.AdamW(learner.parameters(), betas=(0.9, 0.98), fused=True)
    fit(title, learner, loss, np.arange(len(message)), schedule, checkpoint, optimiser)


def _trials(message: Tensor, labels: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """At least `TRIALS` of these events: some of their views, those views' marks, and labels."""
    repeats = -(-TRIALS // len(labels))
    return *some_views(message.repeat(repeats, 1, 1)), labels.repeat(repeats)


@torch.no_grad()
def calibrate(learner: Learner, message: Tensor, labels: Tensor, snr_db: float) -> Any:
    """The finished `Code`, as sure of held-out events as it is right about them."""
    code, (said, views, labels) = learner.code(), _trials(message, labels)
    links = Links.mixed(len(views), views.shape[1], snr_db, learner.shape)
    logits = fuse(code, receive(code, said, links), views, links.heard)[0]
    right, factors = (logits.argmax(1) == labels).float().mean(), np.logspace(-1, 0.5, 300).tolist()
    pieces, losses = links.heard.sum(1, True), {}
    # Sureness may grow too fast or too slowly with the pieces. A sum's cannot be counted.
    for power in [0.0] if isinstance(code, Summed) else np.arange(-0.6, 0.31, 0.05).tolist():
        bent = logits * pieces**power

        def too_sure(factor: float, bent: Tensor = bent) -> bool:
            return bool((bent * factor).softmax(1).amax(1).mean() > right)

        factor = factors[bisect_left(factors[:-1], True, key=too_sure)]
        losses[factor, power] = functional.cross_entropy(bent * factor, labels).item()
    code.weights["sharpness"] = torch.tensor(min(losses, key=losses.__getitem__))
    return code


@torch.no_grad()
def accuracy_at(code: Any, message: Tensor, labels: Tensor, snrs_db: Floats) -> Floats:
    """With all views at each SNR. Every fifth is measured, and the rest lie between those."""
    (said, views, labels), found = _trials(message, labels), []
    for snr_db in snrs_db[::5].tolist():
        links = Links.steady(len(views), views.shape[1], snr_db)
        logits = fuse(code, receive(code, said, links), views, links.heard)[0]
        found.append((logits.argmax(1) == labels).float().mean().item())
    return np.interp(snrs_db, snrs_db[::5], found)
