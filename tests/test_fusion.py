"""Events that several cameras see: their records, their costs, and who is asked."""

import shutil
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

import ssac
from benchmarks.fusion import against_turns
from edge_receiver.live import Lines
from shared.data.datasets import open_images
from shared.data.views import Views
from shared.errors import InputError
from tests.helpers import command, fashion_camera, simulate, summary_of, write_yaml
from training.pipeline import train
from training.recipes.fusion.recipe import START, Fusion


def scene(fusion="turns", snr_db=0, each=({}, {}, {}, {}), target=0.85, **top):
    link = {"kind": "constant", "snr_db": snr_db}
    nodes = [{"name": f"c{place}", "link": link} | own for place, own in enumerate(each)]
    usual = {"duration_s": 40, "model": "fashion-views", "policy": {"target_accuracy": target}}
    return usual | {"fusion": fusion, "nodes": nodes} | top


def test_a_scene_shares_its_events_and_their_answers():
    frames, summary = simulate(scene())
    events = frames.groupby("event")
    assert (events[["image", "time_s", "prediction", "latency_s"]].nunique() == 1).all(axis=None)
    assert (summary["events"], summary["mean_event_channel_uses"]) == (400, 32)
    assert summary["event_accuracy"] == pytest.approx(events.correct.first().mean())
    assert summary["event_accuracy"] == pytest.approx(frames.predicted_accuracy.mean(), abs=0.05)
    alone = simulate(scene({"symbols": 32}, each=[{"views": [4]}]))
    assert list(alone[0].image) == list(events.image.first())
    assert alone[1]["event_accuracy"] < summary["event_accuracy"] - 0.03


def test_scenes_see_different_events():
    frames, summary = simulate(scene({"cameras": 2}, duration_s=5))
    assert summary["events"] == frames.event.nunique() == 100
    assert frames.groupby("frame").image.nunique().mean() > 1.9


@pytest.mark.parametrize("fusion", ["turns", "poll", "air"])
def test_cameras_come_and_go_and_an_event_with_no_answer_is_wrong(fusion):
    each = [{"fail_s": 20}, {"fail_s": 20}, {"join_s": 10, "fail_s": 20}, {"sleep_s": [[15, 30]]}]
    frames, summary = simulate(scene(fusion, 5, each))
    assert len(frames) == 4 * 400
    assert (frames.status == "asleep").sum() == 100 + 150
    unseen = frames.time_s.between(20, 30)
    assert summary["unanswered_events"] == 100
    assert not frames.correct[unseen].any()
    assert frames.correct[~unseen].mean() > 0.7


@pytest.mark.parametrize("place", [0, 3])
@pytest.mark.parametrize(
    ("fusion", "capture"),
    [
        *((kind, "periodic") for kind in ("turns", "poll", "air")),
        ({"kind": "poll", "unasked": 2}, "poisson"),
    ],
)
def test_a_view_that_misses_the_deadline_is_left_out(fusion, capture, place):
    """As if its camera were dead. Poisson events often find that camera still busy."""
    runs = []
    for own in ({"hardware": {"macs_per_s": 1e7}}, {"fail_s": 0}):
        each = [{"capture": capture} | (own if other == place else {}) for other in range(4)]
        runs.append(simulate(scene(fusion, each=each, medium={"deadline_s": 0.02}, duration_s=10)))
    (frames, summary), (dead, _) = runs
    assert set(frames.status[frames.node == f"c{place}"]) - {"silent"} == {"deadline"}
    assert frames.latency_s.max() <= 0.02
    assert summary["event_accuracy"] > 0.75
    same = ["prediction", "asked", "channel_uses"]
    assert frames[same].equals(dead[same])


def test_a_view_that_is_all_noise_does_no_more_harm_than_a_missing_one():
    faint, dead = {"link": {"kind": "constant", "snr_db": -30}}, {"fail_s": 0}
    noisy, missing = (simulate(scene(each=[{}, {}, {}, last]))[0] for last in (faint, dead))
    assert (noisy.prediction == missing.prediction).mean() > 0.95


