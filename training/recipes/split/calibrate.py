"""Fit Pre-Net and the edge's weights on held-out images, for features and for WebP alike.

The edge's network is too slow to fill every cell of a table. So frames are drawn at random, and a
smooth surface over the sensor's doubt and the picture's quality is fitted to them all. A picture
changes little where the sensor is sure, so doubted images are drawn more often.
"""

from functools import lru_cache

import numpy as np
from scipy.optimize import minimize

from shared import webp
from shared.bundle import Table
from shared.label_code import LabelCode
from shared.pictures import psnr_db
from shared.progress import steps
from shared.signals import SNR_GRID_DB, Floats, to_db
from shared.split.calibration import (
    DOUBT_KNOTS,
    WEBP_QUALITY,
    Calibration,
    PreNet,
    Route,
    arrival_table,
    doubt_hats,
    file_sizes,
    hats,
    quality_at,
    softmax,
)
from shared.split.frames import LEVELS, class_chances, level_of
from shared.split.layout import PLANES
from training.corpus import Indices
from training.recipes.split.codec import USUAL_SNR_DB
from training.recipes.split.trial import CHUNK, Link

KNOTS, PSNR_IMAGES = 8, 64
_PSNR_GRID_DB = np.array([-25, -18, -12, -9, -6, -3, 0, 3, 6, 10, 14, 19, 25])
# How stiff the surface of gains is, as a count of images that it takes to bend it.
STIFFNESS = 2.0


def calibrate(
    link: Link, rival: Floats, labels: Indices, code: LabelCode, frames: int, seed: int
) -> Calibration:
    """From about `frames` for each route. `rival` is the label classifier's `[images, classes]`."""
    rng = np.random.default_rng(seed)
    table, features = calibrate_features(link, labels, code, frames, rng)
    files = _webp_route(link, rival, draw_images(rival, frames), labels, rng)
    return Calibration(table, features, files)


def calibrate_features(
    link: Link, labels: Indices, code: LabelCode, frames: int, rng: np.random.Generator
) -> tuple[Floats, Route]:
    """The `psnr_db` and the `features` of a `Calibration`."""
    table, images = _measure_psnr(link, rng), draw_images(link.chances, frames)
    return table, _features_route(link, table, images, labels, code, rng)


def draw_images(chances: Floats, frames: int) -> Indices:
    """About `frames` indices in rising order: each image once, and the rest by its doubt."""
    doubts = 1 - chances.max(1).astype(float) + 1e-6
    ends = np.round(max(frames - len(chances), 0) * doubts.cumsum() / doubts.sum()).astype(int)
    return np.arange(len(chances)).repeat(1 + np.diff(ends, prepend=0))


def _measure_psnr(link: Link, rng: np.random.Generator) -> Floats:
    """`[SNR_GRID_DB, prefixes]`. Every cell has the same images and the same noise."""
    images = rng.permutation(len(link.chances))[:PSNR_IMAGES]
    truths, table = np.array(list(map(link.pixels, images.tolist()))), []
    for row in steps("Measuring pictures", len(_PSNR_GRID_DB)):
        for length in link.framer.layout.lengths:
            lengths, snr_db = (
                np.full(len(images), value) for value in (length, _PSNR_GRID_DB[row])
            )
            pictures = [part.pictures for _, part in link.send(images, lengths, snr_db, seed=0)]
            table.append(psnr_db(truths, np.concatenate(pictures)).mean())
    rising = np.maximum.accumulate(np.reshape(table, (-1, len(PLANES))))
    return np.asarray(hats(SNR_GRID_DB, _PSNR_GRID_DB) @ rising)


