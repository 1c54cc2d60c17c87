"""Length budgets on a shared medium follow the nodes that are really active."""

import pytest

from tests.helpers import one_node, simulate


def test_the_budget_keeps_pssg_within_a_short_medium_and_is_reported():
    document = one_node(-5, 20, node={"count": 10}, medium={"kind": "tdma", "symbol_rate_hz": 2400})
    capped, summary = simulate(document)
    free, _ = simulate(document, {"medium": "dedicated"})
    assert free.airtime_s.sum() > 20 > capped.airtime_s.sum() > 15
    assert summary["delivered"] > 0.97 * summary["frames"]
    assert summary["frames_cut_by_budget"] > 0.5 * summary["frames"]


def test_an_overloaded_medium_drops_frames_sooner_than_starve_them_all():
    medium = {"kind": "tdma", "symbol_rate_hz": 800, "deadline_s": 0.3}
    document = one_node(-5, 20, node={"count": 10}, medium=medium)
    _, budgeted = simulate(document)
    _, shortest = simulate(document, {"policy": {"kind": "fixed", "symbols": 2}})
    assert budgeted["delivered"] < shortest["delivered"]
    assert budgeted["accuracy"] > 1.2 * shortest["accuracy"]


def test_a_node_that_is_not_there_yet_throttles_nobody():
    document = one_node(0, 30, node={"count": 10}, medium={"kind": "tdma", "symbol_rate_hz": 1700})
    steps = [{"time_s": 0, "snr_db": -25}, {"time_s": 20, "snr_db": 10}]
    document["nodes"] += [{"name": "van", "join_s": 25, "link": {"kind": "steps", "steps": steps}}]
    weak, _ = simulate(document)
    strong, _ = simulate(document, {"nodes.van.link.steps.0.snr_db": 10})
    assert weak.equals(strong)


def test_a_short_busy_spell_has_its_budget_however_long_the_run():
    node = {"count": 30, "join_s": 50, "sleep_s": [[60, 86_400]]}
    document = one_node(0, 100, node=node, medium={"kind": "tdma", "symbol_rate_hz": 3000})
    short, summary = simulate(document)
    long, _ = simulate(document, {"duration_s": 3600})
    assert short.drop(columns="idle_energy_j").equals(long.drop(columns="idle_energy_j"))
    assert summary["frames_cut_by_budget"] > 0


def test_what_easy_nodes_leave_goes_to_the_others():
    document = one_node(-5, 40, node={"count": 5}, medium={"kind": "tdma", "symbol_rate_hz": 2600})
    modest = {"name": "b", "count": 5, "policy": {"kind": "fixed", "symbols": 2}}
    document["nodes"] += [document["nodes"][0] | modest]
    frames, _ = simulate(document)
    late = frames[(frames.time_s > 20) & frames.node.str.startswith("a")]
    assert late.correct.mean() == pytest.approx(0.91, abs=0.03)
