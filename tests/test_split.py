import json
import shutil
from unittest.mock import Mock

import numpy as np
import pandas
import pytest
import torch
from PIL import Image

import ssac
from edge_receiver.server import Server
from shared.bundle import CODEC, MANIFEST, MODELS, SEEN, Bundle
from shared.config.scenario_file import load_scenario
from shared.errors import InputError
from shared.images import brighten, prepare_for
from shared.memo import Memo
from shared.networks.edge import load_networks
from shared.networks.split import to_unit
from shared.pictures import psnr_db
from shared.plugins import Plugins
from shared.schemes.base import Verdict
from shared.schemes.label_or_webp import LabelOrWebp
from shared.split.calibration import CALIBRATION, EDGE, WEAK, doubt_hats, hats
from shared.split.payloads import ENCODER
from ssac import conformance
from tests.helpers import command, fashion_camera, one_node, simulate, write_fashion_folder
from training.add_bytes import add_bytes
from training.pipeline import train
from training.recipes import Product
from training.recipes.split import recipe
from training.recipes.split.budget import classifier_macs, encoder_macs, fit_shapes, largest_size
from training.recipes.split.calibrate import _fit_gains, draw_images
from training.recipes.split.codec import find_scene
from training.recipes.split.recipe import LEARNT, SCRATCH, Split

MODEL = "fashion-split"
TARGET = {"target_accuracy": 0.91}
HIGH = {"target_accuracy": 0.92}


def run(frames=1000, snr_db=10, **top):
    return simulate(one_node(snr_db, frames / 10, model=MODEL, **top))[0]


def fixed(symbols):
    return {"kind": "fixed", "symbols": symbols}


def test_features_go_to_the_doubted_images_and_mend_them():
    frames, short = run(2000, policy=TARGET), run(2000, policy=fixed(12))
    pictured = frames.psnr_db.notna()
    assert frames.correct.mean() == pytest.approx(frames.predicted_accuracy.mean(), abs=0.012)
    assert pictured.equals(frames.symbols > 100)
    assert 0.03 < pictured.mean() < 0.4
    assert short.correct[pictured].mean() < 0.8 < 0.93 < short.correct[~pictured].mean()
    assert frames.correct[pictured].mean() > short.correct[pictured].mean() + 0.05


def test_the_encoder_is_charged_only_when_it_runs():
    frames = run(300, policy=TARGET, node={"hardware": {"kind": "mcu", "capture_j": 0}})
    manifest = Bundle(MODEL).manifest
    operations = manifest.backbone_macs + manifest.codec_macs * frames.psnr_db.notna()
    assert frames.compute_energy_j.tolist() == pytest.approx((1e-9 * operations).tolist())


@pytest.mark.parametrize(
    ("scheme", "policy", "fading"),
    [
        ("semantic", "pssg", "rayleigh"),
        ("semantic", "incremental", None),
        ("label_or_webp", "pssg", None),
    ],
)
def test_other_ways_hold_the_target_too(scheme, policy, fading):
    # The rival's larger classifier meets the usual target by itself.
    target = TARGET if scheme == "semantic" else HIGH
    frames = run(snr_db=12, fading=fading, scheme=scheme, policy=target | {"kind": policy})
    assert frames.correct.mean() > target["target_accuracy"] - 0.02
    assert 0.02 < frames.psnr_db.notna().mean() < 0.6
    assert frames.symbols.median() <= 20


def test_only_a_picture_pays_for_header_and_pilots():
    frames = run(200, policy=HIGH, scheme="label_or_webp")
    overhead, pictured = frames.channel_uses - frames.symbols, frames.psnr_db.notna()
    assert overhead[~pictured].max() < 4 < 20 < overhead[pictured].min()


FAST_FADES = {"kind": "rayleigh", "doppler_hz": 100}


def test_in_fades_frames_that_are_sent_once_do_not_lose_to_their_own_labels():
    frames, *held = (
        run(2000, 0, fading=FAST_FADES, policy=policy, feedback={"repeats": "never"})
        for policy in ({"target_accuracy": 0.85}, fixed(40), fixed(80))
    )
    costs, accuracies = ([f[name].mean() for f in held] for name in ("channel_uses", "correct"))
    assert costs[0] < frames.channel_uses.mean() < costs[1]
    assert frames.correct.mean() > np.interp(frames.channel_uses.mean(), costs, accuracies) - 0.005


