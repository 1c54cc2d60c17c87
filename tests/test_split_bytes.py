"""A split model on the packet radios: the entropy coder, the menu, and adding the code."""

import hashlib
import json
import shutil

import numpy as np
import pytest
import torch

import ssac
from shared.bundle import MODELS, Bundle
from shared.errors import InputError
from shared.inference import Graph
from shared.memory import MisfitError
from shared.plugins import Plugins
from shared.radios import lora_airtime_s
from shared.split import payloads
from shared.split.calibration import CALIBRATION, Calibration
from shared.split.entropy import CHANNELS, LIMIT, STEPS, TOTAL, EntropyCoder, rounded
from ssac import conformance
from tests.helpers import fashion_camera, one_node, simulate
from training.recipes.split.byte_code import Prior, _bits

MODEL = "fashion-split"
LORA = {"kind": "lora", "spreading_factor": 7, "chip": "sx1261"}


def run(frames, policy, node=None, **top):
    node = {"fps": 1 / 500} | (node or {})
    document = one_node(10, 500 * frames, node=node, model=MODEL, phy=LORA, policy=policy)
    return simulate(document | top)


def fixed(entry):
    return {"kind": "fixed", "entry": entry}


@pytest.fixture(scope="module")
def coder():
    return EntropyCoder(**Bundle("cifar10-split").tensors(payloads.PRIOR))


def features_of(seed, shape=(4, 4), size=1.0):
    """Larger in the early channels, as real ones are."""
    draws = np.random.default_rng(seed).laplace(size=(*shape, CHANNELS))
    return size * draws / np.arange(1, CHANNELS + 1)


@pytest.mark.parametrize("size", [0, 0.1, 2, 1e4])
@pytest.mark.parametrize("shape", [(1, 1), (3, 5)])
def test_any_features_come_back_exactly(coder, shape, size):
    for step in (0, 13, len(STEPS) - 1):
        features = features_of(step, shape, size)
        found, told = coder.read(coder.write(features, step), *shape)
        assert told == step
        assert np.array_equal((found / STEPS[step]).round(), rounded(features, step))


def test_a_code_fits_its_limit_and_a_finer_one_would_not(coder):
    for most in range(30, 200, 9):
        step = coder.fit(features := features_of(most, size=2), most)
        assert len(coder.write(features, step)) <= most <= len(coder.write(features, step - 1))


