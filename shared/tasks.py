"""Tasks score the edge's outputs against the truth."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

import numpy as np

from shared.data.workload import Workload
from shared.records.columns import Frames
from shared.schemes.base import Verdict


class Task(ABC):
    """One use of what the edge receives. Every task in `TASKS` scores every frame."""

    def __init__(self, workload: Workload) -> None:
        self.workload = workload

    @abstractmethod
    def score(self, images: list[int], verdicts: Sequence[Verdict]) -> Frames:
        """This task's columns of the records. `images` index the workload, one for each verdict."""


class Classify(Task):
    """Name the image's class. A frame with no answer is wrong."""

    def score(self, images: list[int], verdicts: Sequence[Verdict]) -> Frames:
        names = np.array([*self.workload.bundle.classes, ""], dtype=object)
        labels = self.workload.labels[images]
        answers = np.array([-1 if v.prediction is None else int(v.prediction) for v in verdicts])
        return {
            "label": names[labels],
            "prediction": names[answers],
            "correct": (answers == labels).astype(int),
        }


TASKS: list[type[Task]] = [Classify]
