"""A study: a base scenario, a grid over its keys, and seeds. It expands to checked points."""

import itertools
import json
import math
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from shared.bundle import checksum
from shared.config.overrides import split_key
from shared.config.scenario_file import SHIPPED, find_file, load_scenario, plain, tidy, tidy_change
from shared.config.schema.base import without_empty
from shared.config.schema.scenario import NodeGroup, Scenario
from shared.config.yaml_file import read_yaml
from shared.data.camera import Camera
from shared.errors import InputError, suggest
from shared.plugins import Plugins
from shared.records import folder as records
from ssac.launch.preflight import preflight
from ssac.study.source_code import code_fingerprint

STUDIES = SHIPPED / "studies"
PLAN, POINTS = "sweep.json", "points"
MAX_POINTS = 100_000
# Keys that change no result. The seed is a part of a point's name by itself.
_INERT: dict[str, Any] = {
    "seed": True,
    "description": True,
    "pinned": True,
    "provenance": {"versions", "default_data"},
}

Label = str | int | float
Seed = Annotated[int, Field(ge=0, lt=2**63, strict=True)]


class Study(BaseModel):
    model_config = ConfigDict(extra="forbid")

    format_version: Literal[1] = 1
    description: str = ""
    scenario: str | dict[str, Any]
    set: dict[str, Any] = {}
    grid: dict[str, Annotated[list[Any], Field(min_length=1)]] = {}
    seeds: (
        Annotated[Seed, Field(ge=1, le=MAX_POINTS)] | Annotated[list[Seed], Field(min_length=1)]
    ) = 5
    compare: str | None = None


class Point(NamedTuple):
    """One run. `name` is its folder, and changes if anything that decides its result does."""

    name: str
    cell: list[Label]  # its value on each of the grid's axes
    seed: int


class Plan(BaseModel):
    """What `sweep.json` holds: all that the tables need, beside the points' own records."""

    format_version: Literal[1] = 1
    description: str
    axes: list[str]
    compare: str | None
    points: list[Point]


@dataclass(frozen=True)
class Expanded:
    plan: Plan
    scenarios: dict[str, Scenario]


def load_study(source: str | Path | Mapping[str, Any]) -> tuple[Study, Path]:
    """The study, and the folder that its paths are relative to."""
    document: Any = source
    label, folder = "study", Path()
    if isinstance(source, str | Path):
        path = find_file(source, STUDIES)
        label, folder = str(source), path.parent
        document, _ = read_yaml(path, label)
    if not isinstance(document, Mapping):
        raise InputError(f"{label}: expected keys such as 'scenario:', 'grid:' and 'seeds:'.")
    document = {str(key).lower(): plain(value) for key, value in document.items()}
    document = without_empty(document, Study)
    if isinstance(base := document.get("scenario"), Path):
        document["scenario"] = str(base)
    for key in document.keys() - Study.model_fields.keys():
        raise InputError(f"{label}: {key}: unknown key. {suggest(key, Study.model_fields)}")
    try:
        study = Study.model_validate(document)
    except ValidationError as error:
        first = error.errors()[0]
        key = ".".join(map(str, first["loc"][: 2 if first["loc"][0] == "grid" else 1]))
        raise InputError(f"{label}: {key}: {first['msg']}.") from None
    if ["seed"] in map(split_key, [*study.grid, *study.set]):
        raise InputError(
            f"{label}: give seeds under 'seeds', so that intervals can be taken over them."
        )
    if study.compare is not None:
        axes = [key for key in study.grid if split_key(key) == split_key(study.compare)]
        if not axes:
            raise InputError(
                f"{label}: compare: not a key of the grid. {suggest(study.compare, study.grid)}"
            )
        study.compare = axes[0]
    return study, folder


def _label(value: Any) -> Label:
    if isinstance(value, Mapping):
        words = [str(value[key]) for key in ("kind", "name") if key in value]
        return " ".join(
            words + [f"{k}={_label(v)}" for k, v in value.items() if k not in ("kind", "name")]
        )
    if isinstance(value, Path):
        return str(value)
    return value if isinstance(value, int | float | str) else json.dumps(value, default=str)