@pytest.mark.parametrize("repeats", ["auto", "never"])
def test_the_rival_foresees_what_its_pictures_cost_and_bring_in_fades(monkeypatch, repeats):
    plans, picture = [], LabelOrWebp._picture

    def noting(self, pixels, chances, plan, entry):
        plans.append((self._budgets[entry], plan.heard[entry], plan.arrives[entry]))
        return picture(self, pixels, chances, plan, entry)

    monkeypatch.setattr(LabelOrWebp, "_picture", noting)
    rival = {"scheme": "label_or_webp", "feedback": {"repeats": repeats}}
    frames = run(1000, 3, fading=FAST_FADES, policy={"target_accuracy": 0.94}, **rival)
    tried = frames[frames.symbols > 128 * frames.rounds]
    budget, heard, arrives = np.mean(plans, axis=0)
    assert len(tried) == len(plans) > 150
    assert 0.75 * budget < tried.channel_uses.mean() < 1.1 * budget
    assert (tried.status == "delivered").mean() == pytest.approx(heard, abs=0.03)
    assert tried.psnr_db.gt(15).mean() == pytest.approx(arrives, abs=0.05)


def test_calibration_finds_what_pictures_add_where_the_sensor_doubts():
    rng = np.random.default_rng(0)
    doubt = 0.7 * rng.random(3000) ** 5 + 0.01
    doubt = doubt[draw_images(np.column_stack([1 - doubt]), 24_000)]
    quality = rng.random(len(doubt))
    truth = 0.6 * doubt * np.minimum(2 * quality, 1)
    doubts, places = doubt_hats(1 - doubt), hats(quality, np.linspace(0, 1, 7))
    gains = _fit_gains(doubts, places, 1.0 * (rng.random(len(doubt)) < truth), 8)
    fitted = (doubts @ gains * places).sum(1)
    for rows in (doubt < 0.05, (doubt > 0.3) & (abs(quality - 0.6) < 0.1)):
        assert fitted[rows].mean() == pytest.approx(truth[rows].mean(), rel=0.06, abs=0.003)


@pytest.mark.parametrize("scheme", ["label_or_webp", "label_or_bytes"])
def test_a_picture_cannot_help_a_whole_classifier(scheme):
    with pytest.raises(InputError, match="split recipe"):
        simulate(one_node(scheme=scheme))


@pytest.mark.parametrize("scheme", ["semantic", "label", "webp", "label_or_webp"])
@pytest.mark.parametrize(("policy", "medium"), [("pssg", "tdma"), ("incremental", "dedicated")])
def test_a_split_model_conforms(scheme, policy, medium):
    pairing = {"model": MODEL, "scheme": scheme, "policy": {"kind": policy}, "medium": medium}
    result, broken = conformance.check(pairing, Plugins(), fashion_camera(MODEL))
    assert not broken, result
    assert (result == "ok") == (policy == "pssg" or "webp" not in scheme)


def test_kept_pictures_are_those_that_were_scored(tmp_path):
    document = one_node(10, 2, node={"name": "../a"}, model=MODEL, policy=fixed(196))
    result = ssac.run(document | {"keep_pictures": 3}, out=tmp_path / "run")
    files = sorted((tmp_path / "run/pictures").iterdir())
    assert [file.name for file in files] == [f"0000{n + 1}-___a-{n}.png" for n in range(3)]
    for file, frame in zip(files, result.frames.itertuples(), strict=False):
        truth = fashion_camera().workload.pixels(int(frame.image))
        picture = np.asarray(Image.open(file))[..., None]
        assert psnr_db(truth[None], picture[None]).item() == pytest.approx(frame.psnr_db, abs=1e-3)


def test_the_edges_time_worked_by_hand():
    edge = {"macs_per_s": 1000, "batch": 2, "launch_s": 0.5}
    server = Server(load_scenario(one_node(edge=edge, medium={"deadline_s": 5})))
    times = np.array([0, 0.1, 0.2, 0.3, 0.4, 0.5, 20])
    frames = {"time_s": times, "latency_s": np.zeros(7), "status": np.full(7, "delivered", object)}
    verdicts = [Verdict(1, edge_macs=1000 * (row != 3)) for row in range(7)]
    answers = server.serve(frames, verdicts)
    # Batches start at 0, 1.5 and 20 s. The third would start at 4 s, and end too late for one.
    ends = [1.5, 3, 4, 0.3, np.nan, 5.5, 21.5]
    assert times + frames["latency_s"] == pytest.approx(ends, nan_ok=True)
    assert (frames["status"][4], answers[4].prediction) == ("deadline", None)


