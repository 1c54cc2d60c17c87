"""Train one code, and the edge's fusion of it, through a channel that loses views at random."""

from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from shared.fusion.code import LEVELS, Code, Digital, Summed, clarity
from shared.label_code import design
from training.corpus import Indices
from training.recipes.split.fitting import Schedule, fit

HIDDEN, SPARE_EVIDENCE = 96, 14
# The views of an event that one step of training fuses.
MOST_VIEWS = 8
# A piece that promises this much is asked for at most prices, and counts in full in training.
USUAL_PRICE = 0.08


@dataclass(frozen=True)
class Shape:
    """A code of `pieces`, each of `size` symbols or bytes. With `asks`, it can be polled."""

    kind: type[Code]
    size: int
    pieces: int = 1
    asks: bool = False


def perceptron(name: str, *widths: int) -> dict[str, Tensor]:
    """Fresh weights for `Code.layers`."""
    weights = {}
    for depth, (inputs, outputs) in enumerate(pairwise(widths)):
        weights[f"{name}{depth}"] = torch.randn(inputs, outputs) / inputs**0.5
        weights[f"{name}{depth}_bias"] = torch.zeros(outputs)
    return weights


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
            self._add(state=torch.randn(classes + 2 + views, 48) / 3)
            self._add(ask=torch.randn(views + 6, 48) / 3)
            self._add_layers("promise", 48, 32, 1)

    def _add(self, **weights: Tensor) -> None:
        self.free.update({name: nn.Parameter(value) for name, value in weights.items()})

    def _add_layers(self, name: str, *widths: int) -> None:
        self._add(**perceptron(name, *widths))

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

    `heard` is 1 for a view that can arrive. `turn` is the phase that is left in a sum, in radians.
    """

    mean_snr: Tensor
    snr: Tensor
    heard: Tensor
    turn: Tensor

    @classmethod
    def steady(cls, events: int, views: int, snr_db: float) -> "Links":
        """Every view arrives, at this SNR."""
        snr = torch.full((events, views), 10 ** (snr_db / 10))
        return cls(snr, snr, torch.ones(events, views), 0.2 * torch.randn(events, views))

    @classmethod
    def mixed(cls, events: int, views: int, snr_db: float) -> "Links":
        """Most are near `snr_db`. Others are far from it, uneven, faded, or lack some views."""

        def some(share: float) -> Tensor:
            return torch.rand(events, 1) < share

        each = events, views
        far_db = 24 * torch.rand(events, 1) - 9 + 5 * torch.randn(each) * some(0.5)
        mean_snr = 10 ** ((snr_db + torch.where(some(0.3), far_db, torch.randn(each))) / 10)
        snr = mean_snr * torch.where(some(0.2), -(1 - torch.rand(each)).log(), 1)
        kept = torch.where(some(0.35), 0.2 + 0.8 * torch.rand(events, 1), 1)
        came = torch.rand(each) < kept
        came[:, 0] = True
        turn = torch.where(some(0.2), 0.6, 0.2) * torch.randn(each)
        return cls(mean_snr, snr, came.float(), turn)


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


def fuse(code: Any, received: Tensor, views: Tensor, heard: Tensor) -> Any:
    """Logits `[events, classes]` from what `receive` gave, with each `heard` view's first piece."""
    if isinstance(code, Summed):
        return code.decide(received)
    belief = code.belief(received[0] * heard[..., None], views)
    return code.decide(code.evidence(belief, views), views)[:, 0]


class Polled(NamedTuple):
    """Polls that never stop, after each of their pieces. All begin with `[events, steps]`."""

    logits: Tensor
    heard: Tensor  # the pieces of each view so far
    promised: (
        Tensor  # the gain in Brier score that was expected of this piece, or 0 if none was left
    )
    moved: Tensor  # how far it moved the chances of the classes, squared. Its mean is that gain.


def poll(
    code: Any, received: Tensor, views: Tensor, links: Links, steps: int, whim: float = 0.0
) -> Polled:
    """Hear the first view, and then always the one that promises most, as a run's edge does.

    `whim` is the deviation of noise on the log of each promise, so that others are tried too.
    """
    belief = code.belief(received.cumsum(0), views)
    # By event, view and the number of its pieces.
    evidence = functional.pad(code.evidence(belief, views).movedim(0, 2), (0, 0, 1, 0))
    likeliest = torch.cat([code.belief(0, views)[None], belief]).detach().amax(3).movedim(0, 2)
    heard, own = torch.zeros(views.shape[:2], dtype=torch.long), evidence[:, :, 0]
    odds, found = code.decide(own, views).detach().softmax(2), []
    clear = clarity(links.mean_snr)
    for step in range(steps):
        facts = [heard > 0, heard, likeliest.gather(2, heard[..., None])[..., 0], clear]
        shares = code.promise(odds, own.detach(), views, torch.stack(facts, dim=2))
        left = links.heard * (heard < code.pieces)
        appeal = left * (shares + 1e-9) * (whim * torch.randn(heard.shape)).exp()
        asked = left * functional.one_hot(appeal.argmax(1) * (step > 0), heard.shape[1])
        promised = (shares * asked).sum(1) * (1 - odds.square().sum((1, 2)))
        heard = heard + asked.long()
        own = evidence.take_along_dim(heard[..., None, None], 2)[:, :, 0]
        logits, before = code.decide(own, views), odds
        odds = logits.detach().softmax(2)
        found.append((logits[:, 0], heard, promised, (odds - before).square().sum((1, 2))))
    return Polled(*(torch.stack(part, dim=1) for part in zip(*found, strict=True)))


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
        links = Links.mixed(len(views), views.shape[1], snr_db)
        received = receive(code, said, links)
        if not shape.asks:
            return functional.cross_entropy(
                fuse(code, received, views, links.heard), labels[chosen]
            )
        steps = views.shape[1] + shape.pieces - 1
        logits, _, promised, moved = poll(code, received, views, links, steps, whim=0.5)
        truths = labels[chosen, None].expand(-1, steps)
        wrong = functional.cross_entropy(logits.mT, truths, reduction="none")
        reached = (promised.detach().cummin(1).values / USUAL_PRICE).clip(0.1, 1)
        # Poisson's deviance is least at the mean, and minds small promises as much as large ones.
        return (reached * wrong + promised - moved * (promised.clip(0) + 1e-6).log()).mean()

    optimiser = torch.optim.AdamW(learner.parameters(), betas=(0.9, 0.98), fused=True)
    fit(title, learner, loss, np.arange(len(message)), schedule, checkpoint, optimiser)
