"""Load a scenario from a file or a mapping, and explain what is wrong with a bad one."""

import argparse
import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from pydantic import ValidationError
from pydantic_core import ErrorDetails

import ssac_home
from shared.arguments import between
from shared.bundle import shipped_models
from shared.config.implied import forget_implied, pin_given
from shared.config.overrides import (
    among_options,
    assign,
    keys_of_kind,
    parse_assignment,
    sections,
    split_key,
)
from shared.config.schema.hardware import Battery
from shared.config.schema.links import Step
from shared.config.schema.network import Burst, Feedback
from shared.config.schema.node import NodeGroup
from shared.config.schema.scenario import Provenance, Scenario
from shared.config.schema.traffic import Triggers
from shared.config.yaml_file import line_of, read_yaml
from shared.errors import InputError, suggest
from shared.shipped import NAMED

SHIPPED = ssac_home.ROOT / "scenarios"
Changes = Iterable[tuple[str, Any]]

_WORD_KEYS = frozenset(
    {"kind", "replan", "reports", "capture", "device", "gaps", "at_end", "time_unit", "seen_images"}
    | {"order", "precision"}
)
_PLAIN_SECTIONS: dict[object, type[Any]] = {
    None: Scenario,
    "nodes": NodeGroup,
    "steps": Step,
    "interference": Burst,
    "feedback": Feedback,
    "triggers": Triggers,
    "battery": Battery,
    "provenance": Provenance,
}


def find_file(name: str | Path, shipped: Path = SHIPPED) -> Path:
    """`name` as a path, or else as a shipped file's name, with or without `.yaml`."""
    path = Path(name)
    if path.exists() and not path.is_dir():
        return path
    names = sorted(file.name for file in shipped.glob("*.yaml"))
    for candidate in (str(name), f"{name}.yaml"):
        if candidate in names:
            return shipped / candidate
    raise InputError(
        f"{name}: no such file, and none of that name is shipped. {suggest(path.name, names)}"
    )


def load_scenario(
    source: str | Path | Mapping[str, Any] | Scenario, changes: Changes = ()
) -> Scenario:
    """Paths in a file are relative to that file. All others are relative to the working folder."""
    text, label, folder = b"", "scenario", Path()
    document: Any = plain(source)
    if isinstance(source, str | Path):
        path = find_file(source)
        label, folder = str(source), path.parent
        document, text = read_yaml(path, label)
    if not isinstance(document, Mapping):
        raise InputError(f"{label}: expected keys such as 'duration_s:' and 'nodes:'.")
    document = tidy(document, folder)
    if isinstance(version := document.get("format_version"), int) and version > 1:
        raise InputError(
            f"{label} has format_version {version}, and this release reads 1. Upgrade."
        )
    forget_implied(document)
    for key, value in changes:
        if key.lower() in ("model", "data", "seen_images"):
            earlier = document.pop("provenance", None)
            if isinstance(earlier, dict) and earlier.get("default_data") == document.get("data"):
                document.pop("data", None)
        assign(document, key, tidy_change(key, value, Path()))
    document = tidy(document, Path())
    try:
        return pin_given(Scenario.model_validate(document))
    except ValidationError as error:
        raise InputError(_explain_all(error.errors(), document, label, text)) from None


def plain(value: Any) -> Any:
    """A copy in Python's own types, with no NumPy or pandas values and no `Scenario`."""
    if isinstance(value, Scenario):
        return value.model_dump(mode="json")
    if isinstance(value, Mapping):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    return value.tolist() if hasattr(value, "tolist") else value


def tidy(value: Any, folder: Path, key: str = "") -> Any:
    """A copy with keys and fixed words in lower case, and with paths made absolute."""
    if key in ("options", "versions"):
        return value
    if isinstance(value, Mapping):
        return {str(k).lower(): tidy(v, folder, str(k).lower()) for k, v in value.items()}
    if isinstance(value, list | tuple):
        return [tidy(item, folder, key) for item in value]
    if isinstance(value, str) and key in _WORD_KEYS:
        return value.lower()
    if type(value) in (int, float) and key in ("path", "model", "data"):
        value = str(value)  # a folder may be called 2024
    if isinstance(value, str | Path) and value and key in ("path", "model", "data"):
        named = {"path": (), "model": shipped_models(), "data": NAMED}[key]
        if value in named or "\0" in str(value):
            return value
        path = Path(value).expanduser() if str(value).startswith("~/") else Path(value)
        # The same from any working folder. Only the file system knows where `..` leads past a link.
        path = os.path.realpath(folder) / path
        return os.path.realpath(path) if ".." in path.parts else str(path)
    return value