def test_work_on_earlier_rounds_delays_only_the_pictures_that_follow():
    server = Server(load_scenario(one_node(edge={"macs_per_s": 1000, "launch_s": 0})))
    times = np.array([0.0, 1.5])
    frames = {"time_s": times, "latency_s": np.zeros(2), "status": np.full(2, "delivered", object)}
    server.serve(frames, [Verdict(1, edge_macs=1000, earlier_macs=2000)] * 2)
    assert times + frames["latency_s"] == pytest.approx([1, 4])


def test_only_frames_with_a_picture_wait_for_the_edge():
    slow, quick = (run(100, policy=TARGET, edge=kind) for kind in ({"macs_per_s": 1e9}, "gpu"))
    macs = Bundle(MODEL).manifest.training["macs"]
    extra = ((macs["edge"] + macs["decoder"]) / 1e9 - 0.002) * slow.psnr_db.notna()
    assert extra.any()
    assert (slow.latency_s - quick.latency_s).tolist() == pytest.approx(extra.tolist(), abs=1e-4)


@pytest.mark.parametrize("name", ["hf-hub:timm/resnet18.a1_in1k", "local-dir:.", "no_such_net"])
def test_a_bundle_cannot_send_the_edge_to_fetch_a_network(tmp_path, name):
    path = shutil.copytree(MODELS / MODEL, tmp_path / "m") / "manifest.json"
    manifest = json.loads(path.read_text())
    manifest["training"]["backbone"] = name
    path.write_text(json.dumps(manifest))
    with pytest.raises(InputError, match="neither small-cnn nor the name of a timm model"):
        load_networks(Bundle(str(path.parent)), "cpu")


def test_the_shipped_cifar10_sensor_keeps_its_budget_and_its_edge_loads(monkeypatch):
    bundle = Bundle("cifar10-split")
    manifest, facts = bundle.manifest, bundle.manifest.training
    assert max(manifest.backbone_macs + manifest.codec_macs, facts["macs"]["rival"]) <= 4e6
    assert facts["sensor_weights"] <= 150_000
    pictures = np.random.default_rng(0).integers(256, size=(5, 32, 32, 3), dtype=np.uint8)
    networks = load_networks(bundle, "cpu")
    first, classify = networks.classify(pictures)[[2, 4]], networks.classify
    monkeypatch.setattr(networks, "logits", Memo(0))
    assert np.array_equal(first, classify(pictures[[4, 2]])[::-1])


@pytest.mark.parametrize("operations", [1e6, 4e6, 3e7])
def test_any_budget_is_kept_and_mostly_used(operations):
    size = largest_size(operations)
    sensor, rival = fit_shapes(operations, size, 3, 7, looks=8)
    assert encoder_macs(size, 3, 8) == encoder_macs(size, 3) + 2 * 8 * 3 * size**2
    assert classifier_macs(size, 3, 7, *sensor) + encoder_macs(size, 3, 8) <= operations
    assert 0.85 * operations < classifier_macs(size, 3, 7, *rival) <= operations


def test_a_budget_too_small_for_the_picture_says_what_it_needs():
    with pytest.raises(InputError, match=r"64 px need at least 3,9\d\d,\d\d\d"):
        fit_shapes(2e6, 64, 3, 7)


