"""Run or resume a study, and write its tables, figures and report."""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ssac.study.tables import Tables


def run_study(
    source: str | Path | Mapping[str, Any],
    out: Path,
    overrides: list[tuple[str, Any]],
    plugin_files: list[Path],
    workers: int | None = None,
    scheduler: str | None = None,
) -> "Tables":
    # Imported late, so that --help is quick and the workers start before pandas loads.
    from ssac.study.dispatch import claim, run_points
    from ssac.study.plan import expand, load_study

    expanded = expand(*load_study(source), overrides, plugin_files, {})
    claim(out, expanded.plan)
    run_points(expanded, out, plugin_files, workers, scheduler)

    from ssac.report.sweep_report import write_outputs
    from ssac.study.tables import build_tables

    tables = build_tables(out, expanded.plan)
    write_outputs(out, expanded.plan, tables)
    return tables
