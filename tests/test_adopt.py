"""A user's own networks, from two modules to runs."""

import copy
import shutil
from pathlib import Path

import numpy as np
import pandas
import pytest
import torch
from PIL import Image
from torch import nn

import ssac
from shared.bundle import Bundle
from shared.data.workload import Workload
from shared.errors import InputError
from shared.inference import Graph
from ssac.study.plan import expand
from ssac.study.study_file import load_study
from tests.helpers import command, fashion_camera, one_node
from training.adopt.graphs import CheckedPair
from training.evaluate import evaluate

SIZE, WIDTH, LENGTHS = 14, 32, [4, 8, 16, 32]
NAMES = list("abcdefghij")


@pytest.fixture(scope="module")
def photos(tmp_path_factory):
    """train/ and test/ of small grey images, whose classes are in sorted order."""
    root, images = tmp_path_factory.mktemp("photos"), fashion_camera().workload.images
    for index in range(2000):
        folder = root / ("test" if index % 4 else "train") / NAMES[images.labels[index]]
        folder.mkdir(parents=True, exist_ok=True)
        images.image(index).resize((SIZE, SIZE)).save(folder / f"{index}.png")
    return root


def read(paths):
    pixels = np.array([np.asarray(Image.open(path)) for path in paths])
    return torch.tensor(pixels)[:, None] / 255


def prefix(code, length):
    return code[:, :length] / code[:, :length].abs().square().mean(1, keepdim=True).sqrt()


class Encoder(nn.Module):
    """Principal components, at whatever power they have."""

    def __init__(self, images, width=WIDTH):
        super().__init__()
        self.register_buffer("mean", images.flatten(1).mean(0))
        self.register_buffer(
            "basis", torch.linalg.svd(images.flatten(1) - self.mean).Vh[: 2 * width].T
        )

    def forward(self, images):
        return torch.view_as_complex(
            ((images.flatten(1) - self.mean) @ self.basis).view(len(images), -1, 2)
        )


class Decoder(nn.Module):
    """A linear picture and linear logits, which shrink with the SNR."""

    def __init__(self, code, images, labels):
        super().__init__()
        parts = torch.view_as_real(prefix(code, code.shape[1])).flatten(1)
        targets = torch.cat([10 * nn.functional.one_hot(labels), images.flatten(1)], 1)
        self.register_buffer("mean", targets.mean(0))
        ridge = parts.T @ parts + 0.1 * len(parts) * torch.eye(parts.shape[1])
        self.register_buffer("weights", torch.linalg.solve(ridge, parts.T @ (targets - self.mean)))

    def forward(self, symbols, snr_db):
        shrink = torch.sigmoid(0.23 * snr_db + 1)[:, None]
        both = self.mean + (shrink * torch.view_as_real(symbols).flatten(1)) @ self.weights
        return both[:, 10:].reshape(-1, 1, SIZE, SIZE), both[:, :10]


class Then(nn.Module):
    def __init__(self, network, change):
        super().__init__()
        self.network, self.change = network, change

    def forward(self, first, snr_db):
        own = (first, snr_db) if isinstance(self.network, Decoder) else (first,)
        return self.change(self.network(*own))


class Change(nn.Module):
    def __init__(self, change):
        super().__init__()
        self.forward = change


def networks(photos, width=WIDTH):
    paths = sorted(photos.glob("train/*/*"))
    images, labels = read(paths), torch.tensor([NAMES.index(path.parent.name) for path in paths])
    encoder = Encoder(images, width)
    return encoder, Decoder(encoder(images), images, labels)


@pytest.fixture(scope="module")
def pair(photos):
    return networks(photos)


@pytest.fixture(scope="module")
def model(photos, pair, tmp_path_factory):
    out = tmp_path_factory.mktemp("models") / "mine"
    return ssac.adopt(*pair, data=photos, out=out, lengths=LENGTHS, image_size=SIZE)


@pytest.fixture(scope="module")
def menu(photos, tmp_path_factory):
    """Two models of one length each, for pictures only, on a folder with no classes."""
    root = tmp_path_factory.mktemp("menu")
    (root / "flat").mkdir()
    for path in sorted(photos.glob("test/*/*"), key=lambda path: path.name)[:900]:
        (root / "flat" / path.name).write_bytes(path.read_bytes())
    encoders, decoders = zip(networks(photos, 24), networks(photos, 3), strict=True)
    decoders = [Then(decoder, lambda both: both[0]) for decoder in decoders]
    return ssac.adopt(encoders, decoders, data=root / "flat", out=root / "m", image_size=SIZE)


