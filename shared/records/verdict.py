"""A run's summary in words, for the terminal and the report."""

from pathlib import Path
from typing import Any

from shared.errors import printable
from shared.memory import size_text
from shared.records.causes import budget_of, explain_events, score_of
from shared.statistics import describe_classes

MOST_NODES = 12
COLUMNS = (
    "node",
    "frames",
    "lost",
    "accuracy",
    "95% interval",
    "symbols",
    "CR",
    "all uses",
    "target",
)


def node_verdict(node: dict[str, Any]) -> str:
    if not node["frames"]:
        return "no frames"
    if target_db := node.get("target_psnr_db"):
        found = f", with {node['mean_psnr_db']:.2f}" if node["picture_frames"] else ""
        return f"{target_db:g} dB {'met' if node['target_met'] else 'missed'}{found}"
    target, (score, interval) = f"{100 * node['target_accuracy']:g}%", score_of(node)
    if score is None:
        return f"no frames for the {node['target_measure']}"
    found = f", with {score:.1%} {node['target_measure']}" if "score" in node else ""
    if node["target_met"]:
        return f"{target} met{found}"
    near = interval[1] >= node["target_accuracy"]
    return f"{target} missed{found}" + (", within sampling error" if near else "")


def headline(summary: dict[str, Any]) -> str:
    if not summary["complete"]:
        return f"INCOMPLETE: {'; '.join(summary['faults'])}."
    nodes = [node for node in summary["nodes"].values() if node["target_met"] is not None]
    if not nodes:
        return "No frame counted for the target." if summary["frames"] else "No frame was due."
    missed = [node for node in nodes if not node["target_met"]]
    if "events" in summary:  # all of a scene's nodes have its answers
        nodes, missed = nodes[:1], sorted(missed, key=lambda node: node["accuracy"])[:1]
    if not missed:
        met = "Target met by every node" if len(nodes) > 1 else "Target met"
        return f"{met}{_reservation(summary)}."
    near = all(node_verdict(node).endswith("error") for node in missed)
    count = f" by {len(missed):,} of {len(nodes):,} nodes" if len(nodes) > 1 else ""
    return f"Target missed{count}" + (", within sampling error." if near else ".")


def _reservation(summary: dict[str, Any]) -> str:
    """What keeps a met target from meaning much. Earlier releases did not record it."""
    recall = summary.get("recall", {})
    if len(recall) < 2 or not summary["target_accuracy"]:
        return ""
    doubts, weakest = [], min(recall, key=recall.get)
    guess = summary["commonest_class_accuracy"]
    if guess >= summary["target_accuracy"] and "score" not in summary:
        doubts.append(f"always guessing {summary['commonest_class']} would score {guess:.1%}")
    if recall[weakest] < 0.5:
        doubts.append(f"the recall of {weakest} is {recall[weakest]:.0%}")
    return f", but {', and '.join(doubts)}" if doubts else ""


def reasons(summary: dict[str, Any]) -> list[str]:
    """Each cause of a miss once, for the node that is furthest below its target."""
    if summary.get("events") and summary["complete"] and not summary["target_met"]:
        return [f"Why events missed the target: {explain_events(summary)}."]
    found: dict[str, list[tuple[str, str]]] = {}
    for name, node in worst_first(summary):
        for cause, clause in node.get("causes", {}).items():
            found.setdefault(cause, []).append((name, clause))
    return [
        f"Why {name} missed: {clause}." + (f" Likewise {len(rest):,} more." if rest else "")
        for (name, clause), *rest in found.values()
    ]


def table_row(name: str, totals: dict[str, Any], in_bytes: bool = False) -> tuple[str, ...]:
    """Under `COLUMNS`. A packet radio's symbols are no share of a code, so bytes replace CR."""
    if not totals["frames"]:
        return (name, "0", *["-"] * (len(COLUMNS) - 2))
    interval, size = totals["accuracy_interval"], totals.get("mean_payload_bytes")
    return (
        name,
        f"{totals['frames']:,}",
        f"{sum(totals['dropped'].values()):,}",
        f"{totals['accuracy']:.1%}" if interval else "-",
        "{:.1%} to {:.1%}".format(*interval) if interval else "-",
        f"{totals['mean_symbols']:,.1f}",
        ("-" if size is None else mean_bytes(size)) if in_bytes else f"{totals['mean_cr']:.3f}",
        f"{totals['mean_channel_uses']:,.1f}",
        "" if "nodes" in totals else node_verdict(totals),
    )


