"""Silence, mixes and targets that weigh the classes."""

import numpy as np
import pytest

import ssac
from sensor_node.stakes import Stakes
from shared.errors import InputError
from shared.records import verdict
from tests.helpers import fashion_camera, one_node, simulate

LORA = {"kind": "lora", "spreading_factor": 7}
MIX = {"T-shirt/top": 0.7, "Pullover": 0.05}
ALWAYS = {"kind": "fixed", "entry": "label"}


def document(policy, frames=6000, snr_db=20, phy=LORA, scheme="label", **node):
    node = {"fps": 0.01, "mix": MIX, "silence": "t-shirt/top"} | node
    return one_node(snr_db, 100 * frames, node=node, phy=phy, scheme=scheme, policy=policy)


def test_the_worth_of_a_frame_by_hand():
    mix = {"T-shirt/top": 0.4, "Trouser": 0.1, "Pullover": 0.2}
    scenario = ssac.load(document({"class_weights": {"Trouser": 3}}, mix=mix))
    stakes = Stakes(scenario.expand()[0], fashion_camera().workload.bundle)
    odds, chances = np.array([[0.1, 0.8, 0.1, *[0] * 7]]), np.array([[0.4, 0.8, 0.9]])
    # The mix turns the odds into 4:8:2. The entries are a weak label, a label, and features.
    chances, values, weights = stakes.weigh(odds, chances)
    assert 14 * chances[0] == pytest.approx([4, 8, 8 + 3, 4])
    assert 14 * values[0] == pytest.approx([12, 24, 24 + 3, 4])
    assert 14 * weights[0] == pytest.approx(30)


def test_silence_saves_the_packets_of_the_default_class_and_no_answer():
    quiet, summary = simulate(document(ALWAYS, 1000))
    loud, _ = simulate(document(ALWAYS, 1000, silence=None))
    silent = quiet.status == "silent"
    assert quiet.prediction.equals(loud.prediction)
    assert silent.equals(loud.prediction == "T-shirt/top")
    assert quiet.radio_energy_j.equals(loud.radio_energy_j.mask(silent, 0))
    assert (summary["silent"], summary["dropped"]) == (silent.sum(), {})
    assert verdict.table_row("", summary)[2] == "0"


@pytest.mark.parametrize("scheme", ["label", "jpeg"])
def test_a_lost_packet_looks_like_silence(scheme):
    policy = ALWAYS if scheme == "label" else "pssg"
    frames, summary = simulate(document(policy, 100, -30, scheme=scheme))
    assert set(frames.prediction) == {"T-shirt/top"}
    assert summary["accuracy"] == (frames.label == "T-shirt/top").mean()
    assert (summary["silent"] > 0) == (scheme == "label")
    assert "lost_frames" in summary["nodes"]["a"]["causes"]


@pytest.mark.parametrize("target", [0.5, 0.7])
def test_pssg_holds_a_rare_classes_recall_with_few_packets(target):
    policy = {"target_class": "pullover", "target_accuracy": target, "margin": 0}
    frames, summary = simulate(document(policy, 12_000))
    rare = frames[frames.label == "Pullover"]
    assert summary["score"] == pytest.approx(rare.correct.mean())
    assert summary["score"] == pytest.approx(target, abs=0.06)
    assert summary["score_interval"][0] < target < summary["score_interval"][1]
    assert summary["delivered"] < 1.15 * rare.correct.sum()
    assert summary["target_met"] == (summary["score"] >= target)


def test_pssg_holds_a_weighted_accuracy_and_favours_the_heavy_class():
    policy = {"class_weights": {"Pullover": 10}, "target_accuracy": 0.85, "margin": 0}
    frames, summary = simulate(document(policy))
    weights = np.where(frames.label == "Pullover", 10, 1)
    assert summary["score"] == pytest.approx(np.average(frames.correct, weights=weights))
    assert summary["score"] == pytest.approx(0.85, abs=0.03)
    assert summary["recall"]["Pullover"] > summary["recall"]["Coat"] + 0.2


def test_on_an_analog_link_the_symbols_go_to_the_class_that_counts():
    policy = {"target_class": "Pullover", "target_accuracy": 0.8, "margin": 0}
    frames, summary = simulate(document(policy, 5000, 0, "analog", "semantic", silence=None))
    symbols = frames.groupby("label").symbols.mean()
    assert summary["score"] == pytest.approx(0.8, abs=0.06)
    assert symbols["Pullover"] > 4 * symbols["Sneaker"]


def test_pssg_allows_for_a_mix_of_hard_images():
    node = {"mix": {"Shirt": 0.8}, "silence": None}
    policy = {"target_accuracy": 0.8, "margin": 0}
    _, summary = simulate(document(policy, 3000, 0, "analog", "semantic", **node))
    assert summary["accuracy"] == pytest.approx(0.8, abs=0.03)


def test_a_node_keeps_the_scenarios_measure_and_a_class_with_no_frames_has_no_verdict(tmp_path):
    scenario = document({"target_class": "Bag"}, 50, mix={"Bag": 0})
    scenario["nodes"][0]["policy"] = ALWAYS | {"target_accuracy": 0.5}
    run = ssac.run(scenario, out=tmp_path)
    assert run.summary["nodes"]["a"]["target_met"] is None
    assert "no frames for the recall of Bag" in repr(run)
    assert not run.summary["target_met"]
    again = ssac.load(tmp_path / "scenario.yaml", {"policy.target_class": "Coat"})
    assert again.expand()[0].policy.target_class == "Coat"


@pytest.mark.parametrize(
    ("policy", "keys", "message"),
    [
        ("pssg", {"silence": "nothing"}, "nodes.a.silence: the model has no class 'nothing'"),
        ("pssg", {"phy": "analog"}, "needs a packet radio"),
        ({"target_class": "Bags"}, {}, "policy: .* Did you mean 'Bag'"),
        ({"target_class": "Bag", "class_weights": {"Coat": 2}}, {}, "not both"),
        ({"class_weights": {"Coat": -1}}, {}, "greater than or equal to 0"),
        (
            {"kind": "table", "target_class": "Bag"},
            {"phy": "analog", "silence": None},
            "cannot steer by the recall of Bag",
        ),
    ],
)
def test_stakes_that_cannot_be_are_refused(policy, keys, message):
    with pytest.raises(InputError, match=message):
        simulate(document(policy, 5, **keys))
