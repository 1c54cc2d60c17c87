"""Calibrate a split model's trained networks, and turn them into a bundle's files."""

from typing import NamedTuple

import numpy as np
import torch
from safetensors.numpy import save
from scipy.optimize import brentq
from torch import Tensor, nn

from shared import bundle as files
from shared.images import Pixels
from shared.networks.classifiers import EdgeClassifier, SensorClassifier
from shared.networks.edge import EdgeNetworks
from shared.networks.split import to_unit
from shared.signals import Floats
from shared.split import calibration as own_files
from shared.split.calibration import softmax
from shared.split.frames import Framer
from training.calibrate import label_code_for
from training.corpus import Corpus, Indices
from training.export import count_macs, export_backbone, export_graph
from training.recipes import Product
from training.recipes.split.budget import classifier_macs, encoder_macs
from training.recipes.split.calibrate import calibrate, tabulate
from training.recipes.split.codec import Codec
from training.recipes.split.courses import follow
from training.recipes.split.trial import Link

# Frames for calibrating each route: so many for each held-out image, up to a limit.
DRAWS, MOST_FRAMES = 10, 24_000


class Networks(NamedTuple):
    """`rival` is the classifier of a sensor that sends only labels, and so has no encoder."""

    codec: Codec
    edge: EdgeClassifier
    sensor: SensorClassifier
    rival: SensorClassifier


class OnPixels(nn.Module):
    """A network that takes uint8 `[batch, size, size, channels]`, as the sensor has them."""

    def __init__(self, network: nn.Module) -> None:
        super().__init__()
        self.network = network

    def forward(self, pixels: Tensor, snr_db: Tensor | None = None) -> Tensor:
        outputs: Tensor = self.network(to_unit(pixels), *(() if snr_db is None else (snr_db,)))
        return outputs


def settle(corpus: Corpus, versions: list[Networks]) -> list[Networks]:
    """Temper the light classifiers, and give `label` the better, in each version as in the first.

    Only that one need not have learnt from the held-out images.
    """
    pixels, labels = corpus.pixels[corpus.validation], corpus.labels[corpus.validation]
    own = _temper([each.sensor for each in versions], pixels, labels)
    worse = _temper([each.rival for each in versions], pixels, labels) < own
    return [each._replace(rival=each.sensor) if worse else each for each in versions]


def classifier_files(networks: Networks, pixels: Pixels) -> dict[str, bytes]:
    """The files of the three classifiers. `pixels` show what they take."""
    example = torch.from_numpy(pixels[:1])
    return {
        files.BACKBONE: export_backbone(OnPixels(networks.sensor), example)[0],
        own_files.RIVAL: export_backbone(OnPixels(networks.rival), example)[0],
        own_files.EDGE: serialise_halved(networks.edge),
    }


def export_encoder(codec: Codec, pixels: Pixels) -> bytes:
    """The graph of the sensor's half. `pixels` show what it takes."""
    inputs = {"pixels": torch.from_numpy(pixels[:1]), "snr_db": torch.zeros(1)}
    encoder = OnPixels(codec.encoder).cpu().eval().requires_grad_(False)
    return bytes(export_graph(encoder, inputs, ["maps"]).SerializeToString())


def calibration_frames(labels: Indices, effort: float) -> int:
    """For each route, given the held-out `labels`."""
    return round(min(DRAWS * len(labels), MOST_FRAMES) * min(effort, 1)) or 1


