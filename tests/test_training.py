import shutil

import numpy as np
import pandas
import pytest
import torch
from PIL import Image
from safetensors.torch import save_file

import ssac
from shared.bundle import BACKBONE, SEEN, Bundle
from shared.data.workload import Workload
from shared.errors import InputError
from shared.networks.paper import PaperEncoder, kept_pairs
from shared.signals import normalise
from tests.helpers import command, one_node, simulate, write_fashion_folder
from training import finetune as tuning
from training import pipeline
from training.backbones import load_backbone
from training.corpus import read_corpus
from training.evaluate import evaluate
from training.noise import add_noise
from training.recipes.compact import Compact
from training.recipes.paper import Moments, VClub, prefix_mask, transmit
from training.recode import recode
from training.work import Work

CPU = torch.device("cpu")
QUICK = Compact(backbone="small-cnn", epochs=1, codec_steps=2, device="cpu")


@pytest.fixture(scope="module")
def photos(tmp_path_factory):
    return write_fashion_folder(
        tmp_path_factory.mktemp("photos"), ["trouser", "bag", "shoe"], [60, 40, 20]
    )


def test_parts_share_no_image_even_when_files_are_copied(photos, tmp_path):
    data = shutil.copytree(photos, tmp_path / "data")
    shutil.copytree(data / "bag", data / "bag/again")
    corpus = read_corpus(str(data), 128, seed=0)
    used = corpus.digests[np.concatenate([corpus.train, corpus.validation])]
    assert len(set(used)) == len(used) == 102
    assert np.bincount(corpus.labels[corpus.validation]).tolist() == [8, 4, 12]


def test_a_leftover_copy_of_the_classes_is_named(photos, tmp_path):
    data = shutil.copytree(photos, tmp_path / "data")
    shutil.copytree(photos, data / "all")
    with pytest.raises(InputError, match=r"(?s)240 files.*all, bag, shoe.*all/bag/0.png = bag/0"):
        read_corpus(str(data), 28, seed=0)


def test_the_odd_image_with_two_labels_is_named_and_gets_neither(photos, tmp_path, capsys):
    data = shutil.copytree(photos, tmp_path / "data/train")
    shutil.copytree(photos, tmp_path / "data/test")
    shutil.copy(data / "trouser/0.png", data / "bag/odd.png")
    corpus = read_corpus(str(data.parent), 28, seed=0)
    used = {corpus.names[index] for index in (*corpus.train, *corpus.validation)}
    assert set(corpus.names) - used == {"bag/odd.png", "trouser/0.png"}
    assert "bag/odd.png = trouser/0.png" in capsys.readouterr().out


def test_training_and_evaluation_refuse_images_of_unknown_depth(tmp_path):
    for index in range(20):
        path = tmp_path / ("Bag", "Coat")[index % 2] / f"{index}.png"
        path.parent.mkdir(exist_ok=True)
        Image.fromarray(np.full((16, 16), 50 * index, np.uint16)).save(path)
    with pytest.raises(InputError, match="nearly black"):
        read_corpus(str(tmp_path), 28, seed=0)
    options = ("--model", "fashion", "--data", tmp_path, "--out", tmp_path / "out")
    assert "nearly black" in command("training.evaluate", *options, status=2).stderr


def test_a_corrupt_image_is_named_before_training_starts(photos, tmp_path):
    data = shutil.copytree(photos, tmp_path / "data")
    (data / "shoe/1.JPG").write_bytes((data / "shoe/1.JPG").read_bytes()[:400])
    assert (
        "shoe/1.JPG"
        in command("training.train", "--data", data, "--out", tmp_path / "m", status=2).stderr
    )
    assert not (tmp_path / "m").exists()


def test_work_begun_before_an_option_existed_is_not_blamed_on_the_command(tmp_path):
    begun = {"recipe": "split", "images": "abc"}
    Work(tmp_path, begun).claim()
    with pytest.raises(InputError, match="another version"):
        Work(tmp_path, begun | {"weak_links": False}).claim()
    with pytest.raises(InputError, match="recipe was split"):
        Work(tmp_path, begun | {"recipe": "paper", "epochs": 3}).claim()


@pytest.mark.parametrize("name", ["work/thesis.tex", "work/settings.json", "accuracy.json"])
@pytest.mark.parametrize("out", [".", "absent/.."])
def test_training_refuses_a_folder_that_is_not_its_own(photos, tmp_path, name, out):
    (tmp_path / "work").mkdir()
    (tmp_path / name).write_text('{"seed": 0}')
    with pytest.raises(InputError, match="neither an empty folder nor unfinished training"):
        pipeline.train(str(photos), tmp_path / out, QUICK)
    assert set(tmp_path.rglob("*")) == {tmp_path / "work", tmp_path / name}


@pytest.fixture(scope="module")
def resumed(photos, tmp_path_factory):
    """A model whose training went on from a work folder with a file of the user's."""
    out, corpus = tmp_path_factory.mktemp("model"), QUICK.read(str(photos))
    QUICK.classifier(corpus, pipeline.open_work(out, corpus, QUICK))
    (out / "work/notes.txt").write_text("mine")
    return pipeline.train(str(photos), out, QUICK)


def test_resumed_training_removes_only_what_it_wrote(resumed):
    resumed.verify()
    assert [path.name for path in (resumed.folder / "work").iterdir()] == ["notes.txt"]