def mean_bytes(size: float) -> str:
    """A node that is mostly silent sends far less than a byte a frame, and yet not nothing."""
    return f"{size:.2g}" if size < 0.1 else f"{size:,.1f}"


def amount(value: float, unit: str) -> str:
    return f"{value:,.2f} {unit}" if value >= 0.9995 else f"{1e3 * value:.3g} m{unit}"


def time_unit(seconds: float) -> tuple[str, int]:
    """The unit that suits so long a time, and its seconds."""
    return next((u for u in (("days", 86_400), ("h", 3600)) if seconds >= 2 * u[1]), ("s", 1))


def span(seconds: float) -> str:
    """As in `12.1 s` or `3.5 days`."""
    unit, size = time_unit(seconds)
    return f"{seconds / size:,.1f} {unit}"


def lifetime(node: dict[str, Any]) -> str:
    """As in `412.3 days (405.0 to 419.8)`. Earlier releases recorded no interval."""
    if (seconds := node.get("projected_lifetime_s")) is None:
        return "-"
    _, size = time_unit(seconds)
    ends = " to ".join(f"{end / size:,.1f}" for end in node.get("lifetime_interval_s") or ())
    return span(seconds) + f" ({ends})" * bool(ends)


def ran_flat(node: dict[str, Any]) -> bool:
    """Whether its `lived_s` is how long its battery lasted. Earlier releases did not record it."""
    return bool(node.get("battery_used", 0) > 1 - 1e-9 and node["lived_s"] is not None)


