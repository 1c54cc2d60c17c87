"""A run's report in words: its leading figures, a row for each node, and the settings."""

from typing import Any, NamedTuple

from pydantic import BaseModel

from shared.config.schema.node import Node
from shared.config.schema.scenario import Scenario
from shared.records import verdict
from shared.records.tally import ENERGIES
from ssac.report.digest import Digest

MOST_GROUPS, MOST_LETTERS = 20, 240
COLUMNS = (
    *("target", "accuracy", "PSNR", "asked", "frames lost", "mean SNR", "distance"),
    *("all channel uses a sent frame", "energy a sent frame", "median latency"),
    *("ran flat at", "projected battery life"),
)
GROUP_COLUMNS = ("nodes", "frames", "scheme and policy", "radio", "link", "hardware")


class Cell(NamedTuple):
    """A figure, and what stands in small print below it."""

    figure: str
    detail: str = ""


def result_of(node: dict[str, Any], summary: dict[str, Any]) -> str:
    """`met`, `missed` or `not judged`. Part of a run meets no target."""
    if not summary["complete"] or node["target_met"] is None:
        return "not judged"
    return "met" if node["target_met"] else "missed"


def flat_at_s(node: Node, totals: dict[str, Any], digest: Digest) -> float | None:
    """When its battery ran flat, if it did. Earlier releases tell only by the frames."""
    if verdict.ran_flat(totals):
        return float(node.group.join_s + totals["lived_s"])
    flat_s = digest.span("flat_s", node.index)
    return flat_s[0] if flat_s else None


def energy_j(digest: Digest, place: int | slice) -> dict[str, float]:
    """The parts of a sent frame's energy. Empty if no frame was sent."""
    means = {part: digest.mean(column, place) for part, column in ENERGIES.items()}
    return {part: mean for part, mean in means.items() if mean is not None}


def figures(totals: dict[str, Any], digest: Digest, place: int | slice) -> dict[str, Cell]:
    """Those that a node, or all of them, has. Each goes by its heading."""
    cells = {}
    if totals.get("score") is not None and "nodes" in totals:  # a node has it beside its target
        ends = "{:.1%} to {:.1%}".format(*totals["score_interval"])
        cells[totals["target_measure"]] = Cell(f"{totals['score']:.1%}", ends)
    if interval := totals["accuracy_interval"]:
        cells["accuracy"] = Cell(f"{totals['accuracy']:.1%}", "{:.1%} to {:.1%}".format(*interval))
    if pictures := totals.get("picture_frames"):
        ssim = "" if totals["mean_ssim"] is None else f"SSIM {totals['mean_ssim']:.3f}"
        some = f"in {pictures / totals['frames']:.0%} of frames" * (pictures < totals["frames"])
        cells["PSNR"] = Cell(
            f"{totals['mean_psnr_db']:.2f} dB", ", ".join(filter(None, (ssim, some)))
        )
    if (uses := digest.mean("channel_uses", place)) is not None:
        payload = f"{digest.mean('symbols', place):,.1f} payload, CR {digest.mean('cr', place):.3f}"
        if (size := digest.mean("payload_bytes", place)) is not None:
            airtime = verdict.amount(digest.mean("airtime_s", place) or 0, "s")
            payload = f"{size:,.1f} bytes, {airtime} on air"
        spent = verdict.amount(sum(energy_j(digest, place).values()), "J")
        right_j = totals["energy_per_correct_j"]
        whose = (
            "as its share of a" if "requests" in totals else "a"
        )  # with fusion, others spend too
        per_right = f"{verdict.amount(right_j, 'J')} {whose} right answer" if right_j else ""
        if totals.get("silent"):  # such frames are work done, and cost far less
            working_j = verdict.amount(digest.mean("working_j", place) or 0, "J")
            payload += f"; {digest.mean('working_uses', place):,.1f} uses counting silent frames"
            per_right = f"{working_j} counting silent frames"
        cells["all channel uses a sent frame"] = Cell(f"{uses:,.1f}", payload)
        cells["energy a sent frame"] = Cell(spent, per_right)
    if events := totals.get("events"):
        payload = (
            f"{totals['mean_event_symbols']:,.1f} payload, {totals['mean_event_views']:.2f} views"
        )
        cells["events"] = Cell(f"{events:,}", f"{totals['unanswered_events']:,} unanswered")
        cells["all channel uses an event"] = Cell(
            f"{totals['mean_event_channel_uses']:,.1f}", payload
        )
    if "requests" in totals and totals["frames"]:
        heard = f"heard in {totals['delivered'] / totals['frames']:.0%} of events"
        cells["asked"] = Cell(f"{totals['requests']:,} times", heard)
    lost = totals["dropped"]
    worst = ("most " * (len(lost) > 1) + f"as {max(lost, key=lost.get)}") if lost else ""
    cells["frames lost"] = Cell(f"{sum(lost.values()):,} of {totals['frames']:,}", worst)
    if totals["latency_s"]["p50"] is not None:
        median, tail = (verdict.amount(totals["latency_s"][p], "s") for p in ("p50", "p99"))
        cells["median latency"] = Cell(median, f"99%: {tail}")
    return cells