def test_recoding_keeps_the_backbone_and_the_held_out_images(photos, resumed, tmp_path):
    old = Bundle(str(shutil.copytree(resumed.folder, tmp_path / "old")))
    # A model that is not cross-fitted, as every one of format 1 is.
    manifest = old.manifest.model_copy(update={"format_version": 1, "training": {}})
    (old.folder / "manifest.json").write_text(manifest.model_dump_json())
    new = recode(str(old.folder), str(photos), tmp_path / "new", QUICK)
    new.verify()
    assert [new.read(name) == old.read(name) for name in (BACKBONE, SEEN)] == [True, True]
    assert (new.manifest.format_version, new.table.images) == (2, 24)
    assert new.table.blind[-1][-1] == pytest.approx(new.table.clean_accuracy, abs=0.05)

    fewer = shutil.copytree(photos, tmp_path / "fewer", ignore=shutil.ignore_patterns("1*"))
    with pytest.raises(InputError, match="of its 24 held-out ones"):
        recode(str(old.folder), str(fewer), tmp_path / "refused", QUICK)
    with pytest.raises(InputError, match="not empty"):
        recode(str(old.folder), str(photos), old.folder, QUICK)


def test_resumed_tuning_ends_with_the_same_weights(photos, tmp_path, monkeypatch):
    corpus = read_corpus(str(photos), 28, seed=0)

    def tune(name):
        torch.manual_seed(0)
        backbone = load_backbone("small-cnn", 28, 3)
        tuning.finetune(
            backbone, corpus, tuning.Tuning(1, 1e-3, False, True, 0), tmp_path / name, CPU
        )
        return backbone.state_dict()

    straight, save = tune("straight"), tuning.save

    def save_and_die(*arguments):
        save(*arguments)
        if arguments[-1] == 4:
            raise KeyboardInterrupt

    monkeypatch.setattr(tuning, "SAVE_EVERY_S", 0)
    monkeypatch.setattr(tuning, "save", save_and_die)
    with pytest.raises(KeyboardInterrupt):
        tune("resumed")
    torch.testing.assert_close(tune("resumed"), straight, rtol=0, atol=0)


def test_training_noise_has_the_channels_variance():
    torch.manual_seed(0)
    noise = add_noise(torch.zeros(2, 50_000, 2), torch.tensor([1.0, 10.0]))
    assert noise.square().sum(2).mean(1).tolist() == pytest.approx([1, 0.1], rel=0.02)


def test_training_on_moments_is_training_on_the_maps():
    torch.manual_seed(0)
    maps, snr_db = torch.rand(1, 40, 3, 3), torch.tensor([200.0])
    encoder = PaperEncoder(torch.randperm(40)).requires_grad_(False)
    sent = normalise(torch.view_as_complex(encoder(maps, snr_db).contiguous())[0, : 6 * 9].numpy())
    pooled = sent.reshape(6, 9).mean(1).view(np.float32)
    trained = transmit(encoder, Moments.of(maps), prefix_mask(torch.tensor([0.3]), 40), snr_db)[0]
    assert trained.tolist() == pytest.approx([*pooled, *[0] * 28], abs=1e-5)
    assert [49 * pairs for pairs in kept_pairs(512)][::17] == [1274, 12_544]


def test_vclub_reaches_the_gaussian_value():
    torch.manual_seed(0)
    x = torch.randn(4000, 1)
    y, club = 0.6 * x + 0.8 * torch.randn(4000, 1), VClub(1, 1)
    optimiser = torch.optim.Adam(club.parameters(), 0.01)
    for _ in range(150):
        optimiser.zero_grad()
        club.fitting_loss(x, y).backward()
        optimiser.step()
    assert club.bound(x, y).item() == pytest.approx(0.6**2 / 0.8**2, rel=0.15)


def test_the_paper_recipe_from_a_local_backbone_runs_through_the_processes(photos, tmp_path):
    import timm

    torch.manual_seed(0)
    save_file(timm.create_model("resnet10t").state_dict(), tmp_path / "weights.safetensors")
    options = ("--recipe", "paper", "--backbone", "resnet10t", "--resolution", 64, "--epochs", 2)
    command(
        "training.train",
        "--data",
        photos,
        "--out",
        tmp_path / "m",
        "--weights",
        tmp_path / "weights.safetensors",
        *options,
    )
    assert not (tmp_path / "m/work").exists()
    bundle = Bundle(str(tmp_path / "m"))
    assert (len(bundle.lengths), bundle.full_length, len(bundle.tensors(SEEN)["held_out"])) == (
        18,
        1024,
        24,
    )
    document = one_node(
        -8, 60, model=tmp_path / "m", policy={"kind": "fixed", "cr": 0.3}, estimate="perfect"
    )
    run = ssac.run(document, out=tmp_path / "run", processes=True, report=False)
    assert run.summary["distinct_images"] == 18
    cells = evaluate(Workload(str(tmp_path / "m"), None), [-8.0], 100, seed=1)
    assert run.summary["accuracy"] == pytest.approx(cells[4].accuracy, abs=0.05)
    with pytest.raises(InputError, match="cannot be incremental"):
        ssac.run(document, {"policy": "incremental"}, out=tmp_path / "refused")


def test_a_run_agrees_with_evaluate(tmp_path):
    command(
        "training.evaluate",
        "--model",
        "fashion",
        "--data",
        "fashion-sample",
        "--snr-db",
        -5,
        0,
        "--out",
        tmp_path,
    )
    table = pandas.read_csv(tmp_path / "accuracy.csv").set_index(["snr_db", "symbols"])
    assert (table.accuracy_low < table.accuracy).all()
    assert (tmp_path / "accuracy.pdf").read_bytes().startswith(b"%PDF")
    for snr_db, symbols in ((-5, 12), (0, 4)):
        _, summary = simulate(one_node(snr_db, 400, policy={"kind": "fixed", "symbols": symbols}))
        assert summary["accuracy"] == pytest.approx(table.accuracy[snr_db, symbols], abs=0.02)