def test_the_code_is_the_same_on_every_machine(coder):
    values = np.arange(16 * CHANNELS).reshape(4, 4, -1) ** 2 % 23 - 11
    features = np.sign(values) * (abs(values) // np.arange(1, CHANNELS + 1)) * STEPS[12]
    assert hashlib.sha256(coder.write(features, 12)).hexdigest()[:16] == "9db6be7e957e5482"
    counts = coder._counts(*coder._laws(rounded(features, 12), 12))
    assert counts.shape[-1] == 2 * LIMIT + 1
    assert (counts >= 0).all()
    assert (counts == counts.round()).all()
    assert (counts.sum(-1) == TOTAL).all()


def test_the_integer_model_takes_the_bits_that_training_counts():
    torch.manual_seed(0)
    prior, features = Prior().requires_grad_(False), features_of(0, size=3)
    prior.means.weight.normal_(0, 0.02)
    values = torch.tensor(rounded(features, 14))[None].float()
    bits = _bits(values, *prior(values, torch.tensor([14]))).item() + np.log2(len(STEPS))
    code = prior.coder(torch.ones(CHANNELS)).write(features, 14)
    assert 8 * len(code) == pytest.approx(bits + 4, abs=10)


def test_features_fill_one_packet_and_beat_webp_of_that_size():
    (ours, _), (webp, _) = (run(40, fixed(f"{kind}_51")) for kind in ("features", "picture"))
    assert 45 < ours.payload_bytes.mean() < ours.payload_bytes.max() == 51
    expected_s = [lora_airtime_s(13 + size, 7) for size in ours.payload_bytes]
    assert ours.airtime_s.tolist() == pytest.approx(expected_s, abs=1e-5)
    assert ours.psnr_db.mean() > webp.psnr_db.mean() + 1


def test_pssg_chooses_among_silence_the_label_and_features():
    frames, summary = run(1000, {"target_accuracy": 0.915}, {"silence": "Trouser"})
    labels, _ = run(1000, fixed("label"))
    silent, rich = frames.payload_bytes == 0, frames.payload_bytes > 1
    assert 0.07 < silent.mean() < 0.15
    assert 0.03 < rich.mean() < 0.4
    assert rich.equals(frames.psnr_db.notna())  # silence is no lost picture
    assert frames.correct[rich].mean() > labels.correct[rich].mean() + 0.05
    assert summary["accuracy"] == pytest.approx(0.915, abs=0.02)
    assert frames.compute_energy_j[rich].min() > frames.compute_energy_j[~rich].max()


def test_on_an_analog_link_only_doubted_frames_pay_for_bytes_and_their_signals():
    node = {"hardware": {"kind": "mcu", "macs_per_s": 1e9, "compute_w": 1}}
    document = one_node(0, 6, node=node, model=MODEL, policy={"target_accuracy": 0.99})
    frames, _ = simulate(document | {"scheme": "label_or_bytes"})
    coded, labels = frames[frames.psnr_db.notna()], frames[frames.psnr_db.isna()]
    assert 5 < len(coded) < len(labels)
    assert coded.psnr_db.min() > 20
    assert (coded.channel_uses > coded.symbols + 20).all()  # a header, pilots and answers
    bundle, extra_j = Bundle(MODEL), coded.compute_energy_j.mean() - labels.compute_energy_j.mean()
    coding = EntropyCoder(**bundle.tensors(payloads.PRIOR)).macs(16, exact=False)
    assert 1e9 * extra_j == pytest.approx(bundle.manifest.training["macs"]["byte_encoder"] + coding)


def test_a_guessed_step_gives_about_its_size_within_the_sensors_budget(coder):
    bundle, workload = Bundle(MODEL), fashion_camera(MODEL).workload
    form = payloads.Format(28, 1, 10, EntropyCoder(**bundle.tensors(payloads.PRIOR)))
    encoder = Graph(bundle.read(payloads.ENCODER), bundle.folder)
    for size in (40, 200):
        codes = [form.compress(workload.pixels(n), encoder, size, exact=False) for n in range(20)]
        assert 0.85 * size < np.mean(list(map(len, codes))) < 1.05 * size
    manifest = Bundle("cifar10-split").manifest
    graphs = manifest.backbone_macs + manifest.training["macs"]["byte_encoder"]
    assert graphs + coder.macs(16, exact=False) < 4e6 < graphs + coder.macs(16)


@pytest.mark.parametrize("model", [MODEL, "cifar10-split"])
def test_shipped_shelves_count_each_held_out_image_once(model):
    """The table of `label_or_bytes` rests on this, though calibration repeats doubted images."""
    bundle = Bundle(model)
    shelf = payloads.Shelf.from_tensors(bundle.tensors(payloads.MENUS), payloads.FEATURES)
    analog = Calibration.from_tensors(bundle.tensors(CALIBRATION)).features
    assert shelf.route.shares == pytest.approx(analog.shares, abs=1e-3)


def test_by_energy_pssg_counts_the_encoder_too():
    def computing_j(cost):
        hardware = {"hardware": {"kind": "mcu", "compute_w": 50}, "battery_j": 1e6}
        frames, _ = run(200, {"target_accuracy": 0.92, "cost": cost}, hardware)
        return frames.compute_energy_j.sum()

    assert computing_j("energy") < computing_j("airtime")


@pytest.mark.parametrize(("scheme", "phy"), [("semantic", "ieee802154"), ("label_or_webp", "lora")])
def test_both_menus_conform(scheme, phy):
    policy = {"kind": "pssg", "target_accuracy": 0.99}
    pairing = {"model": MODEL, "scheme": scheme, "policy": policy, "phy": phy}
    assert conformance.check(pairing, Plugins(), fashion_camera(MODEL)) == ("ok", False)


def test_a_board_holds_the_encoder_and_the_coders_tables():
    folder = MODELS / MODEL
    files = ["int8/backbone.onnx", "head.safetensors", f"int8/{payloads.ENCODER}"]
    flash = sum((folder / name).stat().st_size for name in [*files, payloads.PRIOR, payloads.MENUS])
    _, summary = run(3, fixed("features_115"), {"hardware": "stm32u575"})
    assert summary["memory"]["a"]["flash_bytes"] == flash
    assert summary["memory"]["a"]["ram_bytes"] >= 28**2 + EntropyCoder.ram_bytes(16)
    with pytest.raises(MisfitError):
        run(3, fixed("label"), {"hardware": {"kind": "stm32u575", "flash_bytes": flash - 1}})


def test_what_is_missing_is_named(tmp_path):
    with pytest.raises(InputError, match="features_115"):
        run(3, fixed("features_116"))
    with pytest.raises(InputError, match="split recipe"):
        run(3, "pssg", model="fashion", scheme="label_or_webp")
    path = shutil.copytree(MODELS / MODEL, tmp_path / "m") / "manifest.json"
    manifest = json.loads(path.read_text())
    del manifest["checksums"][payloads.MENUS]
    path.write_text(json.dumps(manifest))
    for name, value in (("phy", "lora"), ("scheme", "label_or_bytes")):
        with pytest.raises(InputError, match=r"training\.add_bytes"):
            ssac.run(one_node(model=str(path.parent), **{name: value}), out=tmp_path / name)
