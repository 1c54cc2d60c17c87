"""Random numbers that depend on what they are for, never on the order in which they are drawn.

Two runs with one seed therefore meet the same images, fades and noise, whatever their policies.
"""

import hashlib
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from shared.signals import Symbols

Keys = NDArray[np.uint64]
Bits = TypeVar("Bits", int, Keys)

_MASK = 2**64 - 1
_STEPS = (30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)
_ARRAY_STEPS = [[np.array(number, np.uint64) for number in step] for step in _STEPS]


def stream(seed: int, *names: str | int) -> int:
    """A 64-bit key for one purpose, such as `stream(seed, node, "noise")`."""
    return int.from_bytes(hashlib.sha256(repr((seed, *names)).encode()).digest()[:8], "little")


def generator(seed: int, *names: str | int) -> np.random.Generator:
    return np.random.default_rng(stream(seed, *names))


def mix(key: Bits, index: Bits) -> Bits:
    """Output number `index` of the SplitMix64 generator seeded with `key`, for ints or arrays."""
    bits: Any = key + (index + 1) * 0x9E3779B97F4A7C15
    wraps = not isinstance(bits, int)  # as arrays do by themselves
    for shift, factor in _ARRAY_STEPS if wraps else _STEPS:
        bits = bits if wraps else bits & _MASK
        bits ^= bits >> shift
        bits *= factor
    bits = bits if wraps else bits & _MASK
    bits ^= bits >> 31
    return bits  # type: ignore[no-any-return]


def branch(key: ArrayLike, index: ArrayLike) -> Keys:
    """`mix` on any arguments that broadcast."""
    return mix(np.asarray(key, dtype=np.uint64), np.array(index, dtype=np.uint64, ndmin=1))


def uniform(key: ArrayLike, index: ArrayLike) -> NDArray[np.float64]:
    """Uniform on [0, 1)."""
    return (branch(key, index) >> 11) * 2.0**-53


def complex_normal(key: ArrayLike, index: ArrayLike) -> Symbols:
    """Circular Gaussian with variance 1, by the Box-Muller transform."""
    bits = branch(key, index)
    # Signed integers turn into floats several times faster.
    high, low = (bits >> 24).view(np.int64), bits.astype(np.int32) & 0xFFFFFF
    radius = np.sqrt(-np.log((high.astype(np.float32) + 0.5) * 2.0**-40))
    angle = low.astype(np.float32) * np.float32(2 * np.pi / 2**24)
    noise = np.empty(bits.shape, dtype=np.complex64)
    noise.real, noise.imag = radius * np.cos(angle), radius * np.sin(angle)
    return noise
