"""How few symbols could any code with feedback send, and what would a richer answer buy?

Writes feedback.csv. Codes for the label alone are optimised for stopping at 0 dB over AWGN, with
no lost answers. They keep the simulator's power rule: each round has mean power 1. A numerical
search finds good codes, and does not prove that there are no better ones.
"""

import math

import numpy as np
import torch
from torch import Tensor, nn

from benchmarks.bench import add_folders, write_table
from shared.arguments import command_parser
from shared.bundle import Bundle
from shared.errors import run_command

# Further rounds of one symbol each, after a first of two.
ROUNDS = 8
SEARCHES, STEPS, BATCH, TRIALS = 6, 2000, 1024, 200_000
# Near the optimum for a target of 85%: the edge's confidence at a stop, and a symbol's price.
THRESHOLD, PRICE = 0.75, 0.09


class FeedbackCode(nn.Module):
    """An answer of `bits` says "done", or picks the next constellation.

    With infinite `bits` the sensor learns the edge's whole posterior, and shapes one to suit it.
    """

    def __init__(self, classes: int, bits: float) -> None:
        super().__init__()
        self._unlimited = math.isinf(bits)
        choices = 1 if self._unlimited else 2 ** int(bits) - 1
        self.first = nn.Parameter(torch.randn(classes, 4))
        self.phases = nn.Parameter(2 * math.pi * torch.rand(ROUNDS, choices, classes))
        self.shaper = nn.Sequential(nn.Linear(classes, 32), nn.Tanh(), nn.Linear(32, classes))

    def _next_phases(self, round_: int, evidence: Tensor) -> Tensor:
        if self._unlimited:
            ranked, order = evidence.softmax(1).sort(1, descending=True)
            by_rank: Tensor = self.phases[0] + self.shaper(ranked)
            return by_rank.gather(1, order.argsort(1))
        phases, chances = self.phases[round_], (0.8 * evidence).softmax(1)
        predictable = (chances @ phases.cos().T).square() + (chances @ phases.sin().T).square()
        return phases[predictable.argmin(1)]

    def confidence(self, frames: int) -> Tensor:
        """The chance that the edge has the label after each round, as `[frames, rounds]`."""
        labels, rows = torch.randint(len(self.first), (frames,)), torch.arange(frames)
        first = nn.functional.normalize(self.first) * 2**0.5
        evidence = [2 * (first[labels] + torch.randn(frames, 4) * 0.5**0.5) @ first.T]
        for round_ in range(ROUNDS):
            phases = self._next_phases(round_, evidence[-1].detach())
            points = torch.stack([phases.cos(), phases.sin()], dim=2)
            received = points[rows, labels] + torch.randn(frames, 2) * 0.5**0.5
            evidence.append(evidence[-1] + 2 * (points * received[:, None]).sum(2))
        return torch.stack(evidence, dim=1).softmax(2).amax(2)


def outcome(confidence: Tensor, threshold: float, softness: float) -> tuple[Tensor, Tensor]:
    """The share of labels that arrive, and the mean symbols, if the edge stops once it is sure."""
    going = torch.sigmoid((threshold - confidence[:, :-1]) / softness).cumprod(1)
    arrived = confidence[:, 0] + (going * confidence.diff(dim=1)).sum(1)
    return arrived.mean(), 2 + going.sum(1).mean()


def optimise(classes: int, bits: float) -> FeedbackCode:
    code = FeedbackCode(classes, bits)
    groups = [([code.first, code.phases], 0.12), (list(code.shaper.parameters()), 0.01)]
    optimiser = torch.optim.Adam([{"params": tuned, "lr": rate} for tuned, rate in groups])
    schedule = torch.optim.lr_scheduler.LinearLR(optimiser, 1.0, 0.0, STEPS)
    for _ in range(STEPS):
        arrived, symbols = outcome(code.confidence(BATCH), THRESHOLD, softness=0.03)
        optimiser.zero_grad()
        (PRICE * symbols - arrived).backward()
        optimiser.step()
        schedule.step()
    return code


@torch.no_grad()
def symbols_for(code: FeedbackCode, share: float) -> float:
    """The mean symbols with which that share of labels arrives."""
    confidence = code.confidence(TRIALS)
    curve = [outcome(confidence, threshold, 1e-6) for threshold in np.arange(0.5, 1, 0.02)]
    arrived, symbols = np.array(curve).T
    return float(np.interp(share, arrived, symbols))


def main() -> None:
    parser = command_parser("benchmarks.feedback", __doc__)
    parser.add_argument("--model", default="cifar10", help="for its classes and clean accuracy")
    parser.add_argument("--accuracy", type=float, default=0.866, help="default: 0.866")
    add_folders(parser)
    arguments = parser.parse_args()
    bundle, rows = Bundle(arguments.model), []
    clean, classes = bundle.table.clean_accuracy, len(bundle.classes)
    luck = (1 - clean) / (classes - 1)
    share = (arguments.accuracy - luck) / (clean - luck)
    torch.manual_seed(0)
    for bits in (1, 2, math.inf):
        found = [symbols_for(optimise(classes, bits), share) for _ in range(SEARCHES)]
        rows.append({"answer_bits": bits, "best_symbols": min(found), "worst_symbols": max(found)})
    arguments.out.mkdir(parents=True, exist_ok=True)
    write_table(arguments.out / "feedback.csv", rows)


if __name__ == "__main__":
    run_command(main)
