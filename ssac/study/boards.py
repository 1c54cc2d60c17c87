"""What a study takes from each run's summary: its nodes' batteries, and whether the model fits."""

from typing import Any

import pandas

from shared.config.schema.traffic import DAY_S


def node_table(summary: dict[str, Any]) -> Any:
    """A row for each node, by name. What a run did not record is NaN."""
    keys = ["frames", "lived_s", "battery_used", "projected_lifetime_s"]
    rows = {
        name: [*map(node.get, keys), node["energy_j"]["idle"], sum(node["energy_j"].values())]
        for name, node in summary["nodes"].items()
    }
    return pandas.DataFrame.from_dict(rows, "index", float, [*keys, "idle_j", "energy_j"])


def spread(nodes: Any, frames: Any) -> dict[str, Any]:
    """Each frame's part of its node's time, of its battery, and of the days that this part buys.

    Idle energy times the gap before a frame, so the luck of the triggers reaches the intervals.
    """
    own = nodes.loc[frames["node"]].set_axis(frames.index)
    time = (frames["idle_energy_j"] / own["idle_j"]).fillna(1 / own["frames"])
    energy = frames.filter(like="_energy_j").sum(axis=1) / own["energy_j"]
    days = own["battery_used"] * own["projected_lifetime_s"] / DAY_S
    return {
        "lived_s": time * own["lived_s"],
        "battery_used": (energy * own["battery_used"]).where(days.notna()),
        "battery_days": time * days,
    }


def describe_fit(summary: dict[str, Any]) -> str:
    """As in `yes: 11% of flash, 5% of RAM`, for the fullest of a run's boards."""
    parts = []
    for key, words in (("flash", "flash"), ("ram", "RAM")):
        shares = [
            memory[f"{key}_bytes"] / max(limit, 1)
            for memory in summary["memory"].values()
            if (limit := memory[f"{key}_limit_bytes"]) is not None
        ]
        parts += [f"{max(shares):.0%} of {words}"] if shares else []
    return f"yes: {', '.join(parts)}"