def run(model, tmp_path, snr_db=10, duration_s=100, fading=None, options=None, **top):
    document = one_node(snr_db, duration_s, fading, model=str(model), **top)
    out = tmp_path / str(len(list(tmp_path.iterdir())))
    return ssac.run(document, out=out, **{"report": False} | (options or {}))


def test_it_scores_as_in_a_plain_loop_in_evaluation_and_in_a_run(photos, pair, model, tmp_path):
    workload = Workload(str(model), None)
    images = read(photos / "test" / name for name in workload.names).repeat(4, 1, 1, 1)
    sent, seeded = prefix(pair[0](images), 16), torch.Generator().manual_seed(0)
    noisy = sent + 10**-0.15 * torch.randn(sent.shape, dtype=sent.dtype, generator=seeded)
    pictures, logits = pair[1](nn.functional.pad(noisy, (0, 16)), torch.full((len(sent),), 3.0))
    accuracy = np.mean(logits.argmax(1).numpy() == np.tile(workload.labels, 4))
    psnr_db = -10 * (pictures.clamp(0, 1) - images).square().mean((1, 2, 3)).log10().mean().item()
    peak_db = 10 * sent.abs().square().amax(1).log10().mean().item()
    cell = evaluate(workload, [3.0], 4, 1)[2]
    fixed = {"kind": "fixed", "symbols": 16}
    result = run(model, tmp_path, 3, len(workload) / 5, policy=fixed, estimate="perfect")
    summary = result.summary
    assert accuracy > 0.5
    assert [cell.accuracy, summary["accuracy"]] == pytest.approx([accuracy] * 2, abs=0.025)
    assert [cell.psnr_db, summary["mean_psnr_db"]] == pytest.approx([psnr_db] * 2, abs=0.06)
    assert [cell.papr_db, summary["mean_papr_db"]] == pytest.approx([peak_db] * 2, abs=0.01)
    assert cell.ssim == pytest.approx(summary["mean_ssim"], abs=0.02)
    assert summary["mean_cr"] == 0.5


def test_calibration_takes_no_training_image_and_runs_leave_its_own_out(
    photos, pair, model, tmp_path
):
    bundle, tested = Bundle(str(model)), Workload(str(model), None)
    seen = bundle.tensors("seen.safetensors")
    assert (len(seen["trained"]), len(tested) + bundle.table.images) == (500, 1500)
    assert not set(seen["trained"]) & set(seen["held_out"])
    with pytest.raises(InputError, match="trained or calibrated on every image"):
        Workload(str(model), str(photos / "train"))
    with pytest.raises(InputError, match="only training images"):
        ssac.adopt(*pair, data=photos / "train", out=tmp_path / "m", image_size=SIZE)


@pytest.mark.parametrize("kind", ["pssg", "incremental"])
@pytest.mark.parametrize("fading", [None, "rayleigh"])
def test_policies_hold_a_target_of_accuracy_or_of_psnr(model, tmp_path, kind, fading):
    accuracy, psnr = (
        run(model, tmp_path, 14, fading=fading, policy={"kind": kind} | target)
        for target in ({"target_accuracy": 0.65}, {"target_psnr_db": 16.5})
    )
    assert accuracy.summary["accuracy"] == pytest.approx(0.66, abs=0.05)
    assert psnr.summary["mean_psnr_db"] == pytest.approx(16.6, abs=0.35)
    assert psnr.summary["target_met"] == (psnr.summary["mean_psnr_db"] >= 16.5)
    assert psnr.frames.predicted_accuracy.isna().all()
    assert max(accuracy.summary["mean_cr"], psnr.summary["mean_cr"]) < 0.9


def test_a_study_of_pictures_names_a_rival_that_steers_by_accuracy(model):
    variants = {"Told": {"policy.target_psnr_db": 15}, "Untold": {}, "WebP": {"scheme": "webp"}}
    study = {"scenario": one_node(model=str(model)), "variants": variants}
    plan = expand(*load_study(study | {"compare_at": {"psnr_db": 15}}), [], [], {}).plan
    assert [note.split(" is priced")[0] for note in plan.notes] == ["Untold"]


