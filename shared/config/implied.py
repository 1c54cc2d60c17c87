"""Tell the values that a scenario's author gave from those that loading filled in.

A loaded or saved scenario spells out every setting. A later change of kind or of target must
replace what was only filled in, as it would in the original file. So in such a scenario a value
that loading would fill in anyway counts as not given, unless `pinned` lists it.
"""

from collections import defaultdict
from collections.abc import Iterator
from functools import cache
from typing import Any, get_args

from pydantic_core import to_jsonable_python

from shared.config.overrides import KINDED, sections
from shared.config.schema.links import ConstantLink
from shared.config.schema.methods import TARGETS
from shared.config.schema.phys import PhySpec
from shared.config.schema.scenario import Scenario


def forget_implied(document: dict[str, Any]) -> None:
    """Remove the filled-in values, in place, if this is a loaded or saved scenario."""
    pinned = document.get("pinned", [] if document.get("provenance") else None)
    if isinstance(pinned, list):
        kept = set(map(str, pinned))
        for place, section, key in list(_implied(document, document.get("policy"))):
            if place not in kept:
                del section[key]


def pin_given(scenario: Scenario) -> Scenario:
    """The scenario with `pinned` listing the given values that look filled in."""
    given = scenario.model_dump(mode="json", exclude_unset=True)
    places = [place for place, _, _ in _implied(given, scenario.policy.model_dump())]
    return scenario.model_copy(update={"pinned": places})


def _implied(document: dict[str, Any], policy: Any) -> Iterator[tuple[str, dict[str, Any], str]]:
    """The dotted key, section and key of each value that follows from a kind or from `policy`."""
    nodes = document["nodes"] if isinstance(document.get("nodes"), list) else []
    owners = [(f"nodes.{node.get('name')}.", node) for node in nodes if isinstance(node, dict)]
    for prefix, node in owners:
        phy, link = node.get("phy") or document.get("phy"), node.get("link")
        kind = phy.get("kind") if isinstance(phy, dict) else phy
        for key, value in _link_defaults(str(kind)).items():
            if isinstance(link, dict) and link.get(key) == value:
                yield f"{prefix}link.{key}", link, key
    for prefix, owner in [("", document), *owners]:
        for name in KINDED:
            if not isinstance(section := owner.get(name), dict):
                continue
            filled = _own_defaults().get(str(section.get("kind")), {})
            if prefix and name == "policy" and isinstance(policy, dict):
                filled = filled | {key: policy.get(key) for key in TARGETS}
            for key, value in filled.items():
                if key in section and section[key] == value:
                    yield f"{prefix}{name}.{key}", section, key


@cache
def _link_defaults(phy: str) -> dict[str, float]:
    """Under this kind of phy, a link's defaults for the keys that any kind has its own for."""
    kinds = get_args(get_args(PhySpec)[0])
    own = {kind.model_fields["kind"].default: kind.link_defaults for kind in kinds}
    usual = {key: ConstantLink.model_fields[key].default for keys in own.values() for key in keys}
    return usual | dict(own.get(phy, {}))


@cache
def _own_defaults() -> dict[str, dict[str, Any]]:
    """For each kind, its defaults for the keys whose default differs from kind to kind."""
    by_key: dict[str, dict[str, Any]] = defaultdict(dict)
    for fields in (s.model_fields for s in sections() if "kind" in s.model_fields):
        for key, field in fields.items():
            if key != "kind" and not field.is_required():
                by_key[key][fields["kind"].default] = to_jsonable_python(field.default)
    by_kind: dict[str, dict[str, Any]] = defaultdict(dict)
    for key, defaults in sorted(by_key.items()):
        if len(set(map(repr, defaults.values()))) > 1:
            for kind, default in defaults.items():
                by_kind[kind][key] = default
    return by_kind
