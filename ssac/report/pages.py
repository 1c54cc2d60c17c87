"""Render the HTML reports. Templates escape all text."""

from pathlib import Path
from typing import Any

import jinja2

REPORT = "report.html"


def write_page(folder: Path, template: str, **values: Any) -> Path:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent / "templates"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    partial = folder / f".{REPORT}.partial"
    try:
        partial.write_text(environment.get_template(template).render(values), encoding="utf-8")
        return partial.replace(folder / REPORT)
    finally:
        partial.unlink(missing_ok=True)
