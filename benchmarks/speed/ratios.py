"""Each measurement times our work and its baseline in turn, and gives the two figures."""

import shutil
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import timm
import torch
from sionna.phy.channel import ApplyFlatFadingChannel, GenerateFlatFadingChannel

from benchmarks.links import awgn, one_camera, rayleigh
from benchmarks.speed import relay
from benchmarks.speed.watch import output, python, wall_s, watch_run
from channel.exchange import BATCH_EVENTS
from channel.phy.analog import Analog
from channel.phy.base import Sent
from channel.propagation.fading import Fading
from shared.columns import Columns
from shared.config.scenario_file import load_scenario
from shared.config.schema.links import Rayleigh
from shared.data.workload import Workload
from shared.inference import SensorModel
from ssac_home import ROOT
from training.evaluate import DRAWS, SNRS_DB, evaluate

FIRST_RELEASE = "0ac2fea"


class Ratio(NamedTuple):
    work: str
    unit: str
    ours: float
    baseline: float


def each_s(work: Callable[[int], object], count: int) -> float:
    work(0)
    began = time.perf_counter()
    for index in range(count):
        work(index)
    return (time.perf_counter() - began) / count


def in_turn(*measures: Callable[[], float], rounds: int = 5) -> list[float]:
    """The median of each. Taking turns spreads a machine's changes of pace over all of them."""
    results = [[measure() for measure in measures] for _ in range(rounds)]
    return [statistics.median(column) for column in zip(*results, strict=True)]


def fading_field(nodes: int, frames: int) -> dict[str, Any]:
    group = {"name": "camera", "count": nodes, "fps": 10, "link": rayleigh(10, 0.05)}
    return {"duration_s": frames / nodes / 10, "model": "fashion", "nodes": [group]}


def encoder(workload: Workload) -> Iterator[Ratio]:
    model, frames = SensorModel(workload.bundle), min(len(workload), 4000)
    resnet, image = timm.create_model("resnet18").eval(), torch.rand(1, 3, 224, 224)
    pixels = [workload.pixels(index) for index in range(1000)]
    images = {"model": str(workload.bundle.folder), "data": workload.data}

    def encode(index: int) -> object:
        return model.encode(model.features(pixels[index])[None], np.zeros(1))

    with torch.inference_mode():
        paper, alone, run = in_turn(
            lambda: 1 / each_s(lambda _: resnet(image), 50),
            lambda: 1 / each_s(encode, len(pixels)),
            lambda: watch_run(one_camera(awgn(0), frames) | images).frames_per_s,
        )
    yield Ratio("encoder alone, against ResNet-18", "frames/s", alone, paper)
    yield Ratio("three processes, against ResNet-18", "frames/s", run, paper)
    yield Ratio("three processes, against the encoder alone", "frames/s", run, alone)


def network(_: Workload) -> Iterator[Ratio]:
    rates = {n: watch_run(fading_field(n, 200_000)).frames_per_s for n in (10, 100, 1000)}
    yield Ratio(
        "100 fading nodes, against a relay", "frames/s", rates[100], relay.messages_per_s(8)
    )
    yield Ratio("1,000 nodes, against 10", "us/frame", 1e6 / rates[1000], 1e6 / rates[10])


def release(_: Workload) -> Iterator[Ratio]:
    """The first release is taken from this clone's history."""
    with tempfile.TemporaryDirectory() as folder:
        source = Path(folder, "source.zip")
        subprocess.run(["git", "archive", "-o", source, FIRST_RELEASE], cwd=ROOT, check=True)
        shutil.unpack_archive(source, folder)
        rates = in_turn(
            lambda: watch_run(fading_field(100, 100_000)).frames_per_s,
            lambda: watch_run(fading_field(100, 100_000), checkout=Path(folder)).frames_per_s,
            rounds=3,
        )
    yield Ratio("100 fading nodes, against release 0.1.0", "frames/s", *rates)


def channel(_: Workload) -> Iterator[Ratio]:
    fading = Fading(Rayleigh(), None, 2.4e9, np.random.default_rng(0))
    draw, apply = (
        GenerateFlatFadingChannel(1, 1, device="cpu"),
        ApplyFlatFadingChannel(device="cpu"),
    )

    def ours_s(symbols: int, batch: int) -> float:
        content = np.ones(symbols, dtype=np.complex64).tobytes()

        def work(start: int) -> None:
            gains = enumerate(fading.gain(start + np.arange(batch) / 10).tolist())
            sent = [Sent(0, n, content, 0, n, gain, 0.1, 8, False, b"", False) for n, gain in gains]
            Analog.observe(Columns.of(Sent, sent))

        return each_s(work, 200) / batch

    def sionna_s(symbols: int) -> float:
        frame, variance = torch.ones(symbols, 1, dtype=torch.complex64), torch.tensor(0.1)
        with torch.inference_mode():
            return each_s(lambda _: apply(frame, draw(1), variance), 200)

    for symbols, batch in ((12, BATCH_EVENTS), (12, 1), (12_544, 20)):
        work = f"fading and noise, {symbols:,} symbols, {batch} at a time"
        ours, theirs = in_turn(partial(ours_s, symbols, batch), partial(sionna_s, symbols))
        yield Ratio(work, "us/frame", 1e6 * ours, 1e6 * theirs)


