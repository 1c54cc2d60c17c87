"""Time real commands from outside, as a user meets them."""

import contextlib
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import psutil

from shared.config.yaml_file import dump_yaml
from shared.data.workload import Workload
from shared.errors import RunError
from shared.records import folder as records
from shared.records.frames import FRAMES, HEADER
from ssac.launch.launcher import child_environment

POLL_S, MEMORY_EVERY_S = 0.02, 0.25


class Setting(NamedTuple):
    """The model and images to time, and a factor on the size of every job."""

    workload: Workload
    scale: float

    def size(self, usual: int) -> int:
        return max(1, round(usual * self.scale))


class Ratio(NamedTuple):
    work: str
    unit: str
    ours: float
    baseline: float


def in_turn(*measures: Callable[[], float], rounds: int) -> list[float]:
    """The median of each. Taking turns spreads a machine's changes of pace over all of them."""
    results = [[measure() for measure in measures] for _ in range(rounds)]
    return [statistics.median(column) for column in zip(*results, strict=True)]


def python(*arguments: object, checkout: Path | None = None) -> "subprocess.Popen[bytes]":
    command = [sys.executable, *map(str, arguments)]
    return subprocess.Popen(
        command,
        cwd=checkout,
        env=child_environment(),
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
    )


def output(process: "subprocess.Popen[bytes]") -> str:
    said, errors = (stream.decode() for stream in process.communicate())
    if process.returncode:
        raise RunError(f"{process.args!r} failed with status {process.returncode}: {errors}")
    return said


def wall_s(*arguments: object) -> float:
    began = time.perf_counter()
    output(python(*arguments))
    return time.perf_counter() - began


@dataclass
class Watched:
    """Times are from the command. `peak_mb` is each kind of process's largest resident size."""

    frames: int = 0
    pictures: int = 0
    ready_s: float = 0.0  # when the edge had loaded, and opened the records
    first_frame_s: float = 0.0
    last_frame_s: float = 0.0
    total_s: float = 0.0
    peak_mb: dict[str, float] = field(default_factory=dict)

    @property
    def frames_per_s(self) -> float:
        return self.frames / (self.last_frame_s - self.ready_s)


def watch_run(
    scenario: dict[str, Any], options: Sequence[str] = ("--fast",), checkout: Path | None = None
) -> Watched:
    """Run `scenarios.run`, and see when `frames.csv` appears, and first and last grows.

    `checkout` is another release's source, to run in place of this one.
    """
    with tempfile.TemporaryDirectory() as folder:
        path, out = Path(folder, "scenario.yaml"), Path(folder, "out")
        path.write_text(dump_yaml(scenario))
        watched, size, sampled_s, began = Watched(), len(HEADER), 0.0, time.perf_counter()
        process = python("-m", "scenarios.run", path, "--out", out, *options, checkout=checkout)
        while process.poll() is None:
            time.sleep(POLL_S)
            watched.total_s = time.perf_counter() - began
            with contextlib.suppress(FileNotFoundError):
                if (grown := (out / FRAMES).stat().st_size) > size:
                    size, watched.last_frame_s = grown, watched.total_s
                    watched.first_frame_s = watched.first_frame_s or watched.total_s
                watched.ready_s = watched.ready_s or watched.total_s
            if watched.total_s - sampled_s > MEMORY_EVERY_S:
                sampled_s = watched.total_s
                _note_memory(psutil.Process(process.pid), watched.peak_mb)
        output(process)
        summary = records.read_summary(out)
        watched.frames, watched.pictures = summary["frames"], summary.get("picture_frames", 0)
    return watched


def _note_memory(launcher: psutil.Process, peak_mb: dict[str, float]) -> None:
    with contextlib.suppress(psutil.Error, ValueError):
        for process in (launcher, *launcher.children()):
            words = process.cmdline()
            module = words[words.index("-m") + 1]
            peak_mb[module] = max(peak_mb.get(module, 0), process.memory_info().rss / 1e6)
