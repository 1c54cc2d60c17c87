"""The bandwidth ratio k/n: a budget of k payload symbols for an image of n values."""

import math
from dataclasses import replace
from typing import Any

from shared.config.scenario_file import load_scenario, plain
from shared.config.schema.methods import Fixed
from shared.config.schema.scenario import Scenario
from shared.errors import InputError
from shared.plugins import Plugins
from shared.schemes.catalogue import Schemes
from ssac.launch.preflight import Checked


def read_ratio(value: Any) -> float:
    """From a number, or from a fraction such as `1/12`."""
    top, slash, bottom = str(value).partition("/")
    try:
        ratio = float(top) / (float(bottom) if slash else 1)
    except (ValueError, ZeroDivisionError):
        ratio = math.nan
    if not 0 < ratio <= 1000:
        raise InputError(f"expected a bandwidth ratio such as 1/12 or 0.25, but got {value!r:.60}.")
    return ratio


def image_values(checked: Checked) -> int:
    """n: the pixels times the colours of an image as the model takes it."""
    manifest = checked.camera.workload.bundle.manifest
    return manifest.image_size**2 * manifest.image_channels


def keep_to(ratio: float, checked: Checked, plugins: Plugins) -> Scenario:
    """The scenario in which every node sends the most that fits the budget, and no more."""
    budget = round(ratio * image_values(checked))
    if not budget:
        raise InputError("the budget is 0 symbols. Give a larger ratio.")
    firsts = [node for node in checked.scenario.expand() if not node.member]
    for node in (node for node in firsts if not node.policy.is_only_a_target):
        raise InputError(
            f"a bandwidth ratio fixes each frame's length, so {node.key('policy')} can give only "
            "a target."
        )
    # A digital scheme offers whatever length it is asked for, and a learned code its own.
    asking = [replace(node, policy=Fixed(symbols=budget)) for node in firsts]
    schemes, document = Schemes(asking, checked.camera.model, plugins), plain(checked.scenario)
    for node, group in zip(firsts, document["nodes"], strict=True):
        lengths = schemes[node.index].lengths
        if lengths[0] > budget:
            raise InputError(f"the budget is {budget} symbols, and the shortest code {lengths[0]}.")
        target = node.policy.model_dump(mode="json", include=set(Fixed.model_fields))
        group["policy"] = target | {
            "kind": "fixed",
            "symbols": max(n for n in lengths if n <= budget),
        }
    return load_scenario(document)
