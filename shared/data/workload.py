"""A scenario's model, and the images that it is run on."""

from functools import cached_property, lru_cache
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

import ssac_home
from shared.bundle import SEEN, Bundle, checksum, shipped_models
from shared.config.schema.scenario import Scenario
from shared.data.copies import sort_out_copies
from shared.data.datasets import match_classes, open_images
from shared.data.views import Views
from shared.data.walk import words_of
from shared.errors import InputError
from shared.images import Pixels, prepare_for

if TYPE_CHECKING:
    from shared.data.groups import Grouping

# An image's crops are asked for close together, as are its class and its picture code.
RECENT_IMAGES, RECENT_PIXELS = 256, 2**22


class Workload:
    """The images that a model is tested on, with labels that index the model's classes.

    For a model with viewpoints they are events, each of which goes by its first image.
    """

    def __init__(
        self, model: str, data: str | None, skip_seen: bool = True, int8: bool = False
    ) -> None:
        try:
            self.bundle = Bundle(model, int8)
        except InputError as error:
            raise InputError(f"model: {error}") from None
        self.data = data or self.bundle.manifest.run_data
        try:
            self.images = open_images(self.data, "test", labelled=bool(self.bundle.classes))
            labels = match_classes(self.images, self.bundle.classes)
            digests = self._digests = self.images.digests()
            sort_out_copies(self.data, self.images, digests)
            stored = self.bundle.manifest.training.get("viewing")
            views = self._views = Views.model_validate(stored) if stored else None
            events = views.events(self.images) if views else np.arange(len(labels))[:, None]
        except InputError as error:
            raise InputError(f"data: {error}") from None
        seen = np.concatenate(list(self.bundle.tensors(SEEN).values()))
        self._events = events[~(np.isin(digests, seen) & skip_seen)[events].any(1)]
        self._kept = self._events[:, 0]
        if not len(self._kept):
            raise InputError(
                f"data: the model was trained or calibrated on every image in {self.data}, so its "
                "accuracy there would mislead. Give other images, or set seen_images: use."
            )
        self.notes = list(self.images.notes)
        if skipped := len(events) - len(self._kept):
            noun = "events" if views else "images"
            self.notes.append(f"{skipped:,} training and calibration {noun} are left out.")
        self.labels: NDArray[np.int64] = labels[self._kept]
        self.fingerprint = checksum(digests[self._events].tobytes() + self.labels.tobytes())[:16]
        room = max(8, RECENT_PIXELS // self.bundle.manifest.image_size**2)
        self._recent = lru_cache(min(room, RECENT_IMAGES))(self._prepare)

    def __len__(self) -> int:
        return len(self._kept)

    @cached_property
    def names(self) -> list[str]:
        return [self.images.names[index] for index in self._kept]

    @cached_property
    def in_order(self) -> NDArray[np.int64]:
        """The images' indices by their names below the class folders, as a camera numbers them."""
        words = [words_of(self.images.place(index)) for index in self._kept.tolist()]
        return np.array(sorted(range(len(words)), key=words.__getitem__), dtype=np.int64)

    @cached_property
    def grouping(self) -> "Grouping":
        """Which of the set's images are related, and by what sign. It decodes some, or all."""
        from shared.data.groups import find_groups  # late, since it imports SciPy

        return find_groups(self.images, self._digests)

    @cached_property
    def groups(self) -> NDArray[np.int64]:
        """`[images]` ids from 0 up. Related frames share one, and count as one in intervals."""
        return np.unique(self.grouping.ids[self._kept], return_inverse=True)[1]

    def pixels(self, index: int) -> Pixels:
        """An image as the model takes it, uint8 `[size, size, channels]`."""
        return self._recent(self._kept.item(index))

    def view(self, event: int, view: int) -> Pixels:
        """What one of the model's viewpoints sees of an event."""
        assert self._views
        seen: Pixels = self._views.cut(self._recent(self._events.item(event, view)), view)
        return np.ascontiguousarray(seen)

    def _prepare(self, image: int) -> Pixels:
        return prepare_for(self.bundle.manifest, self.images.image(image))


def open_workload(scenario: Scenario) -> Workload:
    """Open a scenario's model and images. A repeat of a run must find what that run used."""
    workload = Workload(
        scenario.model, scenario.data, scenario.seen_images == "skip", scenario.is_int8
    )
    if earlier := scenario.provenance:
        release = earlier.versions.get("ssac")
        if outdated := release != ssac_home.__version__:
            workload.notes.append(
                f"This scenario was saved by release {release}, whose link and shipped models "
                "differ, so this run cannot repeat that one exactly."
            )
        for key, expected, found in (
            ("model", earlier.model_fingerprint, workload.bundle.fingerprint),
            ("data", earlier.data_fingerprint, workload.fingerprint),
        ):
            renewed = outdated and key == "model" and scenario.model in shipped_models()
            if expected != found and not renewed:
                raise InputError(
                    f"{key}: its fingerprint is {found}, but the scenario's provenance has "
                    f"{expected}. Use the same {key}, or remove 'provenance' to run with this one."
                )
    return workload
