"""A study's figures. Rivals are curves, one axis runs along x, and the others make panels."""

import itertools
import math
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas
from matplotlib.axes import Axes
from matplotlib.transforms import ScaledTranslation

from shared.plotting import curve, figure, log_axis, name_series, style
from ssac.report.study_tables import at_target, groups
from ssac.study.frontier import upper_hull
from ssac.study.measures import MEASURES, Measure, measure
from ssac.study.plan import Plan
from ssac.study.tables import COSTS, ENDS, Tables
from ssac.study.words import BANDWIDTH, SETTING

PANELS_A_PAGE, ARROWS_APART_PT = 12, 3.5
# The files' names. Any other measure's figure goes by the measure's own.
STEMS = {
    "mean_symbols": "symbols",
    "mean_channel_uses": "channel_uses",
    "energy_per_correct_j": "energy",
    "mean_energy_j": "energy",
    "psnr_db": "psnr",
}
_DRAWN = ("accuracy", "psnr_db", "mean_symbols", "mean_channel_uses", "energy_per_correct_j")
_HOLLOW: dict[str, Any] = {"linestyle": "none", "markerfacecolor": "white"}


class Drawn(NamedTuple):
    """A figure's page, saved as `stem.pdf` and `stem.svg`. A `wide` one spans both columns."""

    stem: str
    caption: str
    wide: bool


def draw_all(folder: Path, tables: Tables) -> list[Drawn]:
    """Save every figure, the answer's first."""
    plan, quality = tables.plan, tables.quality
    results = tables.results[tables.results["seeds"] > 0]
    drawn: list[Drawn] = []
    save = partial(_save, folder, plan)

    def along(stem: str, caption: str, table: Any, column: str, shown: Measure) -> None:
        x = _x_axis(plan, table)
        draw = partial(_draw_along, tables, table, x, column, shown)
        by_panel = [axis for axis in plan.conditions if axis != x]
        drawn.extend(save(stem, caption, table, by_panel, "xy", draw))

    for cost in map(measure, COSTS) if len(tables.costs) and quality.name in results else ():
        caption = (
            f"{quality.words} against {cost.words.lower()}. Lines are frontiers, hollow marks are "
            "settings that a mix of others beats, and the grey line is the target."
        )
        draw = partial(_draw_frontiers, tables, cost)
        drawn += save(f"frontier_{STEMS[cost.name]}", caption, results, plan.conditions, "y", draw)
    for cost in map(measure, COSTS) if len(tables.costs) and plan.conditions else ():
        if tables.costs[COSTS[cost.name]].notna().any():
            caption = (
                f"{cost.words} at {at_target(tables)}. A hollow mark is an upper bound, and none "
                "is drawn where the target is not reached."
            )
            if np.isinf(tables.costs[COSTS[cost.name] + ENDS[-1]]).any():
                caption += " An arrow marks an interval with no upper end."
            along(f"cost_{STEMS[cost.name]}", caption, tables.costs, COSTS[cost.name], cost)
    for shown in map(measure, dict.fromkeys([quality.name, *_DRAWN, *plan.show])):
        plain = SETTING not in plan.axes and shown.name in results
        if plain and results[shown.name].notna().any():
            stem = STEMS.get(shown.name, shown.name) if shown.name in _DRAWN else _stem(shown, plan)
            along(stem, f"{shown.words}.", results, shown.name, shown)
    return drawn


def _stem(shown: Measure, plan: Plan) -> str:
    """A class's name need not be fit for a file's."""
    names = [name for name in (*plan.compare_at, *plan.show) if name not in MEASURES]
    return f"recall_{names.index(shown.name) + 1}" if shown.name in names else shown.name


def _save(
    folder: Path,
    plan: Plan,
    stem: str,
    caption: str,
    table: Any,
    by_panel: list[str],
    share: str,
    draw: Callable[[Axes, Any], None],
) -> Iterator[Drawn]:
    """With two axes of panels, the second makes the columns, if they fit."""
    panels = groups(table, by_panel)
    across = len({labels[-1] for labels, _ in panels}) if len(by_panel) > 1 else len(panels)
    columns = min(across if 1 < across <= 4 else 3, len(panels), PANELS_A_PAGE)
    most = min(PANELS_A_PAGE, 4 * columns)
    for page, first in enumerate(range(0, len(panels), most), 1):
        own, name = panels[first : first + most], f"{stem}-{page}" if first else stem
        paths = [folder / f"{name}.{kind}" for kind in ("pdf", "svg")]
        with figure(paths, columns, math.ceil(len(own) / columns), share) as axes:
            for panel, (labels, rows) in zip(axes, own, strict=False):
                draw(panel, rows)
                panel.set_title(plan.in_words(by_panel, labels))
            for unused in axes[len(own) :]:
                unused.set_visible(False)
            _finish(axes[: len(own)])
        yield Drawn(name, caption, columns > 1)


def _finish(panels: list[Axes]) -> None:
    """Label logarithmic axes, now that their range is known."""
    for panel, axis in itertools.product(panels, "xy"):
        if getattr(panel, f"get_{axis}scale")() == "log":
            log_axis(panel, axis)


