"""Rebuild the embedded sample: the first 200 test images of each Fashion-MNIST class."""

import numpy as np

from shared.arguments import command_parser
from shared.data.datasets import open_images
from shared.errors import run_command
from shared.shipped import ASSETS, SAMPLE

PER_CLASS = 200


def main() -> None:
    command_parser("training.sample", __doc__).parse_args()
    source = open_images("fashion", "test")
    firsts = [
        np.flatnonzero(source.labels == label)[:PER_CLASS] for label in np.unique(source.labels)
    ]
    chosen = np.sort(np.concatenate(firsts))
    np.savez_compressed(
        ASSETS / SAMPLE / "images.npz",
        images=np.stack([np.asarray(source.image(index)) for index in chosen]),
        labels=source.labels[chosen].astype(np.uint8),
        classes=source.classes,
    )


if __name__ == "__main__":
    run_command(main)
