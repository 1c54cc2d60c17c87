"""Expand a study into checked points, and keep their list in the sweep's folder."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, NamedTuple, Self

from pydantic import BaseModel, ValidationError, model_validator

from shared.bundle import checksum
from shared.config.overrides import split_key
from shared.config.scenario_file import load_scenario, tidy, tidy_change
from shared.config.schema.node import NodeGroup
from shared.config.schema.scenario import Scenario
from shared.data.camera import Camera
from shared.errors import InputError, blaming, suggest
from shared.memory import MisfitError
from shared.plugins import Plugins
from shared.records import folder as records
from ssac.launch.preflight import Checked, preflight
from ssac.study.bandwidth import image_values, keep_to, read_ratio
from ssac.study.measures import RECALL
from ssac.study.source_code import code_fingerprint
from ssac.study.study_file import Changes, Study
from ssac.study.words import (
    BANDWIDTH,
    SETTING,
    VARIANT,
    Label,
    label_of,
    spell,
    title_of,
    with_title,
)

PLAN, POINTS = "sweep.json", "points"
NOT_RUN = "not run"
# Keys that change no result. The seed is a part of a point's name by itself.
_INERT: dict[str, Any] = {
    "seed": True,
    "description": True,
    "pinned": True,
    "provenance": {"versions", "default_data"},
}


class Point(NamedTuple):
    """One run. `name` is its folder, and changes if anything that decides its result does."""

    name: str
    cell: list[Label]  # its label on each of the study's axes
    seed: int


class Plan(BaseModel):
    """What `sweep.json` holds: all that the tables need, beside the points' own records."""

    format_version: Literal[1, 2] = 2
    description: str
    axes: list[str]
    compare: str | None
    points: list[Point]
    titles: dict[str, str] = {}
    compare_at: dict[str, float] = {}
    show: list[str] = []
    notes: list[str] = []
    misfits: list[tuple[list[Label], str]] = []  # cells whose model is too large, and by what
    bounds: list[Label] = []  # rivals with an ideal part that others lack, which are not ranked
    command: str = ""  # that resumes it

    @model_validator(mode="after")
    def _migrate(self) -> Self:
        """Format 1 labelled an absent value `null`, and a plugin's class `custom Name`."""
        for point in self.points if self.format_version == 1 else ():
            for place, (axis, label) in enumerate(zip(self.axes, point.cell, strict=True)):
                if isinstance(label, str):
                    value = None if label == "null" else re.sub("^custom ", "", label)
                    point.cell[place] = label_of(axis, value)
        self.format_version = 2
        return self

    @property
    def conditions(self) -> list[str]:
        """The axes that are held equal while the rivals on the `compare` axis are compared."""
        return [axis for axis in self.axes if axis not in (self.compare, SETTING)]

    def title(self, axis: str) -> str:
        """An axis in words, with its unit. Two that would read alike go by their keys."""
        alike = [other for other in self.axes if title_of(other) == title_of(axis)]
        return self.titles.get(axis, title_of(axis) if len(alike) < 2 else axis)

    def is_bound(self, row: Mapping[str, Any]) -> bool:
        """Whether a row of a table is of a rival that no real device could be."""
        return self.compare is not None and row[self.compare] in self.bounds

    def spell(self, axis: str, label: Label) -> str:
        """A label as a table or a figure shows it."""
        return spell(axis, label) + " (bound)" * (axis == self.compare and label in self.bounds)

    def in_words(self, axes: Sequence[str], labels: Iterable[Label]) -> str:
        """Labels on these axes, as in `Rayleigh, Mean SNR 3 dB`."""
        parts = (
            self.spell(axis, label)
            if isinstance(label, str)
            else with_title(self.title(axis), self.spell(axis, label))
            for axis, label in zip(axes, labels, strict=True)
        )
        return ", ".join(filter(None, parts))


@dataclass(frozen=True)
class Expanded:
    """A plan, and the scenario of each point by its name."""

    plan: Plan
    scenarios: dict[str, Scenario]


def expand(
    study: Study,
    folder: Path,
    overrides: Changes,
    plugin_files: list[Path],
    cameras: dict[object, Camera],
) -> Expanded:
    """Build and check every point. `overrides` come last, from the command line.

    `cameras` keeps each model and its images open, so that they are read once.
    """
    for key, _ in overrides:
        if split_key(key) in map(split_key, [*study.varied, "seed"]):
            raise InputError(f"{key} is varied by the study, so the command line cannot set it.")
    base: Any = study.scenario
    if isinstance(base, str):
        base = folder / base if (folder / base).is_file() else base
    else:
        base = tidy(base, folder)
    plugins, code = Plugins(plugin_files), code_fingerprint(plugin_files)

    def check(changes: Changes) -> Checked:
        scenario = load_scenario(base, [change for change in changes if change[0] != BANDWIDTH])
        images = (scenario.model, scenario.data, scenario.seen_images, scenario.is_int8)
        checked = preflight(scenario, plugins, cameras.get(images))
        cameras[images] = checked.camera
        return checked

    cells = list(study.cells())
    words = [
        a for p, a in enumerate(study.axes) if any(isinstance(c.labels[p], str) for c in cells)
    ]
    plan = Plan(
        **study.model_dump(include={"description", "titles", "compare_at", "show"}),
        axes=study.axes,
        compare=study.compare or next(iter(words or study.axes), None),
        points=[],
    )
    scenarios, fairness = {}, _Fairness(plan)
    for labels, own in cells:
        changes = [*((key, tidy_change(key, value, folder)) for key, value in own), *overrides]
        with blaming(describe_cell(plan.axes, labels)):
            try:
                checked = check(changes)
            except MisfitError as misfit:
                if len(plan.misfits) + 1 == len(cells):
                    raise
                plan.misfits.append((labels, misfit.reason))
                continue
            ratio = read_ratio(dict(changes)[BANDWIDTH]) if BANDWIDTH in dict(changes) else None
            fairness.admit(labels, checked, ratio)
            if ratio:
                checked = preflight(keep_to(ratio, checked, plugins), plugins, checked.camera)
        digest = checksum(repr((_identity(checked), code)).encode())[:12]
        for seed in study.seed_list:
            plan.points.append(Point(f"{digest}-{seed}", labels, seed))
            scenarios[f"{digest}-{seed}"] = checked.scenario.model_copy(update={"seed": seed})
    plan.bounds = fairness.bounds()
    return Expanded(plan, scenarios)


