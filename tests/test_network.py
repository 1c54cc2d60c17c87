"""The medium, queues, energy and node lifetimes."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from shared.errors import InputError
from tests.helpers import drive_channel, one_node, simulate

NO_OVERHEAD = {"header_bits": 0, "symbol_rate_hz": 1000}


def aloha(load, capture_db=None, duration_s=1500):
    # A frame of a few symbols fits well inside a slot of 0.1 s.
    medium = {
        "kind": "aloha",
        "slot_symbols": 100,
        "backoff_slots": 1,
        "capture_db": capture_db,
        **NO_OVERHEAD,
    }
    node = {"count": 100, "fps": load / 10, "capture": "poisson"}
    return one_node(20, duration_s, node=node, medium=medium, estimate="perfect")


def test_aloha_without_capture_peaks_at_one_over_e():
    throughput = {}
    for load in (0.5, 1, 2):
        _, frames, _ = drive_channel(aloha(load, duration_s=1000))
        throughput[load] = frames.status.eq("delivered").sum() / 10_000
        assert throughput[load] == pytest.approx(load * np.exp(-load), abs=0.015)
    assert max(throughput, key=throughput.get) == 1


def test_the_stronger_of_two_colliding_frames_is_captured_at_their_sinr():
    document = aloha(1, capture_db=3, duration_s=1)
    document["medium"]["symbol_rate_hz"], document["medium"]["slot_symbols"] = 1e6, 10**6
    document["nodes"] = [
        {"name": name, "fps": 1, "link": {"kind": "constant", "snr_db": snr_db}}
        for name, snr_db in (("near", 20), ("far", 10))
    ]
    segments, frames, _ = drive_channel(document, np.ones(50_000))
    near, far = frames.sort_values("node").itertuples()
    assert (near.status, far.status) == ("delivered", "collision")
    assert near.sinr_db == pytest.approx(10 * np.log10(100 / 11), abs=0.01)
    noise = np.frombuffer(segments[0].symbols, np.complex64) - complex(*segments[0][3:5])
    assert np.mean(np.abs(noise) ** 2) == pytest.approx(0.11, rel=0.02)


@pytest.mark.parametrize("symbols", [10, 20])
def test_saturated_tdma_carries_frames_in_inverse_proportion_to_length(symbols):
    medium = {"kind": "tdma", "guard_symbols": 0, "queue_frames": 2, **NO_OVERHEAD}
    document = one_node(
        duration_s=20, node={"count": 5, "fps": 50}, medium=medium, estimate="perfect"
    )
    _, frames, _ = drive_channel(document, np.ones(symbols))
    sent = frames.dropna(subset="sent_s").sort_values("sent_s")
    assert len(sent) == pytest.approx(20_000 / symbols, abs=12)
    assert np.diff(sent.sent_s).min() == pytest.approx(symbols / 1000)
    assert set(frames.status) == {"delivered", "queue_full", "backlog"}
    assert np.ptp(sent.node.value_counts()) <= 1


def test_no_frame_arrives_after_its_deadline():
    medium = {"kind": "tdma", "deadline_s": 0.05, **NO_OVERHEAD}
    _, frames, _ = drive_channel(one_node(node={"count": 8}, medium=medium), np.ones(18))
    assert 0.04 < frames.latency_s.max() <= 0.05
    assert frames[frames.status == "deadline"].channel_uses.eq(0).sum() > 100


def test_overhead_latency_and_energy_of_a_worked_frame():
    hardware = {
        "macs_per_s": 1e9,
        "compute_w": 2,
        "capture_j": 1e-3,
        "radio_w": 0.01,
        "idle_w": 0.5,
    }
    hardware |= {"amplifier_efficiency": 0.5, "wake_s": 0.003, "beacon_s": 0.001}
    medium = {"symbol_rate_hz": 1e4, "edge_delay_s": 0.002}
    document = one_node(
        20, 1, node={"hardware": hardware}, medium=medium, feedback={"delay_s": 0.005}
    )
    header = {"header_bits": 8, "header_symbols": 10, "pilots": [8, 8], "extra_macs": 10**6}
    outfit = {"beacon_share": None, "reports": "losses"}
    frame = drive_channel(document, np.ones(12), [4, 12], 9 * 10**6, outfit=outfit, **header)[
        1
    ].iloc[1]
    # Beacon 1, header 10, pilots 8 + payload 4, answer 2, pilots 8 + payload 8, and a report of 2.
    assert (frame.symbols, frame.rounds, frame.channel_uses) == (12, 2, 43)
    assert frame.airtime_s == pytest.approx(0.0043)
    assert frame.latency_s == pytest.approx(0.01 + 0.0041 + 0.005 + 0.002)
    assert frame.compute_energy_j == pytest.approx(1e-3 + 0.01 * 2)
    assert frame.radio_energy_j == pytest.approx(
        0.004 * 0.01 + 0.0038 * 0.012 + (2 * 0.005 + 0.0005) * 0.01
    )
    assert frame.idle_energy_j == pytest.approx(0.05)


def test_a_lost_answer_makes_the_node_send_more():
    _, frames, _ = drive_channel(
        one_node(0, 300, feedback={"loss": 0.3}), np.ones(2), [1, 2], more=False
    )
    assert frames.rounds.eq(2).mean() == pytest.approx(0.3, abs=0.03)


def test_a_battery_gives_exactly_its_charge_and_later_frames_count_as_wrong():
    frames, summary = simulate(one_node(node={"battery_j": 0.02}))
    node = summary["nodes"]["a"]
    assert sum(node["energy_j"].values()) == pytest.approx(0.02)
    assert (
        frames.status.tolist()
        == ["delivered"] * node["delivered"] + ["battery"] * node["dropped"]["battery"]
    )
    assert node["accuracy"] == frames.correct.sum() / 100 < 0.6
    _, unharmed = simulate(one_node(duration_s=4, node={"battery_j": 0.02}))
    assert unharmed["nodes"]["a"]["projected_lifetime_s"] == pytest.approx(
        node["projected_lifetime_s"], rel=0.05
    )


def test_nodes_join_sleep_and_fail():
    _, frames, _ = drive_channel(one_node(node={"join_s": 2, "sleep_s": [[4, 5]], "fail_s": 8}))
    assert frames.frame.tolist() == list(range(70))
    assert frames.time_s.min() >= 2
    assert not frames.time_s.between(4, 5).any()
    assert frames.status.tolist() == ["delivered"] * 50 + ["failed"] * 20


def test_hardware_that_cannot_keep_up_is_refused():
    with pytest.raises(InputError, match="'mcu' hardware manages"):
        simulate(one_node(node={"hardware": "mcu", "fps": 30}))


def test_latency_percentiles_are_those_of_the_frames():
    medium = {"kind": "tdma", "symbol_rate_hz": 4000}
    frames, summary = simulate(one_node(node={"count": 10, "capture": "poisson"}, medium=medium))
    expected = np.percentile(frames.latency_s.dropna(), [50, 95, 99], method="inverted_cdf")
    assert list(summary["latency_s"].values()) == pytest.approx(expected, rel=0.01)


groups = st.fixed_dictionaries(
    {
        "count": st.integers(1, 4),
        "fps": st.sampled_from([5, 10, 20]),
        "battery_j": st.sampled_from([0.003, 1e3]),
        "fail_s": st.sampled_from([None, 1.2]),
        "policy": st.sampled_from(["pssg", "table", "incremental", {"kind": "fixed", "cr": 0.3}]),
        "link": st.fixed_dictionaries(
            {
                "kind": st.just("constant"),
                "snr_db": st.integers(-15, 20),
                "fading": st.sampled_from([None, "rayleigh"]),
            }
        ),
    }
)
media = st.fixed_dictionaries(
    {
        "kind": st.sampled_from(["dedicated", "tdma", "aloha"]),
        "symbol_rate_hz": st.sampled_from([2e3, 2e4]),
        "queue_frames": st.integers(1, 4),
        "deadline_s": st.sampled_from([None, 0.05]),
    }
)


@settings(max_examples=30)
@given(st.lists(groups, min_size=1, max_size=3), media, st.integers(0, 99))
def test_every_frame_is_delivered_or_dropped_once_and_runs_repeat(nodes, medium, seed):
    nodes = [{"name": f"n{place}", **group} for place, group in enumerate(nodes)]
    document = {"seed": seed, "duration_s": 2, "medium": medium, "nodes": nodes}
    frames, summary = simulate(document)
    due = sum(2 * group["count"] * group["fps"] for group in nodes)
    assert summary["delivered"] + sum(summary["dropped"].values()) == len(frames) == due
    assert not frames.duplicated(["node", "frame"]).any()
    assert (frames.prediction != "").equals(frames.status == "delivered")
    assert simulate(document)[0].equals(frames)


def test_queues_that_drain_after_the_run_do_not_hide_an_overload():
    medium = {"kind": "tdma", "symbol_rate_hz": 1600, "header_bits": 0}
    document = one_node(5, 30, node={"count": 100, "fps": 1}, medium=medium)
    _, frames, _ = drive_channel(document, np.ones(26))
    capacity = 30 * 1600 / (26 + 2)
    assert frames.status.eq("delivered").sum() == pytest.approx(capacity, abs=1)
    assert set(frames.status) == {"delivered", "backlog"}


def test_a_slow_link_of_its_own_carries_only_what_fits_the_run():
    document = one_node(5, 3, medium={"symbol_rate_hz": 130, "header_bits": 0})
    _, frames, _ = drive_channel(document, np.ones(18))
    assert frames.status.eq("delivered").sum() == pytest.approx(3 * 130 / 18, abs=1)


@pytest.mark.parametrize("kind", ["dedicated", "tdma", "aloha"])
def test_a_medium_with_room_leaves_no_backlog(kind):
    medium = {"kind": kind, "symbol_rate_hz": 500} | (
        {"backoff_slots": 1} if kind == "aloha" else {}
    )
    for seed in range(20):
        document = one_node(10, 2, node={"count": 10, "fps": 1}, medium=medium, seed=seed)
        assert "backlog" not in set(drive_channel(document, np.ones(12))[1].status)


@pytest.mark.parametrize(
    ("node", "lived_s"),
    [
        ({"sleep_s": [[10, 100]]}, 100),
        ({"sleep_s": [[0, 90]]}, 100),
        ({"fps": 0.1}, 100),
        ({"join_s": 20, "fail_s": 50.5}, 30.5),
        ({"sleep_s": [[5, 90]], "battery_j": 20}, 10),
        ({"sleep_s": [[5, 100]], "battery_j": 20}, 10),
    ],
)
def test_idle_power_is_drawn_for_a_nodes_whole_life(node, lived_s):
    node = {"hardware": {"kind": "sbc", "compute_w": 0}, "fps": 1, "battery_j": 1000} | node
    totals = simulate(one_node(5, 100, node=node))[1]["nodes"]["a"]
    assert totals["energy_j"]["idle"] == pytest.approx(2 * lived_s, rel=1e-3)
    assert totals["projected_lifetime_s"] == pytest.approx(node["battery_j"] / 2, rel=1e-3)


def test_lifetime_without_idle_power_counts_the_time_asleep():
    node = {"hardware": {"idle_w": 0}, "sleep_s": [[1, 100]], "battery_j": 5}
    totals = simulate(one_node(5, 100, node=node))[1]["nodes"]["a"]
    watts = sum(totals["energy_j"].values()) / 100
    assert totals["projected_lifetime_s"] == pytest.approx(5 / watts)


def test_random_captures_queue_for_the_processor_as_in_m_d_1():
    node = {"capture": "poisson", "hardware": {"macs_per_s": 1e6}}
    _, frames, _ = drive_channel(one_node(20, 1500, node=node), macs=60_000)
    load, work_s = 0.6, 0.06
    assert frames.time_s.diff().min() == pytest.approx(work_s, abs=2e-6)
    waits_s = frames.latency_s - frames.latency_s.min()
    assert waits_s.mean() == pytest.approx(load * work_s / (2 * (1 - load)), rel=0.1)


def test_a_lost_answer_costs_airtime_but_changes_neither_answer_nor_latency():
    heard, unheard = (
        simulate(one_node(policy="incremental", feedback={"loss": loss}))[0] for loss in (0, 1)
    )
    assert unheard.prediction.equals(heard.prediction)
    assert unheard.latency_s.to_numpy() == pytest.approx(heard.latency_s, abs=2e-6)  # a beacon
    assert unheard.cr.eq(1).all()
