"""A sweep's tables, from its points' records. A point that is not complete is never averaged in."""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandas

from shared.records import folder as records
from shared.records.columns import STORED
from shared.records.frames import as_cell, read_frames
from ssac.study import boards
from ssac.study.frontier import BOUND, Frontier, prices
from ssac.study.intervals import Estimate
from ssac.study.measures import (
    ENERGIES,
    KEYS,
    MEASURES,
    OPTIONAL,
    RECALL,
    SUMMED,
    Measure,
    Sums,
    measure,
)
from ssac.study.measures import estimate as estimate
from ssac.study.plan import POINTS, Plan, Point, describe_cell, failure_of
from ssac.study.words import SETTING, Label

# What is compared at equal quality: each measure, and its name in `costs.csv`.
COSTS = {"mean_channel_uses": "channel_uses", "mean_energy_j": "energy_j"}
ENDS = ("", "_low", "_high")
_COMPARED = ("mean_symbols", "mean_channel_uses", "energy_per_correct_j", "mean_energy_j")

Interval = Callable[[Estimate], tuple[float, float]]
Cell = tuple[Label, ...]
Row = dict[str, Any]


def sum_frames(folder: Path, points: list[Point]) -> Sums:
    """Sums over frames, for each seed and image."""
    parts = []
    columns = [name for name in (*KEYS[1:], "node", "status", *SUMMED) if name in STORED]
    for point in points:
        nodes = boards.node_table(records.read_summary(folder / POINTS / point.name))
        for part in read_frames(folder / POINTS / point.name, columns):
            batteries, status = boards.spread(nodes, part), part["status"]
            part = part.reindex(columns=[*KEYS[1:], *SUMMED])
            parts.append(
                part.assign(
                    seed=point.seed,
                    frames=1,
                    delivered=status == "delivered",
                    not_silent=status != "silent",
                    **batteries,
                    **{f"has_{name}": part[name].notna() for name in OPTIONAL},
                )
                .groupby(KEYS)
                .sum()
            )
    sums = pandas.concat(parts).groupby(KEYS).sum()
    return sums.assign(energy_j=sums[ENERGIES].sum(axis=1))


def with_interval(
    name: str, measured: Estimate, interval: Interval = Estimate.interval
) -> dict[str, float]:
    """The columns `name`, `name_low` and `name_high`."""
    return _with_ends(name, (measured.value, *interval(measured)))


def _with_ends(name: str, values: Iterable[float]) -> dict[str, float]:
    return {name + end: value for end, value in zip(ENDS, values, strict=True)}


@dataclass(frozen=True)
class Tables:
    """A sweep's CSV files as DataFrames, and each point that is left out of them with the cause.

    `results` has a row for each cell, `costs` for each rival in each condition, and `points` for
    each run. `quality` is the measure that the rivals are held to.
    """

    results: Any
    comparisons: Any
    costs: Any
    points: Any
    failures: list[tuple[str, str]]
    plan: Plan = field(repr=False)
    quality: Measure = field(repr=False)

    def write(self, folder: Path) -> None:
        for name in ("results", "comparisons", "costs", "points"):
            table = getattr(self, name).rename(columns=as_cell)
            table = table.map(lambda cell: as_cell(cell) if isinstance(cell, str) else cell)
            table.to_csv(
                folder / f"{name}.csv", index=False, float_format="%.7g", lineterminator="\n"
            )


def build_tables(folder: Path, plan: Plan) -> Tables:
    """Read the records of the sweep in `folder`, as far as it has come."""
    cells: dict[Cell, list[Point]] = {}
    goals: dict[Cell, set[tuple[str, float]]] = {}
    points, failures = [], []
    fits = {tuple(cell): f"no: {why}" for cell, why in plan.misfits}
    for point in plan.points:
        failure, cell = failure_of(folder, point), tuple(point.cell)
        row = _labels(plan, cell) | {"seed": point.seed, "complete": not failure}
        if failure:
            failures.append((f"{describe_cell(plan.axes, cell)}, seed {point.seed}", failure))
        else:
            summary = records.read_summary(folder / POINTS / point.name)
            row |= {
                key: summary[key] for key in ("frames", "accuracy", "mean_symbols", "target_met")
            }
            goals[cell] = {*(plan.compare_at.items() or map(_goal, summary["nodes"].values()))}
            fits |= {cell: boards.describe_fit(summary)} if summary.get("memory") else {}
        points.append(row | {"folder": f"{POINTS}/{point.name}"})
        cells.setdefault(cell, []).extend([point] if row.get("frames") else [])

    names = (name for own in goals.values() for name, _ in sorted(own) if name)
    quality = measure(next(iter(plan.compare_at), None) or next(names, "accuracy"))
    measures = [*MEASURES.values(), *map(measure, [*plan.show, quality.name])]
    results = {cell: _labels(plan, cell) | {"seeds": 0} for cell in cells}
    for cell, fit in fits.items():
        results.setdefault(cell, _labels(plan, cell) | {"seeds": 0})["model_fits"] = fit
    comparisons: list[Row] = []
    costs: list[Row] = []
    # The cells of one condition are read together, and then let go.
    for rivals in _gather(plan, cells, plan.conditions):
        sums = {cell: sum_frames(folder, cells[cell]) for cell in rivals if cells[cell]}
        for cell, own in sums.items():
            (name, level), *others = goals[cell]
            target = level if name == quality.name and not others else math.nan
            results[cell] |= _describe(own, measures) | {"target": target}
        for alike in _gather(plan, rivals, [SETTING]):
            comparisons += _compare(plan, alike, sums, measures)
            ran = [cell for cell in alike if cell in sums]
            real = [cell for cell in ran if not plan.is_bound(results[cell])]
            standings = dict.fromkeys(set(ran) - set(real), BOUND) | _rank(real, sums, quality)
            for cell, standing in standings.items() if len(ran) > 1 else ():
                results[cell]["standing"] = standing
        if plan.compare_at and sums:
            costs += _costs(plan, rivals, sums, quality, plan.compare_at[quality.name])
    return Tables(
        pandas.DataFrame(results.values()),
        pandas.DataFrame(comparisons, columns=None if comparisons else [*plan.axes, "baseline"]),
        pandas.DataFrame(costs, columns=None if costs else ["target"]),
        pandas.DataFrame(points),
        failures,
        plan,
        quality,
    )


