"""The images that sensors take, and the backbone's features for them."""

from collections import OrderedDict

import numpy as np

from shared.data.workload import Workload
from shared.inference import open_model
from shared.machine import side_by_side
from shared.signals import Floats

CACHE_BYTES = 2**27


class Camera:
    """Backbone features of a workload's images. The most recent are kept, since images repeat."""

    def __init__(self, workload: Workload) -> None:
        self.workload, self.model = workload, open_model(workload.bundle)
        self._features: OrderedDict[int, Floats] = OrderedDict()
        self._odds: dict[int, Floats] = {}

    def features(self, images: list[int]) -> Floats:
        """`[images, ...]`. Each new image is encoded by itself, so threads change no result."""
        kept = self._features
        if new := [image for image in dict.fromkeys(images) if image not in kept]:
            _ = self.model.backbone  # loaded here, or each thread would load its own
            kept.update(zip(new, side_by_side(self._encode, new), strict=True))
        features = np.array([kept[image] for image in images])
        while len(kept) * (features[0].nbytes + 256) > CACHE_BYTES:
            kept.popitem(last=False)
        return features

    def odds(self, images: list[int]) -> Floats:
        """The chance of each class by the sensor's classifier, as `[images, classes]`."""
        if len(self._odds) * (4 * len(self.workload.bundle.classes) + 256) > CACHE_BYTES:
            self._odds.clear()
        if new := [image for image in dict.fromkeys(images) if image not in self._odds]:
            self._odds.update(zip(new, map(self.model.classify, self.features(new)), strict=True))
        return np.array([self._odds[image] for image in images])

    def _encode(self, image: int) -> Floats:
        return self.model.features(self.workload.pixels(image)).copy()