class _Fairness:
    """Refuses a cell that repeats another, or whose comparison with its rivals would mislead."""

    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        self._cells: dict[object, list[Label]] = {}
        self._firsts: dict[object, Any] = {}
        self._ideals: dict[Label, set[str]] = {}

    def bounds(self) -> list[Label]:
        """An ideal that every rival has, such as a perfect estimate, favours none of them."""
        every = self._ideals.values()
        return [rival for rival, own in self._ideals.items() if any(own - other for other in every)]

    def admit(self, cell: list[Label], checked: Checked, ratio: float | None) -> None:
        plan, scenario = self._plan, checked.scenario
        twin = self._cells.setdefault((_as_nodes_see_it(_identity(checked)), ratio), cell)
        if twin is not cell:
            raise InputError(
                f"this and {describe_cell(plan.axes, twin)} are the same scenario. Does one key "
                "undo another, or does every node have its own?"
            )
        if plan.compare:
            parts = (part for node in scenario.expand() for part in (node.scheme, node.estimate))
            ideals = self._ideals.setdefault(cell[plan.axes.index(plan.compare)], set())
            ideals.update(part.kind for part in parts if part.is_ideal)
        classes = checked.camera.workload.bundle.classes
        for name in (*plan.show, *plan.compare_at):
            if name.startswith(RECALL) and (wanted := name.removeprefix(RECALL)) not in classes:
                raise InputError(f"{name}: the model has no such class. {suggest(wanted, classes)}")
        condition = tuple(cell[plan.axes.index(axis)] for axis in plan.conditions)

        def agree(what: str, value: object, advice: str) -> None:
            if (first := self._firsts.setdefault((what, condition), value)) != value:
                raise InputError(f"its {what} is {value}, and a rival's is {first}. {advice}")

        if plan.compare == VARIANT and scenario.provenance and scenario.provenance.default_data:
            agree("default data", scenario.data, "Give 'data' in the scenario.")
        if ratio:
            values = image_values(checked)
            if BANDWIDTH in plan.axes or SETTING not in plan.axes:  # not only to trace frontiers
                agree("image's n", values, "One k/n would be two bandwidths: give lengths.")
            note = (
                f"k/n = {spell(BANDWIDTH, ratio)} is a budget of {round(ratio * values):,} payload "
                f"symbols, for an image of {values:,} values."
            )
            plan.notes += [note] * (note not in plan.notes)
        if {"psnr_db", "ssim"} & plan.compare_at.keys() and _goes_by_accuracy(checked):
            axes = [axis for axis in plan.axes if axis == plan.compare]
            rival = plan.in_words(axes, [cell[plan.axes.index(axis)] for axis in axes])
            note = (
                f"{rival or 'The scenario'} is priced by its pictures, but picks its pilots and "
                "lengths for accuracy, which may cost it. Give it a policy.target_psnr_db."
            )
            plan.notes += [note] * (note not in plan.notes)


def _goes_by_accuracy(checked: Checked) -> bool:
    """Whether a node that could steer by PSNR has not been asked to."""
    labelled = bool(checked.camera.workload.bundle.classes)
    return any(
        checked.sensor.schemes[node.index].forecasts_psnr
        and not node.policy.psnr_target_db(labelled=labelled)
        for node in checked.scenario.expand()
    )


def _identity(checked: Checked) -> dict[str, Any]:
    return checked.scenario.model_dump(mode="json", exclude=_INERT)


def _as_nodes_see_it(scenario: dict[str, Any]) -> str:
    """A scenario with each top-level default moved into the nodes that use it."""
    shared = scenario.keys() & NodeGroup.model_fields.keys()
    nodes = [
        node | {key: node[key] or scenario[key] for key in shared} for node in scenario["nodes"]
    ]
    return repr(scenario | dict.fromkeys(shared) | {"nodes": nodes})


def describe_cell(axes: list[str], cell: Sequence[Label]) -> str:
    """A cell by the study's own keys, for a message."""
    pairs = ((key, label) for key, label in zip(axes, cell, strict=True) if label != "")
    parts = (str(v) if key == SETTING else f"{key}={spell(key, v)}" for key, v in pairs)
    return ", ".join(parts) or "the scenario"


def read_plan(folder: Path) -> Plan:
    """The plan of the sweep in `folder`."""
    try:
        return Plan.model_validate_json((folder / PLAN).read_bytes())
    except ValidationError as error:
        raise InputError(
            f"{folder / PLAN}: not a sweep of format 1 or 2 ({error.errors()[0]['msg']})."
        ) from None


def failure_of(folder: Path, point: Point) -> str | None:
    """Why a point has no usable records, or None if it has."""
    own = folder / POINTS / point.name
    if (own / records.SUMMARY).exists():
        return "; ".join(records.read_summary(own)["faults"]) or None
    error = own.with_suffix(".error")
    return error.read_text(encoding="utf-8") if error.exists() else NOT_RUN
