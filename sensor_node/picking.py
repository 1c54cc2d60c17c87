"""Policies for the packet radios, which pick one entry from each image's menu of payloads."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from operator import attrgetter
from typing import NamedTuple

import numpy as np

from sensor_node.pricing import PRICES, Pricer
from sensor_node.tariff import Bill, Tariff
from shared.config.schema import methods
from shared.config.schema.node import Node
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
        """Called for each frame in order, with each entry's chance of a right answer and cost.

        A node with `silence` may have one more entry than its scheme, which is to send nothing.
        """

    def pick_weighing(
        self, grant: Grant, chances: Floats, bills: list[Bill], values: Floats, weight: float
    ) -> Pick:
        """`pick` with the frame's `Worth`, which by default it ignores."""
        return self.pick(grant, chances, bills)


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
        self._aim = aim_for(spec.target_accuracy, spec.margin, context.calibration_images)
        self._pricer = Pricer(0.0)  # it is given each frame's surplus over the aim
        self._stake, self._sent = self._aim, 0  # what a payload adds over silence, on average
        self._cost = _COSTS[spec.cost]
        self._units: dict[int, float] = {}  # the dearest entry's cost, when a mode is first met
        self._budget_s = MOST_LOAD * context.tariff.phy.most_on_air / context.node.group.mean_fps
        self._most_saved_s = self._budget_s * max(1, context.tariff.medium.queue_frames / 2)
        self._saved_s, self._loss, self._carry = 0.0, 0.0, 0.5

    def pick(self, grant: Grant, chances: Floats, bills: list[Bill]) -> Pick:
        return self.pick_weighing(grant, chances, bills, chances, 1.0)

    def pick_weighing(
        self, grant: Grant, chances: Floats, bills: list[Bill], values: Floats, weight: float
    ) -> Pick:
        if len(bills) == 1:
            return _ONLY
        pricer, owed = self._pricer, self._aim * weight
        if not (unit := self._units.get(grant.mode)):
            unit = self._units[grant.mode] = max(map(self._cost, bills)) or 1
        if grant.reports:
            pricer.lost += self._stake * len(grant.reports)
            self._loss = min(1.0, self._loss + len(grant.reports) / LOSS_MEMORY_PACKETS)
        self._saved_s = min(self._saved_s + self._budget_s, self._most_saved_s)
        # A frame's options mostly recur, as its image does. Steps in the loss let them be kept.
        loss = round(self._loss, 3)
        spare_s = min(self._saved_s, max(map(_AIRTIME, bills)))
        wished, best, surpluses, unheard = _options(
            tuple(values.tolist()), tuple(bills), owed, self._cost, unit, loss, spare_s
        )
        place, share = pricer.solve(surpluses, 0.0)
        turn, self._carry = divmod(self._carry + share, 1)
        entry = best[price := place - int(turn)]
        pricer.debt += owed - (value := values.item(entry))
        if packets := bills[entry].packets:
            self._sent += 1
            self._stake += (value - unheard - self._stake) / min(self._sent, LOSS_MEMORY_PACKETS)
            self._saved_s = max(0.0, self._saved_s - bills[entry].airtime_s)
            self._loss *= (1 - 1 / LOSS_MEMORY_PACKETS) ** packets
        return Pick(entry, entry != wished[price])


@lru_cache(maxsize=2**14)
def _options(
    values: tuple[float, ...],
    bills: tuple[Bill, ...],
    owed: float,
    cost: Callable[[Bill], float],
    unit: float,
    loss: float,
    spare_s: float,
) -> tuple[list[int], list[int], Floats, float]:
    """By price: the best entry, the best within `spare_s`, and that one's surplus over `owed`.

    Last is the value of a lost payload, which does as well as silence if that is an entry. The
    shortest payload may always be tried.
    """
    own, (packets, airtimes_s, _) = np.array(values), np.array(bills).T
    unheard = float(own[packets == 0].max(initial=0))
    gains = (1 - loss) ** packets * (own - unheard) - PRICES[:, None] / unit * list(
        map(cost, bills)
    )
    wished, longer = gains.argmax(1), airtimes_s > airtimes_s[packets > 0].min(initial=math.inf)
    gains[:, longer & ((airtimes_s > spare_s) | (packets > MOST_PARTS))] = -math.inf
    best = gains.argmax(1)
    return wished.tolist(), best.tolist(), (own[best] - owed).astype(np.float32), unheard


_ONLY, _AIRTIME = Pick(0), attrgetter("airtime_s")
_COSTS = {"airtime": _AIRTIME, "energy": attrgetter("energy_j")}
