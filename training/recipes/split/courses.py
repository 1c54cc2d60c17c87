"""Follow the edge's answer for held-out images, as attempts at one frame add up."""

import numpy as np

from shared.progress import steps
from shared.randomness import complex_normal, stream
from shared.signals import Floats, from_db
from shared.split.calibration import Calibration, Courses, quality_at
from shared.split.frames import level_of
from shared.split.reception import receive
from training.corpus import Indices
from training.recipes.split.trial import CHUNK, Link

# The prefix that is sent, and its SNR so far at each step.
PREFIX, SNRS_DB = 4, np.array([-7, -4, -1, 1.5, 4, 6.5, 9, 13, 18])


def follow(link: Link, fitted: Calibration, labels: Indices, frames: int, seed: int) -> Courses:
    """From about `frames` answers, mostly for the images that the sensor doubts."""
    doubts = 1.02 - link.chances.max(1).astype(float)
    count = -(-frames // len(SNRS_DB))
    images = np.searchsorted(doubts.cumsum(), (np.arange(count) + 0.5) / count * doubts.sum())
    parts = [
        _answers(link, fitted, images[step * CHUNK :][:CHUNK], stream(seed, "courses", step))
        for step in steps("Repeating features", -(-count // CHUNK))
    ]
    chances, own = np.concatenate(parts), link.chances[images]
    right = chances.argmax(2) == labels[images, None]
    return Courses(
        quality_at(fitted.psnr_db, SNRS_DB, np.full(len(SNRS_DB), PREFIX)),
        own.max(1).astype(np.float16),
        (1 - chances.max(2)).astype(np.float16),
        right.astype(np.int8) - (own.argmax(1) == labels[images])[:, None],
    )


def _answers(link: Link, fitted: Calibration, images: Indices, key: int) -> Floats:
    """`[images, SNRS_DB, classes]`. Each step keeps the noise of those before it."""
    framer, own, length = link.framer, link.chances[images], link.framer.layout.lengths[PREFIX]
    pixels = np.array(list(map(link.pixels, images.tolist())))
    maps = link.encode(pixels, np.full(len(images), np.median(SNRS_DB), np.float32))
    words = zip(own.argmax(1), level_of(own.max(1)), maps, strict=True)
    sent, snrs = np.array([framer.write(length, *each) for each in words]), from_db(SNRS_DB)
    noise = complex_normal(key, np.arange(len(snrs) * sent.size)).reshape(-1, *sent.shape)
    noise = (np.sqrt(np.diff(snrs, prepend=0))[:, None, None] * noise).cumsum(0)
    received, found = np.zeros((len(images), framer.lengths[-1]), np.complex64), []
    for snr, summed in zip(snrs.tolist(), noise, strict=True):
        received[:, :length] = (snr * sent + summed) / snr**0.5
        heard = receive(framer, link.networks, received, np.full(len(images), length))
        found.append(heard.chances(link.networks, fitted))
    return np.stack(found, axis=1)
