"""Random numbers that depend on what they are for, never on the order in which they are drawn.

Two runs with one seed therefore meet the same images, fades and noise, whatever their policies.
"""

import hashlib

import numpy as np
from numpy.typing import ArrayLike, NDArray

from shared.signals import Symbols

Keys = NDArray[np.uint64]


def stream(seed: int, *names: str | int) -> int:
    """A 64-bit key for one purpose, such as `stream(seed, node, "noise")`."""
    return int.from_bytes(hashlib.sha256(repr((seed, *names)).encode()).digest()[:8], "little")


def generator(seed: int, *names: str | int) -> np.random.Generator:
    return np.random.default_rng(stream(seed, *names))


def branch(key: ArrayLike, index: ArrayLike) -> Keys:
    """Output number `index` of the SplitMix64 generator seeded with `key`. Arguments broadcast."""
    steps = np.atleast_1d(index).astype(np.uint64) + np.uint64(1)
    bits = np.asarray(key, dtype=np.uint64) + steps * np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))


def uniform(key: ArrayLike, index: ArrayLike) -> NDArray[np.float64]:
    """Uniform on [0, 1)."""
    return (branch(key, index) >> np.uint64(11)) * 2.0**-53


def complex_normal(key: ArrayLike, index: ArrayLike) -> Symbols:
    """Circular Gaussian with variance 1, by the Box-Muller transform."""
    bits = branch(key, index)
    radius = np.sqrt(-np.log(((bits >> np.uint64(24)).astype(np.float32) + 0.5) * 2.0**-40))
    angle = (bits & np.uint64(0xFFFFFF)).astype(np.float32) * np.float32(2 * np.pi / 2**24)
    noise = np.empty(bits.shape, dtype=np.complex64)
    noise.real, noise.imag = radius * np.cos(angle), radius * np.sin(angle)
    return noise