def expand(
    study: Study,
    folder: Path,
    overrides: list[tuple[str, Any]],
    plugin_files: list[Path],
    cameras: dict[object, Camera],
) -> Expanded:
    """Build and check every point. `overrides` come last, from the command line.

    `cameras` keeps each model and its images open, so that they are read once.
    """
    seeds = (
        range(1, study.seeds + 1)
        if isinstance(study.seeds, int)
        else list(dict.fromkeys(study.seeds))
    )
    if math.prod(map(len, study.grid.values())) * len(seeds) > MAX_POINTS:
        raise InputError(f"the study has more points than the limit of {MAX_POINTS:,}.")
    for key, _ in overrides:
        if split_key(key) in map(split_key, [*study.grid, "seed"]):
            raise InputError(f"{key} is varied by the study, so the command line cannot set it.")
    base: Any = study.scenario
    if isinstance(base, str):
        base = folder / base if (folder / base).is_file() else base
    else:
        base = tidy(base, folder)
    plugins, code = Plugins(plugin_files), code_fingerprint(plugin_files)
    points, scenarios = [], {}
    cells: dict[str, list[Label]] = {}
    for values in itertools.product(*study.grid.values()):
        cell = [_label(value) for value in values]
        changes = [*study.set.items(), *zip(study.grid, values, strict=True)]
        changes = [(key, tidy_change(key, value, folder)) for key, value in changes]
        try:
            scenario = load_scenario(base, [*changes, *overrides])
            images = (scenario.model, scenario.data, scenario.seen_images)
            checked = preflight(scenario, plugins, cameras.get(images))
        except InputError as error:
            raise InputError(f"{describe_cell(list(study.grid), cell)}: {error}") from None
        cameras[images] = checked.camera
        identity = checked.scenario.model_dump(mode="json", exclude=_INERT)
        if (twin := cells.setdefault(_as_nodes_see_it(identity), cell)) is not cell:
            raise InputError(
                f"the grid's {twin} and {cell} are the same scenario. Does one key undo another, "
                "or does every node have its own?"
            )
        digest = checksum(repr((identity, code)).encode())[:12]
        for seed in seeds:
            points.append(Point(f"{digest}-{seed}", cell, seed))
            scenarios[points[-1].name] = checked.scenario.model_copy(update={"seed": seed})
    words = [
        key for key, values in study.grid.items() if any(isinstance(_label(v), str) for v in values)
    ]
    compare = study.compare or next(iter(words or study.grid), None)
    return Expanded(
        Plan(description=study.description, axes=list(study.grid), compare=compare, points=points),
        scenarios,
    )


def _as_nodes_see_it(scenario: dict[str, Any]) -> str:
    """A scenario with each top-level default moved into the nodes that use it."""
    shared = scenario.keys() & NodeGroup.model_fields.keys()
    nodes = [
        node | {key: node[key] or scenario[key] for key in shared} for node in scenario["nodes"]
    ]
    return repr(scenario | dict.fromkeys(shared) | {"nodes": nodes})


def describe_cell(axes: list[str], cell: list[Label]) -> str:
    return (
        ", ".join(f"{key}={value}" for key, value in zip(axes, cell, strict=True)) or "the scenario"
    )


def read_plan(folder: Path) -> Plan:
    try:
        return Plan.model_validate_json((folder / PLAN).read_bytes())
    except ValidationError as error:
        raise InputError(
            f"{folder / PLAN}: not a sweep of format 1 ({error.errors()[0]['msg']})."
        ) from None


def failure_of(folder: Path, point: Point) -> str | None:
    """Why a point has no usable records, or None if it has."""
    own = folder / POINTS / point.name
    if (own / records.SUMMARY).exists():
        return "; ".join(records.read_summary(own)["faults"]) or None
    error = own.with_suffix(".error")
    return error.read_text(encoding="utf-8") if error.exists() else "it has not run"
