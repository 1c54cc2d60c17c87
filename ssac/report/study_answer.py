"""What a study found, in a headline and a sentence for each condition."""

import math
from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

from ssac.report.study_tables import at_target, figure_text, groups, level_text, lower_words
from ssac.study import frontier
from ssac.study.plan import NOT_RUN
from ssac.study.tables import Row, Tables
from ssac.study.words import BANDWIDTH

# What an outcome other than "dearer" leaves unsettled.
_DOUBTS = {
    frontier.TIED: "too close to call",
    frontier.JUST_SHORT: "short of the target, but within chance of it",
    frontier.OVERSHOOTS: "dearer, but tried only above the target",
}


class Answer(NamedTuple):
    """`good` is whether every point ran and the question has an answer."""

    headline: str
    lines: list[str]
    good: bool


class _Finding(NamedTuple):
    """One condition's sentence, and the rivals that may be its best: one, if beyond chance."""

    sentence: str
    winners: tuple[str, ...] = ()


def answer(tables: Tables) -> Answer:
    """Rivals are ranked only at equal quality or at equal bandwidth."""
    plan, measured = tables.plan, tables.results[tables.results["seeds"] > 0]
    if len(tables.costs):
        lead, claim = f"At {at_target(tables)}", "the fewest channel uses are taken by"
        found = _tally(tables, tables.costs, lead, claim, "none reaches the target")
    elif BANDWIDTH in plan.conditions and "standing" in measured:
        claim = f"the best {lower_words(tables.quality)} comes from"
        found = _tally(tables, measured, "At equal bandwidth", claim, "there is nothing to compare")
    else:
        found = _targets(tables, measured.to_dict("records"))
    causes = Counter(cause == NOT_RUN for _, cause in tables.failures)
    gaps = [
        f"{causes[waiting]:,} of {len(plan.points):,} points {what}"
        for waiting, what in ((False, "failed"), (True, "not run"))
        if causes[waiting]
    ]
    if not gaps:
        return found
    return Answer(f"INCOMPLETE: {', and '.join(gaps)}.", [f"So far: {found[0]}", *found[1]], False)


def _tally(tables: Tables, table: object, lead: str, claim: str, void: str) -> Answer:
    plan, judge = tables.plan, _cheapest if table is tables.costs else _best
    findings = {
        plan.in_words(plan.conditions, labels): judge(tables, rows.to_dict("records"))
        for labels, rows in groups(table, plan.conditions)
    }
    every, good = list(findings.values()), any(each.winners for each in findings.values())
    if len(every) == 1:
        return Answer(f"{lead}, {every[0].sentence}", [], good)
    wins = Counter(each.winners for each in every if each.winners).most_common()
    parts = [
        f"{' or '.join(names)}{' (not settled)' * (len(names) > 1)} in {count}"
        + f" of {len(every)} conditions" * (not place)
        for place, (names, count) in enumerate(wins[:3])
    ]
    headline = f"{lead}, {claim} {_listed(parts)}."
    if rest := sum(count for _, count in wins[3:]):
        headline += f" Others lead in {rest}."
    if blank := sum(not each.winners for each in every):
        headline = f"{headline} In {blank}, {void}." if wins else f"{lead}, {void}."
    lines = [f"{condition}: {each.sentence}" for condition, each in findings.items()]
    return Answer(headline, lines, good)


def _name(tables: Tables, row: Row) -> str:
    axes = [tables.plan.compare] if tables.plan.compare else []
    return tables.plan.in_words(axes, [row[axis] for axis in axes]) or "the scenario"


def _listed(names: Iterable[str]) -> str:
    *rest, last = list(names) or [""]
    return f"{', '.join(rest)} and {last}" if rest else last


def _cheapest(tables: Tables, rows: list[Row]) -> _Finding:
    def cost(row: Row) -> str:
        return "at most " * bool(row["channel_uses_is_bound"]) + figure_text(row["channel_uses"])

    def having(verdict: str) -> str:
        return _listed(_name(tables, row) for row in rows if row["channel_uses_verdict"] == verdict)

    priced = [row for row in rows if not math.isnan(row["channel_uses"])]
    if not priced:
        return _Finding("no setting that was tried reaches the target.")
    best, *others = sorted(priced, key=lambda row: row["channel_uses"])
    leading = [r for r in rows if r is best or r["channel_uses_verdict"] in _DOUBTS]
    verb = "is cheapest, with" if len(leading) == 1 and others else "takes"
    sentence = f"{_name(tables, best)} {verb} {cost(best)} channel uses a frame"
    if against := _listed(f"{cost(row)} for {_name(tables, row)}" for row in others[:3]):
        sentence += f", against {against}"
    remarks = _DOUBTS | {frontier.NOT_REACHED: "short of the target"}
    for verdict, remark in remarks.items():
        sentence += f". {remark.capitalize()}: {having(verdict)}" if having(verdict) else ""
    return _Finding(f"{sentence}.", tuple(_name(tables, row) for row in leading))


def _best(tables: Tables, rows: list[Row]) -> _Finding:
    quality = tables.quality
    ranked = [row for row in rows if isinstance(row["standing"], str)]
    if len(ranked) < 2:
        return _Finding("there is nothing to compare.")
    best, second, *_ = sorted(ranked, key=lambda row: -row[quality.name])
    levels = [
        level_text(quality, round(quality.factor * r[quality.name], 1) / quality.factor)
        for r in (best, second)
    ]
    sentence = (
        f"{_name(tables, best)} has the best {lower_words(quality)}, {levels[0]} against "
        f"{levels[1]} for {_name(tables, second)}."
    )
    tied = _listed(_name(tables, row) for row in ranked if row["standing"] == "tied")
    leading = tuple(_name(tables, row) for row in ranked if row["standing"] != "worse")
    return _Finding(f"{sentence} Too close to call: {tied}." if tied else sentence, leading)


def _targets(tables: Tables, rows: list[Row]) -> Answer:
    name = tables.quality.name
    judged = [row for row in rows if row["target"] > 0 and row.get(name, math.nan) >= 0]
    if not judged:
        return Answer(f"Cells with results: {len(rows):,}.", [], bool(rows))
    tried, met = Counter[str](), Counter[str]()
    for row in judged:
        tried[_name(tables, row)] += 1
        met[_name(tables, row)] += row[name] >= row["target"] - 1e-9
    lines = [f"{rival} meets it in {met[rival]} of {tried[rival]}." for rival in tried]
    lines.append(
        "Costs here are not at equal quality: a rival may be dearer only because it is better. "
        "To rank them, give each as a variant with a grid of its own settings."
    )
    headline = f"The target is met in {met.total():,} of {len(judged):,} cells."
    return Answer(headline, lines if len(tried) > 1 else [], bool(met.total()))