def evaluation(workload: Workload) -> Iterator[Ratio]:
    model = SensorModel(workload.bundle)
    one_pass = len(workload) * each_s(lambda i: model.features(workload.pixels(i)), 2000)
    began = time.perf_counter()
    evaluate(workload, list(SNRS_DB), DRAWS, 1)
    yield Ratio("evaluation, against one pass", "s", time.perf_counter() - began, one_pass)


def growth(workload: Workload) -> Iterator[Ratio]:
    short, long = (watch_run(fading_field(10, frames)) for frames in (100_000, 1_000_000))
    yield Ratio("ten times the duration", "s", long.total_s, short.total_s)
    for module, peak_mb in long.peak_mb.items():
        yield Ratio(f"ten times the duration, {module}", "MB", peak_mb, short.peak_mb[module])
    with tempfile.TemporaryDirectory() as folder:
        trace_s, images_s = [], []
        for scale in (1, 10):
            path, photos = Path(folder, f"{scale}.csv"), Path(folder, f"photos-{scale}")
            rows = (f"{row / 10},{row % 17 - 5}\n" for row in range(100_000 * scale))
            path.write_text("time,snr\n" + "".join(rows))
            link = {"kind": "trace", "path": str(path), "column": "snr", "time_column": "time"}
            trace_s.append(watch_run(one_camera(link, 1000)).total_s)
            for index in range(min(len(workload), 500 * scale)):
                file = photos / workload.bundle.classes[workload.labels[index]] / f"{index}.png"
                file.parent.mkdir(parents=True, exist_ok=True)
                workload.images.image(index).save(file)
            arguments = (
                "--model",
                workload.bundle.folder,
                "--data",
                photos,
                "--out",
                f"{photos}-out",
            )
            images_s.append(wall_s("-m", "training.evaluate", *arguments))
    yield Ratio("ten times the trace", "s", trace_s[1], trace_s[0])
    yield Ratio("ten times the image folder", "s", images_s[1], images_s[0])


_RESIDENT = "; import psutil; print(psutil.Process().memory_info().rss / 1e6)"
_SENSOR = """import sys
import shared.transport.peer
from sensor_node.sensor import *
from shared.config.scenario_file import load_scenario
from shared.data.workload import open_workload
scenario = load_scenario("fading_walk", [("model", sys.argv[1]), ("data", sys.argv[2] or None)])
sensor = Sensor(scenario, scenario.expand()[:1], Camera(open_workload(scenario)), Plugins())
list(sensor.handle(Grants(Columns.of(Grant, [(0, 0, 0.0, 1.0, None, [], True)]))))"""


def start_up(workload: Workload) -> Iterator[Ratio]:
    def probe(*arguments: object) -> tuple[float, float]:
        began = time.perf_counter()
        megabytes = float(output(python("-c", *arguments)))
        return time.perf_counter() - began, megabytes

    heavy = probe("import torch, timm" + _RESIDENT)
    for model, data in (("fashion", ""), (workload.bundle.folder, workload.data)):
        name, light = Path(model).name, probe(_SENSOR + _RESIDENT, model, data)
        yield Ratio(f"a {name} sensor's start-up, against torch and timm", "s", light[0], heavy[0])
        yield Ratio(f"a {name} sensor's memory, against torch and timm", "MB", light[1], heavy[1])
    walk = load_scenario("fading_walk", [("duration_s", 0.5)]).model_dump(mode="json")
    medians = in_turn(
        lambda: watch_run(walk, ()).first_frame_s, lambda: wall_s("-c", "import torch")
    )
    yield Ratio("command to first frame, against importing torch", "s", *medians)


def study(_: Workload) -> Iterator[Ratio]:
    """The sweep starts, and then its workers do, side by side."""
    with tempfile.TemporaryDirectory() as folder:
        whole = wall_s("-m", "scenarios.sweep", "policies", "--out", f"{folder}/whole")
    start = wall_s("-c", "import ssac.study.plan, ssac.study.dispatch") + wall_s(
        "-c", "import ssac.study.points, ssac.launch.inline"
    )
    yield Ratio("process start-up, against the shipped study", "s", start, whole)


MEASUREMENTS = {
    f.__name__: f for f in (encoder, network, release, channel, evaluation, growth, start_up, study)
}
