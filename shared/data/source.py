"""Which image each frame shows. The sensor and the edge's scorer both derive it from the seed."""

from array import array
from collections.abc import Iterable
from functools import lru_cache

import numpy as np

from shared.config.schema.scenario import MAX_NODES, Scenario
from shared.data.workload import Workload
from shared.randomness import stream

_BLOCK = 512


class Source:
    """A node's frame number `n` shows event `n` of its scene. Nodes of one scene see one event."""

    def __init__(self, scenario: Scenario, workload: Workload) -> None:
        self._seed, self._count = scenario.seed, len(workload)
        self._scenes = [node.scene for node in scenario.expand()]

    def images(self, nodes: Iterable[int], frames: Iterable[int]) -> list[int]:
        """An index into the workload, for each pair of a node's index and a frame's number."""
        seed, scenes, count = self._seed, self._scenes, self._count
        return [
            image_index(seed, scenes[node], frame, count)
            for node, frame in zip(nodes, frames, strict=True)
        ]


def image_index(seed: int, node: str, frame: int, count: int) -> int:
    """A node goes through all `count` images in a seeded shuffle, and then through a new one."""
    cycle, index = divmod(frame, count)
    return _shuffled(seed, node, cycle, index & -_BLOCK, count)[index % _BLOCK]


@lru_cache(maxsize=MAX_NODES)
def _shuffled(seed: int, node: str, cycle: int, start: int, count: int) -> "array[int]":
    """A block of the shuffle, which is a Feistel cipher, repeated until it lands below `count`.

    It needs no whole table, so many nodes and many images cost little memory.
    """
    half = max(2, ((count - 1).bit_length() + 1) // 2)
    keys = [stream(seed, node, "images", cycle, turn) for turn in range(4)]
    indices = np.arange(start, min(start + _BLOCK, count), dtype=np.uint64)
    astray = np.arange(len(indices))
    while len(astray):
        left, right = np.divmod(indices[astray], 1 << half)
        for key in keys:
            mixed = (right + key) * 0x9E3779B97F4A7C15
            mixed = (mixed ^ mixed >> 32) * 0xBF58476D1CE4E5B9
            left, right = right, left ^ mixed >> (64 - half)
        indices[astray] = left << half | right
        astray = astray[indices[astray] >= count]
    return array("i", indices.tolist())
