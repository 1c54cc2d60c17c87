"""A study as its author writes it: a scenario, named variants, a grid, and seeds."""

import itertools
import math
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from shared.config.overrides import split_key
from shared.config.scenario_file import SHIPPED, find_file, plain
from shared.config.schema.base import without_empty
from shared.config.yaml_file import read_yaml
from shared.errors import InputError, blaming, suggest
from ssac.study.bandwidth import read_ratio
from ssac.study.measures import MEASURES, measure
from ssac.study.words import BANDWIDTH, SETTING, VARIANT, Label, assignment, label_of

STUDIES = SHIPPED / "studies"
MAX_POINTS = 100_000

Seed = Annotated[int, Field(ge=0, lt=2**63, strict=True)]
Changes = list[tuple[str, Any]]
# For each dotted key, a list of values, or a mapping from labels to values.
Grid = dict[str, Any]


class Variant(BaseModel):
    """Any other keys are dotted keys of the scenario. `grid` holds the settings to try."""

    model_config = ConfigDict(extra="allow")

    grid: Grid = {}

    @property
    def changes(self) -> Changes:
        return list((self.model_extra or {}).items())


class Cell(NamedTuple):
    """A label for each of the study's axes, and what they change in the scenario."""

    labels: list[Label]
    changes: Changes


class Study(BaseModel):
    """The keys of a study file."""

    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True, allow_inf_nan=False)

    format_version: Literal[1] = 1
    description: str = ""
    scenario: str | dict[str, Any]
    set: dict[str, Any] = {}
    variants: dict[str, Variant] = {}
    grid: Grid = {}
    titles: dict[str, str] = {}
    seeds: (
        Annotated[Seed, Field(ge=1, le=MAX_POINTS)] | Annotated[list[Seed], Field(min_length=1)]
    ) = 5
    compare: str | None = None
    compare_at: dict[str, Annotated[float, Field(strict=True)]] = Field({}, max_length=1)
    show: list[str] = []

    @property
    def axes(self) -> list[str]:
        """The variant, the grid's keys, and the setting from the variant's own grid."""
        settings = any(variant.grid for variant in self.variants.values())
        return [*[VARIANT] * bool(self.variants), *self.grid, *[SETTING] * settings]

    @property
    def varied(self) -> list[str]:
        """The keys that differ from cell to cell."""
        own = ([*dict(variant.changes), *variant.grid] for variant in self.variants.values())
        return [*self.grid, *itertools.chain(*own)]

    @property
    def seed_list(self) -> list[int]:
        seeds = range(1, self.seeds + 1) if isinstance(self.seeds, int) else self.seeds
        return list(dict.fromkeys(seeds))

    def cells(self) -> Iterator[Cell]:
        """Changes apply in the order of `set`, the variant, the grid, and the variant's grid."""
        width = len(self.axes)
        for name, variant in (self.variants or {"": Variant()}).items():
            for common, own in itertools.product(_cross(self.grid), _cross(variant.grid)):
                setting = ", ".join(
                    label if isinstance(label, str) else assignment(key, label)
                    for key, label in zip(variant.grid, own.labels, strict=True)
                )
                yield Cell(
                    [*[name] * bool(self.variants), *common.labels, setting][:width],
                    [*self.set.items(), *variant.changes, *common.changes, *own.changes],
                )


def _cross(grid: Grid) -> Iterator[Cell]:
    for entries in itertools.product(*itertools.starmap(_labelled, grid.items())):
        changes = [(key, value) for key, (_, value) in zip(grid, entries, strict=True)]
        yield Cell([label for label, _ in entries], changes)


def _labelled(key: str, values: Any) -> list[tuple[Label, Any]]:
    if isinstance(values, Mapping):
        return [("none" if k is None else label_of(key, k), v) for k, v in values.items()]
    return [(read_ratio(v) if key == BANDWIDTH else label_of(key, v), v) for v in values]


def load_study(source: str | Path | Mapping[str, Any]) -> tuple[Study, Path]:
    """The study, and the folder that its paths are relative to."""
    document: Any = source
    label, folder = "study", Path()
    if isinstance(source, str | Path):
        path = find_file(source, STUDIES)
        label, folder = str(source), path.parent
        document, _ = read_yaml(path, label)
    with blaming(label):
        study = _validate(document)
        _check_grids(study)
        _check_measures(study)
        study.titles = {_axis(study, "titles", key): text for key, text in study.titles.items()}
        if study.compare is not None:
            study.compare = _axis(study, "compare", study.compare)
    return study, folder


