"""The edge's half of a policy: at each of a frame's pauses, whether to ask for more."""

import math

from shared.bundle import Table
from shared.config.schema.node import Node
from shared.goals import goal_of
from shared.schemes.base import Verdict

PROPORTIONAL, INTEGRAL = 0.4, 0.002
# PSNR moves over less of its table's range than accuracy does.
PSNR_GAIN = 6.0
LOG_PRICE_RANGE = (math.log(2e-4), math.log(2.0))
MEMORY_FRAMES = 200


class EdgePolicy:
    """Each node has its own. A plugin's is built as `YourEdgePolicy(node, table, **options)`.

    By default it asks while the scheme does, or while more could add a point of accuracy.
    """

    def __init__(self, node: Node, table: Table) -> None:
        self.node, self.table = node, table

    def wants_more(self, verdict: Verdict, rounds: int, snr: float) -> bool:
        """After `rounds` segments, where another could expect the linear `snr`. False is final."""
        return verdict.more or verdict.headroom > 0.01

    def close(self, verdict: Verdict) -> float | None:
        """Called as each frame ends, lost or not. May give the `predicted_accuracy` to record."""
        return None


class Stopper(EdgePolicy):
    """Asks while the headroom, weighted by how useful a symbol is just now, exceeds a price.

    The edge has no labels, so a proportional-integral loop steers the price until the decoder's
    own calibrated confidence averages the aim. A lost frame counts as wrong, or as grey.
    """

    def __init__(self, node: Node, table: Table) -> None:
        _, self._aim, self._lost = goal_of(node.policy, table)
        self._log_price = self._base = math.log(1.5 * max(table.clean_accuracy - self._aim, 0.002))
        self._surplus, self._gain = 0.0, PSNR_GAIN if table.in_db else 1.0
        self._frames, self._usual_use = 0, 0.0

    def wants_more(self, verdict: Verdict, rounds: int, snr: float) -> bool:
        use = snr / (1 + snr)
        if rounds == 1:
            self._frames += 1
            self._usual_use += (use - self._usual_use) / min(self._frames, MEMORY_FRAMES)
        return verdict.headroom * use > math.exp(self._log_price) * self._usual_use

    def close(self, verdict: Verdict) -> float | None:
        low, high = LOG_PRICE_RANGE
        self._surplus = min(
            self._surplus + self._gain * ((verdict.confidence or self._lost) - self._aim),
            (high - self._base) / PROPORTIONAL + 1,
        )
        self._base = min(max(self._base + INTEGRAL * self._surplus, low), high)
        self._log_price = min(max(self._base + PROPORTIONAL * self._surplus, low), high)
        return verdict.confidence
