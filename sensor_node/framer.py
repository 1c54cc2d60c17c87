"""Give each of a node's frames the header that it needs, and let no length go untold."""

import math
from typing import Any

from sensor_node.policies import Choice
from shared.config.schema.network import MediumSpec
from shared.control import best_symbols
from shared.errors import InputError
from shared.schemes.framing import Framing
from shared.signals import Floats

# The fields of a `Frame` that a `Framer` fills in.
FRAMED = "pilots header_bits header_symbols window announcement_bits announcement_symbols".split()  # noqa: SIM905


class Framer:
    """One node's. Headers are sized by what the node believes of its link."""

    def __init__(self, framing: Framing, medium: MediumSpec) -> None:
        self._framing, self._medium = framing, medium
        self._plan: int | None = None
        self._announcement = (0, 0)  # its bits and symbols
        self._length = 0

    def frame(
        self, choice: Choice, ends: list[int], extra: bytes, worth: float, pilots: int,
        repeats: bool, belief: Floats,
    ) -> tuple[Any, ...]:  # fmt: skip
        """The `FRAMED` fields, given the payload's own `extra` header, its `worth`, and `pilots`.

        `belief` is the chance of each SNR in `SNR_GRID_DB`.
        """
        framing, plan = self._framing, choice.plan
        if (plan is not None) != framing.holds:
            raise InputError("a choice names a plan only under `replan`, and then every one does.")
        bits, window = framing.header(ends[:1] if repeats else ends, extra)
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
        header = bits and self._symbols(bits, belief, ends[0], worth)
        each = [pilots] * len(ends) if pilots else framing.pilots(ends)
        return (each, bits, header, window) + self._announcement  # noqa: RUF005

    def _symbols(self, bits: int, belief: Floats, length: int, worth: float = 0.0) -> int:
        # A code with a gap needs that much more energy, which is a length where the SNR is low.
        worth = worth or self._medium.control_worth * (length + bits)
        return math.ceil(best_symbols(bits, belief, worth) * self._medium.control_gap)
