"""Policies choose how many symbols of a frame's ordered code to send."""

import bisect
import math
from dataclasses import dataclass
from typing import Any, NamedTuple

from sensor_node.holding import Holder
from sensor_node.stakes import Weigh
from shared.config.schema import methods
from shared.config.schema.node import Node
from shared.errors import InputError
from shared.goals import Goal
from shared.signals import SNR_GRID_DB, Floats, at_snr
from shared.wire import Grant


@dataclass(frozen=True)
class Context:
    """What a policy knows before the run. Tables are accuracies, as `[SNR_GRID_DB, lengths]`."""

    node: Node
    lengths: list[int]
    table: Floats  # over AWGN, with a known length and, if the code needs one, a known gain
    pilot_loss: Floats  # the factor on it, for what this node's edge must find out for itself
    calibration_images: int
    goal: Goal  # in the unit of the tables, which hold PSNR if the target does
    holder: Holder | None = None  # if the node holds to a plan


class Choice(NamedTuple):
    """`symbols` is one of the lengths. At each of `pauses`, the node asks whether to go on."""

    symbols: int
    predicted_accuracy: float | None = None
    pauses: tuple[int, ...] = ()
    capped: bool = False  # whether the medium's budget made it shorter than wished
    plan: int | None = None  # the announced plan that it follows


class Policy:
    """Each node has its own. A plugin's policy is built as `YourPolicy(context, **options)`."""

    def __init__(self, context: Context) -> None:
        self.context = context
        self._reports: list[tuple[int, float | None]] = []

    def choose(self, grant: Grant, chances: Floats) -> Choice:
        """Called for each frame in order. `chances` is Pre-Net's table for this one image."""
        raise InputError(f"{type(self).__name__} needs a `choose` or a `choose_each`.")

    @classmethod
    def choose_each(
        cls, policies: list[Any], grants: list[Grant], chances: Floats, beliefs: Floats
    ) -> list[Choice]:
        """`choose` for a batch, with each grant's own policy and `chances[frame]`.

        `beliefs` is the chance that each frame meets each SNR, as `[frames, SNR_GRID_DB]`.
        """
        return list(map(cls._follow, policies, grants, chances, beliefs))

    def _decide(self, grant: Grant, chances: Floats, belief: Floats) -> Choice:
        return self.choose(grant, chances)

    def _follow(self, grant: Grant, chances: Floats, belief: Floats) -> Choice:
        """A node with a plan chooses only to renew it: for its mean SNR, and an average image."""
        if not (holder := self.context.holder):
            return self._decide(grant, chances, belief)
        self._reports += grant.reports
        if holder.renews(grant):
            usual = grant._replace(
                snr_estimate_db=float(belief @ SNR_GRID_DB), reports=self._reports
            )
            choice, self._reports = self._decide(usual, self.context.table, belief), []
            holder.value = choice._replace(plan=holder.plan)
        held: Choice = holder.value
        return held

    @classmethod
    def choose_weighing(
        cls,
        policies: list[Any],
        grants: list[Grant],
        chances: Floats,
        beliefs: Floats,
        weigh: Weigh,
    ) -> list[Choice]:
        """`choose_each`, for nodes with a mix or with class weights. By default it ignores them.

        `weigh` gives the worth of these frames' chances, which are `[frames, lengths]`.
        """
        return cls.choose_each(policies, grants, chances, beliefs)


class Fixed(Policy):
    """One length for every frame."""

    def __init__(self, context: Context, spec: methods.Fixed) -> None:
        super().__init__(context)
        lengths = context.lengths
        if spec.entry is not None:
            raise InputError("`entry` is for the packet radios. On analog, give symbols or cr.")
        wanted = spec.symbols or math.ceil(round((spec.cr or 1) * lengths[-1], 6))
        if spec.symbols and wanted not in lengths:
            raise InputError(
                f"the model cannot send {wanted} symbols. It sends {', '.join(map(str, lengths))}."
            )
        self._choice = Choice(lengths[bisect.bisect_left(lengths, wanted)])

    def choose(self, grant: Grant, chances: Floats) -> Choice:
        return self._choice


class TableLookup(Policy):
    """The paper's eq. 9, which takes the estimate for the truth. Out of reach, it sends all."""

    def __init__(self, context: Context, spec: methods.TableLookup) -> None:
        super().__init__(context)
        self._spec, self._table = spec, context.table * context.pilot_loss

    def _decide(self, grant: Grant, chances: Floats, belief: Floats) -> Choice:
        accuracy = at_snr(self._table, grant.snr_estimate_db - self._spec.margin_db)
        enough = accuracy >= self.context.goal.target
        column = int(enough.argmax()) if enough.any() else -1
        return Choice(self.context.lengths[column], float(accuracy[column]))


class Incremental(Policy):
    """Offers the whole code in rounds, each long enough to matter. The edge says when to stop.

    Every answer costs airtime. So the node first asks after the prefix that gives most of the
    target, and each later round adds a share of what has been sent.
    """

    FIRST_SHARE, GROWTH = 0.85, 0.5

    def __init__(self, context: Context, spec: methods.Incremental) -> None:
        super().__init__(context)
        self._spec = spec

    def _decide(self, grant: Grant, chances: Floats, belief: Floats) -> Choice:
        step = 10 ** ((self._spec.step_db - float(belief @ SNR_GRID_DB)) / 10)
        curve = belief @ self.context.table
        promising = curve >= self.FIRST_SHARE * min(self.context.goal.target, curve[-1])
        *shorter, full = self.context.lengths
        pauses = [0]
        for length, may_do in zip(shorter, promising.tolist(), strict=False):
            if may_do and length - pauses[-1] >= max(round(step), self.GROWTH * pauses[-1]):
                pauses.append(length)
        return Choice(full, None, tuple(pauses[1:]))