def _hardware(summary: dict[str, Any]) -> list[str]:
    """The life of the batteries, and how full the fullest board is."""
    nodes, lines = summary["nodes"].items(), []
    if flat := sorted((node["lived_s"], name) for name, node in nodes if ran_flat(node)):
        later = f", and {len(flat) - 1:,} more did later" * (len(flat) > 1)
        lines.append(f"The battery of {flat[0][1]} ran flat after {span(flat[0][0])}{later}.")
    lives = ((node.get("projected_lifetime_s"), name) for name, node in nodes if not ran_flat(node))
    if names := [name for _, name in sorted(life for life in lives if life[0])]:
        least, middle = (lifetime(summary["nodes"][n]) for n in (names[0], names[len(names) // 2]))
        others = f" for {names[0]}, the shortest, and {middle} for the median node"
        least += others if middle != least else f" for {names[0]}" * bool(flat)
        lines.append(f"Projected battery life, by the hardware's figures (95% interval): {least}.")
    for name, memory in list(summary.get("memory", {}).items())[:MOST_NODES]:
        parts = " and ".join(
            f"{size_text(memory[f'{key}_bytes'])} of {size_text(limit)} {words}"
            for key, words in (("flash", "flash"), ("ram", "RAM"))
            if (limit := memory[f"{key}_limit_bytes"]) is not None
        )
        lines.append(f"The model fits {name}: {parts}.")
    return lines


def _costs(summary: dict[str, Any]) -> list[str]:
    """A dead node's frames cost nothing, and are left out lest they lower the means."""
    dead = sum(summary["dropped"].get(cause, 0) for cause in ("battery", "failed"))
    lines, frames = [], max(summary["frames"] - dead, 1)
    if summary["delivered"]:
        energy, latency = summary["energy_j"], summary["latency_s"]
        per_frame = ", ".join(f"{amount(energy[part] / frames, 'J')} {part}" for part in energy)
        lines.append(f"Energy a frame{' of a working node' * bool(dead)}: {per_frame}.")
        median, tail = (amount(latency[name], "s") for name in ("p50", "p99"))
        lines.append(f"Latency: median {median}, 99th percentile {tail}.")
    if (size := summary.get("mean_payload_bytes")) is not None:
        airtime = amount(summary["airtime_s"] / frames, "s")
        lines.append(f"A frame: {mean_bytes(size)} bytes of payload, and {airtime} on air.")
    return lines


def remarks(summary: dict[str, Any]) -> list[str]:
    """What else a reader should know, beside the table, the costs and the `reasons`."""
    lines = _hardware(summary)
    if events := summary.get("events"):
        lines.append(
            f"{events:,} events: {summary['event_accuracy']:.1%} right, and "
            f"{summary['unanswered_events']:,} unanswered. An event took "
            f"{summary['mean_event_channel_uses']:,.1f} channel uses in all, with "
            f"{summary['mean_event_symbols']:,.1f} of payload, {summary['mean_event_views']:.2f} "
            f"views and {summary['mean_event_requests']:.2f} requests. A node's accuracy is that "
            "of its scene's events."
        )
    if pictures := summary.get("picture_frames"):
        ssim = "" if summary["mean_ssim"] is None else f", SSIM {summary['mean_ssim']:.3f}"
        lines.append(
            f"Pictures: PSNR {summary['mean_psnr_db']:.2f} dB{ssim}, over {pictures:,} frames. "
            "A lost one scores as plain grey."
        )
    default = " or ".join(summary.get("silence", ()))
    if silent := summary.get("silent"):
        meaning = f", and the edge takes them for {default}" * bool(default)
        meaning += ", since the edge did not ask for them" * bool(events)
        lines.append(f"{silent:,} frames ({silent / summary['frames']:.1%}) were silent{meaning}.")
    if summary.get("score") is not None:
        low, high = summary["score_interval"]
        lines.append(
            f"Over all nodes, the {summary['target_measure']} is {summary['score']:.1%} "
            f"(95% interval {low:.1%} to {high:.1%})."
        )
    if summary["dropped"]:
        causes = ", ".join(f"{count:,} {cause}" for cause, count in summary["dropped"].items())
        fate = "look like silence" if default else "count as wrong"
        lines.append(f"Lost frames {'are left out of their events' if events else fate}: {causes}.")
    lines += [f"The limit behind {limit}" for limit in summary.get("radio_limits", ())]
    if "backlog" in summary["dropped"]:
        lines.append("Backlog is frames for which the run had no airtime left: an overload.")
    if outside := summary["frames_outside_calibration"]:
        lines.append(f"{outside:,} frames met an SNR outside the calibrated -25 to 25 dB.")
    if capped := summary.get("frames_cut_by_budget"):
        lines.append(f"{budget_of(summary).capitalize()} cut {capped:,} frames short.")
    if summary.get("recall"):
        lines += describe_classes(summary).split("\n")
    if rejected := summary["rejected_messages"]:
        lines.append(f"{rejected:,} malformed or unexpected messages were rejected.")
    images = summary["distinct_images"]
    groups = summary.get("image_groups", images)
    related = f", in {groups:,} groups of related ones, which intervals count" * (groups < images)
    return [
        *lines,
        f"Distinct {'events' if events else 'images'}: {images:,}{related}.",
        *summary["notes"],
    ]


def worst_first(summary: dict[str, Any]) -> list[tuple[str, dict[str, Any]]]:
    def surplus(node: dict[str, Any]) -> float:
        if target_db := node.get("target_psnr_db"):
            return float((node["mean_psnr_db"] or 0) / target_db - 1)
        return float((score_of(node)[0] or 0) - node["target_accuracy"])

    return sorted(summary["nodes"].items(), key=lambda named: surplus(named[1]))


def describe(summary: dict[str, Any], folder: Path) -> str:
    crowded = len(summary["nodes"]) > MOST_NODES
    nodes = worst_first(summary)[:MOST_NODES] if crowded else list(summary["nodes"].items())
    in_bytes = summary.get("mean_payload_bytes") is not None
    rows = [tuple("bytes" if in_bytes and name == "CR" else name for name in COLUMNS)]
    rows += [table_row(name, own, in_bytes) for name, own in [*nodes, ("all nodes", summary)]]
    if not summary["complete"]:  # part of a run meets no target
        rows = [(*row[:-1], "") for row in rows]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    aligns = ["<", *">" * (len(COLUMNS) - 2), "<"]
    table = [
        "  ".join(
            f"{cell:{align}{width}}" for cell, align, width in zip(row, aligns, widths, strict=True)
        ).rstrip()
        for row in rows
    ]
    more = (
        [f"The table shows the {MOST_NODES} nodes furthest below their target."] if crowded else []
    )
    more.append(
        f"Symbols{', CR' * (not in_bytes)} and uses are means over all frames due, sent or not."
    )
    more += [*_costs(summary), *remarks(summary), *reasons(summary)]
    lines = ["", *table, "", *more, headline(summary), f"Records: {folder}"]
    return "\n".join(map(printable, lines))
