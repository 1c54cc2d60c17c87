"""What a frame is worth, where classes are weighted, mixed unlike in training, or left to silence.

A scheme forecasts the chance `c` of a right answer, and the sensor's classifier gives each class a
chance `p`, of which `p*` is the highest. The edge is taken to be right with a chance of
`a = min(1, c / p*)` if the sensor is, and otherwise with the chance `b` that makes up `c`. That is
exact for a label. Under a given mix, Bayes' rule turns `p` into `q`, in proportion to
`p * share in the mix / share in training`. With class weights `w`, an entry is then worth

    u = a q* w* + b (W - q* w*),   where W = sum(q w) is the frame's expected weight

and silence is worth `q w` of the default class. A target holds if `sum(u) >= target * sum(W)`.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from shared.bundle import Bundle, Table
from shared.config.schema.node import Node
from shared.data.datasets import by_class, find_class
from shared.errors import InputError, blaming
from shared.signals import Floats

# Weights are scaled so that the lightest is 1, unless that takes the heaviest past the top price.
HEAVIEST = 50


class Worth(NamedTuple):
    """`chances` of a right answer and `values` are `[frames, entries]`. `weights` is `[frames]`."""

    chances: Floats
    values: Floats
    weights: Floats


Weigh = Callable[[Floats], Worth]


class Stakes:
    """For a group of nodes. `default` is the class that silence stands for, if any."""

    def __init__(self, node: Node, bundle: Bundle) -> None:
        group, policy, classes = node.group, node.policy, bundle.classes
        with blaming(f"nodes.{group.name}.silence"):
            self.default = None if group.silence is None else find_class(group.silence, classes)
        with blaming(node.key("policy")):
            weights = by_class(policy.weights, classes, policy.other_weight)
            if not weights.any():
                raise InputError("every class has a weight of 0, so there is no target.")
        self._weights = weights / max(weights[weights > 0].min(), weights.max() / HEAVIEST)
        self._steers = policy.measure if policy.weights and policy.reads_table else ""
        # The sensor is told the mix as it is given, and never the shares among the test images.
        trained, given = bundle.class_shares, by_class(group.mix, classes, np.nan)
        others = np.isnan(given)
        # The share of the calibration images that bear on the target, by Kish's rule.
        self.relevant = float((trained @ weights) ** 2 / (trained @ weights**2))
        rest = max(0.0, 1 - np.nansum(given)) / max(trained[others].sum(), 1e-9)
        self._shift = np.where(others, rest, given / trained)

    def given(self, odds: Floats | None, scheme: object) -> Weigh | None:
        """`weigh` for frames with these odds, or None if the scheme has none and none is needed."""
        if odds is None and self._steers:
            raise InputError(
                f"{type(scheme).__name__} gives no chance for each class, so pssg cannot steer by "
                f"the {self._steers}. Use 'fixed', or give the scheme `odds`."
            )
        return None if odds is None else partial(self.weigh, odds)

    def weigh(self, odds: Floats, chances: Floats) -> Worth:
        """From `p` as `[frames, classes]`, and `c` as `[frames, entries]`.

        With a default class, silence is added as the last entry.
        """
        rows, top = np.arange(len(odds)), odds.argmax(1)
        sure = odds[rows, top, None].astype(float)
        agrees = np.minimum(chances / sure, 1)
        mends = np.clip((chances - sure) / np.maximum(1 - sure, 1e-6), 0, 1)
        shifted = (odds + 1e-12) * self._shift
        shifted /= shifted.sum(1, keepdims=True)

        def worth(masses: Floats) -> Floats:
            own = masses[rows, top, None]
            sent = agrees * own + mends * (masses.sum(1, keepdims=True) - own)
            return np.hstack([sent, masses[:, [] if self.default is None else [self.default]]])

        masses = shifted * self._weights
        return Worth(worth(shifted), worth(masses), masses.sum(1))


def relevant_table(bundle: Bundle, node: Node, stakes: Stakes | None) -> Table:
    """The node's calibration, counting only the images that its margin may rest on."""
    table = bundle.table_for(node.policy)
    if not stakes:
        return table
    return table.model_copy(update={"images": max(1, round(table.images * stakes.relevant))})


def stakes_of(nodes: list[Node], bundle: Bundle) -> dict[int, Stakes]:
    """By a node's index, for those that have any. Nodes with the same stakes share one."""
    shared: dict[str, Stakes] = {}
    found = {}
    for node in nodes:
        group, policy = node.group, node.policy
        if group.silence is not None or group.mix or policy.weights:
            key = repr((group.silence, group.mix, policy.weights, policy.measure, policy.kind))
            found[node.index] = shared[key] = shared.get(key) or Stakes(node, bundle)
    return found
