"""A run's folder: `frames.csv`, `summary.json` and the resolved `scenario.yaml`."""

import contextlib
import csv
import io
import itertools
import json
import platform
import time
from collections.abc import Iterator
from importlib import metadata
from pathlib import Path
from typing import Any, NamedTuple

import ssac_home
from shared.config.schema.scenario import Provenance, Scenario
from shared.config.yaml_file import dump_yaml
from shared.data.workload import Workload
from shared.errors import InputError, RunError

FORMAT_VERSION = 1
FRAMES, SUMMARY, SCENARIO = "frames.csv", "summary.json", "scenario.yaml"
UNFINISHED = "the run has not finished"
TEXT_COLUMNS = ("node", "image", "status", "label", "prediction")
_LIBRARIES = ("numpy", "onnxruntime", "pillow", "simpy", "torch")
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "'")


class Row(NamedTuple):
    """One line of `frames.csv`. None is an empty cell."""

    node: str
    frame: int
    time_s: float
    image: str
    snr_db: float | None
    mean_snr_db: float | None
    snr_estimate_db: float | None
    cr: float
    symbols: int
    predicted_accuracy: float | None
    status: str
    label: str
    prediction: str
    correct: int
    latency_s: float | None
    sinr_db: float | None
    sent_s: float | None
    channel_uses: int
    rounds: int
    airtime_s: float
    compute_energy_j: float
    radio_energy_j: float
    idle_energy_j: float
    x_m: float | None
    y_m: float | None


def as_cell(text: str) -> str:
    """Put an apostrophe before text that a spreadsheet would run as a formula."""
    text = text.encode(errors="backslashreplace").decode()
    return f"'{text}" if text.startswith(_FORMULA_STARTS) else text


def from_cell(cell: str) -> str:
    return cell.removeprefix("'")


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


class FrameLog:
    """Appends whole rows to `frames.csv`. A failed write leaves it ending at the last good row."""

    def __init__(self, folder: Path) -> None:
        self._path = folder / FRAMES
        self._file = self._path.open("xb", buffering=0)
        self.append([Row._fields])

    def append(self, rows: list[Any]) -> None:
        text = io.StringIO()
        csv.writer(text, lineterminator="\n").writerows(rows)
        content, good = memoryview(text.getvalue().encode()), self._file.tell()
        try:
            while content:
                content = content[self._file.write(content) :]
        except OSError as error:
            self._file.truncate(good)
            raise RunError(f"cannot write {self._path}: {error.strerror}") from None

    def close(self) -> None:
        self._file.close()


def mend_frames(folder: Path) -> None:
    """Cut off a last line that a killed writer left unfinished, and supply a missing header."""
    with (folder / FRAMES).open("a+b") as file:
        start = file.seek(max(0, file.seek(0, io.SEEK_END) - 2**16))
        if not file.truncate(start + file.read().rfind(b"\n") + 1):
            file.write(",".join(Row._fields).encode() + b"\n")


def read_rows(folder: Path) -> Iterator[Row]:
    def reader(name: str) -> Any:
        if name in TEXT_COLUMNS:
            return str
        return (
            int if Row.__annotations__[name] is int else lambda cell: float(cell) if cell else None
        )

    readers = [reader(name) for name in Row._fields]
    with (folder / FRAMES).open(newline="", encoding="utf-8") as file:
        lines = csv.reader(file)
        next(lines, None)
        for cells in lines:
            yield Row._make(read(cell) for read, cell in zip(readers, cells, strict=True))
