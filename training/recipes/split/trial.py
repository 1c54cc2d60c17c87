"""Send a split model's frames over AWGN, through the receive chain that runs use."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from shared.data.camera import Camera
from shared.data.workload import Workload
from shared.images import Pixels
from shared.inference import Graph
from shared.networks.edge import EdgeNetworks, load_networks
from shared.pictures import psnr_db, ssim
from shared.progress import steps
from shared.randomness import complex_normal, stream
from shared.signals import Floats, from_db
from shared.split.calibration import CALIBRATION, Calibration, softmax
from shared.split.frames import Framer, level_of
from shared.split.reception import Reception, receive
from training.assessment import Assessment
from training.corpus import Indices

CHUNK = 64


@dataclass
class Link:
    """Both ends of a split model. `encode` maps pixels and SNR estimates to the encoder's maps.

    `chances` are the sensor's, `[images, classes]`, for the images that `pixels` gives by index.
    """

    framer: Framer
    networks: EdgeNetworks
    encode: Callable[[Pixels, Floats], Floats]
    pixels: Callable[[int], Pixels]
    chances: Floats

    def send(
        self, images: Indices, lengths: Indices, snr_db: Floats, seed: int, blind: bool = False
    ) -> Iterator[tuple[slice, Reception]]:
        """A frame for each of `images`, at its own length and SNR, a few at a time."""
        framer, width = self.framer, self.framer.lengths[-1]
        labels, levels = self.chances.argmax(1), level_of(self.chances.max(1))
        for start in range(0, len(images), CHUNK):
            part = slice(start, start + CHUNK)
            own, told, heard_db = images[part], lengths[part], snr_db[part]
            long = told > framer.short[-1]
            pixels = np.array([self.pixels(image) for image in own[long].tolist()])
            maps = iter(
                self.encode(pixels, heard_db[long].astype(np.float32)) if long.any() else ()
            )
            noise = complex_normal(stream(seed, "split", start), np.arange(len(own) * width))
            received = noise.reshape(len(own), width)
            for row, (image, length) in enumerate(zip(own.tolist(), told.tolist(), strict=True)):
                features = next(maps) if long[row] else None
                frame = framer.write(length, labels[image], levels[image], features)
                received[row, :length] += frame * from_db(heard_db[row] / 2)
            yield part, receive(framer, self.networks, received, told * (not blind))


def one_by_one(encoder: Graph) -> Callable[[Pixels, Floats], Floats]:
    """A `Link.encode` that runs the sensor's own graph."""

    def encode(pixels: Pixels, snr_db: Floats) -> Floats:
        pairs = zip(pixels[:, None], snr_db[:, None], strict=True)
        return np.concatenate([encoder(*pair)[0] for pair in pairs])

    return encode


def odds_by(classifier: bytes, pixels: Pixels) -> Floats:
    """`[images, classes]`, from an exported graph, as a sensor runs it."""
    graph = Graph(classifier, Path())
    return softmax(np.concatenate([graph(each[None])[0] for each in pixels]).astype(float))


def open_link(workload: Workload) -> Link:
    """The workload's bundle, with the graphs that its sensor runs."""
    bundle, camera = workload.bundle, Camera(workload)
    framer = Framer(bundle.manifest.image_size, bundle.label_code)
    encode, chances = one_by_one(camera.model.codec), camera.odds(list(range(len(workload))))
    return Link(framer, load_networks(bundle, "cpu"), encode, workload.pixels, chances)


def right_without_channel(workload: Workload) -> Floats:
    """`[images]`: 1 where the edge's network is right about the image itself."""
    networks, images = load_networks(workload.bundle, "cpu"), np.arange(len(workload))
    logits = [
        networks.classify(np.array(list(map(workload.pixels, part.tolist()))))
        for part in np.split(images, images[CHUNK::CHUNK])
    ]
    return np.asarray(np.concatenate(logits).argmax(1) == workload.labels, dtype=float)


def assess(workload: Workload, snrs_db: list[float], draws: int, seed: int) -> Assessment:
    """Every image at every SNR and length, for `training.evaluate`."""
    link, calibration = open_link(workload), workload.bundle.tensors(CALIBRATION)
    lengths, fitted = link.framer.lengths, Calibration.from_tensors(calibration)
    images = np.tile(np.arange(len(workload)), draws)
    scores = np.full((3, len(images), len(snrs_db), len(lengths)), np.nan, np.float32)
    for cell in steps("Sending", len(snrs_db) * len(lengths)):
        row, column = divmod(cell, len(lengths))
        told, snr_db = np.full(len(images), lengths[column]), np.full(len(images), snrs_db[row])
        for part, heard in link.send(images, told, snr_db, stream(seed, float(snrs_db[row]).hex())):
            own, guesses = scores[:, part, row, column], heard.chances(link.networks, fitted)
            own[0] = guesses.argmax(1) == workload.labels[images[part]]
            if len(heard.rows):
                truths = np.array(list(map(workload.pixels, images[part].tolist())))
                own[1:] = psnr_db(truths, heard.pictures), ssim(truths, heard.pictures)
    right, psnrs_db, ssims = scores.reshape(3, draws, -1, *scores.shape[2:]).mean(1, dtype=float)
    return Assessment(right_without_channel(workload), right, psnrs_db, ssims.mean(0))
