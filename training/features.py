"""Backbone features for many images, from the graph that the sensor runs."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import torch

from shared.images import Pixels
from shared.inference import Graph
from shared.progress import steps
from shared.signals import Floats

PART = 256


def extract_features(
    backbone: Graph, pixels: Callable[[int], Pixels], count: int, cache: Path | None = None
) -> Floats:
    """Features of images 0 to `count - 1`. Parts kept in `cache` are not computed again."""

    def extract(index: int) -> Floats:
        return np.asarray(backbone(pixels(index)[None])[0][0])

    features = np.empty((count, *extract(0).shape), dtype=np.float32)
    with ThreadPoolExecutor(torch.get_num_threads()) as pool:
        for part in steps("Encoding images", -(-count // PART)):
            rows = range(part * PART, min((part + 1) * PART, count))
            path = cache / f"{part}.npy" if cache else None
            if path and path.exists():
                features[rows] = np.load(path)
                continue
            features[rows] = list(pool.map(extract, rows))
            if path:
                path.parent.mkdir(parents=True, exist_ok=True)
                np.save(path.with_name("partial.npy"), features[rows])
                path.with_name("partial.npy").replace(path)
    return features