def test_rounds_give_the_picture_that_one_piece_gives(model, tmp_path):
    whole, rounds = (
        run(model, tmp_path, 60, 5, policy=policy, estimate="perfect").frames.set_index("frame")
        for policy in ({"kind": "fixed", "cr": 1}, {"kind": "incremental", "target_psnr_db": 21})
    )
    same = rounds.index[(rounds.symbols == WIDTH) & (rounds.rounds > 1)]
    assert len(same) > 3
    assert rounds.psnr_db[same].to_numpy() == pytest.approx(whole.psnr_db[same], abs=0.1)


def test_the_other_schemes_use_its_classifier(model, tmp_path):
    whole = run(model, tmp_path, 40, 5, policy={"kind": "fixed", "cr": 1}).frames
    for scheme in ("label", "webp"):
        frames = run(model, tmp_path, 40, 5, scheme=scheme).frames
        assert (frames.prediction == whole.prediction).mean() > 0.9
    with pytest.raises(InputError, match="Label gives no pictures"):
        run(model, tmp_path, scheme="label", policy={"target_psnr_db": 20})


def test_a_menu_without_labels_runs_in_three_processes_as_in_one(menu, tmp_path):
    policy = {"target_psnr_db": 17}
    inline, apart = (
        run(menu, tmp_path, 12, 30, "rayleigh", options, policy=policy)
        for options in ({}, {"processes": True, "report": True})
    )
    frames = inline.frames
    pandas.testing.assert_frame_equal(frames, apart.frames)
    assert set(frames.symbols) == {3, 24}
    assert frames.groupby("symbols").compute_energy_j.mean().is_monotonic_increasing
    assert (frames.correct.isna().all(), inline.summary["accuracy"]) == (True, None)
    assert "17 dB" in repr(inline)
    assert (apart.folder / "report.html").exists()
    with pytest.raises(InputError, match="no classes"):
        run(menu, tmp_path, scheme="label")
    assert run(menu, tmp_path, 12, 2, scheme="webp").summary["target_psnr_db"] == 25


def test_evaluation_of_pictures_has_no_accuracy(menu, tmp_path):
    said = command("training.evaluate", "--model", menu, "--out", tmp_path, "--draws", 1).stdout
    table = pandas.read_csv(tmp_path / "accuracy.csv")
    assert "PSNR in dB" in said
    assert "accuracy" not in table
    assert (table.psnr_db_low < table.psnr_db).all()
    assert table.groupby("symbols").psnr_db.last().is_monotonic_increasing


def test_a_decoder_gets_the_power_that_it_expects_and_new_weights_a_new_fingerprint(
    photos, pair, tmp_path
):
    louder = Then(pair[0], lambda code: 3 * prefix(code, WIDTH))
    decoder, prints, psnrs_db = copy.deepcopy(pair[1]), [], []
    for encoder, scale in ((louder, 1), (louder, 1 / 3)):
        decoder.weights *= scale
        pictures = Then(decoder, lambda both: both[0]).train()
        bundle = Bundle(str(ssac.adopt(encoder, pictures, photos, tmp_path, image_size=SIZE)))
        prints.append(bundle.fingerprint)
        psnrs_db.append(60 * bundle.table.with_pilots(0)[35, 0])
        assert (bundle.lengths, pictures.training) == ([WIDTH], True)
    assert prints[0] != prints[1]
    assert psnrs_db[0] == pytest.approx(psnrs_db[1], abs=0.01)


@pytest.mark.parametrize(
    ("role", "change", "message"),
    [
        (0, lambda code: code.real, r"gave float32 \[8, 32\] .* Expected complex \[8, symbols\]"),
        (0, lambda code: code + torch.randn_like(code), "another result in another batch"),
        (0, lambda code: code / 0, "NaN or infinity"),
        (0, lambda code: code[:, :9], r"decoder failed on complex64 \[8, 9\]"),
        (0, lambda code: code if code.real.sum() > 0 else code.clone(), "cannot be exported"),
        (1, lambda both: both[0][..., :7], r"\[8, 1, 14, 7\]. Expected .* image \[8, 1, 14, 14\]"),
        (1, lambda both: both[1][:, :4], r"\[batch, 4\] logits. Expected \[batch, 10\]"),
        (1, lambda both: both[1].flip(1), r"classes=\['j', 'i', 'h'"),
    ],
)
def test_a_broken_contract_is_named(photos, pair, tmp_path, role, change, message):
    given = list(pair)
    given[role] = Then(pair[role], change)
    with pytest.raises(InputError, match=message):
        ssac.adopt(*given, data=photos, out=tmp_path / "m", image_size=SIZE)
    assert not (tmp_path / "m").exists()


