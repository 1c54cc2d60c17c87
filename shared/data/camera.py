"""The images that sensors take, and the backbone's features for them."""

import numpy as np

from shared.data.workload import Workload
from shared.inference import open_model
from shared.machine import side_by_side
from shared.memo import Memo
from shared.signals import Floats

CACHE_BYTES = 2**27


class Camera:
    """Backbone features of a workload's images. They are kept, since images repeat."""

    def __init__(self, workload: Workload) -> None:
        self.workload, self.model = workload, open_model(workload.bundle)
        self._features: Memo[int, Floats] = Memo(CACHE_BYTES)
        self._odds: Memo[int, Floats] = Memo(CACHE_BYTES)

    def features(self, images: list[int]) -> Floats:
        """`[images, ...]`. Each new image is encoded by itself, so threads change no result."""

        def encode(places: list[int]) -> list[Floats]:
            _ = self.model.backbone  # loaded here, or each thread would load its own
            return side_by_side(self._encode, [images[place] for place in places])

        return np.array(self._features.each(images, encode))

    def odds(self, images: list[int]) -> Floats:
        """The chance of each class by the sensor's classifier, as `[images, classes]`."""

        def classify(places: list[int]) -> list[Floats]:
            return list(map(self.model.classify, self.features([images[p] for p in places])))

        return np.array(self._odds.each(images, classify))

    def _encode(self, image: int) -> Floats:
        return self.model.features(self.workload.pixels(image)).copy()
