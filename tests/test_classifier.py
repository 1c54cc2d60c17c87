from types import SimpleNamespace

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image
from safetensors.torch import save_file

from tests.test_groups import NAMES, write_scenes
from training import classifier, finetune
from training.backbones import SMALL, freeze_slow_layers, load_backbone
from training.classifier import Plan, fit_classifier
from training.corpus import evened, read_corpus
from training.head import Choice, choose, features_for, fit_heads
from training.pipeline import train
from training.recipes.compact import Compact
from training.splitting import split
from training.train import describe
from training.work import Work

CPU = torch.device("cpu")


@pytest.mark.parametrize("name", ["one counter", "subfolders", "hashes"])
def test_no_scene_is_in_two_parts_or_folds(tmp_path, name):
    scenes = write_scenes(tmp_path, NAMES[name])
    corpus = read_corpus(str(tmp_path), 16, seed=0)
    parts = [*corpus.folds, np.setdiff1d(np.arange(225), np.concatenate(corpus.folds))]
    found = [{scenes[corpus.names[index]] for index in part} for part in parts]
    assert sum(map(len, found)) == 45
    assert all(found)
    assert "Grouped by" in corpus.account


@settings(max_examples=40)
@given(st.lists(st.lists(st.integers(0, 3), min_size=2, max_size=9), min_size=1), st.integers(0, 9))
def test_a_split_keeps_groups_whole_and_trains_on_every_class(members, seed):
    labels = np.concatenate(members)
    groups = np.repeat(np.arange(len(members)), list(map(len, members)))
    trained, held = split(labels, groups, np.arange(len(labels)), True, seed)
    assert set(labels[trained]) == set(labels)
    assert np.isin(groups, groups[trained]).sum() == len(trained)
    assert np.isin(groups, groups[held]).sum() == len(held)


@pytest.fixture
def torch_graphs(monkeypatch):
    """Backbones stay in torch, since an export takes seconds."""
    monkeypatch.setattr(classifier, "export_backbone", lambda backbone, _: (backbone.eval(), 0))
    run = lambda net: lambda pixels: [net(torch.from_numpy(pixels)).detach().numpy()]  # noqa: E731
    monkeypatch.setattr(classifier, "Graph", lambda net, _: run(net))


@pytest.mark.usefixtures("torch_graphs")
@pytest.mark.parametrize("epochs", [0, 1])
def test_scenes_that_can_only_be_memorised_are_not_claimed_as_learnt(tmp_path, epochs):
    write_scenes(tmp_path / "set", NAMES["one counter"], scenes=60, frames=3)
    corpus, work = read_corpus(str(tmp_path / "set"), 16, 0), Work(tmp_path / "work", {})
    fitted = fit_classifier(corpus, [Plan(SMALL, 16, epochs)], 0, CPU, work)
    assert sorted(fitted.held) == sorted([*corpus.train, *corpus.validation])
    assert fitted.learnt_from == len(fitted.held)
    assert (fitted.head(fitted.held_features).argmax(1) == fitted.held_labels).float().mean() < 0.55


def write_stripes(root, counts):
    """Noise, with faint stripes that lie one way in each class."""
    rng = np.random.default_rng(0)
    for label, count in enumerate(counts):
        (root / "ab"[label]).mkdir(parents=True)
        for index in range(count):
            stripes = np.tile(np.sin(np.arange(16) * 1.5 + 7 * rng.random()), (16, 1))
            pixels = 128 + 30 * np.rot90(stripes, label) + rng.normal(0, 30, (16, 16))
            Image.fromarray(pixels.clip(0, 255).astype("u1")).save(
                root / f"{'ab'[label]}/{index}.png"
            )
    return str(root)


@pytest.mark.usefixtures("torch_graphs")
@pytest.mark.parametrize(("rate", "epochs"), [(3e-3, 2), (1e-8, 0)])
def test_the_better_of_frozen_and_tuned_is_kept(tmp_path, rate, epochs):
    corpus = read_corpus(write_stripes(tmp_path / "set", [40, 40]), 16, 0)
    # Stripes are lost at 4 px, so there a plan loses to any other.
    plans = [Plan(SMALL, 16 if not epochs else 4, 0), Plan(SMALL, 16 if epochs else 4, 2, rate)]
    assert fit_classifier(corpus, plans, 0, CPU, Work(tmp_path / "w", {})).plan.epochs == epochs


