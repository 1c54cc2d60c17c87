"""A run's `report.html`: one file that needs no network."""

import base64
import io
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image
from plotly.offline import get_plotlyjs

from shared.config.scenario_file import load_scenario
from shared.config.schema.scenario import Scenario
from shared.data.workload import open_workload
from shared.errors import InputError
from shared.records import folder as records
from shared.records import verdict
from ssac.report.digest import LATENCY_EDGES_S, Digest
from ssac.report.pages import write_page

MOST_BARS = 20


def write_report(folder: Path) -> Path:
    summary = records.read_summary(folder)
    scenario = load_scenario(folder / records.SCENARIO)
    digest = Digest(folder, scenario)
    crowded = len(digest.names) > verdict.MOST_NODES
    nodes = verdict.worst_first(summary) if crowded else list(summary["nodes"].items())
    return write_page(
        folder,
        "run.html",
        title=folder.resolve().name,
        scenario=scenario,
        summary=summary,
        headline=verdict.headline(summary),
        good=summary["target_met"],
        remarks=verdict.remarks(summary),
        columns=[*verdict.COLUMNS, "median latency", "energy per right answer", "lifetime"],
        rows=[(*verdict.table_row(name, node), *_costs(node)) for name, node in nodes],
        total=(*verdict.table_row("all nodes", summary), *_costs(summary)),
        data=_chart_data(scenario, summary, digest, [name for name, _ in nodes]),
        mistakes=_mistakes(scenario, digest),
        plotly=get_plotlyjs(),
    )


def _costs(totals: dict[str, Any]) -> tuple[str, str, str]:
    latency_s, energy_j = totals["latency_s"]["p50"], totals["energy_per_correct_j"]
    return (
        "-" if latency_s is None else verdict.amount(latency_s, "s"),
        "-" if energy_j is None else verdict.amount(energy_j, "J"),
        verdict.lifetime(totals),
    )


def _chart_data(
    scenario: Scenario, summary: dict[str, Any], digest: Digest, order: list[str]
) -> dict[str, Any]:
    place = {name: index for index, name in enumerate(digest.names)}
    nodes = summary["nodes"]
    used = np.flatnonzero(digest.latencies)
    active = [name for name in order if nodes[name]["frames"]]
    hungry = sorted(active, key=lambda n: -sum(nodes[n]["energy_j"].values()) / nodes[n]["frames"])[
        :MOST_BARS
    ]
    silent = [("silent", summary["silent"])] if summary.get("silent") else []
    classes = sorted({name for pair in digest.confusion for name in pair})
    return {
        "nodes": [
            {
                "name": name,
                "target": nodes[name].get("target_psnr_db") or 100 * nodes[name]["target_accuracy"],
                "in_db": bool(nodes[name].get("target_psnr_db")),
                **digest.series(place[name]),
            }
            for name in order
        ],
        "bin_s": digest.bin_s,
        "edge": scenario.edge_position_m,
        "latency": {
            "ms": (1e3 * LATENCY_EDGES_S[used + 1]).tolist(),
            "percent": (
                100 * digest.latencies[used].cumsum() / max(1, digest.latencies.sum())
            ).tolist(),
        },
        "energy": {
            "names": hungry,
            "parts": {
                part: [
                    1e3 * nodes[name]["energy_j"][part] / nodes[name]["frames"] for name in hungry
                ]
                for part in summary["energy_j"]
            },
        },
        "outcomes": [["delivered", summary["delivered"]], *silent, *summary["dropped"].items()],
        "confusion": {
            "classes": classes,
            "counts": [[digest.confusion[a, b] for b in classes] for a in classes],
        },
    }


def _mistakes(scenario: Scenario, digest: Digest) -> list[tuple[Any, str | None]]:
    """Some wrong answers, each with its image as the model saw it, if the images still exist."""
    pictures = {}
    try:
        workload = open_workload(scenario)
        for index, name in enumerate(workload.names):
            if name in digest.mistakes:
                file = io.BytesIO()
                Image.fromarray(workload.pixels(index).squeeze()).save(file, "PNG")
                pictures[name] = base64.b64encode(file.getvalue()).decode()
    except InputError:
        pass
    return [(row, pictures.get(name)) for name, row in digest.mistakes.items()]