def _validate(document: Any) -> Study:
    if not isinstance(document, Mapping):
        raise InputError("expected keys such as 'scenario:', 'grid:' and 'seeds:'.")
    document = without_empty(_lowered(plain(document), Study.model_fields), Study)
    if isinstance(base := document.get("scenario"), Path):
        document["scenario"] = str(base)
    for key in document.keys() - Study.model_fields.keys():
        raise InputError(f"{key}: unknown key. {suggest(str(key).lower(), Study.model_fields)}")
    for key in document.keys() & {"set", "grid"}:
        document[key] = _lowered(document[key], [BANDWIDTH])
    if isinstance(variants := document.get("variants"), dict):
        for name, given in variants.items():  # one that changes nothing is left blank
            variants[name] = own = _lowered(given or {}, ["grid", BANDWIDTH])
            if isinstance(own, dict):
                own["grid"] = _lowered(own.get("grid") or {}, [BANDWIDTH])
    try:
        return Study.model_validate(document)
    except ValidationError as error:
        first = error.errors()[0]
        place = first["loc"][: 1 if first["loc"][0] in ("scenario", "seeds") else 3]
        shapeless = first["type"] in ("dict_type", "model_type")
        why = "expected keys and values, as in {name: ...}" if shapeless else first["msg"]
        raise InputError(f"{'.'.join(map(str, place))}: {why}.") from None


def _lowered(section: Any, words: Iterable[str]) -> Any:
    """A section in which these keys are in lower case."""
    if not isinstance(section, dict):
        return section
    return {str(k).lower() if str(k).lower() in words else k: v for k, v in section.items()}


def _check_grids(study: Study) -> None:
    own = {f"variants.{name}.grid": variant.grid for name, variant in study.variants.items()}
    for place, grid in {"grid": study.grid, **own}.items():
        for key, values in grid.items():
            with blaming(f"{place}.{key}"):
                _check_axis(key, values)
    if ["seed"] in map(split_key, [*study.set, *study.varied]):
        raise InputError("give seeds under 'seeds', so that intervals can be taken over them.")
    for name, variant in study.variants.items():
        keys = [*dict(variant.changes), *variant.grid, *study.grid]
        for key, _ in _repeated(".".join(split_key(key)) for key in keys):
            raise InputError(f"variants.{name}: a grid varies {key}, so it cannot be given again.")
    common, *sizes = (math.prod(map(len, grid.values())) for grid in (study.grid, *own.values()))
    if common * (sum(sizes) or 1) * len(study.seed_list) > MAX_POINTS:
        raise InputError(f"the study has more points than the limit of {MAX_POINTS:,}.")


def _check_axis(key: str, values: Any) -> None:
    if not isinstance(values, list | dict) or not values:
        raise InputError("give a list of values, or labels and values as in {Near: 10, Far: 0}.")
    if isinstance(values, dict) and "kind" in values:
        raise InputError("this is one value, and a grid takes a list. Put it in [ ].")
    for label, count in _repeated(label for label, _ in _labelled(key, values)):
        raise InputError(
            f"{count} values have the same label, {label}. Name each: {{A: ..., B: ...}}."
        )


def _repeated(items: Iterable[Any]) -> list[tuple[Any, int]]:
    return [(item, count) for item, count in Counter(items).items() if count > 1]


def _check_measures(study: Study) -> None:
    with blaming("show"):
        study.show = [measure(name).name for name in study.show]
    if SETTING in study.axes and not study.compare_at:
        raise InputError(
            "variants have settings to try, so say at what quality to compare them, as in "
            "compare_at: {accuracy: 0.9}."
        )
    with blaming("compare_at"):
        for name, level in study.compare_at.items():
            if not (quality := measure(name)).quality:
                qualities = [m.name for m in MEASURES.values() if m.quality]
                raise InputError(f"{name} is no quality. Choose from: {', '.join(qualities)}.")
            if quality.share and not 0 < level <= 1:
                raise InputError(f"{name}: give a share from 0 to 1, such as 0.9.")
            study.compare_at = {quality.name: level}


def _axis(study: Study, place: str, key: str) -> str:
    """The axis that `key` names, however it is spelt."""
    axes = [axis for axis in study.axes if axis != SETTING]
    for axis in axes:
        if split_key(axis) == split_key(key):
            return axis
    raise InputError(f"{place}: {key} is not a key of the grid. {suggest(key, axes)}")