def pack(corpus: Corpus, networks: Networks, backbone: str, effort: float, seed: int) -> Product:
    """Everything is measured with the weights as they are stored, the edge's in 16 bits."""
    codec, edge, sensor, rival = networks
    device = next(edge.parameters()).device
    codec.encoder.cpu()
    pixels, labels = corpus.pixels[corpus.validation], corpus.labels[corpus.validation]
    (size, channels), classes = pixels.shape[2:], len(corpus.classes)
    chances, rivals = (softmax(_logits(network, pixels)) for network in (sensor, rival))
    looks = len(scene.looks) if (scene := codec.encoder.scene) else 0

    @torch.no_grad()
    def encode(pixels: Pixels, snr_db: Floats) -> Floats:
        return np.asarray(OnPixels(codec.encoder)(*map(torch.from_numpy, (pixels, snr_db))))

    code = label_code_for(classes, len(labels))
    receiver = EdgeNetworks(codec.decoder.half().float(), edge.half().float(), device)
    link = Link(Framer(size, code), receiver, encode, pixels.__getitem__, chances)
    frames = calibration_frames(labels, effort)
    calibration = calibrate(link, rivals, labels, code, frames, seed)
    courses, logits = follow(link, calibration, labels, frames, seed), receiver.classify(pixels)

    nn.ModuleList(networks).cpu().requires_grad_(False)
    picture, maps = (
        to_unit(torch.from_numpy(pixels[:1])),
        torch.from_numpy(encode(pixels[:1], np.zeros(1, "f"))),
    )
    macs = {
        "decoder": count_macs(codec.decoder, maps, torch.ones(1, len(link.framer.layout.lengths))),
        "edge": count_macs(edge, picture),
        "rival": classifier_macs(size, channels, classes, *rival.shape),
    }
    starts = nn.ModuleDict({"encoder": codec.encoder, "sensor": sensor})
    contents = classifier_files(networks, pixels) | {
        files.HEAD: save({"weight": np.eye(classes, dtype="f"), "bias": np.zeros(classes, "f")}),
        files.CODEC: export_encoder(codec, pixels),
        own_files.CALIBRATION: save(calibration.tensors()),
        own_files.COURSES: save(courses._asdict()),
        files.DECODER: serialise_halved(codec.decoder),
        own_files.START: serialise_halved(starts, without=("encoder.scene.",)),
    }
    facts = {
        "backbone": backbone,
        "resolution": edge.resolution,
        "macs": macs,
        "sensor_weights": sum(
            map(torch.numel, [*starts.parameters(), *(scene.buffers() if scene else ())])
        ),
        "sensor_accuracy": _accuracy(chances, labels),
        "rival_accuracy": _accuracy(rivals, labels),
    }
    return Product(
        corpus,
        contents,
        tabulate(link, code, calibration, _accuracy(logits, labels)),
        link.framer.lengths,
        classifier_macs(size, channels, classes, *sensor.shape),
        encoder_macs(size, channels, looks),
        corpus.validation,
        logits.argmax(1),
        facts,
    )


def _accuracy(scores: Floats, labels: Indices) -> float:
    return float(np.mean(scores.argmax(1) == labels))


@torch.no_grad()
def _logits(classifier: SensorClassifier, pixels: Pixels) -> Floats:
    parts = map(to_unit, torch.from_numpy(pixels).split(256))
    return np.asarray(torch.cat(list(map(classifier.cpu().eval(), parts))), dtype=float)


@torch.no_grad()
def _temper(classifiers: list[SensorClassifier], pixels: Pixels, labels: Indices) -> float:
    """Scale all logits so that the first one's mean confidence is its accuracy, and return that."""
    logits = _logits(classifiers[0], pixels)
    # One more image of each outcome keeps a small, faultless set from implying certainty.
    accuracy = (_accuracy(logits, labels) * len(labels) + 1) / (len(labels) + 2)

    def excess(scale: float) -> float:
        return float(softmax(scale * logits).max(1).mean() - accuracy)

    low, high = 0.02, 20.0
    scale = low if excess(low) >= 0 else high if excess(high) <= 0 else brentq(excess, low, high)
    for weight in nn.ModuleList(each.head for each in classifiers).parameters():
        weight.mul_(scale)
    return accuracy


def serialise_halved(network: nn.Module, without: tuple[str, ...] = ()) -> bytes:
    """Its weights in 16 bits, less those whose names start with one of `without`."""
    tensors = [item for item in network.state_dict().items() if not item[0].startswith(without)]
    return save(
        {
            k: (v.half() if v.is_floating_point() else v).cpu().contiguous().numpy()
            for k, v in tensors
        }
    )
