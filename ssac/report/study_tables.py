"""A study's tables as a reader sees them: in the report, in LaTeX and in the terminal."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

from ssac.study.frontier import CHEAPEST, TIED
from ssac.study.measures import Measure, measure
from ssac.study.tables import COSTS, ENDS, Row, Tables

_RESULTS = (
    "accuracy",
    "balanced_accuracy",
    "psnr_db",
    "mean_payload_bytes",
    "mean_symbols",
    "mean_channel_uses",
)
_RESULTS_ONLY = ("mean_energy_j", "papr_db")


class Entry(NamedTuple):
    """One cell of a table. The caption says what a `bold` one means."""

    text: str
    interval: str = ""
    bold: bool = False

    def __str__(self) -> str:
        return f"{self.text} {self.interval}".strip()


@dataclass(frozen=True)
class Sheet:
    """`name` is that of its files. The first `keys` columns say what a row is about.

    The first `conditions` of those say where it is compared.
    """

    name: str
    caption: str
    columns: list[str]
    rows: list[list[Entry]]
    keys: int
    conditions: int

    @cached_property
    def breaks(self) -> set[int]:
        """The rows at which a new condition starts."""
        starts = [row[: self.conditions] for row in self.rows]
        return {place for place in range(1, len(starts)) if starts[place] != starts[place - 1]}


def groups(table: Any, axes: list[str]) -> list[tuple[Any, Any]]:
    """The labels and the rows of each part of a table, in the study's order."""
    return list(table.groupby(axes, sort=False)) if axes else [((), table)]


def figure_text(value: float, sign: str = "", like: float | None = None) -> str:
    """To as many places as give `like`, or else the value itself, three digits."""
    size = abs(value if like is None else like)
    places = min(6, max(0, 2 - math.floor(math.log10(size)))) if 0 < size < math.inf else 1
    return "∞" if math.isinf(value) else f"{value:{sign}.{places}f}"


def level_text(quality: Measure, level: float) -> str:
    """As in `90%` or `25 dB`."""
    return f"{quality.factor * level:.4g}{'' if quality.unit == '%' else ' '}{quality.unit}".strip()


def lower_words(shown: Measure) -> str:
    """A measure's name within a sentence."""
    return shown.words if shown.words.isupper() else shown.words[0].lower() + shown.words[1:]


def at_target(tables: Tables) -> str:
    """The quality at which costs are compared, as in `90% accuracy`."""
    level = level_text(tables.quality, tables.plan.compare_at[tables.quality.name])
    return f"{level} {lower_words(tables.quality)}"


def _entry(
    row: Row, column: str, factor: float, like: float | None = None, sign: str = ""
) -> Entry:
    value, low, high = (factor * row.get(column + end, math.nan) for end in ENDS)
    if math.isnan(value):
        return Entry("-")
    # Three digits, or up to five if it takes that to tell the interval's ends apart.
    like = like or (
        max(abs(value) / 100, min(abs(value), 100 * (high - low))) if high > low else value
    )
    value_text, *ends = (figure_text(each, sign, like) for each in (value, low, high))
    return Entry(
        value_text, "" if math.isnan(low) or ends[0] == ends[1] else f"[{', '.join(ends)}]"
    )


def _measured(row: Row, shown: Measure) -> Entry:
    return _entry(row, shown.name, shown.factor, 10 if shown.unit in ("%", "dB") else None)


def _keys(tables: Tables, row: Row, axes: list[str]) -> list[Entry]:
    return [Entry(tables.plan.spell(axis, row[axis])) for axis in axes]


def _shown(tables: Tables, names: tuple[str, ...]) -> list[Measure]:
    """Those that some cell has. Balanced accuracy is left out where it is much like accuracy."""
    results, asked = tables.results, [tables.quality.name, *tables.plan.show]
    names = tuple(name for name in (asked[0], *names, *asked) if name in results)
    if "accuracy" in results and "balanced_accuracy" not in asked:
        apart = (results["accuracy"] - results["balanced_accuracy"]).abs().max() > 0.01
        names = tuple(name for name in names if name != "balanced_accuracy" or apart)
    return [measure(name) for name in dict.fromkeys(names) if results[name].notna().any()]


def _by_condition(tables: Tables, table: Any) -> tuple[list[str], list[Row]]:
    """The axes with the conditions first, and the rows in that order."""
    conditions = tables.plan.conditions
    axes = [*conditions, *(axis for axis in tables.plan.axes if axis not in conditions)]
    parts = groups(table, conditions) if len(table) else []
    return [a for a in axes if a in table], [r for _, p in parts for r in p.to_dict("records")]


