"""Which image each frame shows. The sensor and the edge's scorer both derive it from the seed."""

from collections.abc import Iterable
from functools import lru_cache

from shared.config.schema.scenario import Scenario
from shared.data.workload import Workload
from shared.randomness import stream

_MASK = 2**64 - 1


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
    """A node goes through all `count` images in a seeded shuffle, and then through a new one.

    The shuffle is a Feistel cipher, repeated until it lands below `count`. It needs no table, so
    many nodes and many images cost no memory.
    """
    cycle, index = divmod(frame, count)
    half = max(2, ((count - 1).bit_length() + 1) // 2)
    low, keys = (1 << half) - 1, _round_keys(seed, node, cycle)
    while True:
        left, right = index >> half, index & low
        for key in keys:
            mixed = (right + key) * 0x9E3779B97F4A7C15 & _MASK
            mixed = (mixed ^ mixed >> 32) * 0xBF58476D1CE4E5B9 & _MASK
            left, right = right, left ^ mixed >> (64 - half)
        if (index := left << half | right) < count:
            return index


@lru_cache(maxsize=2**14)
def _round_keys(seed: int, node: str, cycle: int) -> tuple[int, ...]:
    return tuple(stream(seed, node, "images", cycle, turn) for turn in range(4))
