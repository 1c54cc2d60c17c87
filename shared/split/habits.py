"""Find a frame's length by what was heard, and by the lengths that its node has been sending.

In a fade, noise passes for a short word more easily the more lengths the edge must consider. A node
keeps to a few, so an edge that learns which loses little to one that is told.
"""

from collections.abc import Sequence

import numpy as np

from shared.signals import Floats, Symbols

MEMORY_FRAMES = 128
# The chance that is kept for all lengths alike, so that a change of habit is noticed at once.
OPENNESS = 0.02


def match_prefixes(
    received: Symbols, words: Symbols, lengths: Sequence[int]
) -> tuple[Floats, Floats]:
    """If each frame began with one of `words`, cut to each of `lengths`, and then had noise alone.

    Returns the log likelihood against noise, `[frames, lengths]`, by the law of `shared.codebook`,
    and each word's chance given the length, `[frames, lengths, words]`.
    """
    products = received[:, None, : lengths[-1]] * words[:, : lengths[-1]].conj()
    sums = np.add.reduceat(products, [0, *lengths[:-1]], axis=2).cumsum(2).swapaxes(1, 2)
    matches = (sums.real.astype(float) ** 2 + sums.imag**2) / np.array(lengths)[:, None]
    best = matches.max(2, keepdims=True)
    odds = np.exp(np.maximum(matches - best, -40)) / (2 + matches)
    return best[..., 0] + np.log(odds.mean(2)), odds / odds.sum(2, keepdims=True)


class Habits:
    """How often each node has lately sent each length, as far as the edge could tell."""

    def __init__(self) -> None:
        self._counts: dict[int, Floats] = {}

    def weigh(self, nodes: Sequence[int], scores: Floats) -> Floats:
        """Log likelihoods `[frames, lengths]` to chances. Each node's frames come in order."""
        chances = np.exp(np.maximum(scores - scores.max(1, keepdims=True), -40))
        even = np.full(scores.shape[1], 1 / scores.shape[1])
        for node, own in zip(nodes, chances, strict=True):
            counts = self._counts.get(node, even)
            own *= counts + OPENNESS * counts.sum() * even
            own /= own.sum()
            self._counts[node] = (1 - 1 / MEMORY_FRAMES) * counts + own
        return np.asarray(chances)
