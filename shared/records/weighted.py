"""Score targets that weigh the classes: one class's recall, or a weighted accuracy."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from shared.config.schema.methods import PolicySpec
from shared.data.label_tables import class_key
from shared.records.columns import Frames
from shared.signals import Floats
from shared.statistics import independent_trials, wilson_interval


class Weighted:
    """Counts frames and right answers by class and by group of related images."""

    def __init__(self) -> None:
        self._counts: Counter[tuple[str, str, int]] = Counter()
        self._floors: dict[str, float] = {}

    def add(self, frames: Frames) -> None:
        """Count some more rows."""
        columns = (frames[name].tolist() for name in ("label", "group", "correct"))
        self._counts.update(zip(*columns, strict=True))
        self._floors.clear()

    def describe(
        self, policy: PolicySpec, hits: Mapping[str, int], frames: Mapping[str, int], burst: int
    ) -> dict[str, Any]:
        """The summary's `score` of some frames, from their counts by class. It is None if none
        has any weight. A burst counts as one trial.
        """
        weights = _weights(policy, list(frames))
        right, count = (np.array([own.get(name, 0) for name in frames]) for own in (hits, frames))
        described = {"target_measure": policy.measure, "score": None, "score_interval": None}
        if not (total := float(weights @ count)):
            return described
        score, trials = float(weights @ right) / total, total**2 / (weights**2 @ count) / burst
        interval = wilson_interval(score, 1 / (1 / trials + self._floor(policy)))
        return described | {"score": score, "score_interval": interval}

    def _floor(self, policy: PolicySpec) -> float:
        """The doubt about the images, in inverse trials, which more frames would not lessen."""
        if (key := repr((policy.weights, policy.other_weight))) not in self._floors:
            labels, groups, right = zip(*self._counts, strict=True)
            weights, counts = _weights(policy, labels), np.array(list(self._counts.values()))
            # Scaled so that the frames add up to Kish's effective number.
            masses = counts * weights * (counts @ weights) / (counts @ weights**2)
            ids = np.unique(groups, return_inverse=True)[1]
            trials = independent_trials(np.bincount(ids, masses * right), np.bincount(ids, masses))
            self._floors[key] = max(0.0, 1 / trials - 1 / masses.sum())
        return self._floors[key]


def _weights(policy: PolicySpec, labels: Sequence[str]) -> Floats:
    given = {class_key(name): weight for name, weight in policy.weights.items()}
    return np.array([given.get(class_key(label), policy.other_weight) for label in labels])
