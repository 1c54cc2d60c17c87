import numpy as np
import pandas
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from shared.belief import Belief
from shared.config.scenario_file import load_scenario
from shared.data.source import Shuffle
from shared.signals import SNR_GRID_DB
from shared.wire import Grant
from tests.helpers import fashion_camera, one_node, simulate


def test_fading_walk_holds_its_target_and_the_walkers_cr_follows_the_link():
    frames = pandas.concat(simulate("fading_walk.yaml", {"seed": seed})[0] for seed in range(1, 11))
    walker = frames[frames.node == "walker"]
    assert min(frames.correct.mean(), walker.correct.mean()) >= 0.9 - 0.015
    assert walker.groupby(walker.frame.eq(0).cumsum()).cr.nunique().min() >= 8
    # The length follows the image too: a doubted one goes as a picture.
    labels = walker[walker.psnr_db.isna()]
    assert 0.5 < len(labels) / len(walker) < 0.95
    assert stats.spearmanr(labels.snr_db, labels.cr).statistic < -0.8


@pytest.mark.parametrize(
    ("policy", "symbols"), [({"symbols": 12}, 12), ({"cr": 0.25}, 32), ({"cr": 0.26}, 40)]
)
def test_fixed_sends_one_length(policy, symbols):
    frames, _ = simulate(one_node(duration_s=1, policy={"kind": "fixed", **policy}))
    assert set(zip(frames.symbols, frames.cr, strict=True)) == {(symbols, symbols / 128)}


@pytest.mark.parametrize("snr_db", [-20, -5, 0, 10])
def test_table_is_equation_9(snr_db):
    bundle = fashion_camera().workload.bundle
    row = bundle.table.accuracy[0][snr_db + 25]
    least = min(
        [n for n, accuracy in zip(bundle.lengths, row, strict=True) if accuracy >= 0.9], default=128
    )
    frames, _ = simulate(one_node(snr_db, 1, policy="table", estimate="perfect"))
    assert set(frames.symbols) == {least}


def test_pssg_holds_the_target_on_a_stale_estimate_where_table_does_not():
    document = one_node(
        6, 300, {"kind": "rayleigh", "doppler_hz": 100}, policy={"target_accuracy": 0.85}
    )
    _, pssg = simulate(document)
    _, table = simulate(document, {"policy": "table"})
    assert pssg["target_met"]
    assert pssg["accuracy"] < 0.88
    assert table["accuracy"] < 0.8
    _, fixed = simulate(document, {"policy": {"kind": "fixed", "symbols": 12}})
    assert pssg["mean_channel_uses"] < fixed["mean_channel_uses"]


@pytest.mark.parametrize("kind", ["pssg", "incremental"])
def test_a_policy_makes_up_for_collisions(kind):
    medium = {"kind": "aloha", "symbol_rate_hz": 4e4, "capture_db": None}
    node = {"count": 3, "capture": "poisson"}
    _, summary = simulate(
        one_node(4, 80, node=node, medium=medium, policy={"kind": kind, "target_accuracy": 0.82})
    )
    assert summary["dropped"]["collision"] > 0.025 * summary["frames"]
    assert summary["accuracy"] > 0.81


def test_incremental_sends_less_than_table_for_the_same_accuracy_but_pays_for_answers():
    _, table = simulate(one_node(0, 200, policy="table"))
    _, incremental = simulate(one_node(0, 100, policy="incremental"))
    assert incremental["accuracy"] > 0.9 - 0.005
    assert incremental["mean_symbols"] < 0.9 * table["mean_symbols"]
    assert incremental["mean_channel_uses"] >= incremental["mean_symbols"] + 2


def test_a_target_out_of_reach_is_reported_missed():
    _, summary = simulate(one_node(-30))
    assert summary["nodes"]["a"]["target_met"] is False
    assert summary["frames_outside_calibration"] == 100


def test_a_policy_cannot_see_the_future():
    steps = [{"time_s": 0, "snr_db": 2}, {"time_s": 10, "snr_db": 3}]
    document = one_node(duration_s=20, node={"link": {"kind": "steps", "steps": steps}})
    calm, _ = simulate(document)
    stormy, _ = simulate(document, {"nodes.a.link.steps.1.snr_db": -9})
    assert calm[:100].equals(stormy[:100])
    assert stormy.symbols[101:].min() > calm.symbols[101:].median()


def test_policies_meet_the_same_images_and_fades():
    first, second = (
        simulate(one_node(fading="rayleigh", policy={"kind": kind, "replan": "always"}))[0]
        for kind in ("pssg", "table")
    )
    columns = ["time_s", "image", "snr_db", "snr_estimate_db"]
    assert first[columns].equals(second[columns])


@pytest.mark.parametrize("correlation", [0.0, 0.9])
def test_belief_is_the_rician_law_of_the_next_gain(correlation):
    node = load_scenario(one_node(fading="rayleigh", estimate="perfect")).expand()[0]
    belief = Belief(node)
    for _ in range(5):
        weights = belief.update(Grant(0, 0, 5 - 2.507, correlation, None, []))
    kept, fresh = correlation**2 * 10**0.2493, (1 - correlation**2) * 10**0.5
    theory = stats.rice(np.sqrt(2 * kept / fresh), scale=np.sqrt(fresh / 2))
    assert weights.cumsum() == pytest.approx(theory.cdf(10 ** ((SNR_GRID_DB + 0.5) / 20)), abs=0.03)


@given(st.integers(1, 300), st.integers(0, 99))
def test_a_node_shows_every_image_once_before_any_again(count, seed):
    for cycle in range(2):
        shown = list(
            map(Shuffle(seed, "a", count).image, range(cycle * count, (cycle + 1) * count))
        )
        assert sorted(shown) == list(range(count))


def test_the_shuffle_is_even():
    firsts = np.bincount([Shuffle(seed, "a", 50).image(0) for seed in range(5000)])
    assert stats.chisquare(firsts).pvalue > 0.001


def test_on_a_steady_link_the_edges_confidence_is_true():
    policy = {"kind": "incremental", "target_accuracy": 0.8}
    frames, _ = simulate(one_node(0, 200, policy=policy))
    # The sample is a point easier than the calibration images. For fading, see test_gains.py.
    assert -0.01 < frames.correct.mean() - frames.predicted_accuracy.mean() < 0.03


def test_incremental_does_not_ask_after_a_prefix_that_is_never_enough():
    frames, _ = simulate(one_node(0, 20, policy="incremental", estimate="perfect"))
    bundle = fashion_camera().workload.bundle
    at_0_db = dict(zip(bundle.lengths, bundle.table.accuracy[0][25], strict=True))
    assert 0.7 < at_0_db[frames.symbols.min()] < 0.9
    assert frames.rounds.mean() < 2
