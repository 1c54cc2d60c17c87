"""When a frame is sent again until the edge acknowledges it, how often, and how far apart.

A node that cannot foresee a fade must otherwise size every frame for the worst. An attempt has no
header, so the edge listens for as long as the longest frame, and the fade moves on meanwhile.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from shared.belief import beacon_symbols
from shared.bundle import Bundle
from shared.config.schema.node import Node
from shared.randomness import complex_normal, stream
from shared.signals import Floats, Symbols, fade_correlation, from_db

MOST_ATTEMPTS, LEAST_ATTEMPTS, PATHS = 8, 3, 1024
# Attempts pay if this share of the gain's power cannot be foreseen, or on a link as weak as this.
SURPRISE, WEAK_DB = 0.7, 3.0
# The edge must have time to run its network so often for each frame of every node.
USUAL_PASSES = 0.5


class Pace(NamedTuple):
    """How a frame's `attempts` meet the fades, which move on by so many `cycles` between two."""

    attempts: int
    cycles: float
    scattered_share: float

    @property
    def correlation(self) -> Floats:
        """Of the attempts' gains."""
        return np.asarray(1 - self.scattered_share * (1 - self._alike))

    @property
    def _alike(self) -> Floats:
        turns = np.arange(self.attempts)
        return fade_correlation(self.cycles * (turns[:, None] - turns))

    def gains(self) -> Symbols:
        """Equally likely gains of mean power 1, as `[PATHS, attempts]`."""
        powers, shapes = np.linalg.eigh(self._alike)
        draws = complex_normal(stream(0, "attempts"), np.arange(PATHS * self.attempts))
        fresh = draws.reshape(PATHS, -1) @ (shapes * np.sqrt(powers.clip(0))).T
        return np.asarray((1 - self.scattered_share) ** 0.5 + self.scattered_share**0.5 * fresh)


class Timing(NamedTuple):
    """A node's attempts. It waits `network_s` longer for the answer to a picture.

    It is the same for every scheme of a split model, so that none gains more from the fades.
    `weak` is for fades that cannot be foreseen, about a stated mean SNR of `WEAK_DB` or less.
    """

    label: Pace
    picture: Pace
    network_s: float
    weak: bool


def timing_of(node: Node, bundle: Bundle) -> Timing | None:
    """None unless attempts pay on this node's link, and there is room and time for them."""
    group, medium, manifest = node.group, node.medium, bundle.manifest
    surprising = node.scattered_share - node.foreseen_share >= SURPRISE
    snr_db = group.link.surveyed_snr_db()
    weak = snr_db is not None and snr_db <= WEAK_DB
    pays = surprising or (weak and node.is_steady and not node.foresees_fades)
    if not (node.may_repeat and node.policy.goes_by_image and pays):
        return None
    macs = manifest.training["macs"]
    busy_s = (macs["decoder"] + macs["edge"]) / node.edge.macs_per_s
    if node.all_fps * USUAL_PASSES * busy_s > 1:
        return None
    network_s = node.edge.launch_s + busy_s
    spare_s = 1 / group.fps
    if medium.deadline_s:
        before_s = (manifest.backbone_macs + manifest.codec_macs) / group.hardware.macs_per_s
        spare_s = min(spare_s, medium.deadline_s - medium.edge_delay_s - before_s)
    apart_s = bundle.full_length * node.symbol_s + node.feedback.delay_s
    label, picture = (
        Pace(min(int(spare_s / each), MOST_ATTEMPTS), each * node.doppler_hz, node.scattered_share)
        for each in (apart_s, apart_s + network_s)
    )
    # With no fades, a label of the right length is cheaper than one that awaits an answer.
    label = label if node.scattered_share else label._replace(attempts=1)
    timing = Timing(label, picture, network_s, weak and surprising)
    return timing if picture.attempts >= LEAST_ATTEMPTS else None


def answer_uses(node: Node, mean_db: Floats | float) -> NDArray[np.int64]:
    """Of each acknowledgement, as the node expects them."""
    return beacon_symbols(from_db(mean_db + node.louder_db) / node.medium.control_gap)
