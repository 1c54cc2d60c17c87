"""Run or resume a study, and write its tables, figures and report."""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ssac.study.plan import Plan
    from ssac.study.tables import Tables


def run_study(
    source: str | Path | Mapping[str, Any],
    out: Path,
    overrides: list[tuple[str, Any]],
    plugin_files: list[Path],
    workers: int | None = None,
    scheduler: str | None = None,
    command: str = "",
) -> "Tables":
    """`command` is what the report tells its reader to run, if points are missing."""
    # Imported late, so that --help is quick and the workers start before pandas loads.
    from ssac.study.dispatch import claim, run_points
    from ssac.study.plan import expand
    from ssac.study.study_file import load_study

    expanded = expand(*load_study(source), overrides, plugin_files, {})
    expanded.plan.command = command
    claim(out, expanded.plan)
    try:
        run_points(expanded, out, plugin_files, workers, scheduler)
    except KeyboardInterrupt:
        _sum_up(out, expanded.plan)
        raise
    return _sum_up(out, expanded.plan)


def _sum_up(out: Path, plan: "Plan") -> "Tables":
    from ssac.report.sweep_report import write_outputs
    from ssac.study.tables import build_tables

    tables = build_tables(out, plan)
    write_outputs(out, tables)
    return tables
