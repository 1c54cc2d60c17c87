"""Ten times the job, against the usual size. Times are from the command to its end."""

import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import torch

from benchmarks import networks
from benchmarks.links import awgn, fading_field, one_camera
from benchmarks.speed.watch import Ratio, Setting, wall_s, watch_run
from shared.config.scenario_file import load_scenario
from shared.data.workload import Workload

_ADOPT = """import sys, ssac
from benchmarks.speed.growth import untrained
ssac.adopt(*untrained(), *sys.argv[1:], [8, 16, 32])"""


def _tenfold(
    name: str, scenario: str | dict[str, Any], changes: dict[str, Any], **more: tuple[str, float]
) -> Iterator[Ratio]:
    """Each of `more` is a key and its usual value, under the name of what it sets."""
    usual = changes | dict(more.values())

    def run(**grown: Any) -> Any:
        loaded = load_scenario(scenario, list((usual | grown).items()))
        return watch_run(loaded.model_dump(mode="json"))

    small = run()
    for what, (key, value) in more.items():
        large, work = run(**{key: 10 * value}), f"{name}, ten times the {what}"
        yield Ratio(work, "s", large.total_s, small.total_s)
        for module in ("sensor_node", "channel", "edge_receiver") * (what == "duration"):
            yield Ratio(f"{work}, {module}", "MB", large.peak_mb[module], small.peak_mb[module])


def _folder(workload: Workload, count: int, folder: Path) -> Path:
    for index in range(0, len(workload), max(1, len(workload) // count)):
        file = folder / workload.bundle.classes[workload.labels[index]] / f"{index}.png"
        file.parent.mkdir(parents=True, exist_ok=True)
        workload.images.image(index).save(file)
    return folder


def growth(setting: Setting) -> Iterator[Ratio]:
    duration = "duration_s", setting.size(400)
    yield from _tenfold("10 fading nodes", fading_field(10, 1), {}, duration=duration)
    with tempfile.TemporaryDirectory() as folder:
        trace_s, images_s, model = [], [], setting.workload.bundle.folder
        for scale in (10, 1):
            path, count = Path(folder, f"{scale}.csv"), setting.size(100_000) * scale
            path.write_text(
                "time,snr\n" + "".join(f"{n / 10},{n % 17 - 5}\n" for n in range(count))
            )
            link = {"kind": "trace", "path": str(path), "column": "snr", "time_column": "time"}
            trace_s.append(watch_run(one_camera(link, 1000)).total_s)
            photos = _folder(setting.workload, setting.size(500) * scale, Path(folder, str(scale)))
            options = "--model", model, "--data", photos, "--out", f"{photos}-out"
            images_s.append(wall_s("-m", "training.evaluate", *options))
    yield Ratio("ten times the trace", "s", *trace_s)
    yield Ratio("ten times the image folder", "s", *images_s)


def grow_split(setting: Setting) -> Iterator[Ratio]:
    sizes = {"duration": ("duration_s", setting.size(30)), "nodes": ("nodes.walker.count", 1)}
    yield from _tenfold("fading_walk", "fading_walk", {}, **sizes)


def grow_lora(setting: Setting) -> Iterator[Ratio]:
    sizes = {"duration": ("duration_s", setting.size(86_400)), "nodes": ("nodes.trap.count", 40)}
    yield from _tenfold("lora_field", "lora_field", {}, **sizes)


def grow_csma(setting: Setting) -> Iterator[Ratio]:
    sizes = {"duration": ("duration_s", setting.size(30)), "nodes": ("nodes.camera.count", 20)}
    yield from _tenfold("csma_hall", "csma_hall", {}, **sizes)


def grow_traps(setting: Setting) -> Iterator[Ratio]:
    """`lora_field`'s traps, which now see bursts by night, mostly of one class that goes unsent."""
    common, rare = Workload("fashion", None).bundle.classes[:2]
    trap = {"triggers.burst": 3, "awake_hours": [18, 6], "mix": {common: 0.7}, "silence": common}
    changes = {f"nodes.trap.{key}": value for key, value in trap.items()}
    sizes = {
        "duration": ("duration_s", setting.size(2 * 86_400)),
        "events": ("nodes.trap.triggers.per_day", 30),
    }
    yield from _tenfold("traps", "lora_field", changes | {"policy.target_class": rare}, **sizes)


def grow_fusion(setting: Setting) -> Iterator[Ratio]:
    changes = {"model": "fashion-views", "fusion": {"kind": "poll", "cameras": 4}}
    sizes = {"duration": ("duration_s", setting.size(30)), "nodes": ("nodes.camera.count", 4)}
    yield from _tenfold("poll", "four_views", changes, **sizes)


def untrained() -> Any:
    """A user's encoder and decoder. Their time does not depend on their weights."""
    torch.manual_seed(0)
    return [network.eval() for network in networks.classifier()]


def grow_adopted(setting: Setting) -> Iterator[Ratio]:
    with tempfile.TemporaryDirectory() as folder:
        seconds = []
        for scale in (10, 1):
            count = max(200, setting.size(500)) * scale
            photos = _folder(setting.workload, count, Path(folder, str(scale)))
            seconds.append(wall_s("-c", _ADOPT, photos, f"{photos}-model"))
        yield Ratio("adopting, ten times the images", "s", *seconds)
        changes = {"model": f"{photos}-model", "data": setting.workload.data}
        sizes = {"duration": ("duration_s", setting.size(100)), "nodes": ("nodes.camera.count", 1)}
        yield from _tenfold("an adopted model", one_camera(awgn(10), 10), changes, **sizes)


PARTS = growth, grow_split, grow_lora, grow_csma, grow_traps, grow_fusion, grow_adopted
