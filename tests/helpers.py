"""Ways to run the simulator, from the channel alone up to the real command."""

import json
import socket
import subprocess
import sys
import tempfile
import time
from functools import cache
from pathlib import Path

import numpy as np
import pandas
from PIL import Image

import ssac
from channel.deployment import Deployment
from channel.simulation import Simulation
from shared.columns import Columns
from shared.config.scenario_file import load_scenario
from shared.config.yaml_file import dump_yaml
from shared.data.camera import Camera
from shared.data.workload import Workload
from shared.plugins import Plugins
from shared.wire import Answers, Frame, Frames, Outfit
from ssac.launch.launcher import child_environment
from ssac.launch.preflight import preflight


def one_node(snr_db=0, duration_s=10, fading=None, node=None, **top):
    link = {"kind": "constant", "snr_db": snr_db, "fading": fading}
    return {"duration_s": duration_s, "nodes": [{"name": "a", "link": link, **(node or {})}], **top}


def write_yaml(path, document):
    path.write_text(dump_yaml(document))
    return path


def drive_channel(document, symbols=(1,), ends=None, macs=0, more=True, outfit=None, **fields):
    """Run the channel with a sensor that always sends `symbols`, or bytes. Gives its output.

    `fields` are those of every `Frame`. By default it has no header, pilots, beacon or report.
    """
    scenario = load_scenario(document)
    simulation = Simulation(
        Deployment(scenario, Plugins()), dict.fromkeys(range(10_000), Outfit(macs, **outfit or {}))
    )
    content, ends = symbols, ends or []
    if not isinstance(symbols, bytes):
        content, ends = np.asarray(symbols, dtype=np.complex64).tobytes(), ends or [len(symbols)]
    segments, outcomes, grants = [], [], []

    def sensor(message):
        grants.extend(rows := message.grants.rows())
        frames = [Frame(*grant[:2], content, ends, b"", None, **fields) for grant in rows]
        yield Frames(Columns.of(Frame, frames))

    def edge(deliveries):
        segments.extend(rows := deliveries.segments.rows())
        outcomes.extend(deliveries.outcomes.rows())
        return Answers([(s.node, s.frame, more) for s in rows if s.asks])

    simulation.drive(sensor, edge)
    return segments, pandas.DataFrame(outcomes), grants


@cache
def fashion_camera(model="fashion", int8=False):
    return Camera(Workload(model, None, int8=int8))


def simulate(source, changes=None, plugins=()):
    """Run all three roles here, on a Fashion model. Gives the frames and the summary."""
    from ssac.launch.inline import run_inline

    loaded = Plugins(plugins)
    with tempfile.TemporaryDirectory() as folder:
        scenario = ssac.load(source, changes)
        model = "fashion-split" if "split" in scenario.model else "fashion"
        model = "fashion-views" if scenario.fusion else model
        usual = model == "fashion" and not scenario.is_int8
        camera = fashion_camera() if usual else fashion_camera(model, scenario.is_int8)
        checked = preflight(scenario, loaded, camera)
        summary = run_inline(checked, loaded, Path(folder))
        return ssac.open_run(folder).frames, summary


def start(module, *arguments, variables=None, **options):
    environment = child_environment() | (variables or {})
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "env": environment} | options
    return subprocess.Popen(
        [sys.executable, "-m", module, *map(str, arguments)], text=True, **options
    )


def finish(process, timeout=240):
    try:
        stdout, stderr = process.communicate(timeout=timeout)
    finally:
        process.kill()
    return subprocess.CompletedProcess(process.args, process.returncode, stdout, stderr)


def command(module, *arguments, status=0, **options):
    result = finish(start(module, *arguments, **options))
    assert result.returncode == status, result.stderr
    assert "Traceback" not in result.stderr, result.stderr
    return result


def start_channel(scenario_path, *arguments):
    channel = start("channel", scenario_path, "--listen", "127.0.0.1:0", *arguments)
    return channel, channel.stdout.readline().split()[-1]


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def wait_until(condition, timeout=120):
    deadline = time.monotonic() + timeout
    while not condition():
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.02)


def summary_of(folder):
    return json.loads((folder / "summary.json").read_text())


def write_fashion_folder(folder, names, counts):
    """Class folders cut from the embedded sample, in mixed sizes and formats."""
    images = fashion_camera().workload.images
    for name, label, count in zip(names, (1, 8, 7, 0), counts, strict=False):
        (folder / name).mkdir(parents=True)
        for place, index in enumerate(np.flatnonzero(images.labels == label)[:count]):
            image = images.image(index).resize((28 + place % 3 * 6, 28), Image.Resampling.BICUBIC)
            image.save(folder / name / f"{place}.{('png', 'JPG', 'webp')[place % 3]}")
    return folder
