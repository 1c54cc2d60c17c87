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
        void = f"{'no real rival' if plan.bounds else 'none'} reaches the target"
        found = _tally(tables, tables.costs, lead, claim, void)
    elif BANDWIDTH in plan.conditions and "standing" in measured:
        claim = f"the best {lower_words(tables.quality)} comes from"
        found = _tally(tables, measured, "At equal bandwidth", claim, "there is nothing to compare")
    else:
        found = _targets(tables, measured.to_dict("records"))
    if plan.bounds:
        found.lines.append(
            "A bound has an ideal part that its rivals lack and no real radio has, so it is not "
            "ranked."
        )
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
    wins = Counter(each.winners[0] for each in every if len(each.winners) == 1).most_common()
    shared = [each.winners for each in every if len(each.winners) > 1]
    of_all, clauses = f" of {len(every)} conditions", []
    if wins:
        parts = [f"{name} in {n}{of_all * (not place)}" for place, (name, n) in enumerate(wins[:3])]
        clauses.append(f"{claim} {_listed(parts)}")
    if rest := sum(count for _, count in wins[3:]):
        clauses.append(f"others lead in {rest}")
    if shared:
        names = _listed(dict.fromkeys(name for own in shared for name in own))
        clauses.append(
            f"the lead is not settled in {len(shared)}{of_all * (not wins)}, among {names}"
        )
    if blank := sum(not each.winners for each in every):
        clauses.append(f"in {blank}, {void}" if good else void)
    headline = (
        ". ".join([f"{lead}, {clauses[0]}", *(c[0].upper() + c[1:] for c in clauses[1:])]) + "."
    )
    lines = [f"{condition}: {each.sentence}" for condition, each in findings.items()]
    return Answer(headline, lines, good)


def _name(tables: Tables, row: Row) -> str:
    axes = [tables.plan.compare] if tables.plan.compare else []
    return tables.plan.in_words(axes, [row[axis] for axis in axes]) or "the scenario"


def _listed(names: Iterable[str]) -> str:
    *rest, last = list(names) or [""]
    return f"{', '.join(rest)} and {last}" if rest else last


def _cheapest(tables: Tables, rows: list[Row]) -> _Finding:
    plan = tables.plan

    def cost(row: Row) -> str:
        return "at most " * bool(row["channel_uses_is_bound"]) + figure_text(row["channel_uses"])

    def having(verdict: str) -> str:
        return _listed(_name(tables, row) for row in rows if row["channel_uses_verdict"] == verdict)

    priced = [row for row in rows if not math.isnan(row["channel_uses"])]
    bounds = "".join(
        f" {_name(tables, row)} would take {cost(row)}." for row in priced if plan.is_bound(row)
    )
    if not (priced := [row for row in priced if not plan.is_bound(row)]):
        return _Finding(
            f"no {'real ' * bool(bounds)}setting that was tried reaches the target.{bounds}"
        )
    best, *others = sorted(priced, key=lambda row: row["channel_uses"])
    leading = [r for r in rows if r is best or r["channel_uses_verdict"] in _DOUBTS]
    verb = "is cheapest, with" if len(leading) == 1 and others else "takes"
    sentence = f"{_name(tables, best)} {verb} {cost(best)} channel uses a frame"
    if against := _listed(f"{cost(row)} for {_name(tables, row)}" for row in others[:3]):
        sentence += f", against {against}"
    remarks = _DOUBTS | {frontier.NOT_REACHED: "short of the target"}
    for verdict, remark in remarks.items():
        whom = f" against {_name(tables, best)}" * (verdict == frontier.TIED)
        sentence += f". {remark.capitalize()}{whom}: {having(verdict)}" if having(verdict) else ""
    return _Finding(f"{sentence}.{bounds}", tuple(_name(tables, row) for row in leading))


def _best(tables: Tables, rows: list[Row]) -> _Finding:
    quality = tables.quality

    def level(row: Row) -> str:
        return level_text(quality, round(quality.factor * row[quality.name], 1) / quality.factor)

    scored = [row for row in rows if isinstance(row["standing"], str) and row[quality.name] >= 0]
    ranked = [row for row in scored if row["standing"] != frontier.BOUND]
    if len(scored) < 2 or not ranked:
        return _Finding("there is nothing to compare.")
    best, *others = sorted(ranked, key=lambda row: -row[quality.name])
    sentence = f"{_name(tables, best)} has {level(best)} {lower_words(quality)}."
    if others:
        sentence = (
            f"{_name(tables, best)} has the best {lower_words(quality)}, {level(best)} against "
            f"{level(others[0])} for {_name(tables, others[0])}."
        )
    if tied := _listed(_name(tables, row) for row in ranked if row["standing"] == "tied"):
        sentence += f" Too close to call against {_name(tables, best)}: {tied}."
    for row in filter(tables.plan.is_bound, scored):
        sentence += f" {_name(tables, row)} would have {level(row)}."
    return _Finding(sentence, tuple(_name(tables, r) for r in ranked if r["standing"] != "worse"))


def _targets(tables: Tables, rows: list[Row]) -> Answer:
    name = tables.quality.name
    judged = [row for row in rows if row["target"] > 0 and row.get(name, math.nan) >= 0]
    if not judged:
        return Answer(f"Cells with results: {len(rows):,}.", [], bool(rows))
    tried, met = Counter[str](), Counter[str]()
    for row in judged:
        tried[_name(tables, row)] += 1
        met[_name(tables, row)] += row[name] >= row["target"] - 1e-9
    headline = f"The target is met in {met.total():,} of {len(judged):,} cells."
    lines = [f"{rival} meets it in {met[rival]} of {tried[rival]}." for rival in tried]
    if len(judged) == len(tried):  # a cell for each rival
        missed = _listed(rival for rival in tried if not met[rival])
        lines = [f"It is missed by {missed}."] * bool(missed)
        headline += _longest_lived(tables, [row for row in judged if met[_name(tables, row)]])
    lines.append(
        "Costs here are not at equal quality: a rival may be dearer only because it is better. "
        "To rank them, give each as a variant with a grid of its own settings."
    )
    return Answer(headline, lines if len(tried) > 1 else [], bool(met.total()))


def _longest_lived(tables: Tables, rows: list[Row]) -> str:
    """Which of these a battery camera should take, if the study shows battery life."""
    life = "lifetime_days"
    rows = [row for row in rows if row[life] > 0 and not tables.plan.is_bound(row)]
    if life not in tables.plan.show or len(rows) < 2:
        return ""
    best, second, *_ = sorted(rows, key=lambda row: -row[life])
    clear = best[f"{life}_low"] > second[f"{life}_high"]
    return (
        f" Of those, {_name(tables, best)} has the longest battery life: {figure_text(best[life])} "
        f"days, against {figure_text(second[life])} for {_name(tables, second)}."
    ) + " Their intervals overlap." * (not clear)
