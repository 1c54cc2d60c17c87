"""Check the edge on CUDA against the CPU, and train every recipe there, on embedded images."""

import contextlib
import io
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import timm
from safetensors.torch import save_file

from shared.bundle import Bundle
from shared.data.datasets import open_images
from shared.images import prepare
from shared.networks.edge import load_networks
from shared.shipped import SAMPLE
from ssac import api
from training.pipeline import train
from training.recipes.compact import Compact
from training.recipes.fusion.recipe import Fusion
from training.recipes.paper import Paper
from training.recipes.split.recipe import Split

# Devices round differently, so a picture that two classes share almost equally may change sides.
LEAST_AGREEMENT, MOST_PSNR_GAP_DB = 0.99, 0.05
# Trousers, bags and sneakers are told apart after a few steps. A guess gets a third.
EASY_CLASSES, LEAST_ACCURACY = ("Trouser", "Bag", "Sneaker"), 0.6


class Finding(NamedTuple):
    """What was tried, whether it holds, and the figures."""

    name: str
    holds: bool
    figures: str


def check(work: Path, pictures: int = 1000) -> Iterator[Finding]:
    """Each check in turn. `work` is an empty folder for their runs and models."""
    yield _large_network(pictures)
    yield from _runs(work, pictures)
    yield from _training(work)


def _timed(call: Callable[..., Any], *arguments: Any, **options: Any) -> tuple[Any, float]:
    began = time.perf_counter()
    with contextlib.redirect_stdout(io.StringIO()):
        return call(*arguments, **options), time.perf_counter() - began


def _large_network(pictures: int) -> Finding:
    bundle, images = Bundle("cifar10-split"), open_images(SAMPLE, "test")
    pixels = np.array([prepare(images.image(index), 32, 3) for index in range(pictures)])
    logits, rates = {}, {}
    for device in ("cpu", "cuda"):
        networks = load_networks(bundle, device)
        networks.classify(pixels[:1])  # the first call loads the kernels
        logits[device], seconds = _timed(networks.classify, pixels)
        rates[device] = pictures / seconds
    same = np.mean(logits["cpu"].argmax(1) == logits["cuda"].argmax(1))
    gap = np.abs(logits["cpu"] - logits["cuda"]).max()
    return Finding(
        "The network of cifar10-split",
        bool(same >= LEAST_AGREEMENT),
        f"{same:.1%} of classes agree, and logits within {gap:.2g}. "
        f"{rates['cuda']:,.0f} pictures/s on CUDA, and {rates['cpu']:,.0f} on the CPU.",
    )


def _run(model: str, symbols: int, frames: int, device: str, out: Path) -> api.Run:
    camera = {"name": "camera", "fps": 10, "link": {"kind": "constant", "snr_db": 10}}
    scenario: dict[str, Any] = {"model": model, "duration_s": frames / 10, "nodes": [camera]}
    if views := Bundle(model).viewpoints:
        camera["count"], scenario["fusion"] = len(views), {"symbols": symbols}
    else:
        scenario["policy"] = {"kind": "fixed", "symbols": symbols}
    return api.run(scenario, {"device": device}, out=out, report=False)


def _runs(work: Path, frames: int) -> Iterator[Finding]:
    # In this order, each run loads its networks afresh, with no answers kept from the last.
    (cpu, cpu_s), (cuda, _), _, (again, cuda_s) = (
        _timed(_run, "fashion-split", 392, frames, device, work / f"run-{place}")
        for place, device in enumerate(("cpu", "cuda", "cpu", "cuda"))
    )
    same = (cpu.frames.prediction == cuda.frames.prediction).mean()
    gap_db = (cpu.frames.psnr_db - cuda.frames.psnr_db).abs().max()
    yield Finding(
        "A run of fashion-split",
        bool(same >= LEAST_AGREEMENT and gap_db <= MOST_PSNR_GAP_DB),
        f"{same:.1%} of classes agree, and PSNR within {gap_db:.2g} dB. "
        f"{cuda_s:.1f} s on CUDA, and {cpu_s:.1f} s on the CPU.",
    )
    repeats = cuda.frames.equals(again.frames)
    yield Finding(
        "The same seed again", repeats, "The records are " + "not " * (not repeats) + "the same."
    )


def _training(work: Path) -> Iterator[Finding]:
    images, data = open_images(SAMPLE, "test"), work / "photos"
    for name in EASY_CLASSES:
        (data / name).mkdir(parents=True)
        for index in np.flatnonzero(images.labels == images.classes.index(name))[:60]:
            images.image(index).save(data / name / f"{index}.png")
    untrained = work / "resnet.safetensors"
    save_file(timm.create_model("resnet10t").state_dict(), untrained)
    for recipe in (
        Compact(device="cuda", backbone="small-cnn", epochs=8, codec_steps=20),
        Paper(device="cuda", backbone="resnet10t", weights=str(untrained), resolution=64, epochs=3),
        Split(device="cuda", backbone="small-cnn", operations=1.5e6, size=24, effort=0.2),
        Fusion(device="cuda", operations=5e5, effort=0.1, codes=["semantic-turns-8"]),
    ):
        bundle, seconds = _timed(train, str(data), work / recipe.kind, recipe)
        out = work / f"run-{recipe.kind}"
        accuracy = _run(str(bundle.folder), bundle.lengths[-1], 40, "cuda", out).summary["accuracy"]
        yield Finding(
            f"Training by the recipe {recipe.kind}",
            accuracy >= LEAST_ACCURACY,
            f"It took {seconds:.0f} s, and its model scores {accuracy:.0%} in a run.",
        )