def test_links_that_are_clearer_than_training_met_all_count_alike():
    clear, clearer = (simulate(scene(snr_db=db, duration_s=10))[0] for db in (30, 60))
    assert (clear.predicted_accuracy - clearer.predicted_accuracy).abs().mean() < 0.005


def test_a_poll_holds_its_target_and_pays_for_every_request():
    spent = []
    for target in (0.8, 0.86):
        frames, summary = simulate(scene("poll", target=target, duration_s=100))
        assert target - 0.015 < summary["event_accuracy"] < target + 0.04
        events = frames.groupby("event")[["asked", "rounds", "channel_uses"]].sum()
        assert (events.rounds <= events.asked + 1).all()
        assert (events.channel_uses >= 8 + (8 + 2) * events.asked).all()
        spent.append(summary["mean_event_channel_uses"])
    assert spent[0] < spent[1] < 32


def test_a_lost_request_costs_its_slot_and_brings_nothing():
    frames, summary = simulate(scene("poll", edge_power_dbm=-15, duration_s=10))
    lost = frames[frames.status == "request_lost"]
    assert len(lost) > 10
    assert (lost.symbols == 0).all()
    assert (lost.channel_uses >= 10 * lost.asked).all()
    assert summary["unanswered_events"] == 0


def test_the_edge_learns_not_to_ask_the_dead_or_the_faint():
    each = [{}, {}, {"fail_s": 0}, {"link": {"kind": "constant", "snr_db": -15}}]
    frames, _ = simulate(scene("poll", 5, each, target=0.78))
    asked = frames[frames.time_s > 10].groupby("node").asked.sum()
    assert max(asked["c2"], asked["c3"]) < min(asked["c0"], asked["c1"]) / 4


@pytest.mark.parametrize(
    ("phy", "medium"), [("ieee802154", "csma"), ({"kind": "lora", "spreading_factor": 7}, "aloha")]
)
def test_packet_radios_poll_with_packets_that_take_airtime(phy, medium):
    document = scene(snr_db=20, each=[{"fps": 0.02}] * 4, duration_s=5000, phy=phy, medium=medium)
    frames, summary = simulate(document, {"fusion": "poll"})
    heard = frames[frames.status == "delivered"]
    assert set(heard.payload_bytes) == {8}
    unasked, asked = heard.groupby("asked").airtime_s.median()
    assert asked > 1.3 * unasked
    assert summary["event_accuracy"] > 0.75
    assert summary["mean_event_views"] < 3


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"fusion": "air", "phy": "lora"}, "packets do not add up"),
        ({"fusion": "poll", "medium": "aloha"}, "needs slots"),
        ({"fusion": "air", "nodes.*.capture": "poisson"}, "periodic"),
        ({"fusion": {"kind": "poll", "unasked": 0}, "nodes.*.capture": "poisson"}, "foresee"),
        ({"fusion.symbols": 7}, "this model sends 4, 8"),
        ({"fusion.cameras": 3}, "whole scenes"),
        ({"nodes.c1.fps": 5}, "the same 'fps'"),
        ({"nodes.*.views": [1]}, "two cameras"),
        ({"nodes.c0.count": 2}, "knows 4 viewpoints"),
        ({"policy": "incremental"}, "only a target"),
        ({"scheme": "jpeg"}, "one of semantic, label"),
        ({"model": "fashion"}, "needs a model of the recipe"),
        ({"fusion": None}, "needs `fusion`"),
    ],
)
def test_what_cannot_work_is_refused(changes, message, tmp_path):
    with pytest.raises(InputError, match=message):
        ssac.run(scene(), changes, out=tmp_path / "run")
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize("fusion", ["poll", "air"])
def test_processes_give_the_records_of_one_process(fusion, tmp_path):
    document = ssac.load("ask_around", {"fusion": fusion, "duration_s": 16, "sensor_processes": 2})
    path = write_yaml(tmp_path / "s.yaml", document.model_dump(mode="json"))
    said = command("scenarios.run", path, "--fast", "--out", tmp_path / "run").stdout
    assert "160 events" in said
    assert ssac.open_run(tmp_path / "run").frames.equals(simulate(path)[0])
    assert summary_of(tmp_path / "run")["events"] == 160


