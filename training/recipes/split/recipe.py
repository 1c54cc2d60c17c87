"""The `split` recipe: the order of its stages, and how long each one runs."""

from copy import deepcopy
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from shared.arguments import between
from shared.bundle import DECODER, Bundle
from shared.errors import InputError
from shared.images import Pixels, brighten, prepare
from shared.networks.classifiers import SMALL, EdgeClassifier, SensorClassifier
from shared.networks.edge import EdgeNetworks
from shared.networks.loading import choose_device
from shared.split.calibration import START
from shared.split.layout import LEAST_SIZE, PATCH
from training.corpus import Corpus, Indices, evened
from training.recipes import Product, Recipe, option
from training.recipes.split.budget import MOST_SIZE, fit_shapes, largest_size
from training.recipes.split.byte_packing import ByteStage
from training.recipes.split.codec import Codec, find_scene, train_codec
from training.recipes.split.edge import train_edge
from training.recipes.split.fitting import Schedule, Stage, predict
from training.recipes.split.packing import Networks, classifier_files, pack, settle
from training.recipes.split.sensor import train_sensor
from training.recipes.split.weak_code import WEAK_CODEC, train_weak_code
from training.recipes.split.weak_packing import weak_files
from training.work import Work

SCRATCH = "scratch"
# The shipped model that training starts from, by the pictures' channels.
STARTS = {1: "fashion-split", 3: "cifar10-split"}
DARK = 80  # of 255
# In a manifest: the classifiers learnt from the held-out images, after those had calibrated them.
LEARNT = "learnt_held_out"

WARM_CODEC, COLD_CODEC = Stage(20, 3000, 40, 3e-3, 0.01), Stage(200, 16_000, 40, 6e-3, 0.02)
WARM_EDGE, COLD_EDGE = Stage(20, 4700, 32, 2.5e-4, 0.05), Stage(30, 12_000, 64, 8e-3, 0.05)
DRAFT, PUPIL = Stage(20, 5000, 128, 1.5e-2, 0.05), Stage(60, 9500, 128, 1.2e-2, 0.05)
LAST, AGAIN = Stage(10, 2200, 128, 5e-3, 0.05), Stage(25, 2200, 128, 8e-3, 0.05)
FEW_EDGE = WARM_EDGE._replace(epochs=8, least_steps=150)