def _features_route(
    link: Link, table: Floats, images: Indices, labels: Indices, code: LabelCode,
    rng: np.random.Generator,
) -> Route:  # fmt: skip
    framer, prefixes = link.framer, rng.integers(len(PLANES), size=len(images))
    snr_db = (USUAL_SNR_DB[prefixes] + rng.normal(0, 8, len(images))).clip(-25, 25)
    sent = link.send(images, np.take(framer.layout.lengths, prefixes), snr_db, seed=1)
    parts = []
    for _, (_, heard) in zip(
        steps("Sending features", -(-len(images) // CHUNK)), sent, strict=True
    ):
        seeming = quality_at(table, to_db(heard.reading.snr), heard.prefixes)
        parts.append((link.networks.classify(heard.pictures), heard.reading.words, seeming))
    logits, words, seeming = map(np.concatenate, zip(*parts, strict=True))
    arrival = quality_at(arrival_table(framer, code)[:, len(framer.short) :], snr_db, prefixes)
    alone = code.accuracy(arrival, (link.chances.argmax(1) == labels)[images].astype(float))
    quality = quality_at(table, snr_db, prefixes)
    return fit_route(link.chances[images], labels[images], alone, logits, words, quality, seeming)


def _webp_route(
    link: Link, rival: Floats, images: Indices, labels: Indices, rng: np.random.Generator
) -> Route:
    shape = link.pixels(0).shape
    budgets, parts = rng.choice(file_sizes(shape[0]), len(images)), []
    source_of = lru_cache(1)(lambda image: webp.Squeezer(link.pixels(image), WEBP_QUALITY))
    for step in steps("Sending WebP", -(-len(images) // CHUNK)):
        part, pictures, sizes = slice(step * CHUNK, (step + 1) * CHUNK), [], []
        for image, budget in zip(images[part].tolist(), budgets[part].tolist(), strict=True):
            source = source_of(image)
            file = source.file(setting := source.fit(budget))
            pictures.append(webp.unsqueeze(file, setting.scale, *shape[1:]))
            sizes.append(len(file))
        parts.append((link.networks.classify(np.array(pictures)), np.log(sizes)))
    logits, seeming = map(np.concatenate, zip(*parts, strict=True))
    chances, words = rival[images], np.zeros((len(images), rival.shape[1], len(LEVELS)))
    words[np.arange(len(images)), chances.argmax(1), level_of(chances.max(1))] = 1
    alone = (chances.argmax(1) == labels[images]).astype(float)
    return fit_route(chances, labels[images], alone, logits, words, np.log(budgets), seeming)


def fit_route(
    chances: Floats, labels: Indices, alone: Floats, logits: Floats, words: Floats,
    quality: Floats, seeming: Floats,
) -> Route:  # fmt: skip
    """Each argument has a row for each frame. `alone` is how it would fare with no picture.

    `quality` is what the sensor can foresee, and `seeming` what the edge makes of that.
    """
    knots = np.unique(np.quantile(quality, np.linspace(0, 1, KNOTS) ** 1.25))
    distinct = np.unique(chances, axis=0)
    doubts, draws = doubt_hats(chances.max(1)), len(chances) / len(distinct)
    weights = _fit_weights(hats(seeming, knots), logits, words, labels, draws)
    route = Route(knots, np.empty(0), weights, doubt_hats(distinct.max(1)).mean(0))
    added = (route.fuse(logits, words, seeming).argmax(1) == labels) - alone
    return route._replace(gains=_fit_gains(doubts, hats(quality, knots), added, draws))


def _fit_weights(
    places: Floats, logits: Floats, words: Floats, labels: Indices, draws: float
) -> Floats:
    """`[knots, 2]`, by maximum likelihood, with a prior that neighbouring knots are alike."""
    voices = np.stack([logits, np.log(class_chances(words))], axis=1)
    truth, bends = np.eye(logits.shape[1])[labels], np.diff(np.eye(places.shape[1]), axis=0)
    prior = draws * (20 * bends.T @ bends + 0.2 * np.eye(places.shape[1]))

    def loss(flat: Floats) -> tuple[float, Floats]:
        weights = flat.reshape(-1, 2)
        chances = softmax(((places @ weights)[..., None] * voices).sum(1))
        slope = places.T @ (voices * (chances - truth)[:, None]).sum(2) + prior @ weights
        value = (weights * (prior @ weights)).sum() / 2 - np.log(
            (chances * truth).sum(1) + 1e-30
        ).sum()
        return value, slope.ravel()

    start = np.full(2 * places.shape[1], 0.5)
    best: Floats = minimize(loss, start, jac=True, bounds=[(1e-3, 4)] * len(start)).x
    return best.reshape(-1, 2)


def _fit_gains(doubts: Floats, places: Floats, added: Floats, draws: float) -> Floats:
    """`[DOUBT_KNOTS, knots]`, by least squares with a cost on bends. A better picture adds more.

    What a picture adds, and its variance, grow with the doubt. So it is the share of the doubt
    that is smoothed, and each frame counts by the inverse of its own.
    """
    across, along, scales = np.eye(len(DOUBT_KNOTS)), np.eye(places.shape[1]), DOUBT_KNOTS**2 + 0.01
    design = ((doubts * scales)[:, :, None] * places[:, None]).reshape(len(added), -1)
    weighted = design.T / (doubts @ scales)
    bends = np.vstack(
        [np.kron(np.diff(across, 1, axis=0), along), np.kron(across, np.diff(along, 2, axis=0))]
    )
    normal = weighted @ design + STIFFNESS * draws * bends.T @ bends + 1e-3 * np.kron(across, along)
    gains = np.linalg.solve(normal, weighted @ added).reshape(len(across), -1) * scales[:, None]
    below = np.minimum.accumulate(gains[:, ::-1], axis=1)[:, ::-1]
    return np.asarray((np.maximum.accumulate(gains, axis=1) + below) / 2)


def tabulate(link: Link, code: LabelCode, calibration: Calibration, clean_accuracy: float) -> Table:
    """The mean of Pre-Net's forecasts over the held-out images."""
    confidence = link.chances.max(1)
    known, blind = (
        sum(prenet(part).sum(0, dtype=float) for part in np.array_split(confidence, 32))
        / len(confidence)
        for prenet in (PreNet(link.framer, code, calibration, blind) for blind in (False, True))
    )
    return Table(
        images=len(confidence),
        clean_accuracy=round(max(clean_accuracy, float(np.max(known))), 4),
        snr_db=SNR_GRID_DB.tolist(),
        accuracy={0: np.round(known, 4).tolist()},
        blind=np.round(blind, 4).tolist(),
    )
