"""Every number of a scenario, at its extremes, gives a clear refusal or a finite run."""

import json

import numpy as np
import pytest

from shared.config.scenario_file import SHIPPED, load_scenario
from shared.config.schema.base import HUGE, TINY
from shared.errors import InputError
from tests.helpers import one_node, simulate

RADIO = {"link": {"kind": "radio", "shadowing_db": 4, "fading": "rician"}, "mobility": "static"}
WANDER = {"kind": "random_waypoint", "corners_m": [[0, 0], [9, 9]]}
BURST = {"start_s": 0, "duration_s": 0.1, "inr_db": 3}
TRACE = {"kind": "trace", "path": SHIPPED / "synthetic_drive.csv", "column": 2, "time_column": 1}
# Each section, and a scenario in which it matters.
PLACES = [
    ("", {}),
    ("nodes.0.", {}),
    ("nodes.0.hardware.", {}),
    ("nodes.0.link.", {}),
    ("nodes.0.link.", {"node": RADIO}),
    ("nodes.0.link.", {"node": {"link": TRACE | {"gaps": "outage"}}}),
    ("nodes.0.link.fading.", {"node": RADIO}),
    ("nodes.0.mobility.", {"node": RADIO}),
    ("nodes.0.mobility.", {"node": RADIO | {"mobility": WANDER}}),
    (
        "nodes.0.mobility.",
        {"node": RADIO | {"mobility": {"kind": "waypoints", "points_m": [[0, 0], [9, 9]]}}},
    ),
    ("medium.", {"medium": "tdma"}),
    ("medium.", {"medium": "aloha"}),
    ("estimate.", {"fading": "rayleigh"}),
    ("interference.0.", {"interference": [BURST]}),
    ("feedback.", {"policy": "incremental"}),
    *(("policy.", {"policy": kind}) for kind in ("pssg", "incremental", "table")),
]


def extremes(schema):
    """The least and the most that a key's JSON schema allows, if it holds numbers."""
    for option in schema.get("anyOf", [schema]):
        if option.get("type") in ("number", "integer"):
            most = option.get("maximum", option.get("exclusiveMaximum", HUGE + 1) - 1)
            yield option.get("minimum", TINY)
            yield int(most) if option["type"] == "integer" else most
        elif items := option.get("prefixItems"):
            yield from ([value] * len(items) for value in extremes(items[0]))


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize(("place", "settings"), PLACES)
def test_a_number_at_its_limit_is_refused_or_gives_a_finite_run(place, settings):
    document = one_node(duration_s=0.3, **settings)
    section = load_scenario(document)
    for key in place.split(".")[:-1]:
        section = section[int(key)] if key.isdigit() else getattr(section, key)
    runs = 0
    for key, schema in section.model_json_schema()["properties"].items():
        for value in extremes(schema):
            if key in ("count", "fps") and value > 1:
                continue  # merely a long run
            try:
                frames, summary = simulate(document, {place + key: value})
            except InputError:
                continue
            json.dumps(summary, allow_nan=False)
            assert summary["complete"], (key, value)
            assert not np.isinf(frames.select_dtypes("number").astype(float)).any(axis=None), (
                key,
                value,
            )
            runs += 1
    assert runs


@pytest.mark.parametrize(
    ("key", "value"),
    [
        ("nodes.0.battery_j", 1e308),
        ("interference", [BURST | {"duration_s": 1e-320, "period_s": 1e-320}]),
    ],
)
def test_a_number_beyond_any_use_is_refused_by_name(key, value):
    with pytest.raises(InputError, match=r"'(battery_j|duration_s|period_s)' is too (large|small)"):
        load_scenario(one_node(), [(key, value)])
