"""Round a picture's features to whole numbers, and range-code them.

Features are `[rows, columns, CHANNELS]`, for each block of 8x8 pixels. Each whole number has a
logistic law. Its mean and its scale come from the step, the blocks above and to the left, and the
block's own earlier groups of channels. That model is all in integers, so both ends get the same
frequencies on any machine, as a range coder needs.
"""

import bisect
import math
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import constriction
import numpy as np
from numpy.typing import NDArray

from shared.signals import Floats

Integers = NDArray[np.int64]

BLOCK, CHANNELS = 8, 64
GROUP_ENDS = (1, 3, 6, 10, 16, 24, 34, 48, CHANNELS)
STEPS = 2 ** (np.arange(32) / 6 - 4)
# A value is rounded away from 0 only past 0.6, which saves more bits than it costs.
ROUNDING, LIMIT = 0.4, 127
# Weights and what they give are in units of 1 / ONE, and the model's inputs in units of 1 / FINE.
ONE, FINE = 4096, 16
# The range coder has 24 bits of probability, and adds one unit to every symbol's.
TOTAL = 2**24 - (2 * LIMIT + 1)
# The tables' ranges: the law's deviate, and the log2 of its scale. Both have 16 entries to a unit.
DEVIATES, LOG_SCALES = (-16, 16), (-6, 6)
# A code's bits over its values that are not 0. Both shipped models' are within 6% of this on
# average, from 32 to 400 bytes.
NONZERO_BITS = 4.25

_ROOTS = np.array([math.isqrt(FINE**2 * size) for size in range(LIMIT + 1)])
_EDGES = np.arange(-LIMIT, LIMIT + 2)
_LAW = constriction.stream.model.Categorical(perfect=False)
_STEP = constriction.stream.model.Uniform(len(STEPS))


def rounded(features: Floats, step: int) -> Integers:
    """Whole multiples of `STEPS[step]`."""
    sizes = np.minimum(np.abs(features) / STEPS[step] + ROUNDING, LIMIT).astype(np.int64)
    return np.asarray(np.where(features < 0, -sizes, sizes))


def guess_step(features: Floats, about_bytes: int) -> int:
    """As `EntropyCoder.fit`, but with no pass of the model, so a code may be a fifth too long."""

    def fits(step: int) -> bool:
        return bool(NONZERO_BITS * np.count_nonzero(rounded(features, step)) <= 8 * about_bytes)

    return bisect.bisect(range(len(STEPS) - 1), False, key=fits)