@pytest.mark.parametrize(
    ("takes", "gives", "message"),
    [
        (lambda x: (x + 1) / 2, lambda both: both[1], r"% of images (from -1 to 1|at mean 0)"),
        (lambda x: (x + 1) / 2, lambda both: 2 * both[0] - 1, "takes them from -1 to 1 .* from -1"),
        (lambda x: x, lambda both: 255 * both[0], "from 0 to 1 and .* from 0 to 255"),
    ],
)
def test_networks_for_another_range_of_pixels_are_refused(
    photos, pair, tmp_path, takes, gives, message
):
    encoder = nn.Sequential(Change(takes), pair[0])
    with pytest.raises(InputError, match=message):
        ssac.adopt(encoder, Then(pair[1], gives), data=photos, out=tmp_path, image_size=SIZE)


def test_an_argument_that_may_not_mean_the_snr_in_db_is_pointed_out(pair):
    class BySigma(Then):
        def forward(self, symbols, sigma):
            return self.network(symbols, sigma)

    pixels = np.random.default_rng(0).integers(256, size=(16, SIZE, SIZE, 1), dtype=np.uint8)
    assert not CheckedPair(*pair, pixels).notes
    (note,) = CheckedPair(pair[0], BySigma(pair[1], None), pixels).notes
    assert "decoder's argument `sigma` is given the SNR in dB" in note


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"lengths": [8, 33]}, "from 1 to the 32 that the encoder gives"),
        ({"lengths": [0.5]}, "whole numbers"),
        ({"image_size": 32}, r"failed on float32 \[8, 3, 32, 32\].*image_size"),
        ({"out": "."}, "neither empty nor an adopted model"),
    ],
)
def test_bad_options_are_refused(photos, pair, tmp_path, options, message):
    with pytest.raises(InputError, match=message):
        ssac.adopt(*pair, **{"data": photos, "out": tmp_path, "image_size": SIZE} | options)


def test_complex_arithmetic_that_onnx_lacks_is_exported_all_the_same(pair):
    def idioms(code):
        turned = nn.functional.pad(code.real + 1j * code.imag, (0, 2)) * torch.exp(
            1j * code.real[:, :1]
        )
        return turned / turned.norm(dim=1, keepdim=True) / (code.conj() * code).sum(1, True).sqrt()

    pixels = np.random.default_rng(0).integers(256, size=(16, SIZE, SIZE, 1), dtype=np.uint8)
    encoder = Then(pair[0], idioms)
    exported = CheckedPair(encoder, Then(nn.Identity(), torch.real), pixels).export()
    (parts,) = Graph(exported.encoder, Path())(pixels[:8], np.zeros(8, np.float32))
    expected = encoder(torch.tensor(pixels[:8]) / 255, None)
    assert parts == pytest.approx(torch.view_as_real(expected).numpy(), abs=1e-5)


def test_the_command_loads_weights_and_its_bundle_needs_no_code(photos, tmp_path):
    (nets := tmp_path / "nets.py").write_text(
        "from torch import nn\n"
        "def encoder():\n"
        "    return nn.Sequential(nn.AvgPool2d(7), nn.Flatten(), nn.Unflatten(1, (6, 2)))\n"
        "class Head(nn.Linear):\n"
        "    def __init__(self): super().__init__(12, 10)\n"
        "    def forward(self, symbols): return super().forward(symbols.flatten(1))\n"
    )
    torch.save({"weight": torch.zeros(10, 12), "bias": torch.eye(10)[3]}, tmp_path / "head.pt")
    given = [
        nets,
        "--decoder",
        "Head",
        "--data",
        photos,
        "--out",
        tmp_path / "m",
        "--image-size",
        SIZE,
    ]
    assert "untrained" in command("training.adopt", *given, status=2).stderr
    command("training.adopt", *given, "--decoder-weights", tmp_path / "head.pt")
    nets.unlink()
    assert set(run(tmp_path / "m", tmp_path, duration_s=2).frames.prediction) == {"d"}


def test_it_is_quantised_for_a_board(photos, model, tmp_path):
    folder = shutil.copytree(model, tmp_path / "m")
    assert "'label' takes" in command("training.quantise", "--model", folder).stdout
    fixed, board = {"kind": "fixed", "symbols": 32}, {"hardware": "stm32u575"}
    exact, coarse = (
        run(folder, tmp_path, 20, 30, policy=fixed, node=node).summary for node in ({}, board)
    )
    assert 0 < abs(exact["mean_psnr_db"] - coarse["mean_psnr_db"]) < 0.2
