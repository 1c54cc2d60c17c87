"""Claim a run's folder, and keep its `summary.json` and resolved `scenario.yaml`."""

import contextlib
import itertools
import json
import platform
import time
from importlib import metadata
from pathlib import Path
from typing import Any

import ssac_home
from shared.config.schema.scenario import Provenance, Scenario
from shared.config.yaml_file import dump_yaml
from shared.data.workload import Workload
from shared.errors import InputError

FORMAT_VERSION = 1
SUMMARY, SCENARIO = "summary.json", "scenario.yaml"
UNFINISHED = "the run has not finished"
_LIBRARIES = ("numpy", "onnxruntime", "pillow", "simpy", "torch")


def resolve(scenario: Scenario, workload: Workload) -> Scenario:
    """The scenario with all that it takes to repeat the run."""
    versions = {"ssac": ssac_home.__version__, "python": platform.python_version()}
    versions |= {name: metadata.version(name) for name in _LIBRARIES}
    earlier = scenario.provenance.default_data if scenario.provenance else None
    provenance = Provenance(
        default_data=earlier if scenario.data else workload.data,
        model_fingerprint=workload.bundle.fingerprint,
        data_fingerprint=workload.fingerprint,
        versions=versions,
    )
    return scenario.model_copy(update={"data": workload.data, "provenance": provenance})


def new_folder(parent: Path, name: str) -> Path:
    """Make a folder that no other run has, named for the time."""
    stem = f"{name}-{time.strftime('%Y%m%d-%H%M%S')}"
    for attempt in itertools.count(1):
        folder = parent / (stem if attempt == 1 else f"{stem}-{attempt}")
        with contextlib.suppress(FileExistsError):
            folder.mkdir(parents=True)
            break
        if not parent.is_dir():
            raise InputError(f"{parent} is not a folder. Give --out.")
    return folder


def check_unused(folder: Path, allowed: tuple[str, ...] = ()) -> None:
    if folder.exists() and (
        not folder.is_dir() or any(p.name not in allowed for p in folder.iterdir())
    ):
        raise InputError(
            f"{folder} is not empty, and records are never overwritten. Choose another --out."
        )


def write_scenario(folder: Path, scenario: Scenario) -> None:
    """Claim a folder for a run, unless the run's launcher has done so."""
    check_unused(folder, allowed=(SCENARIO,))
    folder.mkdir(parents=True, exist_ok=True)
    text, path = dump_yaml(scenario.model_dump(mode="json")), folder / SCENARIO
    if not path.exists():
        with path.open("x", encoding="utf-8") as file:
            file.write(text)
    elif path.read_text(encoding="utf-8") != text:
        check_unused(folder)


def write_summary(folder: Path, summary: dict[str, Any]) -> None:
    partial = folder / f".{SUMMARY}.partial"
    try:
        partial.write_text(json.dumps(summary, indent=1, allow_nan=False) + "\n")
        partial.replace(folder / SUMMARY)
    finally:
        partial.unlink(missing_ok=True)


def read_summary(folder: Path) -> dict[str, Any]:
    try:
        summary: dict[str, Any] = json.loads((folder / SUMMARY).read_bytes())
        version = summary["format_version"]
    except (OSError, ValueError, KeyError, TypeError):
        raise InputError(f"{folder} is not a run's folder: it has no readable {SUMMARY}.") from None
    if version != FORMAT_VERSION:
        raise InputError(
            f"{folder} has format {version}, and this release reads {FORMAT_VERSION}. Upgrade."
        )
    return summary
