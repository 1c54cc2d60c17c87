"""Change one value of a scenario by its dotted key, as `--set` and sweeps do."""

import copy
import re
from functools import cache
from typing import Any

from shared.config.schema import scenario
from shared.config.schema.base import Section
from shared.config.schema.methods import inherited_targets
from shared.config.yaml_file import parse_yaml
from shared.errors import InputError, suggest

# Sections that may be written as a bare kind, and the kind of those that have a usual one.
KINDED = {
    "policy": "pssg",
    "phy": "analog",
    "medium": "dedicated",
    "estimate": "measured",
    "hardware": "npu",
    "edge": "cpu",
    "mobility": "static",
    "scheme": None,
    "fusion": "turns",
    "fading": None,
}


@cache
def sections() -> list[type[Section]]:
    """Every part of the scenario format."""
    found, queue = [], [Section]
    while queue:
        found.append(queue.pop(0))
        queue += found[-1].__subclasses__()
    package = scenario.__package__ or ""
    return [section for section in dict.fromkeys(found) if section.__module__.startswith(package)]


def keys_of_kind(kind: object) -> set[str]:
    kind = str(kind).strip().lower()
    matching = (
        s for s in sections() if "kind" in s.model_fields and s.model_fields["kind"].default == kind
    )
    return {key for section in matching for key in section.model_fields}


def parse_assignment(text: str) -> tuple[str, Any]:
    key, equals, value = text.partition("=")
    if not equals or not key.strip():
        raise InputError(f"--set {text}: expected KEY=VALUE, such as policy.target_accuracy=0.92.")
    return key.strip(), parse_yaml(value, f"--set {key}")


def split_key(key: str) -> list[str]:
    """A dotted key's parts in lower case, but for a node's name and a plugin's options."""
    parts: list[str] = []
    for part in re.sub(r"\[([^]]*)]", r".\1", key).split("."):
        parts.append(part if parts == ["nodes"] or among_options(parts) else part.lower())
    return parts


def among_options(parts: list[str]) -> bool:
    """Whether a key leads into a plugin's options, where the format's words mean nothing."""
    return "options" in parts[2 if parts[:1] == ["nodes"] else 0 :]


def assign(document: dict[str, Any], key: str, value: Any) -> None:
    """Set `key`, such as `nodes.0.fps`, `nodes.gate.fps` or `nodes.*.fps`, in place."""
    try:
        _assign(document, split_key(key), value)
    except InputError as error:
        raise InputError(f"{key}: {error}") from None


def _assign(parent: Any, parts: list[str], value: Any) -> None:
    if not isinstance(parent, dict | list):
        raise InputError(f"'{parts[0]}' cannot be set, because {parent!r} has no keys.")
    places: list[Any] = _places(parent, parts[0]) if isinstance(parent, list) else [parts[0]]
    for place in places:
        old = parent[place] if isinstance(parent, list) else parent.get(place)
        if place in KINDED and isinstance(old, str):
            old = {"kind": old}
        if len(parts) > 1:
            # YAML aliases share one object between nodes, and only this one is to change.
            new = {} if old is None else copy.copy(old)
            _assign(new, parts[1:], value)
        elif place == "kind":
            _drop_foreign_keys(parent, value)
            new = value
        elif place in KINDED and isinstance(old, dict) and isinstance(value, str):
            new = dict(old)
            _assign(new, ["kind"], value)
        elif place == "policy" and isinstance(old, dict) and isinstance(value, dict):
            new = {key: old[key] for key in inherited_targets(value) if key in old} | value
        else:
            new = copy.deepcopy(value)
        parent[place] = new


def _drop_foreign_keys(section: Any, kind: Any) -> None:
    """On a change of kind, keep what the new kind also has, and any misspelling to report."""
    old_kinds = [section["kind"]] if "kind" in section else [k for k in KINDED.values() if k]
    for key in set().union(*map(keys_of_kind, old_kinds)) - keys_of_kind(kind):
        section.pop(key, None)


def _places(items: list[Any], selector: str) -> list[Any]:
    names = [
        str(item.get("name")) if isinstance(item, dict) and "name" in item else None
        for item in items
    ]
    if selector == "*":
        return list(range(len(items)))
    if selector in names:
        return [names.index(selector)]
    if selector.isdecimal() and int(selector) < len(items):
        return [int(selector)]
    choices = [name or str(index) for index, name in enumerate(names)]
    raise InputError(f"there is no entry '{selector}'. {suggest(selector, [*choices, '*'])}")