def test_the_live_log_and_the_report_show_events(tmp_path, capsys):
    run = ssac.run("ask_around", {"duration_s": 2}, out=tmp_path / "run")
    Lines(ssac.load("ask_around")).show({name: run.frames[name].to_numpy() for name in run.frames})
    lines = capsys.readouterr().out.splitlines()[-20:]
    assert all(f"event {number} " in line and "#" in line for number, line in enumerate(lines))
    page = (tmp_path / "run" / "report.html").read_text()
    assert "all channel uses an event" in page
    assert "<th>asked</th>" in page
    assert "semantic, poll" in page


def test_a_share_of_turns_is_taken_against_the_best_of_them():
    points = [("turns", 16, 0.7), ("turns", 64, 0.85), ("turns", 16, 0.75), ("poll", 16, 0.8)]
    rows = [
        {"fusion": fusion, "scheme": "semantic", "channel_uses": uses, "accuracy": accuracy}
        for fusion, uses, accuracy in points
    ]
    assert against_turns(rows)[-1]["of_turns"] == pytest.approx(16 / 32)


def write_objects(folder, path_of):
    """Two classes of 20 garments, each as it is, mirrored, and upside down."""
    images = fashion_camera().workload.images
    for label in (1, 8):
        for number, index in enumerate(np.flatnonzero(images.labels == label)[:20]):
            pixels = np.asarray(images.image(index))
            for view, seen in enumerate((pixels, pixels[:, ::-1] // 2, pixels[::-1])):
                path = folder / str(label) / path_of(number, view)
                path.parent.mkdir(parents=True, exist_ok=True)
                Image.fromarray(seen).save(path)
    return folder


@pytest.mark.parametrize(
    ("views", "path_of"),
    [("folders", lambda n, view: f"o{n}/{view}.png"), ("burst3", lambda n, v: f"{3 * n + v}.png")],
)
def test_training_keeps_events_whole_and_runs_get_the_rest(views, path_of, tmp_path):
    data = str(write_objects(tmp_path / "data", path_of))
    recipe = Fusion(views=views, operations=5e5, effort=0.06, codes=["semantic-turns-8"])
    corpus = recipe.read(data)
    events = Views.parse(views, corpus.images).events(corpus.images)
    for part in (corpus.train, corpus.validation):
        assert set(np.isin(events, part).sum(1)) == {0, 3}
    train(data, tmp_path / "model", recipe)
    document = scene(snr_db=10, each=[{}] * 3, model=str(tmp_path / "model"), duration_s=5)
    run = ssac.run(document, out=tmp_path / "run")
    used = {corpus.names[image] for image in (*corpus.train, *corpus.validation)}
    assert used.isdisjoint(run.frames.image)
    assert run.summary["event_accuracy"] > 0.7


def test_a_start_can_stay_frozen_and_is_not_calibrated_on_what_it_has_learnt(tmp_path):
    data = str(write_objects(tmp_path / "data", lambda n, view: f"o{n}/{view}.png"))
    recipe = Fusion(views="folders", operations=5e5, effort=0.02, codes=["semantic-turns-4"])
    first = train(data, tmp_path / "first", recipe)
    recipe = replace(recipe, start=str(first.folder), frozen=True)
    assert train(data, tmp_path / "second", recipe).read(START) == first.read(START)
    for name, value, message in (
        ("start", None, "--frozen needs"),
        ("operations", 5e6, "--frozen needs"),
        ("seed", 1, "none is left to calibrate on"),
    ):
        with pytest.raises(InputError, match=message):
            train(data, tmp_path / name, replace(recipe, **{name: value}))


def test_an_object_or_a_burst_that_lacks_a_view_is_named(tmp_path):
    data = write_objects(tmp_path / "data", lambda n, view: f"o{n}/{view}.png")
    shutil.move(data / "8/o3/1.png", tmp_path)
    images = open_images(str(data), "train")
    for views, message in (("folders", "8/o3 has no view '1'"), ("burst3", "8/o3 has 2 frames")):
        with pytest.raises(InputError, match=message):
            Views.parse(views, images).events(images)