def _x_axis(plan: Plan, table: Any) -> str | None:
    """The bandwidth ratio, or else the last numeric condition, or else the last of any kind."""
    varied = [axis for axis in plan.conditions if table[axis].nunique() > 1] or plan.conditions
    numeric = [axis for axis in varied if pandas.api.types.is_numeric_dtype(table[axis])]
    if not varied:
        return plan.compare
    return BANDWIDTH if BANDWIDTH in varied else (numeric or varied)[-1]


def _rivals(tables: Tables, rows: Any) -> Iterator[tuple[int, str, Any]]:
    """Each rival's number, name and rows. It has the same number in every figure."""
    axis = tables.plan.compare
    if axis is None:
        yield 0, "", rows
    else:
        for number, label in enumerate(tables.results[axis].unique().tolist()):
            yield number, tables.plan.in_words([axis], [label]), rows[rows[axis] == label]


def _spans_decades(values: Any) -> bool:
    return bool(values.max() > 10 * values.min() > 0)


def _draw_target(panel: Axes, rows: Any, quality: Measure) -> None:
    if rows["target"].nunique(dropna=False) == 1 and rows["target"].notna().all():
        level = quality.factor * rows["target"].iloc[0]
        panel.axhline(level, color="#777777", linewidth=0.6, zorder=1)


def _draw_frontiers(tables: Tables, cost: Measure, panel: Axes, rows: Any) -> None:
    quality = tables.quality
    for number, label, own in _rivals(tables, rows):
        x, look = cost.factor * own[cost.name].to_numpy(), style(number)
        y, low, high = (quality.factor * own[quality.name + end].to_numpy() for end in ENDS)
        name_series(panel, number, label)
        panel.vlines(x, low, high, color=look["color"], linewidth=0.5, alpha=0.6)
        panel.plot(x, y, **look | _HOLLOW)
        if hull := upper_hull(x.tolist(), y.tolist()):
            # A mix of two settings is a straight line, which a logarithmic axis bends.
            fine = np.interp(np.arange(20 * len(hull) - 19) / 20, range(len(hull)), x[hull])
            panel.plot(fine, np.interp(fine, x[hull], y[hull]), **look, markevery=20)
    _draw_target(panel, rows, quality)
    panel.set(xlabel=cost.title, ylabel=quality.title)
    if _spans_decades(rows[cost.name]):
        panel.set_xscale("log")
    else:
        panel.locator_params("x", nbins=4)
        panel.ticklabel_format(axis="x", useOffset=False)


def _draw_arrows(panel: Axes, x: Any, y: Any, color: str, aside_pt: float) -> None:
    """From each point up to the top, and a little aside, lest one rival's hide another's."""
    aside = ScaledTranslation(aside_pt / 72, 0, panel.figure.dpi_scale_trans)
    start, top = panel.transData + aside, panel.get_xaxis_transform() + aside
    arrow = {"arrowstyle": "<-", "color": color, "linewidth": 0.7, "shrinkB": 0}
    for place in zip(x, y, strict=True):
        panel.annotate("", place, (place[0], 1), start, top, arrow)


def _draw_along(
    tables: Tables,
    table: Any,
    axis: str | None,
    column: str,
    shown: Measure,
    panel: Axes,
    rows: Any,
) -> None:
    plan = tables.plan
    labels = table[axis].unique().tolist() if axis else [""]
    numeric = not any(isinstance(label, str) for label in labels)
    rivals = list(_rivals(tables, rows)) if axis != plan.compare else [(0, "", rows)]
    for number, name, own in rivals:
        own = own.sort_values(axis) if numeric else own
        x = own[axis].to_numpy() if axis else np.array([""] * len(own))
        if not numeric:  # side by side at each word
            shift = 0.5 * (number - (len(rivals) - 1) / 2) / len(rivals)
            x = np.array([labels.index(label) + shift for label in x.tolist()])
        y, low, high = (shown.factor * own[column + end].to_numpy() for end in ENDS)
        endless, look = np.isinf(high), style(number)
        curve(panel, number, name, x, y, [low, np.where(endless, y, high)], numeric and len(x) > 1)
        aside = ARROWS_APART_PT * (number - (len(rivals) - 1) / 2) * numeric
        _draw_arrows(panel, x[endless], y[endless], look["color"], aside)
        panel.margins(y=0.12 if endless.any() else None)
        bound = own.get(f"{column}_is_bound", pandas.Series(False, own.index)).to_numpy(bool)
        panel.plot(x[bound], y[bound], **look | _HOLLOW)
    if shown.name == tables.quality.name:
        _draw_target(panel, rows, shown)
    suffix = "" if column == shown.name else f"\nat {at_target(tables)}"
    panel.set(xlabel=plan.title(axis) if axis else "", ylabel=shown.title + suffix)
    if not shown.quality and _spans_decades(table[column]):
        panel.set_yscale("log")
    texts = [plan.spell(str(axis), label) for label in labels]
    if not numeric:
        slant: dict[str, Any] = {"rotation": 30, "ha": "right"} if len("".join(texts)) > 30 else {}
        panel.set_xticks(range(len(labels)), texts, **slant)
        panel.set_xlim(-0.5, len(labels) - 0.5)
    elif len(labels) <= 7 and all(np.diff(sorted(labels)) >= np.ptp(labels) / 9):
        panel.set_xticks(labels, texts)
