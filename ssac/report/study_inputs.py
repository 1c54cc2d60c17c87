"""What a study was run on, read from its points' own copies of their scenarios."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from shared.config.yaml_file import read_yaml
from shared.records.folder import SCENARIO
from ssac.study.tables import Tables
from ssac.study.words import Label

MOST_SETTINGS = 150
_IDENTITY = ("model", "provenance.model_fingerprint", "data", "provenance.data_fingerprint")
_UNLISTED = ("seed", "description", "format_version", "pinned", "provenance", "model", "data")


class Inputs(NamedTuple):
    """`rivals` has a row of text for each rival and model, and `common` the keys they all share."""

    rivals: list[list[str]]
    common: dict[str, str]
    notes: list[str]


COLUMNS = ["Rival", "Model", "Fingerprint", "Data", "Fingerprint", "Images", "Groups", "Settings"]


def read_inputs(folder: Path, tables: Tables) -> Inputs:
    """From one finished point of each cell."""
    plan = tables.plan
    rival = [plan.compare] if plan.compare else []
    results = {tuple(row[a] for a in plan.axes): row for row in tables.results.to_dict("records")}
    cells: dict[tuple[Label, ...], dict[str, str]] = {}
    for point, run in zip(plan.points, tables.points.itertuples(), strict=True):
        if run.complete and (cell := tuple(point.cell)) not in cells and results[cell]["seeds"]:
            path = folder / run.folder / SCENARIO
            cells[cell] = dict(_flatten(read_yaml(path, str(path))[0]))
    common = _shared(list(cells.values()))
    alike: dict[tuple[str, ...], list[tuple[Label, ...]]] = {}
    images: dict[object, set[str]] = {}
    for cell, keys in cells.items():
        name = plan.in_words(rival, [results[cell][axis] for axis in rival])
        alike.setdefault((name, *(keys[key] for key in _IDENTITY)), []).append(cell)
        condition = tuple(results[cell][axis] for axis in plan.conditions)
        images.setdefault(condition, set()).add(keys[_IDENTITY[-1]])
    rows = []
    for identity, own in alike.items():
        counts = (max(results[c][key] for c in own) for key in ("distinct_images", "image_groups"))
        settings = _listed(_shared([cells[cell] for cell in own]).items() - common.items())
        text = ", ".join(f"{key}: {value}" for key, value in sorted(settings.items()))
        rows.append([*identity, *(f"{count:,.0f}" for count in counts), text])
    notes = [
        "The rivals were not tested on the same images: their data or its size differ, or each "
        "model leaves out those that it has seen. The intervals allow for two samples of one set."
    ] * any(len(found) > 1 for found in images.values())
    versions = {keys.get("provenance.versions.ssac", "") for keys in cells.values()}
    common = {"ssac": ", ".join(sorted(versions)), **_listed(common.items())}
    return Inputs(rows, common, notes)


def _flatten(value: Any, key: str = "") -> Iterator[tuple[str, str]]:
    if isinstance(value, list) and value and all(isinstance(item, dict) for item in value):
        value = {item.get("name", place): item for place, item in enumerate(value)}
    if isinstance(value, dict):
        for name, item in value.items():
            yield from _flatten(item, f"{key}.{name}" if key else str(name))
    elif value not in (None, [], ""):
        yield key, str(value)[:200]


def _shared(scenarios: list[dict[str, str]]) -> dict[str, str]:
    first, *rest = scenarios or [{}]
    return {k: value for k, value in first.items() if all(other.get(k) == value for other in rest)}


def _listed(items: Any) -> dict[str, str]:
    kept = [(key, value) for key, value in items if key.split(".")[0] not in _UNLISTED]
    return dict(kept[:MOST_SETTINGS]) | ({"and more": "..."} if kept[MOST_SETTINGS:] else {})
