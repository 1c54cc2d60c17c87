"""A run's `report.html`: one file that needs no network."""

import csv
import io
import shutil
import tempfile
from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np
from plotly.offline import get_plotlyjs

from shared.config.scenario_file import load_scenario
from shared.config.schema.node import Node
from shared.config.schema.scenario import Scenario
from shared.records import folder as records
from shared.records import verdict
from shared.records.frames import FRAMES, mend_frames, read_frames
from shared.records.tally import Tally
from ssac.report import run_tables as tables
from ssac.report.digest import Digest
from ssac.report.gallery import Gallery
from ssac.report.pages import write_page

MOST_NAMED, MOST_BARS, MOST_CLASSES, MOST_SETTINGS_LETTERS = 8, 12, 20, 20_000


def write_report(folder: Path) -> Path:
    """Write the page from the folder's records, and return its path."""
    summary = records.read_summary(folder)
    scenario = load_scenario(folder / records.SCENARIO)
    with tempfile.TemporaryDirectory() as spare:
        source = _with_whole_rows(folder, Path(spare))
        gallery = Gallery(folder, scenario, _missed(summary)[:MOST_NAMED])
        digest = Digest(source, scenario, gallery)
        if digest.frames != summary["frames"]:
            summary = _recount(source, scenario, summary, digest.frames)
    by_name = {node.name: node for node in scenario.expand()}
    results = {name: tables.result_of(node, summary) for name, node in summary["nodes"].items()}
    missed = _missed(summary)
    nodes = [by_name[name] for name in dict.fromkeys([*missed, *by_name])]
    rows = [(n.name, results[n.name], tables.node_cells(n, summary, digest)) for n in nodes]
    settings = (folder / records.SCENARIO).read_text(encoding="utf-8", errors="replace")
    return write_page(
        folder,
        "run.html",
        title=folder.resolve().name,
        headline=verdict.headline(summary),
        good=summary["target_met"],
        extent=tables.extent(scenario, summary, digest),
        missed=missed[:MOST_NAMED],
        more_missed=len(missed[MOST_NAMED:]),
        unkept=bool(summary.get("picture_frames")) and not scenario.keep_pictures,
        reasons=verdict.reasons(summary),
        figures=tables.figures(summary, digest, slice(None)),
        columns=[name for name in tables.COLUMNS if any(name in cells for *_, cells in rows)],
        rows=rows,
        remarks=verdict.remarks(summary),
        group_columns=tables.GROUP_COLUMNS,
        groups=tables.group_rows(scenario),
        more_groups=len(scenario.nodes) > tables.MOST_GROUPS,
        settings=settings[:MOST_SETTINGS_LETTERS] + "..." * (len(settings) > MOST_SETTINGS_LETTERS),
        data=_timelines(scenario, summary, digest, nodes) | _charts(summary, digest),
        plotly=get_plotlyjs(),
    )


def _missed(summary: dict[str, Any]) -> list[str]:
    nodes = verdict.worst_first(summary)
    return [name for name, node in nodes if tables.result_of(node, summary) == "missed"]


def _with_whole_rows(folder: Path, spare: Path) -> Path:
    """The folder, unless its `frames.csv` ends within a row: then `spare`, with a mended copy."""
    if not (folder / FRAMES).is_file():
        return folder
    with (folder / FRAMES).open("rb") as file:
        header = file.readline()
        file.seek(max(0, file.seek(0, io.SEEK_END) - 2**16))
        rest = file.read().rpartition(b"\n")[2].decode(errors="replace")
    cells = len(next(csv.reader(rest.splitlines()), ()))
    if header.endswith(b"\n") and not 0 < cells <= header.count(b","):
        return folder
    shutil.copyfile(folder / FRAMES, spare / FRAMES)
    mend_frames(spare)
    return spare


def _recount(
    folder: Path, scenario: Scenario, summary: dict[str, Any], frames: int
) -> dict[str, Any]:
    """A summary of the rows that are there, in place of one that tells of others."""
    tally = Tally(scenario)
    for part in read_frames(folder):
        tally.add({name: part[name].to_numpy() for name in part})
    differs = f"{FRAMES} has {frames:,} frames, where the run counted {summary['frames']:,}"
    unfinished = records.UNFINISHED in summary["faults"]
    return summary | tally.summary(summary["faults"] + [differs] * (not unfinished))


def _timelines(
    scenario: Scenario, summary: dict[str, Any], digest: Digest, nodes: list[Node]
) -> dict[str, Any]:
    """What the page shows of the chosen node, for each of them."""
    gallery = digest.gallery.frames([node.name for node in nodes])
    unit, unit_s = verdict.time_unit(scenario.duration_s)

    def describe(node: Node, totals: dict[str, Any]) -> dict[str, Any]:
        in_db = bool(totals.get("target_psnr_db"))
        target = totals["target_psnr_db"] if in_db else 100 * totals["target_accuracy"]
        cr, symbols = (digest.mean(name, node.index) for name in ("cr", "symbols"))
        return {
            "name": node.name,
            "result": tables.result_of(totals, summary),
            "facts": tables.node_facts(node.name, totals),
            "in_db": in_db,
            "target": None if "score" in totals else target,  # a weighted one is no accuracy
            "cr_a_symbol": cr / symbols if cr and symbols and not node.phy.carries_bytes else None,
            "flat_s": tables.flat_at_s(node, totals, digest),
            "path": digest.path(node.index),
            "gallery": gallery[node.name],
            **digest.series(node.index),
        }

    reached = min(int(digest.reached_s // digest.bin_s) + 1, digest.bins)
    return {
        "nodes": [describe(node, summary["nodes"][node.name]) for node in nodes],
        "bins": digest.bins if summary["complete"] else reached,
        "bin_s": digest.bin_s,
        "unit": unit,
        "unit_s": unit_s,
        "bursts": [burst.model_dump() for burst in scenario.interference],
        "edge": scenario.edge_position_m,
    }


def _charts(summary: dict[str, Any], digest: Digest) -> dict[str, Any]:
    """What the page shows of the whole run."""
    used = np.flatnonzero(digest.latencies)
    spent = {name: tables.energy_j(digest, place) for place, name in enumerate(digest.names)}
    hungry = sorted(filter(spent.get, spent), key=lambda name: -sum(spent[name].values()))
    silent = [("silent", summary["silent"])] if summary.get("silent") else []
    errors: Counter[str] = Counter()
    for (label, answer), count in digest.confusion.items():
        errors.update(dict.fromkeys({label, answer} - {""}, count * ("" != answer != label)))
    classes = sorted(name for name, _ in errors.most_common(MOST_CLASSES))
    recall = [(name, 100 * share) for name, share in summary.get("recall", {}).items()]
    return {
        "latency": {
            "ms": (1e3 * digest.latency_sums_s[used] / digest.latencies[used]).tolist(),
            "percent": (100 * digest.latencies[used].cumsum() / digest.latencies.sum()).tolist(),
        },
        "energy": [(name, spent[name]) for name in hungry[:MOST_BARS]],
        "senders": len(hungry),
        "outcomes": [["delivered", summary["delivered"]], *silent, *summary["dropped"].items()],
        "recall": sorted(recall, key=lambda named: named[1])[:MOST_CLASSES],
        "confusion": {
            "classes": classes,
            "whole": len(errors) <= MOST_CLASSES,
            "counts": [[digest.confusion[a, b] for b in classes] for a in classes],
        },
    }
