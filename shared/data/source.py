"""Which image each frame shows. The sensor and the edge's scorer both derive it from the seed."""

from array import array
from collections.abc import Callable, Iterable
from functools import cached_property, lru_cache, partial

import numpy as np

from shared.config.schema.node import Node, NodeGroup
from shared.config.schema.scenario import Scenario
from shared.data.datasets import by_class
from shared.data.workload import Workload
from shared.errors import InputError, blaming
from shared.randomness import Keys, branch, stream, uniform
from shared.signals import Floats

_BLOCK = 512


class Source:
    """A node's frame number `n` shows event `n` of its scene. Nodes of one scene see one event."""

    def __init__(self, scenario: Scenario, workload: Workload) -> None:
        self._seed, self._workload = scenario.seed, workload
        self._bounds: dict[str, Floats] = {}  # of each class's part of 0 to 1, for each mix
        for group in (group for group in scenario.nodes if group.mix):
            with blaming(f"nodes.{group.name}.mix"):
                bounds = _shares(group, workload).cumsum()
            self._bounds[group.name] = bounds / bounds[-1]
        self._shown = list(map(self._sequence, scenario.expand()))

    def images(self, nodes: Iterable[int], frames: Iterable[int]) -> list[int]:
        """An index into the workload, for each pair of a node's index and a frame's number."""
        shown = self._shown
        return [shown[node](frame) for node, frame in zip(nodes, frames, strict=True)]

    def _sequence(self, node: Node) -> Callable[[int], int]:
        group, count = node.group, len(self._workload)
        if group.order == "replay":
            # A group's nodes start evenly apart, or they would all see the same few days.
            start = 0 if node.fusion else node.member * count // group.count
            order = self._workload.in_order
            return lambda frame: order.item((start + frame) % count)
        first: Callable[[int], int] = Shuffle(self._seed, node.scene, count).image
        if group.mix:
            key = stream(self._seed, node.scene, "mix")
            drawn = lru_cache(1)(partial(self._draw, key, self._bounds[group.name]))
            first = lambda visit: drawn(visit & -_BLOCK)[visit % _BLOCK]  # noqa: E731
        return first if group.burst == 1 else partial(self._in_burst, first, group.burst)

    def _draw(self, key: int, bounds: Floats, start: int) -> "array[int]":
        """For a block of visits: a class by its share, and then any of its images."""
        turns = 2 * np.arange(start, start + _BLOCK)
        labels = bounds.searchsorted(uniform(key, turns), "right").tolist()
        pairs = zip(
            map(self._members.__getitem__, labels), branch(key, turns + 1).tolist(), strict=True
        )
        return array("i", [members[luck % len(members)] for members, luck in pairs])

    def _in_burst(self, first: Callable[[int], int], burst: int, frame: int) -> int:
        """A burst goes on with the next images of its class, which in a trap's folder are alike."""
        visit, lag = divmod(frame, burst)
        members = self._members[self._workload.labels.item(image := first(visit))]
        return members[(self._places[image] + lag) % len(members)]

    @cached_property
    def _members(self) -> list[list[int]]:
        """Each class's images, in order."""
        order, classes = self._workload.in_order, len(self._workload.bundle.classes)
        labels = self._workload.labels[order]
        return [order[labels == label].tolist() for label in range(classes)]

    @cached_property
    def _places(self) -> dict[int, int]:
        return {image: place for own in self._members for place, image in enumerate(own)}


def _shares(group: NodeGroup, workload: Workload) -> Floats:
    """`[classes]`. Those that the mix leaves out share the rest, as they do among the images."""
    classes = workload.bundle.classes
    given, counts = (
        by_class(group.mix, classes, np.nan),
        np.bincount(workload.labels, None, len(classes)),
    )
    if len(missing := np.flatnonzero((given > 0) & (counts == 0))):
        raise InputError(f"no image of '{classes[missing[0]]}' is left to run on.")
    others, rest = counts * np.isnan(given), max(0.0, 1 - float(np.nansum(given)))
    if rest > 0.0101 and not others.any():  # less is rounding, as in three shares of 0.33
        raise InputError(
            f"the shares add up to {1 - rest:g}, and no other class has images to take the rest."
        )
    return np.asarray(np.nan_to_num(given) + rest * others / max(others.sum(), 1))


class Shuffle:
    """A scene goes through all `count` images in a seeded shuffle, and then through a new one."""

    def __init__(self, seed: int, scene: str, count: int) -> None:
        self._seed, self._scene, self._count = seed, scene, count
        self._block, self._first = array("i"), 0

    def image(self, frame: int) -> int:
        """The one that this frame shows."""
        if not 0 <= frame - self._first < len(self._block):
            cycle, index = divmod(frame, self._count)
            self._block = _shuffled(self._seed, self._scene, cycle, index & -_BLOCK, self._count)
            self._first = frame - index % _BLOCK
        return self._block[frame - self._first]


def _shuffled(seed: int, node: str, cycle: int, start: int, count: int) -> "array[int]":
    """A block of the shuffle, which is a Feistel cipher, repeated until it lands below `count`.

    It needs no whole table, so many nodes and many images cost little memory.
    """
    half = max(2, ((count - 1).bit_length() + 1) // 2)
    keys = [stream(seed, node, "images", cycle, turn) for turn in range(4)]

    def cipher(plain: Keys) -> Keys:
        left, right = plain >> half, plain & (1 << half) - 1
        for key in keys:
            mixed = (right + key) * 0x9E3779B97F4A7C15
            mixed = (mixed ^ mixed >> 32) * 0xBF58476D1CE4E5B9
            left, right = right, left ^ mixed >> (64 - half)
        return np.asarray(left << half | right)

    # The last few repeats cost as much as the first, so a small cipher is looked up.
    step = cipher(np.arange(4**half, dtype=np.uint64)).take if 4**half <= 8 * _BLOCK else cipher
    indices = step(np.arange(start, min(start + _BLOCK, count), dtype=np.uint64))
    while len(astray := np.flatnonzero(indices >= count)):
        indices[astray] = step(indices[astray])
    return array("i", indices.tolist())
