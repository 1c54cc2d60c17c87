"""Write the scenario reference and the JSON Schema for editors, from the schema's own classes."""

import json
from pathlib import Path
from typing import Any

from shared.arguments import command_parser
from shared.config.overrides import KINDED
from shared.config.schema.scenario import Scenario
from shared.errors import run_command

PAGE, SCHEMA = "scenario-reference.md", "scenario.schema.json"
_INTRODUCTION = f"""# Scenario reference

`make docs` generates this page. [Scenarios](scenarios.md) explains the format, and
[Models](models.md) gives the equations. For completion and checking in an editor, start a file with
`# yaml-language-server: $schema=PATH/TO/{SCHEMA}`.
"""
_TYPE_NAMES = {"integer": "whole number", "string": "text", "object": "mapping"}


def json_schema() -> dict[str, Any]:
    """pydantic's schema, widened to the short forms: a bare kind, and the usual kind left out."""
    schema = Scenario.model_json_schema()
    for section in (schema, *schema["$defs"].values()):
        for key, field in section.get("properties", {}).items():
            for union in (part for part in (field, *field.get("anyOf", ())) if "oneOf" in part):
                kinds = list(union.pop("discriminator")["mapping"])
                union["anyOf"] = union.pop("oneOf") + ([{"enum": kinds}] if key in KINDED else [])
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **schema}


def _sections_in(field: dict[str, Any]) -> list[str]:
    if "$ref" in field:
        return [field["$ref"].split("/")[-1]]
    parts = [*field.get("anyOf", ()), *([field["items"]] if "items" in field else ())]
    return [name for part in parts for name in _sections_in(part)]


def _type(key: str, field: dict[str, Any]) -> str:
    if _sections_in(field):
        return f"{'list of ' * ('items' in field)}[{key}](#{key})"
    if "anyOf" in field:
        return " or ".join(
            _type(key, part) for part in field["anyOf"] if part.get("type") != "null"
        )
    if "enum" in field or "const" in field:
        return ", ".join(f"`{value}`" for value in field.get("enum") or [field["const"]])
    return (
        "list" if field["type"] == "array" else str(_TYPE_NAMES.get(field["type"], field["type"]))
    )


def _default(section: dict[str, Any], key: str) -> str:
    value = section["properties"][key].get("default")
    if key in section.get("required", ()):
        return "required"
    if isinstance(value, dict):
        value = value.get("kind")
    return (
        ""
        if value in (None, "", [])
        else f"`{value:g}`"
        if isinstance(value, float)
        else f"`{value}`"
    )


def _table(section: dict[str, Any], keys: list[str]) -> list[str]:
    fields = section["properties"]
    rows = [
        f"| `{k}` | {_type(k, fields[k])} | {_default(section, k)} | {fields[k]['description']} |"
        for k in keys
    ]
    return ["| Key | Value | Default | Meaning |", "|---|---|---|---|", *rows, ""] if rows else []


def page() -> str:
    schema = json_schema()
    lines = [_INTRODUCTION, "## Top level", "", *_table(schema, list(schema["properties"]))]
    queue, done = list(schema["properties"].items()), set()
    for key, field in queue:
        if key in done or not (kinds := [schema["$defs"][name] for name in _sections_in(field)]):
            continue
        done.add(key)
        first = kinds[0]["properties"]
        common = [
            k
            for k in first
            if k != "kind" and all(kind["properties"].get(k) == first[k] for kind in kinds)
        ]
        lead = kinds[0]["description"] if len(kinds) == 1 else "Every kind takes:" * bool(common)
        lines += [f"## {key}", "", *([lead, ""] if lead else []), *_table(kinds[0], common)]
        for kind in kinds:
            queue += kind["properties"].items()
            if len(kinds) > 1:
                own = [k for k in kind["properties"] if k not in (*common, "kind")]
                title = f"### {key}: `{kind['properties']['kind']['const']}`"
                lines += [title, "", kind["description"], "", *_table(kind, own)]
    return "\n".join(lines)


def main() -> None:
    parser = command_parser("scenarios.reference", __doc__)
    parser.add_argument(
        "folder", type=Path, metavar="DIR", help=f"where to write {PAGE} and {SCHEMA}"
    )
    folder = parser.parse_args().folder
    (folder / PAGE).write_text(page(), encoding="utf-8")
    (folder / SCHEMA).write_text(json.dumps(json_schema(), indent=1) + "\n", encoding="utf-8")


if __name__ == "__main__":
    run_command(main)
