"""A sweep's CSV and LaTeX tables, its figures, and `report.html`."""

import base64
from pathlib import Path

from ssac.report import study_inputs
from ssac.report.latex import as_latex
from ssac.report.pages import write_page
from ssac.report.study_answer import answer
from ssac.report.study_figures import draw_all
from ssac.report.study_tables import sheets
from ssac.study.plan import NOT_RUN, read_plan
from ssac.study.tables import Tables, build_tables

# The outputs that the last report wrote, so that the next can take away those that it does not.
WRITTEN = ".outputs"


def write_report(folder: Path) -> Path:
    """Build everything again from the points that have run. Gives the report's path."""
    return write_outputs(folder, build_tables(folder, read_plan(folder)))


def write_outputs(folder: Path, tables: Tables) -> Path:
    """Write the tables, the figures and the report. Gives the report's path."""
    tables.write(folder)
    shown = sheets(tables)
    for sheet in shown:
        (folder / f"{sheet.name}.tex").write_text(as_latex(sheet), encoding="utf-8")
    drawn = draw_all(folder, tables) if tables.results["seeds"].any() else []
    names = [f"{page.stem}.{kind}" for page in drawn for kind in ("pdf", "svg")]
    _remove_stale(folder, names + [f"{sheet.name}.tex" for sheet in shown])
    found, plan = answer(tables), tables.plan
    return write_page(
        folder,
        "sweep.html",
        title=folder.resolve().name,
        headline=found.headline,
        good=found.good,
        lines=found.lines,
        plan=plan,
        seeds=len({point.seed for point in plan.points}),
        failed=[failure for failure in tables.failures if failure[1] != NOT_RUN],
        waiting=[point for point, cause in tables.failures if cause == NOT_RUN],
        sheets={sheet.name: sheet for sheet in shown},
        figures=[
            (page, base64.b64encode((folder / f"{page.stem}.svg").read_bytes()).decode())
            for page in drawn
        ],
        inputs=study_inputs.read_inputs(folder, tables),
        input_columns=study_inputs.COLUMNS,
    )


def _remove_stale(folder: Path, names: list[str]) -> None:
    """A figure for an earlier target must not pass for one of this report's."""
    listing = folder / WRITTEN
    earlier = set(listing.read_text(encoding="utf-8").split()) if listing.exists() else set()
    for path in folder.iterdir():
        if path.name in earlier.difference(names):
            path.unlink()
    listing.write_text("\n".join(names), encoding="utf-8")


def describe(tables: Tables) -> list[str]:
    """The leading table and the answer, as lines for a terminal."""
    sheet, found = sheets(tables)[0], answer(tables)
    # Only the first two measures keep their intervals, so that a row fits on a line.
    rows = [
        [str(entry) if place < sheet.keys + 2 else entry.text for place, entry in enumerate(row)]
        for row in sheet.rows
    ]
    widths = [max(map(len, column)) for column in zip(sheet.columns, *rows, strict=True)]
    table = ["  ".join(map(str.rjust, row, widths)) for row in (sheet.columns, *rows)]
    return ["", *table, "", *found.lines, found.headline]