def _goal(node: Row) -> tuple[str, float]:
    """The measure and level that a node of a summary aimed for. No measure weighs the classes."""
    if target_db := node.get("target_psnr_db"):
        return "psnr_db", target_db
    name = node.get("target_measure", "accuracy").replace("recall of ", RECALL, 1)
    return name if name in MEASURES or name.startswith(RECALL) else "", node["target_accuracy"]


def _labels(plan: Plan, cell: Cell) -> Row:
    return dict(zip(plan.axes, cell, strict=True))


def _gather(plan: Plan, cells: Iterable[Cell], axes: Iterable[str | None]) -> list[list[Cell]]:
    """Lists of the cells that agree on `axes`."""
    places = [place for place, axis in enumerate(plan.axes) if axis in axes]
    groups: dict[Cell, list[Cell]] = {}
    for cell in cells:
        groups.setdefault(tuple(cell[place] for place in places), []).append(cell)
    return list(groups.values())


def _describe(sums: Sums, measures: list[Measure]) -> Row:
    seeds, groups, images = (sums.index.get_level_values(key).nunique() for key in KEYS[:3])
    row: Row = {"seeds": seeds, "frames": int(sums["frames"].sum())}
    row |= {"distinct_images": images, "image_groups": groups}
    for each in {each.name: each for each in measures}.values():
        row |= with_interval(each.name, each.compute(sums), each.interval)
    return row


def _compare(
    plan: Plan, cells: list[Cell], sums: dict[Cell, Sums], measures: list[Measure]
) -> Iterator[Row]:
    """Each cell less the first, over the seeds that both have."""
    compared = {each.name: each for each in measures if each.quality or each.name in _COMPARED}
    baseline, *others = cells
    for cell in (cell for cell in others if cell in sums and baseline in sums):
        seeds = sums[cell].index.unique("seed").intersection(sums[baseline].index.unique("seed"))
        if seeds.empty:
            continue
        own, other = sums[cell].loc[seeds], sums[baseline].loc[seeds]
        row = _labels(plan, cell) | {"baseline": _labels(plan, baseline)[str(plan.compare)]}
        row["seeds"] = len(seeds)
        for name, each in compared.items():
            difference = each.compute(own) - each.compute(other)
            row |= with_interval(f"{name}_difference", difference, each.difference_interval)
        yield row


def _rank(cells: list[Cell], sums: dict[Cell, Sums], quality: Measure) -> dict[Cell, str]:
    """Whether each rival's quality is the `best`, `tied` with that by chance, or `worse`."""
    scores = {cell: quality.compute(sums[cell]) for cell in cells}
    known = sorted((c for c in scores if scores[c].value >= 0), key=lambda c: -scores[c].value)
    leads = (quality.difference_interval(scores[known[0]] - scores[c])[0] for c in known[1:])
    verdicts = ["best", *("worse" if lead > 0 else "tied" for lead in leads)]
    return dict(zip(known, verdicts, strict=False))


def _costs(
    plan: Plan, cells: list[Cell], sums: dict[Cell, Sums], quality: Measure, target: float
) -> list[Row]:
    """Each rival's costs at the target, in one condition."""
    rivals = _gather(plan, cells, [plan.compare])
    rows = [
        {axis: label for axis, label in _labels(plan, own[0]).items() if axis != SETTING}
        | {"quality": quality.name, "target": target}
        for own in rivals
    ]
    runs = [[sums[cell] for cell in own if cell in sums] for own in rivals]
    bounds = [place for place, row in enumerate(rows) if plan.is_bound(row)]
    for cost, name in COSTS.items():
        frontiers = [Frontier(own, cost, quality.name) for own in runs]
        found = prices(frontiers, target, bounds)
        for row, frontier, price in zip(rows, frontiers, found, strict=True):
            row["best_quality"] = frontier.qualities[-1].value if frontier.places else math.nan
            row |= _with_ends(name, price.cost) | _with_ends(f"{name}_ratio", price.ratio)
            row[f"{name}_is_bound"] = price.exceeds
            row[f"{name}_verdict"] = price.verdict if frontier.places else "not measured"
    return rows
