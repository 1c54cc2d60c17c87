"""Whole runs, against the first release, ns-3, a bare relay, and their own networks."""

import shutil
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np

from benchmarks import csma as ns3
from benchmarks.links import awgn, fading_field, one_camera
from benchmarks.speed import relay
from benchmarks.speed.watch import Ratio, Setting, in_turn, watch_run
from shared.data.workload import Workload
from shared.inference import open_model
from shared.machine import side_by_side
from shared.networks import edge
from shared.split.layout import Layout
from ssac_home import ROOT

FIRST_RELEASE = "0ac2fea"


def _rate(scenario: dict[str, Any], checkout: Path | None = None) -> float:
    return watch_run(scenario, checkout=checkout).frames_per_s


@contextmanager
def _first_release() -> Iterator[Path]:
    """Its source, from this clone's history."""
    with tempfile.TemporaryDirectory() as folder:
        source = Path(folder, "source.zip")
        subprocess.run(["git", "archive", "-o", source, FIRST_RELEASE], cwd=ROOT, check=True)
        shutil.unpack_archive(source, folder)
        yield Path(folder)


def release(setting: Setting) -> Iterator[Ratio]:
    with _first_release() as checkout:
        run = partial(_rate, fading_field(100, setting.size(250_000)))
        rates = in_turn(run, partial(run, checkout), rounds=setting.size(3))
    yield Ratio("100 fading nodes, against release 0.1.0", "frames/s", *rates)


def digital(setting: Setting) -> Iterator[Ratio]:
    """No image comes twice. The first release had no budget, so it sends whole pictures."""
    fresh = {"model": "cifar10", "data": setting.workload.data}
    ours, theirs = (one_camera(awgn(10), setting.size(n)) | fresh for n in (6000, 300))
    budget = {"policy": {"kind": "fixed", "symbols": 256}}
    with _first_release() as checkout:
        before = {name: _rate(theirs | {"scheme": name}, checkout) for name in ("jpeg", "webp")}
    for name, words, changes in (
        ("jpeg", "", {}),
        ("webp", "", {}),
        ("webp", " on a budget", budget),
    ):
        rate = _rate(ours | {"scheme": name} | changes)
        yield Ratio(f"{name}{words}, against release 0.1.0", "frames/s", rate, before[name])


def network(setting: Setting) -> Iterator[Ratio]:
    rates = {n: _rate(fading_field(n, setting.size(200_000))) for n in (10, 100, 1000)}
    bare = relay.messages_per_s(8)
    yield Ratio("100 fading nodes, against a relay", "frames/s", rates[100], bare)
    yield Ratio("1,000 nodes, against 10", "us/frame", 1e6 / rates[1000], 1e6 / rates[10])


def csma(setting: Setting) -> Iterator[Ratio]:
    with tempfile.TemporaryDirectory() as folder:
        program = ns3.compiled(Path(folder))
        for nodes in (10, 100, 1000):
            _, ours = ns3.ours(nodes, 200, setting.size(150_000))
            _, theirs = ns3.theirs(program, nodes, 200, setting.size(min(50_000, 10**6 // nodes)))
            yield Ratio(f"{nodes:,} nodes on CSMA, against ns-3", "packets/CPU-s", ours, theirs)


def split(setting: Setting) -> Iterator[Ratio]:
    """No image comes twice. The baseline starts from pixels, and has its best size of batch."""
    workload = Workload("cifar10-split", setting.workload.data)
    scenario = one_camera(awgn(10), min(len(workload), setting.size(10_000)))
    scenario |= {"model": "cifar10-split", "policy": {"target_accuracy": 0.92}}
    run = watch_run(scenario | {"data": workload.data})
    model, networks = open_model(workload.bundle), edge.load_networks(workload.bundle, "cpu")
    pixels, snr_db = list(map(workload.pixels, range(run.frames))), np.full(1, 10, np.float32)
    snrs = np.full((run.pictures, len(Layout(len(pixels[0])).lengths)), 10, np.float32)

    def alone_s(batch: int, frames: int, pictures: int) -> float:
        began = time.perf_counter()
        with patch.dict(edge.BATCHES, cpu=batch), patch.object(networks.logits, "most_bytes", 0):
            side_by_side(model.features, pixels[:frames])
            maps = side_by_side(lambda one: model.codec(one[None], snr_db)[0][0], pixels[:pictures])
            networks.classify(networks.rebuild(np.array(maps), snrs[:pictures]))
        return time.perf_counter() - began

    trial = min(128, run.pictures)
    best = min((2, 4, 8, 16, 32), key=lambda n: min(alone_s(n, 1, trial) for _ in range(2)))
    alone = run.frames / alone_s(best, run.frames, run.pictures)
    work = f"cifar10-split with {run.pictures / run.frames:.0%} pictures, against its networks"
    yield Ratio(work, "frames/s", run.frames_per_s, alone)


def incremental(setting: Setting) -> Iterator[Ratio]:
    """The sample's 2,000 images repeat, so its rows show the cost of waiting and little else."""
    fresh = {"model": "cifar10", "data": setting.workload.data}
    for name, images, frames in (("fashion", {}, 10_000), ("cifar10 on fresh images", fresh, 2000)):
        scenario = one_camera(awgn(0), setting.size(frames)) | images
        rates = (_rate(scenario | {"policy": kind}) for kind in ("incremental", "pssg"))
        yield Ratio(f"incremental, against pssg, {name}", "frames/s", *rates)


def poll(setting: Setting) -> Iterator[Ratio]:
    """One scene of four cameras. Each of the sample's 2,000 images comes twice."""
    group = {"name": "camera", "count": 4, "fps": 10, "link": awgn(0)}
    scenario = {"duration_s": setting.size(400), "model": "fashion-views", "nodes": [group]}
    scenario |= {"policy": {"target_accuracy": 0.85}}
    rates = (_rate(scenario | {"fusion": kind}) for kind in ("poll", "turns"))
    yield Ratio("poll, against turns", "frames/s", *rates)


PARTS = release, digital, network, csma, split, incremental, poll
