"""Policies for the packet radios, which pick one entry from each image's menu of payloads."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from operator import attrgetter
from typing import NamedTuple

import numpy as np

from sensor_node.pricing import PRICES, Pricer
from sensor_node.tariff import Bill, Tariff
from shared.config.schema import methods
from shared.config.schema.scenario import Node
from shared.errors import InputError, suggest
from shared.radios import MOST_PARTS
from shared.signals import Floats
from shared.statistics import aim_for
from shared.wire import Grant

# The share of its duty cycle that a node plans to use, so that its queue stays short.
MOST_LOAD = 0.9
LOSS_MEMORY_PACKETS = 128


@dataclass(frozen=True)
class Context:
    """What a picker knows before the run."""

    node: Node
    entries: Sequence[str]
    tariff: Tariff
    calibration_images: int


class Pick(NamedTuple):
    """An index into the entries, and whether the duty cycle ruled out a dearer one."""

    entry: int
    capped: bool = False


class Picker(ABC):
    """Each node has its own. A plugin's is built as `YourPicker(context, **options)`."""

    def __init__(self, context: Context) -> None:
        self.context = context

    @abstractmethod
    def pick(self, grant: Grant, chances: Floats, bills: list[Bill]) -> Pick:
        """Called for each frame in order, with each entry's chance of a right answer and cost."""


class Always(Picker):
    """One entry for every frame."""

    def __init__(self, context: Context, spec: methods.Fixed) -> None:
        super().__init__(context)
        if spec.entry not in context.entries:
            raise InputError(
                "on a packet radio, 'fixed' needs the `entry` that the scheme is to send. "
                + suggest(spec.entry or "", context.entries)
            )
        self._pick = Pick(context.entries.index(spec.entry))

    def pick(self, grant: Grant, chances: Floats, bills: list[Bill]) -> Pick:
        return self._pick


class Cheapest(Picker):
    """`pssg` for bytes: the entry that maximises `chance of a right answer - price * cost`.

    A payload of several packets is less likely to arrive, by what the node has seen of its losses.
    """

    def __init__(self, context: Context, spec: methods.Pssg) -> None:
        super().__init__(context)
        self._pricer = Pricer(
            aim_for(spec.target_accuracy, spec.margin, context.calibration_images)
        )
        self._cost = attrgetter({"airtime": "airtime_s", "energy": "energy_j"}[spec.cost])
        self._units: dict[int, float] = {}  # the dearest entry's cost, when a mode is first met
        self._budget_s = MOST_LOAD * context.tariff.phy.most_on_air / context.node.group.mean_fps
        self._most_saved_s = self._budget_s * max(1, context.tariff.medium.queue_frames / 2)
        self._saved_s, self._loss, self._carry = 0.0, 0.0, 0.5

    def pick(self, grant: Grant, chances: Floats, bills: list[Bill]) -> Pick:
        if len(bills) == 1:
            return _ONLY
        pricer, costs = self._pricer, list(map(self._cost, bills))
        unit = self._units.get(grant.mode) or self._units.setdefault(grant.mode, max(costs)) or 1
        pricer.lost += pricer.aim * len(grant.reports)
        self._loss = min(1.0, self._loss + len(grant.reports) / LOSS_MEMORY_PACKETS)
        values = self._with_losses(chances, bills) - PRICES[:, None] / unit * costs
        best = wished = values.argmax(1)
        if barred := self._barred(bills):
            values[:, barred] = -math.inf
            best = values.argmax(1)
        place, share = pricer.solve(chances[best], 0.0)
        turn, self._carry = divmod(self._carry + share, 1)
        entry = best.item(price := place - int(turn))
        pricer.debt += pricer.aim - chances.item(entry)
        self._saved_s = max(0.0, self._saved_s - bills[entry].airtime_s)
        self._loss *= (1 - 1 / LOSS_MEMORY_PACKETS) ** bills[entry].packets
        return Pick(entry, entry != wished.item(price))

    def _with_losses(self, chances: Floats, bills: list[Bill]) -> Floats:
        """A lost payload does as well as silence, if that is an entry."""
        if self._loss < 1e-3:
            return chances
        packets = np.array([bill.packets for bill in bills])
        unheard = chances[packets == 0].max(initial=0)
        return np.asarray(unheard + (1 - self._loss) ** packets * (chances - unheard))

    def _barred(self, bills: list[Bill]) -> list[int]:
        """A token bucket of airtime. The shortest payload may always be tried."""
        self._saved_s = min(self._saved_s + self._budget_s, self._most_saved_s)
        shortest_s = min([bill.airtime_s for bill in bills if bill.packets], default=0.0)
        return [
            entry
            for entry, (packets, airtime_s, _) in enumerate(bills)
            if airtime_s > shortest_s and (airtime_s > self._saved_s or packets > MOST_PARTS)
        ]


_ONLY = Pick(0)
