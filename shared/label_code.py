"""The code of the `label` scheme: one codeword for each class, as far apart as lines can be.

Designing and measuring it takes seconds, so training stores both in the bundle. For a bundle
without them they are worked out when first needed.
"""

from collections.abc import Callable, Mapping
from functools import cache, cached_property, partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from shared.codebook import Codebook
from shared.randomness import complex_normal, stream
from shared.signals import LENGTHS, SNR_GRID_DB, Floats, Symbols, from_db

DESIGN_STEPS, TRIALS = 400, 1500
# The energies at which arrival is measured. Between them, the log of the error is near a line.
_ENERGIES = from_db(np.arange(-1.5, 45, 1.5))


@cache
def design(classes: int, ends: tuple[int, ...]) -> Symbols:
    """Codewords `[classes, ends[-1]]` whose prefixes at all of `ends` are easily told apart.

    Each stretch between two ends has mean power 1. A pair of words with overlap `r` needs energy
    in proportion to `1 / (1 - r)`, so Adam lowers the log of that, for a soft maximum of `r`,
    summed over the ends. With one end and room enough, the words are orthogonal, which is best.
    """
    if len(ends) == 1 and ends[0] >= classes:
        turns = np.outer(np.arange(classes), np.arange(ends[0])) / ends[0]
        return np.asarray(np.exp(2j * np.pi * turns), dtype=np.complex64)
    sizes = np.diff((0, *ends))
    masks = np.arange(ends[-1]) < np.array(ends)[:, None, None]

    def by_stretch(values: Floats) -> Floats:
        return np.repeat(np.add.reduceat(values, ends - sizes, axis=1) / sizes, sizes, axis=1)

    code = complex_normal(classes, np.arange(classes * ends[-1])).reshape(classes, -1)
    code = code.astype(complex) / np.sqrt(by_stretch(np.abs(code) ** 2))
    momentum, spread = np.zeros_like(code), np.zeros(ends[-1])
    for step in range(DESIGN_STEPS):
        push = _crowding(code * masks / np.sqrt(ends)[:, None, None]).sum(0)
        push -= code * by_stretch((code.conj() * push).real)
        momentum += 0.1 * (push - momentum)
        spread += max(0.01, 1 / (step + 1)) * ((np.abs(push) ** 2).mean(0) - spread)
        code -= 0.3 * (1 - step / DESIGN_STEPS) * momentum / np.sqrt(spread + 1e-12)
        code /= np.sqrt(by_stretch(np.abs(code) ** 2))
    return np.asarray(code, dtype=np.complex64)


def _crowding(prefixes: NDArray[Any]) -> NDArray[Any]:
    """The gradient of `design`'s aim for unit vectors `[ends, classes, symbols]`."""
    products = prefixes @ prefixes.conj().swapaxes(1, 2) * (1 - np.eye(prefixes.shape[1]))
    # Errors hardly depend on an overlap below about 0.15.
    overlaps = np.sqrt((products.real**2 + products.imag**2 + 0.0225) / 1.0225)
    most = overlaps.max((1, 2), keepdims=True)
    weights = np.exp(4 * (overlaps - most) / (1.005 - most))
    weights /= weights.sum((1, 2), keepdims=True) * (1.005 - most) * overlaps
    norms = np.sqrt(np.count_nonzero(prefixes[:, :1], axis=2))[..., None]
    return np.asarray((weights * products) @ prefixes / norms)


def nested_design(classes: int) -> Symbols:
    """Codewords whose prefixes are good at all of `LENGTHS`."""
    return design(classes, tuple(LENGTHS))


def measure_arrival(codebook: Codebook, blind: bool, trials: int) -> Floats:
    """The chance that a word is decoded as itself, `[SNR_GRID_DB, lengths]`, by simulation."""
    columns = []
    for length in codebook.lengths:
        words, width = codebook.words[length], codebook.lengths[-1] if blind else length
        labels = np.arange(trials) % len(words)
        key = stream(len(words), "label", length)
        received = complex_normal(key, np.arange(trials * width)).reshape(trials, width)
        noise, errors = received[:, :length].copy(), [1 - 1 / len(words)]
        for energy in _ENERGIES.tolist():
            received[:, :length] = noise + (energy / length) ** 0.5 * words[labels]
            guesses = codebook.decode(received, None if blind else length).chances.argmax(1)
            errors.append(min(errors[-1], float(np.mean(guesses != labels))))
            if not errors[-1]:
                break
        logs = np.log(np.maximum(errors, 0.1 / trials))
        energies = [0, *_ENERGIES[: len(errors) - 1]]
        columns.append(1 - np.exp(np.interp(length * from_db(SNR_GRID_DB), energies, logs)))
    return np.column_stack(columns).astype(np.float32)


class LabelCode:
    """`stored` is what `tensors` gave. Whatever it lacks is worked out, with `trials` a cell."""

    def __init__(
        self, classes: int, stored: Mapping[str, NDArray[Any]] | None = None, trials: int = TRIALS
    ) -> None:
        self._classes, self._trials, self._parts = classes, trials, dict(stored or {})

    def _part(self, name: str, make: Callable[[], NDArray[Any]]) -> NDArray[Any]:
        if name not in self._parts:
            self._parts[name] = make().view(np.float32)
        return self._parts[name]

    @cached_property
    def nested(self) -> Codebook:
        """One code whose prefixes are all good: for rounds, or a length that may not be told."""
        words = self._part("nested", partial(nested_design, self._classes))
        return Codebook.nested(words.view(np.complex64), LENGTHS)

    @cached_property
    def separate(self) -> Codebook:
        """The best code for each length, for a length that the edge always knows."""
        parts = {n: self._part(f"{n}", partial(design, self._classes, (n,))) for n in LENGTHS}
        return Codebook({n: words.view(np.complex64) for n, words in parts.items()})

    def arrival(self, nested: bool, blind: bool = False) -> Floats:
        """The chance that the label arrives intact, as `[SNR_GRID_DB, LENGTHS]`."""
        return self._part(
            f"{'nested' if nested else 'separate'}, {'blind' if blind else 'known'}",
            lambda: measure_arrival(self.nested if nested else self.separate, blind, self._trials),
        )

    def accuracy(self, arrival: Floats, clean_accuracy: float | Floats) -> Floats:
        """A wrong label that arrives wrongly is now and then right. Arguments broadcast."""
        luck = (1 - clean_accuracy) / (self._classes - 1)
        return luck + arrival * (clean_accuracy - luck)

    def tensors(self) -> dict[str, NDArray[Any]]:
        """Both codes and their tables, for a bundle."""
        for nested, blind in ((False, False), (True, False), (True, True)):
            self.arrival(nested, blind)
        return self._parts


@cache
def fresh_label_code(classes: int, trials: int = TRIALS) -> LabelCode:
    """A code that is worked out at most once in a process."""
    return LabelCode(classes, trials=trials)
