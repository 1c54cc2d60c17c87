"""The parts of a run: the encoder, the channel, evaluation and start-up."""

import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
import timm
import torch
from sionna.phy.channel import ApplyFlatFadingChannel, GenerateFlatFadingChannel

from benchmarks.links import awgn, one_camera
from benchmarks.speed.watch import Ratio, Setting, in_turn, output, python, wall_s, watch_run
from channel.exchange import BATCH_EVENTS
from channel.phy.analog import Analog
from channel.phy.base import Sent
from channel.propagation.fading import Fading
from shared.columns import Columns
from shared.config.scenario_file import load_scenario
from shared.config.schema.links import Rayleigh
from shared.inference import SensorModel
from training.evaluate import DRAWS, SNRS_DB, evaluate


def each_s(work: Callable[[int], object], count: int) -> float:
    work(0)
    began = time.perf_counter()
    for index in range(count):
        work(index)
    return (time.perf_counter() - began) / count


def encoder(setting: Setting) -> Iterator[Ratio]:
    workload = setting.workload
    model, frames = SensorModel(workload.bundle), min(len(workload), setting.size(3000))
    resnet, image = timm.create_model("resnet18").eval(), torch.rand(1, 3, 224, 224)
    pixels = [workload.pixels(index) for index in range(setting.size(700))]
    images = {"model": str(workload.bundle.folder), "data": workload.data}

    def encode(index: int) -> object:
        return model.encode(model.features(pixels[index])[None], np.zeros(1))

    with torch.inference_mode():
        paper, alone, run = in_turn(
            lambda: 1 / each_s(lambda _: resnet(image), 50),
            lambda: 1 / each_s(encode, len(pixels)),
            lambda: watch_run(one_camera(awgn(0), frames) | images).frames_per_s,
            rounds=setting.size(3),
        )
    yield Ratio("encoder alone, against ResNet-18", "frames/s", alone, paper)
    yield Ratio("three processes, against ResNet-18", "frames/s", run, paper)
    yield Ratio("three processes, against the encoder alone", "frames/s", run, alone)


def channel(_: Setting) -> Iterator[Ratio]:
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
        ours, theirs = in_turn(
            partial(ours_s, symbols, batch), partial(sionna_s, symbols), rounds=3
        )
        yield Ratio(work, "us/frame", 1e6 * ours, 1e6 * theirs)


def evaluation(setting: Setting) -> Iterator[Ratio]:
    workload = setting.workload
    model = SensorModel(workload.bundle)
    one_pass = len(workload) * each_s(lambda i: model.features(workload.pixels(i)), 2000)
    began = time.perf_counter()
    evaluate(workload, list(SNRS_DB), DRAWS, 1)
    yield Ratio("evaluation, against one pass", "s", time.perf_counter() - began, one_pass)


_RESIDENT = "; import psutil; print(psutil.Process().memory_info().rss / 1e6)"
_SENSOR = """import sys
import shared.transport.peer
from sensor_node.sensor import *
from shared.config.scenario_file import load_scenario
from shared.data.workload import open_workload
scenario = load_scenario("fading_walk", [("model", sys.argv[1]), ("data", sys.argv[2] or None)])
sensor = Sensor(scenario, scenario.expand()[:1], Camera(open_workload(scenario)), Plugins())
list(sensor.handle(Grants(Columns.of(Grant, [(0, 0, 0.0, 1.0, None, [], 1, 0)]))))"""


def start_up(setting: Setting) -> Iterator[Ratio]:
    workload = setting.workload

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
        lambda: watch_run(walk, ()).first_frame_s,
        lambda: wall_s("-c", "import torch"),
        rounds=setting.size(3),
    )
    yield Ratio("command to first frame, against importing torch", "s", *medians)


def study(_: Setting) -> Iterator[Ratio]:
    """The sweep starts, and then its workers do, side by side."""
    with tempfile.TemporaryDirectory() as folder:
        whole = wall_s("-m", "scenarios.sweep", "policies", "--out", f"{folder}/whole")
    start = wall_s("-c", "import ssac.study.plan, ssac.study.dispatch") + wall_s(
        "-c", "import ssac.study.points, ssac.launch.inline"
    )
    yield Ratio("process start-up, against the shipped study", "s", start, whole)


PARTS = encoder, channel, evaluation, start_up, study
