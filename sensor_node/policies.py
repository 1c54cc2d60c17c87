"""Policies choose how many symbols of a frame's ordered code to send."""

import bisect
import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, NamedTuple

from shared.belief import Belief
from shared.config.schema import methods
from shared.config.schema.scenario import Node
from shared.errors import InputError
from shared.signals import SNR_GRID_DB, Floats, at_snr
from shared.wire import Grant


@dataclass(frozen=True)
class Context:
    """What a policy knows before the run. Tables are accuracies, as `[SNR_GRID_DB, lengths]`."""

    node: Node
    lengths: list[int]
    table: Floats  # over AWGN, with a known gain
    pilot_loss: Floats  # the factor on it, when the edge estimates this node's gain from pilots
    calibration_images: int


class Choice(NamedTuple):
    """`symbols` is one of the lengths. At each of `pauses`, the node asks whether to go on."""

    symbols: int
    predicted_accuracy: float | None = None
    pauses: tuple[int, ...] = ()
    capped: bool = False  # whether the medium's budget made it shorter than wished


class Policy(ABC):
    """Each node has its own. A plugin's policy is built as `YourPolicy(context, **options)`."""

    def __init__(self, context: Context) -> None:
        self.context = context

    @abstractmethod
    def choose(self, grant: Grant, chances: Floats) -> Choice:
        """Called for each frame in order. `chances` is Pre-Net's table for this one image."""

    @classmethod
    def choose_each(cls, policies: list[Any], grants: list[Grant], chances: Floats) -> list[Choice]:
        """`choose` for a batch, with each grant's own policy and `chances[frame]`."""
        return list(map(cls.choose, policies, grants, chances))


class Fixed(Policy):
    """One length for every frame."""

    def __init__(self, context: Context, spec: methods.Fixed) -> None:
        super().__init__(context)
        lengths = context.lengths
        wanted = spec.symbols or math.ceil(round((spec.cr or 1) * lengths[-1], 6))
        if spec.symbols and wanted not in lengths:
            raise InputError(
                f"the model cannot send {wanted} symbols. It sends {', '.join(map(str, lengths))}."
            )
        column = bisect.bisect_left(lengths, wanted)
        self._symbols, self._accuracy = lengths[column], context.table[:, column]

    def choose(self, grant: Grant, chances: Floats) -> Choice:
        return Choice(self._symbols, float(at_snr(self._accuracy, grant.snr_estimate_db)))


class TableLookup(Policy):
    """The paper's eq. 9, which takes the estimate for the truth. Out of reach, it sends all."""

    def __init__(self, context: Context, spec: methods.TableLookup) -> None:
        super().__init__(context)
        self._spec = spec

    def choose(self, grant: Grant, chances: Floats) -> Choice:
        accuracy = at_snr(self.context.table, grant.snr_estimate_db - self._spec.margin_db)
        enough = accuracy >= self._spec.target_accuracy
        column = int(enough.argmax()) if enough.any() else -1
        return Choice(self.context.lengths[column], float(accuracy[column]))


class Incremental(Policy):
    """Offers the whole code in rounds, each long enough to matter. The edge says when to stop.

    A prefix that gives under half the target is hardly ever enough, so the node does not pay for
    a round to ask. In a deep fade it asks after `FIRST_STEPS` anyway, so that the edge can give up.
    """

    FIRST_STEPS = 4

    def __init__(self, context: Context, spec: methods.Incremental) -> None:
        super().__init__(context)
        self._belief, self._spec = Belief(context.node), spec

    def choose(self, grant: Grant, chances: Floats) -> Choice:
        belief = self._belief.update(grant)
        step = 10 ** ((self._spec.step_db - float(belief @ SNR_GRID_DB)) / 10)
        promising = belief @ self.context.table >= self._spec.target_accuracy / 2
        *shorter, full = self.context.lengths
        pauses = [0]
        for length, may_do in zip(shorter, promising.tolist(), strict=False):
            if length - pauses[-1] >= round(step) and (may_do or length >= self.FIRST_STEPS * step):
                pauses.append(length)
        return Choice(full, None, tuple(pauses[1:]))