def node_cells(node: Node, summary: dict[str, Any], digest: Digest) -> dict[str, Cell]:
    """A node's row of the table."""
    totals = summary["nodes"][node.name]
    words = verdict.node_verdict(totals) if summary["complete"] else "not judged"
    cells = {"target": Cell(*words.split(", ", 1)), **figures(totals, digest, node.index)}
    if sinr_db := digest.span("sinr_db", node.index):
        snr_db = digest.mean("mean_snr_db", node.index)
        cells["mean SNR"] = Cell(f"{snr_db:z.1f} dB", f"least SINR {sinr_db[0]:z.1f}")
    if distance_m := digest.span("distance_m", node.index):
        ends = dict.fromkeys(f"{end:,.{int(end < 10)}f}" for end in distance_m)
        cells["distance"] = Cell(f"{' to '.join(ends)} m")
    if (flat_s := flat_at_s(node, totals, digest)) is not None:
        cells["ran flat at"] = Cell(verdict.span(flat_s))
    elif totals.get("projected_lifetime_s"):
        life, _, interval = verdict.lifetime(totals).partition(" (")
        cells["projected battery life"] = Cell(life, interval.rstrip(")"))
    return cells


def node_facts(name: str, totals: dict[str, Any]) -> list[str]:
    """Why it missed, what its frames were lost to, and whose answers its timeline shows."""
    causes = "; ".join(totals.get("causes", {}).values())
    lost = ", ".join(f"{count:,} {cause}" for cause, count in totals["dropped"].items())
    facts = {
        f"Why {name} missed: {causes}.": causes,
        f"Lost frames: {lost}.": lost,
        "Right and wrong are the edge's answers to its scene's events.": "requests" in totals,
    }
    return [fact for fact, holds in facts.items() if holds]


def extent(scenario: Scenario, summary: dict[str, Any], digest: Digest) -> str:
    """How far the run got, and on what."""
    unit, size = verdict.time_unit(scenario.duration_s)
    time = f"{scenario.duration_s / size:,.6g} {unit}"
    if not summary["complete"]:
        time = f"The records reach {digest.reached_s / size:,.1f} {unit} of {time}"
    count = f"{scenario.node_count:,} node" + "s" * (scenario.node_count > 1)
    fusion = f"Fusion: {_words(scenario.fusion)}. " if scenario.fusion else ""
    bursts = f"Interference: {_words(scenario.interference)}. " if scenario.interference else ""
    return (
        f"{time}, with {count} and {digest.frames:,} frames. Medium: {_words(scenario.medium)}. "
        f"{fusion}{bursts}Model {summary['model']}, on {scenario.data}. Seed {scenario.seed}."
    )


def group_rows(scenario: Scenario) -> list[tuple[str, ...]]:
    """The settings of the first groups of nodes, under `GROUP_COLUMNS`."""
    rate = f", {scenario.symbol_rate_hz / 1e3:,.10g} kBd"
    return [
        (
            f"{group.count:,} of {group.name}" if group.count > 1 else group.name,
            _words(group.triggers) if group.triggers else f"{group.fps:g} a second",
            f"{_words(node.scheme)}, {_words(node.fusion or node.policy)}",
            _words(node.phy) + rate * (not node.phy.carries_bytes),
            _words(group.link),
            f"{_words(group.hardware)}, {group.charge_j:,.6g} J",
        )
        for node in [node for node in scenario.expand() if not node.member][:MOST_GROUPS]
        for group in [node.group]
    ]


def _words(value: Any) -> str:
    """A setting as text. A section gives its kind, and the keys that are not at their default."""
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(_words, value[:8]))}{', ...' * (len(value) > 8)}]"
    if not isinstance(value, BaseModel):
        return f"{value:,.10g}" if isinstance(value, float) else str(value)[:MOST_LETTERS]
    fields, kind = type(value).model_fields, getattr(value, "kind", "")
    keys = ", ".join(f"{k} {_words(v)}" for k, v in value if k != "kind" and v != fields[k].default)
    return f"{kind} ({keys})" if kind and keys else kind or keys