def test_training_on_a_few_images_starts_from_the_shipped_code(tmp_path):
    data = write_fashion_folder(tmp_path / "data", ["Trouser", "Bag", "Sneaker"], [40] * 3)
    options = Split(backbone="small-cnn", operations=1.5e6, size=24, effort=0.3, weak_links=True)
    bundle = train(str(data), tmp_path / "m", options)
    assert bundle.manifest.backbone_macs + bundle.manifest.codec_macs <= 1.5e6
    document = one_node(10, 2, model=str(bundle.folder), policy=fixed(288))
    summary = ssac.run(document, out=tmp_path / "run").summary
    assert summary["accuracy"] > 0.8
    assert summary["mean_psnr_db"] > 24
    assert bundle.read(WEAK + CODEC) != bundle.read(CODEC)
    for_weak, usual = (bundle.tensors(own + CALIBRATION)["psnr_db"] for own in (WEAK, ""))
    assert for_weak[25:30] == pytest.approx(usual[25:30], abs=2)

    seen, facts = bundle.tensors(SEEN), bundle.manifest.training
    assert facts["images"] == len(seen["trained"]) + len(seen["held_out"])
    with pytest.raises(InputError, match="learnt from them all"):
        add_bytes(str(bundle.folder), str(data), tmp_path / "again")
    manifest = bundle.manifest.model_copy(update={"training": facts | {LEARNT: False}})
    (bundle.folder / MANIFEST).write_text(manifest.model_dump_json())
    again = add_bytes(str(bundle.folder), str(data), tmp_path / "again", SCRATCH, effort=0.05)
    assert again.read(EDGE) == bundle.read(EDGE)
    assert again.read(ENCODER) != bundle.read(ENCODER)
    for each, least_db in ((bundle, 24), (again, 18)):
        policy = {"kind": "fixed", "entry": "features_222"}
        document |= {"model": str(each.folder), "phy": "ieee802154", "policy": policy}
        summary = ssac.run(document, out=tmp_path / f"{least_db}", report=False).summary
        assert summary["mean_payload_bytes"] <= 222
        assert summary["mean_psnr_db"] > least_db


def test_only_a_fixed_camera_has_a_scene_and_the_edge_puts_it_back():
    rng, parts = np.random.default_rng(0), (np.arange(60), np.arange(60, 80))
    views = rng.integers(200, size=(80, 24, 24, 3), dtype="u1")
    assert find_scene(torch.from_numpy(views), *parts) is None
    day_and_night = views[np.arange(80) % 2] + rng.integers(9, size=views.shape, dtype="u1")
    day_and_night[-1, 4:8, 4:8] = 255
    scene = find_scene(pixels := torch.from_numpy(day_and_night), *parts)
    left = scene.remove(pictures := to_unit(pixels[60:]))
    assert (left / scene.CONTRAST).var() < 0.05 * pictures.var()
    assert left[-1, :, 4:8, 4:8].mean() > 1
    assert (scene.restore(left) - pictures).abs().max() < 0.5 / 255


def test_only_dark_pictures_are_brightened():
    ramp = np.arange(256, dtype="u1").reshape(16, 16, 1)
    assert (brighten(ramp) == ramp).all()
    assert (brighten(0 * ramp) == 0).all()
    assert brighten(np.full_like(ramp, 40)).mean() == pytest.approx(0.3 * 255, abs=1)
    assert (brighten(ramp // 16) == np.sqrt(255.0 * (ramp // 16)).round()).all()


@pytest.mark.parametrize("dimming", [1, 4])
def test_runs_see_a_picture_as_training_did(tmp_path, monkeypatch, dimming):
    data = write_fashion_folder(tmp_path, ["Trouser", "Bag"], [15, 15])
    for path in data.glob("*/*"):
        Image.fromarray(np.asarray(Image.open(path)) // dimming).save(path)
    monkeypatch.setattr(recipe, "EdgeNetworks", Mock())
    monkeypatch.setattr(Split, "_train", Mock(return_value=[Mock()]))
    monkeypatch.setattr(recipe, "ByteStage", lambda *_: Mock(pack=lambda *_: ({}, {})))
    monkeypatch.setattr(recipe, "pack", lambda corpus, *_: Product(corpus, *[None] * 7))
    corpus = Split(size=28).read(str(data))
    product = Split(size=28).build(corpus, Mock())
    assert (product.corpus.pixels == corpus.pixels).all() == (dimming == 1)
    facts = {"training": product.facts, "image_channels": corpus.pixels.shape[3]}
    manifest = Bundle(MODEL).manifest.model_copy(update=facts)
    seen = [prepare_for(manifest, corpus.images.image(index)) for index in range(30)]
    assert (product.corpus.pixels == seen).all()


def test_evaluate_measures_every_length(tmp_path):
    data = write_fashion_folder(tmp_path / "data", ["Trouser", "Bag"], [15, 15])
    arguments = ("--data", data, "--snr-db", 10, "--draws", 1, "--out", tmp_path / "out")
    command("training.evaluate", "--model", MODEL, *arguments)
    cells = pandas.read_csv(tmp_path / "out/accuracy.csv")
    assert cells.symbols.tolist() == Bundle(MODEL).lengths
    assert cells.accuracy[cells.symbols >= 8].min() > 0.8
