"""Give each of a node's frames the header that it needs, and let no length go untold."""

import math
from typing import Any

from sensor_node.policies import Choice
from shared.config.schema.network import MediumSpec
from shared.control import best_symbols
from shared.errors import InputError
from shared.schemes.base import Payload
from shared.schemes.framing import Framing
from shared.signals import Floats
from shared.wire import Grant


class Framer:
    """One node's. Headers are sized by what the node believes of its link."""

    def __init__(self, framing: Framing, medium: MediumSpec) -> None:
        self._framing, self._medium = framing, medium
        self._plan: int | None = None
        self._announcement = (0, 0)  # its bits and symbols
        self._length = 0

    def frame(
        self,
        grant: Grant,
        choice: Choice,
        payload: Payload,
        ends: list[int],
        symbols: bytes,
        belief: Floats,
        peak_db: float | None,
    ) -> tuple[Any, ...]:
        """The fields of a `Frame`. `belief` is the chance of each SNR in `SNR_GRID_DB`."""
        framing, plan = self._framing, choice.plan
        if (plan is not None) != framing.holds:
            raise InputError("a choice names a plan only under `replan`, and then every one does.")
        bits, window = framing.header(ends, payload.header)
        if framing.is_agreed:
            self._length = choice.symbols or self._length or ends[-1]
            if ends[-1] != self._length:
                raise InputError(
                    f"a frame has {ends[-1]} symbols where the edge expects {self._length}. A "
                    "scheme must fill the length chosen, or else have `length_bits` alone."
                )
        if plan != self._plan:
            told = bits + framing.plan_bits
            self._plan, self._announcement = plan, (told, self._symbols(told, belief, ends[0]))
        header = bits and self._symbols(bits, belief, ends[0])
        predicted = choice.predicted_accuracy
        pilots = [payload.pilots] * len(ends) if payload.pilots else framing.pilots(ends)
        return (
            grant.node, grant.frame, symbols, ends, payload.header,
            None if predicted is None or math.isnan(predicted) else float(predicted),
            choice.capped, pilots, bits, header, plan,
            *self._announcement, window, int(payload.extra_macs), payload.packet, peak_db,
        )  # fmt: skip

    def _symbols(self, bits: int, belief: Floats, length: int) -> int:
        # A code with a gap needs that much more energy, which is a length where the SNR is low.
        worth = self._medium.control_worth * (length + bits)
        return math.ceil(best_symbols(bits, belief, worth) * self._medium.control_gap)