@pytest.mark.parametrize(
    ("images", "missed", "kept"),
    [
        (1000, [], "tuned"),
        (1000, range(40), "tuned"),  # four points, but all in one group
        (1000, range(0, 1000, 25), "frozen"),  # as many, over all the groups
        (400, [], "frozen"),
    ],
)
def test_tuning_has_the_benefit_of_the_doubt_if_images_are_enough(
    monkeypatch, images, missed, kept
):
    class Scripted:
        """The frozen plan is faultless, and the tuned one has the higher loss."""

        def __init__(self, corpus, plan, *_):
            self.plan, self.folds = plan, 1

        def judge(self, _):
            tuned, errors = self.plan == "tuned", torch.zeros(images)
            errors[list(missed)] = float(tuned)
            return Choice(0, 1.0, torch.zeros(images, 2), errors + 0.1 * tuned, errors)

        def finish(self):
            return self.plan

    monkeypatch.setattr(classifier, "_Candidate", Scripted)
    every = np.arange(images)
    corpus = SimpleNamespace(
        train=[], validation=every, folds=[every], groups=every // 40, labels=every % 2
    )
    assert fit_classifier(corpus, ["frozen", "tuned"], 0, CPU, None) == kept


def test_strided_depthwise_layers_are_spared_from_bfloat16(monkeypatch):
    monkeypatch.setattr(finetune, "halved", lambda _: True)
    depthwise, plain = torch.nn.Conv2d(4, 4, 3, 2, groups=4), torch.nn.Conv2d(4, 4, 1)
    maps = torch.randn(2, 4, 8, 8)
    with finetune.mixed_precision(torch.nn.Sequential(depthwise, plain), CPU):
        spared, halved = depthwise(maps), plain(maps)
    assert torch.equal(spared, depthwise(maps))
    assert halved.dtype == torch.bfloat16
    assert "forward" not in vars(depthwise)


def test_a_rare_class_is_learnt_and_shown_beside_guessing(tmp_path):
    data = write_stripes(tmp_path / "set", [300, 8])
    bundle = train(
        data, tmp_path / "m", Compact(backbone=SMALL, resolution=16, epochs=1, codec_steps=2)
    )
    held = bundle.manifest.training["held_out"]
    assert min(held["recall"].values()) > 0.8
    assert held["commonest_class_accuracy"] == 255 / 262
    assert bundle.table.images == 262
    assert "Always guessing a scores 97.3%.\nRecall by class: " in describe(bundle)
    (low, high), (least, most) = held["accuracy_interval"], held["batch_interval"]
    assert least < low < high <= most
    assert "new images" not in describe(bundle)
    held["groups"] = 20
    assert f"so 62 new images may score from {least:.1%} to {most:.1%}." in describe(bundle)


def test_only_rare_classes_are_repeated():
    assert evened(np.repeat([0, 1], [60, 40])).tolist() == list(range(100))
    labels = np.repeat([0, 1], [600, 10])
    assert np.bincount(labels[evened(labels)]).tolist() == [600, 200]


def test_stand_in_features_give_the_held_out_chances():
    torch.manual_seed(0)
    features, labels = torch.randn(90, 40), torch.arange(90) % 3
    heads, logits = fit_heads(features, labels, 3), 3 * torch.randn(4, 90, 3)
    head = choose(logits, labels).head(heads)
    chances = head(features_for(head, logits[0])).softmax(1)
    torch.testing.assert_close(chances, logits[0].softmax(1), atol=1e-3, rtol=0)


@pytest.mark.parametrize(
    ("name", "asked", "given"),
    [("test_vit", 128, 128), ("swin_tiny_patch4_window7_224", 128, 128), ("test_vit", 8, 160)],
)
def test_a_transformer_is_tuned_at_a_size_that_it_takes(tmp_path, name, asked, given):
    import timm

    save_file(timm.create_model(name).state_dict(), weights := tmp_path / "w.safetensors")
    pixels = torch.zeros(1, 32, 32, 3, dtype=torch.uint8)
    backbone = load_backbone(name, asked, 3, weights)
    freeze_slow_layers(backbone, pixels)
    sizes = np.array([(p.numel(), p.requires_grad) for p in backbone.parameters()])
    assert np.average(sizes[:, 1], weights=sizes[:, 0]) > 0.9
    assert backbone.resolution == given
    maps = load_backbone(name, asked, 3, weights, pooled=False)(pixels)
    assert maps.shape[1] == backbone(pixels).shape[1]
    assert maps.shape[2] == maps.shape[3]
