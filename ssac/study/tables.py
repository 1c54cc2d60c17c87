"""A sweep's tables, from its points' records. A point that is not complete is never averaged in."""

import itertools
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas

from shared.records import folder as records
from shared.records.frames import as_cell, read_frames
from ssac.study.intervals import Estimate
from ssac.study.plan import POINTS, Plan, Point, describe_cell, failure_of

ENERGIES = ["compute_energy_j", "radio_energy_j", "idle_energy_j"]
# Each metric is a ratio of two sums over frames.
METRICS = {
    "accuracy": ("correct", "frames"),
    "mean_symbols": ("symbols", "frames"),
    "mean_cr": ("cr", "frames"),
    "mean_channel_uses": ("channel_uses", "frames"),
    "delivered_share": ("delivered", "frames"),
    "mean_latency_s": ("latency_s", "delivered"),
    "compute_energy_j": ("compute_energy_j", "frames"),
    "radio_energy_j": ("radio_energy_j", "frames"),
    "energy_per_correct_j": ("energy_j", "correct"),
}
SHARES = ("accuracy", "delivered_share")
COMPARED = ("accuracy", "mean_symbols", "mean_channel_uses", "energy_per_correct_j")
_SUMMED = ["correct", "symbols", "cr", "channel_uses", "latency_s", *ENERGIES]

Interval = Callable[[Estimate], tuple[float, float]]


def sum_frames(folder: Path, points: list[Point]) -> Any:
    """Sums over frames, for each seed and image. The index also has the image's group."""
    parts, levels = [], ["seed", "image", "group"]
    for point in points:
        for part in read_frames(
            folder / POINTS / point.name, ["image", "group", "status", *_SUMMED]
        ):
            part = part.assign(
                seed=point.seed, frames=1, delivered=part.pop("status") == "delivered"
            )
            parts.append(part.groupby(levels).sum())
    sums = pandas.concat(parts).groupby(levels).sum()
    return sums.assign(energy_j=sums[ENERGIES].sum(axis=1))


def estimate(sums: Any, metric: str) -> Estimate:
    return Estimate.ratio(*(sums[column] for column in METRICS[metric]))


def with_interval(
    name: str, measured: Estimate, interval: Interval = Estimate.interval
) -> dict[str, float]:
    low, high = interval(measured)
    return {name: measured.value, f"{name}_low": low, f"{name}_high": high}


def describe_sums(sums: Any) -> dict[str, Any]:
    seeds, images = (sums.index.get_level_values(level).nunique() for level in ("seed", "image"))
    row = {"seeds": seeds, "frames": int(sums["frames"].sum()), "distinct_images": images}
    for metric in METRICS:
        interval = Estimate.share_interval if metric in SHARES else Estimate.interval
        row |= with_interval(metric, estimate(sums, metric), interval)
        row[f"{metric}_low"] = max(row[f"{metric}_low"], 0.0)
    return row


@dataclass(frozen=True)
class Tables:
    """`results` has a row for each cell of the grid, and `points` one for each run."""

    results: Any
    comparisons: Any
    points: Any
    failures: list[tuple[str, str]]

    def write(self, folder: Path) -> None:
        for name in ("results", "comparisons", "points"):
            table = getattr(self, name).rename(columns=as_cell)
            table = table.map(lambda cell: as_cell(cell) if isinstance(cell, str) else cell)
            table.to_csv(
                folder / f"{name}.csv", index=False, float_format="%.7g", lineterminator="\n"
            )


def build_tables(folder: Path, plan: Plan) -> Tables:
    cells: dict[tuple[Any, ...], list[Point]] = {}
    points, failures = [], []
    for point in plan.points:
        failure = failure_of(folder, point)
        row = dict(zip(plan.axes, point.cell, strict=True)) | {
            "seed": point.seed,
            "complete": not failure,
        }
        if failure:
            failures.append((f"{describe_cell(plan.axes, point.cell)}, seed {point.seed}", failure))
        else:
            summary = records.read_summary(folder / POINTS / point.name)
            row |= {
                key: summary[key] for key in ("frames", "accuracy", "mean_symbols", "target_met")
            }
        points.append(row | {"folder": f"{POINTS}/{point.name}"})
        cells.setdefault(tuple(point.cell), []).extend([point] if row.get("frames") else [])

    # Cells that differ only on the compared axis are read together, and then let go.
    place = plan.axes.index(plan.compare) if plan.compare else 0
    groups: dict[tuple[Any, ...], list[tuple[Any, ...]]] = {}
    for cell in cells:
        groups.setdefault(cell[:place] + cell[place + 1 :], []).append(cell)
    described: dict[tuple[Any, ...], dict[str, Any]] = {}
    comparisons = []
    for group in groups.values():
        sums = {cell: sum_frames(folder, cells[cell]) for cell in group if cells[cell]}
        described |= {cell: describe_sums(own) for cell, own in sums.items()}
        for baseline, cell in itertools.product(group[:1], group[1:]):
            if cell in sums and baseline in sums and (paired := _pair(sums[cell], sums[baseline])):
                comparisons.append(
                    dict(zip(plan.axes, cell, strict=True)) | {"baseline": baseline[place]} | paired
                )
    results = [
        dict(zip(plan.axes, cell, strict=True)) | described.get(cell, {"seeds": 0})
        for cell in cells
    ]
    no_pairs = pandas.DataFrame(columns=[*plan.axes, "baseline", "seeds"])
    return Tables(
        pandas.DataFrame(results),
        pandas.DataFrame(comparisons) if comparisons else no_pairs,
        pandas.DataFrame(points),
        failures,
    )


def _pair(sums: Any, baseline: Any) -> dict[str, Any]:
    """Differences over the seeds that both cells have."""
    seeds = sums.index.unique("seed").intersection(baseline.index.unique("seed"))
    if seeds.empty:
        return {}
    row: dict[str, Any] = {"seeds": len(seeds)}
    for metric in COMPARED:
        difference = estimate(sums.loc[seeds], metric) - estimate(baseline.loc[seeds], metric)
        interval = Estimate.share_difference_interval if metric in SHARES else Estimate.interval
        row |= with_interval(f"{metric}_difference", difference, interval)
    return row