def results_sheet(tables: Tables) -> Sheet:
    """A row for each cell."""
    quality, shown = tables.quality, _shown(tables, _RESULTS + _RESULTS_ONLY)
    axes, rows = _by_condition(tables, tables.results)
    if all(row.get("mean_payload_bytes", math.nan) >= 0 for row in rows if row["seeds"]):
        symbolic = {"mean_symbols", "mean_channel_uses"}.difference(tables.plan.show)
        shown = [each for each in shown if each.name not in symbolic]  # bytes say it better
    planned = len({point.seed for point in tables.plan.points})
    counted = bool(tables.results["seeds"].lt(planned).sum() > len(tables.plan.misfits))
    fitted = "model_fits" in tables.results
    entries = []
    for row in rows:
        target = row.get("target", math.nan)
        if not row.get(quality.name, math.nan) >= 0 or math.isnan(target):
            verdict = "-"
        elif row[quality.name] >= target - 1e-9:
            verdict = f"{level_text(quality, target)} met"
        else:
            near = row[f"{quality.name}_high"] >= target
            verdict = f"{level_text(quality, target)} {'within chance' if near else 'missed'}"
        entries.append(
            _keys(tables, row, axes)
            + [Entry(verdict, bold=verdict.endswith("met"))]
            + [_measured(row, each) for each in shown]
            + [Entry(fit if isinstance(fit := row.get("model_fits"), str) else "-")] * fitted
            + [Entry(f"{row['seeds']} of {planned}")] * counted
        )
    titles = [*map(tables.plan.title, axes), "Target", *(each.title for each in shown)]
    caption = "Means over all frames due, sent or not, with 95% intervals over images and seeds."
    return Sheet(
        "results",
        caption,
        titles + ["Model fits"] * fitted + ["Seeds"] * counted,
        entries,
        len(axes) + 1,
        len(tables.plan.conditions),
    )


def comparisons_sheet(tables: Tables) -> Sheet:
    """A row for each cell less its baseline."""
    shown = _shown(tables, (*_RESULTS, "mean_energy_j"))
    known = tables.comparisons.dropna(axis="columns", how="all")
    shown = [each for each in shown if f"{each.name}_difference" in known]
    axes, rows = _by_condition(tables, tables.comparisons)
    entries = []
    for row in rows:
        cells, signs = [], {}
        for each in shown:
            column = f"{each.name}_difference"
            value, low, high = (row[column + end] for end in ENDS)
            signs[each.name] = int(low > 0) - int(high < 0)
            like = 10 if each.unit == "%" else each.factor * max(abs(value), abs(low), abs(high))
            entry = _entry(row, column, each.factor, like, "+")
            cells.append(entry._replace(bold=bool(signs[each.name])))
        gain, saving = signs.get(tables.quality.name, 0), -signs["mean_channel_uses"]
        reading = ", ".join(
            filter(None, (["", "better", "worse"][gain], ["", "cheaper", "dearer"][saving]))
        )
        reading = f"{reading}: a trade" if gain * saving < 0 else reading or "within chance"
        baseline = Entry(tables.plan.spell(str(tables.plan.compare), row["baseline"]))
        entries.append([*_keys(tables, row, axes), baseline, Entry(reading), *cells])
    titles = [each.title.replace("(%)", "(points)") for each in shown]
    titles = [*map(tables.plan.title, axes), "Against", "Reading", *titles]
    caption = "Paired differences, with 95% intervals. Those in bold are beyond chance."
    return Sheet(
        "comparisons", caption, titles, entries, len(axes) + 2, len(tables.plan.conditions)
    )


def costs_sheet(tables: Tables) -> Sheet:
    """A row for each rival in each condition."""
    plan, quality = tables.plan, tables.quality
    axes, rows = _by_condition(tables, tables.costs)
    first = plan.in_words(axes[-1:], [rows[0][axis] for axis in axes[-1:]])
    firsts: dict[object, Row] = {}
    entries = []
    for row in rows:
        baseline = firsts.setdefault(tuple(row[axis] for axis in plan.conditions), row)
        cells = _keys(tables, row, axes)
        for cost, name in COSTS.items():
            bound, verdict = row[f"{name}_is_bound"], row[f"{name}_verdict"]
            price = _entry(row, name, measure(cost).factor)
            price = price._replace(text="≤ " * bound + price.text, bold=verdict in (CHEAPEST, TIED))
            ratio = _entry(row, f"{name}_ratio", 1)
            mark = "≤ " * bound + "≥ " * baseline[f"{name}_is_bound"]
            if ratio.text != "-":  # two bounds say nothing of their ratio
                ratio = Entry("-") if mark == "≤ ≥ " else ratio._replace(text=mark + ratio.text)
            cells += [Entry(verdict) if math.isnan(row[name]) else price, ratio]
        entries.append(
            [*cells, _entry(row, "best_quality", quality.factor, 10 * (quality.unit != ""))]
        )
    titles = [text for cost in COSTS for text in (measure(cost).title, f"Ratio to {first}")]
    best = f"Best {lower_words(quality)}{quality.title.removeprefix(quality.words)}"
    caption = (
        f"Cost at {at_target(tables)}, with paired 95% intervals. In bold are the cheapest, and "
        "any within chance of it."
    )
    if any(row[f"{name}_is_bound"] for row in rows for name in COSTS.values()):
        caption += " ≤ marks a cheapest setting that already exceeds the target."
    if any("∞" in entry.interval for row in entries for entry in row):
        caption += " ∞ means that the target may be out of reach."
    return Sheet(
        "costs",
        caption,
        [*map(plan.title, axes), *titles, best],
        entries,
        len(axes),
        len(tables.plan.conditions),
    )


def sheets(tables: Tables) -> list[Sheet]:
    """Every table that has rows, the answer's first."""
    costs = [costs_sheet(tables)] if len(tables.costs) else []
    pairs = [comparisons_sheet(tables)] if len(tables.comparisons) else []
    return [*costs, results_sheet(tables), *pairs]
