"""Tasks score the edge's outputs against the truth."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from functools import lru_cache

import numpy as np

from shared.data.workload import Workload
from shared.errors import InputError
from shared.images import Pixels
from shared.memo import Memo, digest
from shared.pictures import GREY, psnr_db, ssim
from shared.records.columns import Frames
from shared.schemes.base import Scheme, Verdict

CACHE_BYTES = 2**26


class Task(ABC):
    """One use of what the edge receives. Every task in `TASKS` scores every frame."""

    def __init__(self, workload: Workload) -> None:
        self.workload = workload

    @abstractmethod
    def score(
        self, images: list[int], verdicts: Sequence[Verdict], schemes: list[Scheme]
    ) -> Frames:
        """This task's columns of the records. Each frame has an index into the workload, a
        verdict, and the scheme that sent it.
        """


class Classify(Task):
    """Name the image's class. A frame with no answer is wrong. A model may have no classes."""

    def score(
        self, images: list[int], verdicts: Sequence[Verdict], schemes: list[Scheme]
    ) -> Frames:
        names = np.array([*self.workload.bundle.classes, ""], dtype=object)
        labels = self.workload.labels[images]
        answers = np.array([-1 if v.prediction is None else int(v.prediction) for v in verdicts])
        return {
            "label": names[labels],
            "prediction": names[answers],
            "correct": (answers == labels).astype(int) if len(names) > 1 else labels * np.nan,
        }


class Picture(Task):
    """Rebuild the image, at the model's size.

    Where a scheme of pictures loses a frame, the edge shows plain grey, and that is scored. So
    losing the hard frames cannot raise a mean.
    """

    def __init__(self, workload: Workload) -> None:
        super().__init__(workload)
        manifest = workload.bundle.manifest
        shape = (manifest.image_size, manifest.image_size, manifest.image_channels)
        self._grey = np.full(shape, GREY, np.uint8)
        self._truth = lru_cache(CACHE_BYTES // (self._grey.size + 512))(workload.pixels)
        # By the image and the picture, since a long run repeats both.
        self._scores: Memo[tuple[int, bytes], tuple[float, float]] = Memo(CACHE_BYTES // 4)

    def score(
        self, images: list[int], verdicts: Sequence[Verdict], schemes: list[Scheme]
    ) -> Frames:
        scores = np.full((2, len(images)), np.nan)
        shown = {
            place: self._shown(verdict, scheme)
            for place, (verdict, scheme) in enumerate(zip(verdicts, schemes, strict=True))
            if verdict.picture is not None or (scheme.gives_pictures and verdict.prediction is None)
        }
        pictures = list(shown.values())
        keys = [(images[place], digest(picture)) for place, picture in shown.items()]

        def compare(rows: list[int]) -> Iterable[tuple[float, float]]:
            truths = np.array([self._truth(keys[row][0]) for row in rows])
            pair = truths, np.array([pictures[row] for row in rows])
            return zip(psnr_db(*pair), ssim(*pair), strict=True)

        scores[:, list(shown)] = np.reshape(self._scores.each(keys, compare), (-1, 2)).T
        return {"psnr_db": scores[0], "ssim": scores[1]}

    def _shown(self, verdict: Verdict, scheme: Scheme) -> Pixels:
        picture = self._grey if verdict.picture is None else np.asarray(verdict.picture)
        if not scheme.gives_pictures:
            raise InputError(f"{type(scheme).__name__} gave a picture. Set its `gives_pictures`.")
        if picture.dtype != np.uint8 or picture.shape != self._grey.shape:
            raise InputError(
                f"{type(scheme).__name__} gave a picture of {picture.dtype} {list(picture.shape)}, "
                f"where uint8 {list(self._grey.shape)} is expected."
            )
        return picture


TASKS: list[type[Task]] = [Classify, Picture]
