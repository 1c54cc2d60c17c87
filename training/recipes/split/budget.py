"""Fit the sensor's networks into its budget of operations."""

from itertools import takewhile
from typing import NamedTuple

import torch

from shared.errors import InputError
from shared.networks.classifiers import SensorClassifier
from shared.networks.split import PictureEncoder
from shared.signals import LENGTHS, SNR_GRID_DB
from shared.split.calibration import DOUBT_KNOTS
from shared.split.layout import LEAST_SIZE, PATCH, PLANES
from training.export import count_macs

# Pre-Net adds up a page for each knot, and one for the sensor's own answer.
PRENET_MACS = (len(DOUBT_KNOTS) + 1) * len(SNR_GRID_DB) * (len(LENGTHS) + len(PLANES))
# Unless told a size, the picture grows until the encoder takes this share of the budget.
ENCODER_SHARE = 0.55
MOST_SIZE, MOST_WIDTH, MOST_EXTRA = 256, 128, 8


class Shape(NamedTuple):
    """Of a `SensorClassifier`."""

    width: int
    extra: int


def encoder_macs(size: int, channels: int, looks: int = 0) -> int:
    """For one picture of `size` pixels a side, and a scene with so many `looks`."""
    picture = torch.zeros(1, channels, size, size)
    return count_macs(PictureEncoder(size, channels, looks), picture, torch.zeros(1))


def classifier_macs(size: int, channels: int, classes: int, width: int, extra: int = 0) -> int:
    """With the averaging that shrinks a large picture, and with Pre-Net."""
    picture = torch.zeros(1, channels, size, size)
    own = count_macs(SensorClassifier(channels, classes, width, extra).eval(), picture)
    return own + picture.numel() * (size > SensorClassifier.SIDE) + PRENET_MACS


def largest_size(operations: float) -> int:
    """The largest picture, in pixels a side, that the budget allows in colour."""
    patches = ENCODER_SHARE * operations / encoder_macs(8 * PATCH, 3) * 8**2
    return min(max(PATCH * int(patches**0.5), LEAST_SIZE), MOST_SIZE)


def fit_shapes(
    operations: float, size: int, channels: int, classes: int, looks: int = 0
) -> tuple[Shape, Shape]:
    """The largest classifiers that fit: one beside the encoder, and one alone."""
    encoder = encoder_macs(size, channels, looks)

    def macs(width: int, extra: int = 0) -> int:
        return classifier_macs(size, channels, classes, width, extra)

    widths = list(takewhile(lambda w: macs(w) <= operations, range(8, MOST_WIDTH + 1, 8)))
    if not (beside := [width for width in widths if macs(width) + encoder <= operations]):
        raise InputError(
            f"--operations: pictures of {size} px need at least {macs(8) + encoder:,}. "
            f"Allow that, or give a smaller --size, down to {LEAST_SIZE}."
        )
    block = macs(widths[-1], 1) - macs(widths[-1])
    extra = min(int(operations - macs(widths[-1])) // block, MOST_EXTRA)
    return Shape(beside[-1], 0), Shape(widths[-1], extra)