@dataclass(frozen=True, kw_only=True)
class Split(Recipe):
    """A light sensor that sends its class, or features from which a large network classifies.

    The edge's network is tuned on rebuilt pictures and on WebP alike, and then teaches the sensor.
    """

    kind = "split"
    operations: float = option(
        4e6, "the sensor's multiply-accumulates for a frame", type=between(float, 1e5, 1e10)
    )
    size: int | None = option(
        None,
        "pixels a side of the picture that is sent (default: as the images and operations allow)",
        type=between(int, LEAST_SIZE, MOST_SIZE),
    )
    backbone: str = option(
        "vit_tiny_patch16_224.augreg_in21k_ft_in1k",
        f"the edge's network: a timm model, or {SMALL} for no download",
    )
    weights: str | None = option(
        None, "the backbone's .safetensors file, in place of the model hub", stored=False
    )
    resolution: int = option(
        112, "pixels a side, to which a timm model's input is scaled", type=between(int, 32, 1024)
    )
    start: str | None = option(
        None,
        f"the split model to start the picture code and the sensor from, or '{SCRATCH}' "
        "(default: a shipped one)",
        stored=False,
    )
    effort: float = option(1.0, "scales every stage's steps", type=between(float, 1e-3, 100))
    mirror: bool = option(
        False, "train on mirrored images too, if labels allow it", action="store_true"
    )
    weak_links: bool = option(
        False, "add a picture code for fast fades at 3 dB or less", action="store_true"
    )

    def __post_init__(self) -> None:
        if self.size and self.size % PATCH:
            raise InputError(f"--size: give a multiple of {PATCH}, not {self.size}.")
        if self.weights and (self.backbone == SMALL or not Path(self.weights).is_file()):
            raise InputError("--weights: give a .safetensors file, for a timm model as --backbone.")

    @property
    def max_size(self) -> int:
        return self.size or largest_size(self.operations)

    def read(self, data: str) -> Corpus:
        corpus = super().read(data)
        found, channels = corpus.pixels.shape[2:]
        if (size := self.size or max(found + -found % PATCH, LEAST_SIZE)) == found:
            return corpus
        each = map(corpus.images.image, range(len(corpus.pixels)))
        return replace(corpus, pixels=np.stack([prepare(image, size, channels) for image in each]))

    def build(self, corpus: Corpus, work: Work) -> Product:
        if dark := often_dark(corpus.pixels[corpus.train]):
            print("Many pictures are dark, so the sensor brightens those.")
            corpus = replace(corpus, pixels=np.stack(list(map(brighten, corpus.pixels))))
        (networks, *wiser), device = self._train(corpus, work), choose_device(self.device)
        parts = corpus.pixels, corpus.labels, corpus.train, corpus.validation
        stage = ByteStage(*parts, self.effort, self.seed)
        start = first_bundle(self.start, corpus.pixels.shape[3])
        codec = stage.learn(start, device, work.path("bytes.safetensors"))
        product = pack(corpus, networks, self.backbone, self.effort, self.seed)
        edge = EdgeNetworks(networks.codec.decoder, networks.edge, device)
        product.files, product.facts = stage.pack(codec, edge, product.files, product.facts)
        if self.weak_links:
            product.files |= self._weak(corpus, work, networks.codec, edge, product.files)
        if wiser:
            product.files |= classifier_files(wiser[0], corpus.pixels)
            product.facts |= {"images": len(corpus.train) + len(corpus.validation), LEARNT: True}
        return replace(product, facts=product.facts | {"brightened": dark})

    def _train(self, corpus: Corpus, work: Work) -> list[Networks]:
        """The networks to calibrate. With few images, others follow that have learnt from all."""
        pixels, labels = torch.from_numpy(corpus.pixels), torch.from_numpy(corpus.labels)
        (size, channels), classes = pixels.shape[2:], len(corpus.classes)
        few, pretrained = len(corpus.folds) > 1, self.backbone != SMALL
        device = choose_device(self.device)
        if scene := find_scene(pixels, corpus.train, corpus.validation) if few else None:
            print("The pictures share a scene, so both ends store it, and send what has changed.")
        looks = len(scene.looks) if scene else 0
        shapes = fit_shapes(self.operations, size, channels, classes, looks)
        torch.manual_seed(self.seed)
        codec, untuned = Codec(size, channels, looks), self._edge(size, channels, classes)
        sensor, rival = (SensorClassifier(channels, classes, *shape) for shape in shapes)
        if warm := first_bundle(self.start, channels):
            _start_from(warm, codec, sensor)
        codec.encoder.scene, codec.decoder.scene = scene, deepcopy(scene)
        nn.ModuleList([codec, untuned, sensor, rival]).to(device)
        images = corpus.train[evened(corpus.labels[corpus.train])]

        def schedule(stage: Stage) -> Schedule:
            return stage.schedule(len(images), self.effort, self.seed)

        def teach(name: str, pupil: nn.Module, stage: Stage, teacher: Tensor | None = None) -> None:
            path = work.path(f"{name}.safetensors")
            train_sensor(pupil, pixels, labels, images, schedule(stage), path, self.mirror, teacher)

        def tune(name: str, shown: Indices) -> EdgeClassifier:
            plan = schedule((FEW_EDGE if few else WARM_EDGE) if pretrained else COLD_EDGE)
            edge, path = deepcopy(untuned), work.path(f"{name}.safetensors")
            train_edge(edge, codec, pixels, labels, shown, plan, path, self.mirror, pretrained, few)
            return edge

        plan = schedule(WARM_CODEC if warm else COLD_CODEC)
        train_codec(codec, pixels, corpus.train, plan, work.path("codec.safetensors"), few)
        teach("draft", sensor, DRAFT)
        by_doubt = pretrained and not few  # a few images are learnt by heart, and none is doubted
        edge = tune("edge", _doubted(sensor, pixels, labels, images) if by_doubt else images)
        teacher = predict(edge, pixels)
        teach("sensor", sensor, PUPIL, teacher)
        # The label's rival has all the training that the sensor has, and then some.
        if shapes[0].width == shapes[1].width:
            rival.load_state_dict(sensor.state_dict(), strict=False)
        else:
            teach("rival-draft", rival, DRAFT)
            teach("rival-pupil", rival, PUPIL, teacher)
        teach("rival", rival, LAST, teacher)
        versions = [Networks(codec, edge, sensor, rival)]
        if few:
            images = np.concatenate([corpus.train, corpus.validation])
            images = images[evened(corpus.labels[images])]
            edge, sensor, rival = tune("edge-all", images), deepcopy(sensor), deepcopy(rival)
            teacher = predict(edge, pixels)
            teach("sensor-all", sensor, AGAIN, teacher)
            teach("rival-all", rival, AGAIN, teacher)
            versions.append(Networks(codec, edge, sensor, rival))
        return settle(corpus, versions)

    def _weak(
        self, corpus: Corpus, work: Work, usual: Codec, edge: EdgeNetworks, files: dict[str, bytes]
    ) -> dict[str, bytes]:
        codec = deepcopy(usual).requires_grad_().to(choose_device(self.device))
        plan = WEAK_CODEC.schedule(len(corpus.train), self.effort, self.seed)
        pixels, path = torch.from_numpy(corpus.pixels), work.path("weak.safetensors")
        train_weak_code(codec, pixels, corpus.train, plan, path)
        held = corpus.pixels[corpus.validation], corpus.labels[corpus.validation]
        return weak_files(codec, edge, files, *held, self.effort, self.seed)

    def _edge(self, size: int, channels: int, classes: int) -> EdgeClassifier:
        if self.backbone == SMALL:
            return EdgeClassifier(SMALL, min(size, 64), channels, classes)
        overlay = {"file": self.weights} if self.weights else None
        try:
            return EdgeClassifier(
                self.backbone, self.resolution, channels, classes,
                pretrained=True, pretrained_cfg_overlay=overlay,
            )  # fmt: skip
        except InputError:
            raise
        except Exception as error:  # timm passes on whatever the hub or the file's reader raised
            raise InputError(
                f"Cannot load the backbone '{self.backbone}': {error}\n"
                f"If the hub is out of reach, give --weights FILE, or --backbone {SMALL}."
            ) from None