@dataclass(frozen=True)
class EntropyCoder:
    """The tables that both ends hold.

    A block's context is its own values, then the left block's, then the upper one's. `means` weighs
    those. `first` and `second` are a network on their square roots. A block with no neighbour on a
    side has that side's row of `borders` added to its hidden units, as well as its step's `biases`.
    """

    spreads: Floats  # what the encoder's graph leaves to multiply by, so that int8 suits it
    means: NDArray[np.int16]
    first: NDArray[np.int16]
    biases: NDArray[np.int32]
    borders: NDArray[np.int32]
    second: NDArray[np.int16]
    offsets: NDArray[np.int32]
    inverse_scales: NDArray[np.int32]
    cumulative: NDArray[np.int32]

    def macs(self, blocks: int, exact: bool = True) -> int:
        """Multiply-accumulates of `write`, with 8 for each use of the law's table.

        They include those of `fit` if the size must be `exact`, and else those of `guess_step`.
        """
        weights = sum(map(np.count_nonzero, (self.means, self.first, self.second)))
        once, tries = int(weights) + 16 * CHANNELS, (len(STEPS) - 1).bit_length()
        return blocks * (once + tries * (once if exact else CHANNELS))

    @staticmethod
    def ram_bytes(blocks: int) -> int:
        """The features as floats and as bytes, a payload of as many bytes, and one law."""
        return blocks * CHANNELS * (4 + 1 + 1) + 4 * len(_EDGES)

    def fit(self, features: Floats, most_bytes: int) -> int:
        """The finest step at which `write` takes at most `most_bytes`, or else the coarsest."""

        def fits(step: int) -> bool:
            values = rounded(features, step)
            counts = self._counts(*self._laws(values, step), values[..., None] + np.arange(2)) + 1
            bits = np.log2(2**24 / counts).sum() + math.log2(len(STEPS))
            return bool(bits + 0.1 <= 8 * most_bytes)  # a little for the coder's own rounding

        return bisect.bisect(range(len(STEPS) - 1), False, key=fits)

    def write(self, features: Floats, step: int) -> bytes:
        """The shortest code for the features at this step. `read` pads it with zeros."""
        values = rounded(features, step)
        order = np.concatenate([np.flatnonzero(turn) for turn in _turns(*values.shape[:2])])
        symbols = (values.ravel()[order] + LIMIT).astype(np.int32)
        counts = self._counts(*(part.ravel()[order] for part in self._laws(values, step)))
        encoder = constriction.stream.queue.RangeEncoder()
        encoder.encode(step, _STEP)
        encoder.encode(symbols, _LAW, counts)
        whole = encoder.get_compressed().astype(">u4").tobytes()

        def decodes(code: bytes) -> bool:
            with suppress(ValueError), _decoding(code) as decoder:
                found = decoder.decode(_STEP), decoder.decode(_LAW, counts)
                return bool(found[0] == step and (found[1] == symbols).all())
            return False

        return next(filter(decodes, _nearby(whole)), whole)

    def read(self, code: bytes, rows: int, columns: int) -> tuple[Floats, int]:
        """The rounded features, and their step. Raises `ValueError` if no features give `code`."""
        values = np.zeros((rows, columns, CHANNELS), np.int64)
        with _decoding(code) as decoder:
            step = decoder.decode(_STEP)
            for turn in _turns(rows, columns):
                blocks = turn.any(2)
                laws = (part[turn[blocks]] for part in self._laws(values, step, blocks))
                values[turn] = decoder.decode(_LAW, self._counts(*laws)) - LIMIT
        return (values * STEPS[step]).astype(np.float32), step

    def _laws(self, values: Integers, step: int, blocks: Any = ...) -> tuple[Integers, Integers]:
        """Each value's mean and the inverse of its scale, in all blocks or in those of a mask."""
        around = np.zeros((*values.shape[:2], 3, CHANNELS), np.int64)
        around[:, :, 0], around[:, 1:, 1], around[1:, :, 2] = values, values[:, :-1], values[:-1]
        context = around.reshape(*values.shape[:2], -1)[blocks]
        borders = (np.indices(values.shape[:2])[::-1] == 0).transpose(1, 2, 0)[blocks]
        hidden = _ROOTS[abs(context)] @ self.first // FINE + borders @ self.borders
        log_scales = np.maximum(hidden + self.biases[step], 0) @ self.second // ONE + self.offsets
        places = log_scales * FINE // ONE - FINE * LOG_SCALES[0]
        means = np.zeros_like(places)
        means[..., : self.means.shape[1]] = (context @ self.means).clip(-LIMIT * ONE, LIMIT * ONE)
        return means, self.inverse_scales.take(places, mode="clip").astype(np.int64)

    @cached_property
    def _between(self) -> NDArray[np.int32]:
        """`cumulative` for every deviate, by linear interpolation. A board would not store this."""
        table, parts = self.cumulative.astype(np.int64)[:, None], ONE // FINE
        return (table[:-1] + np.diff(table, axis=0) * np.arange(parts) // parts).astype(np.int32)

    def _counts(self, means: Integers, inverses: Integers, edges: Integers = _EDGES) -> Floats:
        """What each law gives to the values between `edges`, which by default are all values.

        Those are whole numbers that sum to `TOTAL`, so the range coder has nothing to round.
        """
        shifts = (means + ONE // 2) * inverses // ONE + DEVIATES[0] * ONE
        below = self._between.take(edges * inverses[..., None] - shifts[..., None], mode="clip")
        np.copyto(below, 0, where=edges == -LIMIT)
        np.copyto(below, TOTAL, where=edges > LIMIT)
        return np.asarray(np.diff(below), np.float64)


def _turns(rows: int, columns: int) -> Iterator[NDArray[np.bool_]]:
    """Masks of the values in the order of coding: by diagonals of blocks, and then by groups."""
    diagonals = np.add.outer(np.arange(rows), np.arange(columns))[..., None]
    groups = np.searchsorted(GROUP_ENDS, np.arange(CHANNELS), side="right")
    ranks = diagonals * len(GROUP_ENDS) + groups
    return (ranks == rank for rank in range(ranks.max() + 1))


@contextmanager
def _decoding(code: bytes) -> Iterator[Any]:
    words = np.frombuffer(code + bytes(-len(code) % 4 + 8), ">u4")
    try:
        yield constriction.stream.queue.RangeDecoder(words.astype(np.uint32))
    except AssertionError as error:  # how constriction reports a code that nothing gives
        raise ValueError(error) from None


def _nearby(code: bytes) -> Iterator[bytes]:
    """The coder ends on a word of 32 bits. These are its neighbours that end sooner."""
    for length in range(max(len(code) - 5, 1), len(code)):
        below = int.from_bytes(code[:length])
        yield from (n.to_bytes(length) for n in (below, below + 1) if n < 256**length)
