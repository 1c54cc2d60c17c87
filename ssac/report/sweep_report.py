"""A sweep's tables, figures and `report.html`."""

import base64
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pandas
from matplotlib.axes import Axes

from shared.plotting import curve, figure, log_axis
from ssac.report.pages import write_page
from ssac.study.plan import Plan, read_plan
from ssac.study.tables import Tables, build_tables

# For each figure: its file's name, its axis label, and the factor from the table's unit.
FIGURES = {
    "accuracy": ("accuracy", "Accuracy (%)", 100),
    "mean_symbols": ("symbols", "Payload symbols a frame", 1),
    "mean_channel_uses": ("channel_uses", "Channel uses a frame", 1),
    "energy_per_correct_j": ("energy", "Energy per right answer (mJ)", 1000),
}
_AXIS_LABELS = {"snr_db": "Mean SNR (dB)", "count": "Sensors", "target_accuracy": "Target accuracy"}
PANELS_A_PAGE = 24


def write_report(folder: Path) -> Path:
    plan = read_plan(folder)
    return write_outputs(folder, plan, build_tables(folder, plan))


def write_outputs(folder: Path, plan: Plan, tables: Tables) -> Path:
    tables.write(folder)
    measured = tables.results[tables.results["seeds"] > 0]
    figures = []
    for metric, (name, title, _) in FIGURES.items() if len(measured) else ():
        for page in _draw(measured, plan, metric, folder / name):
            figures.append((title, base64.b64encode(page.read_bytes()).decode()))
    total, failed = len(plan.points), len(tables.failures)
    return write_page(
        folder,
        "sweep.html",
        title=folder.resolve().name,
        headline=f"INCOMPLETE: {failed:,} of {total:,} points failed."
        if failed
        else f"All {total:,} points ran.",
        good=not failed,
        description=plan.description,
        failures=tables.failures,
        figures=figures,
        results=readable(measured, [*plan.axes, "seeds", "distinct_images"], ""),
        comparisons=readable(tables.comparisons, [*plan.axes, "baseline"], "_difference"),
    )


def readable(table: Any, keys: list[str], suffix: str) -> tuple[list[str], list[list[str]]]:
    """Column titles and rows of text, with each interval beside its value."""
    rows = []
    for row in table.to_dict("records"):
        rows.append(
            [f"{row[key]:g}" if isinstance(row[key], float) else str(row[key]) for key in keys]
        )
        for metric, (_, _, factor) in FIGURES.items():
            value, low, high = (
                factor * row[f"{metric}{suffix}{end}"] for end in ("", "_low", "_high")
            )
            form = ("+" if suffix else "") + (".3f" if factor == 1000 else ".2f")
            rows[-1].append(f"{value:{form}} [{low:{form}}, {high:{form}}]")
    return [*keys, *(title for _, title, _ in FIGURES.values())], rows


def _draw(results: Any, plan: Plan, metric: str, stem: Path) -> Iterator[Path]:
    """Save a figure's pages, and yield the SVG file of each.

    The last numeric axis runs along x, the compared axis makes curves, and the rest panels.
    """
    numeric = [axis for axis in plan.axes if pandas.api.types.is_numeric_dtype(results[axis])]
    along = next((a for a in [*numeric[::-1], *plan.axes[::-1]] if a != plan.compare), plan.compare)
    by_curve = [plan.compare] if plan.compare not in (along, None) else []
    by_panel = [axis for axis in plan.axes if axis != along and axis not in by_curve]
    _, title, factor = FIGURES[metric]
    every_panel = _groups(results, by_panel)
    labels = [label for label, _ in _groups(results, by_curve)]

    def draw_panel(panel: Axes, heading: str, rows: Any) -> None:
        for label, own in _groups(rows, by_curve):
            own = own.sort_values(along) if along in numeric else own
            x = own[along] if along in numeric else own[along].astype(str) if along else [""]
            y, *band = (factor * own[f"{metric}{end}"] for end in ("", "_low", "_high"))
            curve(panel, labels.index(label), label, x, y, band, along in numeric and len(own) > 1)
        x_label = _AXIS_LABELS.get(str(along).split(".")[-1].lower(), along)
        panel.set(xlabel=x_label, ylabel=title, title=heading)
        if metric != "accuracy" and rows[metric].max() > 10 * rows[metric].min() > 0:
            log_axis(panel, "y")

    for page, first in enumerate(range(0, len(every_panel), PANELS_A_PAGE), 1):
        panels = every_panel[first : first + PANELS_A_PAGE]
        paths = [Path(f"{stem}{f'-{page}' if first else ''}.{kind}") for kind in ("pdf", "svg")]
        columns = min(3, len(panels))
        with figure(paths, columns, -(-len(panels) // columns)) as axes:
            for panel, (heading, rows) in zip(axes, panels, strict=False):
                draw_panel(panel, heading, rows)
            for unused in axes[len(panels) :]:
                unused.set_visible(False)
        yield paths[-1]


def _groups(table: Any, keys: list[Any]) -> list[tuple[str, Any]]:
    if not keys:
        return [("", table)]
    return [(", ".join(map(str, values)), rows) for values, rows in table.groupby(keys, sort=False)]