def first_bundle(start: str | None, channels: int) -> Bundle | None:
    """The model that `--start` stands for, given the pictures' channels."""
    return None if start == SCRATCH else Bundle(start or STARTS[channels])


def often_dark(pixels: Pixels) -> bool:
    """Whether a tenth of the pictures are dark nearly all over, as by night.

    What they show has so little contrast that the channel's noise, or WebP's rounding, buries it.
    """
    return bool(np.mean((pixels < DARK).mean((1, 2, 3)) > 0.9) > 0.1)


def _start_from(bundle: Bundle, codec: Codec, sensor: SensorClassifier) -> None:
    """Take over the weights that fit. The classifier's last layer is for other classes."""
    if START not in bundle.manifest.checksums:
        raise InputError(f"--start: '{bundle.manifest.name}' is not a split model.")
    stored = bundle.tensors(START) | {f"decoder.{k}": v for k, v in bundle.tensors(DECODER).items()}
    for network in (codec, nn.ModuleDict({"sensor": sensor})):
        fitting = {
            name: torch.tensor(stored[name])
            for name, own in network.state_dict().items()
            if name in stored and stored[name].shape == own.shape and ".head." not in name
        }
        network.load_state_dict(fitting, strict=False)


def _doubted(sensor: nn.Module, pixels: Tensor, labels: Tensor, images: Indices) -> Indices:
    """`images`, with the harder half twice and the hardest quarter thrice: the edge gets those."""
    truths = predict(sensor, pixels[images]).softmax(1).gather(1, labels[images, None])
    hardest = images[truths[:, 0].argsort().numpy()]
    return np.concatenate([images, hardest[: len(images) // 2], hardest[: len(images) // 4]])