def tidy_change(key: str, value: Any, folder: Path) -> Any:
    """`tidy` for the value of a dotted key."""
    parts = split_key(key)
    return tidy(plain(value), folder, "options" if among_options(parts) else parts[-1])


def _explain_all(
    errors: list[ErrorDetails], document: dict[str, Any], label: str, text: bytes
) -> str:
    # A misspelt key also leaves the right one missing, which needs no message of its own.
    misspelt = {error["loc"][:-1] for error in errors if error["type"] == "extra_forbidden"}
    errors = [e for e in errors if not (e["type"] == "missing" and e["loc"][:-1] in misspelt)]
    lines = []
    for error in errors[:10]:
        keys, kind = _locate(error, document)
        line = line_of(text, keys[:-1] if error["type"] == "missing" else keys) if text else None
        place = [f"{label}, line {line}" if line else label, ".".join(map(str, keys))]
        lines.append(": ".join([*filter(None, place), _explain(error, keys, kind)]))
    return "\n".join(dict.fromkeys(lines))


def _locate(error: ErrorDetails, document: Any) -> tuple[list[str | int], str | None]:
    """The error's keys, less the kinds that pydantic puts among them, and the innermost kind."""
    keys: list[str | int] = []
    kind, last = None, len(error["loc"]) - 1
    for place, part in enumerate(error["loc"]):
        present = range(len(document)) if isinstance(document, list) else document
        if isinstance(present, range | dict) and part in present:
            document = document[part]
        elif not (error["type"] == "missing" and place == last):
            kind = str(part)
            continue
        keys.append(part)
        kind = kind if place == last else None
    return keys, kind


def _explain(error: ErrorDetails, keys: list[str | int], kind: str | None) -> str:
    context, given = error.get("ctx", {}), error["input"]
    match error["type"]:
        case "extra_forbidden":
            parent = next((key for key in reversed(keys[:-1]) if isinstance(key, str)), None)
            known = keys_of_kind(kind) if kind else _PLAIN_SECTIONS[parent].model_fields
            kinded = {
                s: s.model_fields["kind"].default for s in sections() if "kind" in s.model_fields
            }
            near = {s.__module__ for s in kinded if kinded[s] == kind}  # where its fellows are
            owners = [s for s in kinded if keys[-1] in s.model_fields]
            owners.sort(key=lambda s: s.__module__ not in near)
            belongs = f" It belongs to kind '{kinded[owners[0]]}'." if owners else ""
            return f"unknown key.{belongs} {suggest(str(keys[-1]), sorted(known))}"
        case "missing":
            return "this is required."
        case "union_tag_invalid":
            kinds = context["expected_tags"].replace("'", "").split(", ")
            return f"unknown kind '{context['tag']}'. {suggest(context['tag'], kinds)}"
        case "union_tag_not_found":
            return "needs a 'kind', such as {kind: constant, snr_db: 0} for a link."
        case "value_error":
            return f"{context['error']}."
        case "model_type" | "model_attributes_type":
            return (
                f"expected keys and values, as in {{kind: ..., key: value}}, but got {given!r:.60}."
            )
    return f"{error['msg'].replace('Input should', 'should')}, but got {given!r:.60}."


def add_scenario_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("scenario", help="a YAML file, or a shipped one's name, such as fading_walk.yaml")
    add("--fast", action="store_true", help="run as fast as possible, not in real time")
    add("--seed", type=between(int, 0, 2**63 - 1), help="in place of the scenario's")
    add("--model", help="a shipped model (fashion, cifar10, stl10) or a bundle's folder")
    add("--data", help="fashion-sample, cifar10, stl10, fashion, or a folder of class folders")
    add("--set", action="append", default=[], metavar="KEY=VALUE", help="such as nodes.0.fps=5")


def scenario_from_arguments(arguments: argparse.Namespace) -> Scenario:
    options = [(key, getattr(arguments, key)) for key in ("seed", "model", "data")]
    changes = [
        *map(parse_assignment, arguments.set),
        *(pair for pair in options if pair[1] is not None),
    ]
    return load_scenario(arguments.scenario, changes)
