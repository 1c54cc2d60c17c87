"""Pictures as files in coded packets."""

import io
import itertools

import numpy as np
import pytest
import torch
from PIL import Image
from skimage.data import astronaut

from channel.phy.packets import Attempt, decodes, fits
from shared import webp
from shared.coding import ADAPTIVE, BLOCK_BYTES, CODES, MODES, PAPER_CODE, decode_chance
from shared.errors import InputError
from shared.pictures import psnr_db
from shared.randomness import branch
from shared.schemes.digital import Digital, jpeg_file
from shared.wire import Packet
from tests.helpers import fashion_camera, one_node, simulate
from training.blocks import Blocks


def image(index):
    return fashion_camera().workload.pixels(int(index))


def budgeted(snr_db, symbols, scheme="webp", duration_s=2, **more):
    policy = {"kind": "fixed", "symbols": symbols}
    return simulate(one_node(snr_db, duration_s, scheme=scheme, policy=policy, **more))


def test_our_decoder_decides_as_sionnas_does():
    from shared.networks.ldpc import ITERATIONS, Demapper, LDPC5GDecoder, modem

    rng, coder = np.random.default_rng(0), modem(PAPER_CODE, 40)
    bits, snr = rng.integers(2, size=(100, 320), dtype=np.uint8), np.full((100, 1), 10**0.88)
    sent = coder.send(bits)
    received = sent + rng.normal(size=(*sent.shape, 2)) @ [1, 1j] / np.sqrt(2 * snr)
    logits = Demapper("app", "qam", 4, device="cpu")(
        torch.tensor(received, dtype=torch.complex64), torch.tensor(1 / snr).float()
    )
    theirs = LDPC5GDecoder(coder.encoder, num_iter=ITERATIONS, device="cpu")(logits).numpy()
    ours, theirs = ((guess == bits).all(1) for guess in (coder.receive(received, snr), theirs))
    assert 0.2 < theirs.mean() < 0.8
    assert (ours != theirs).sum() <= 1


@pytest.mark.parametrize(
    ("code", "size", "pilots", "attempts"),
    [(MODES[4], 50, 0, 1), (MODES[11], 30, 8, 1), (ADAPTIVE[5], 12, 30, 1), (MODES[15], 50, 12, 2)],
)
def test_the_curves_agree_with_the_real_decoder_on_its_cliff(code, size, pilots, attempts):
    snr_db, symbols = code.cliff(size)[0] + 0.4 - 10 * np.log10(attempts), code.symbols(size)
    met = [
        Attempt(n * symbols, symbols, 1j**n, 10 ** (-snr_db / 10), pilots) for n in range(attempts)
    ]
    curves, real = (
        decodes(Packet(bytes(size), CODES.index(code), decoder, 0), met, branch(0, range(n))).mean()
        for decoder, n in (("curves", 20_000), ("real", 1500))
    )
    assert 0.15 < real < 0.95
    assert curves == pytest.approx(real, abs=0.035)


@pytest.mark.parametrize(("code", "size"), [(MODES[19], 26), (MODES[15], 369)])
def test_the_curves_follow_the_graph_from_size_to_size(code, size):
    """A smooth curve through these sizes' neighbours is out by 8 points or more."""
    found = Blocks(code, size).share_decoded(code.cliff(size)[0], 1500, np.random.default_rng(0))
    assert found == pytest.approx(0.5, abs=0.045)


@pytest.mark.parametrize("strength", [0.67, 1.5])
def test_the_curves_know_how_a_timid_or_a_rash_decoder_fails(strength):
    from shared.networks.ldpc import modem

    rng, code = np.random.default_rng(0), MODES[6]
    (middle_db, spread_db, _), coder = code.cliff(26), modem(code, 26)
    bits = rng.integers(2, size=(2000, 208), dtype=np.uint8)
    sent = coder.send(bits)
    for snr in 10 ** ((middle_db + np.array([0, 0.7])) / 10):
        received = sent + rng.normal(size=(*sent.shape, 2)) @ [1, 1j] / np.sqrt(2 * snr)
        real = (coder.receive(received, np.full((2000, 1), strength * snr)) == bits).all(1).mean()
        effective, widening = code.as_awgn(26, 1 + 0j, 1 / snr, strength * snr)
        chance = decode_chance(10 * np.log10(effective), middle_db, widening * spread_db, 1)
        assert chance == pytest.approx(real, abs=0.04)


def test_every_cliff_is_a_little_above_shannons_limit():
    for code, size in itertools.product(MODES, BLOCK_BYTES):
        middle_db, spread_db, _ = code.cliff(size)
        assert 0.5 < middle_db - 10 * np.log10(2 ** (8 * size / code.symbols(size)) - 1) < 2.7
        assert 2.5 < spread_db * size**0.5 < 5.5


def test_each_code_holds_what_fits():
    for code in ADAPTIVE:
        for symbols in (5, 100, 777, 20_000):
            size = code.holds(symbols)
            assert code.symbols(size + 1) > symbols
            assert not size or code.symbols(size) <= symbols
    assert fits(Packet(bytes(128), CODES.index(PAPER_CODE), "curves", 384), [384])
    assert not fits(Packet(bytes(129), CODES.index(PAPER_CODE), "curves", 384), [384])


@pytest.mark.parametrize("quality", [0, 50, 100])
def test_webp_without_its_header_is_the_same_picture(quality):
    noise = np.random.default_rng(0).integers(256, size=(96, 96, 3), dtype=np.uint8)
    for pixels in (*map(image, range(20)), noise, noise * 0, noise * 0 + 128):
        webp.as_image(pixels).save(file := io.BytesIO(), "WEBP", quality=quality, method=6)
        whole = np.atleast_3d(Image.open(file).convert(webp.as_image(pixels).mode))
        content = webp.squeeze(pixels, webp.Setting(1.0, quality))
        assert len(content) <= len(file.getvalue()) - 26
        for padding in (b"", bytes(9)):
            assert (webp.unsqueeze(content + padding, 1.0, *pixels.shape[1:]) == whole).all()


@pytest.mark.parametrize("decoder", ["curves", "real"])
def test_jpeg_has_its_cliff_near_9_db_and_above_it_is_the_classifier_on_the_jpeg(decoder):
    scheme = {"kind": "jpeg", "decoder": decoder}
    below, above = (simulate(one_node(snr_db, 1, scheme=scheme))[0] for snr_db in (7.5, 10.5))
    assert (set(below.status), below.correct.sum()) == ({"decode_failed"}, 0)
    camera = fashion_camera()
    for frame in above.itertuples():
        file = jpeg_file(image(frame.image), 75)
        pixels = np.asarray(Image.open(io.BytesIO(file)))[..., None]
        answer = camera.model.classify(camera.model.features(pixels)).argmax()
        assert frame.prediction == camera.workload.bundle.classes[answer]
        assert frame.symbols == -(-(len(file) + 8) // 128) * 384
        error = np.mean((pixels - image(frame.image).astype(float)) ** 2)
        assert frame.psnr_db == pytest.approx(10 * np.log10(255**2 / error), abs=1e-3)


def test_webp_adapts_to_the_link_and_repeats_what_fails():
    weak, strong = (simulate(one_node(snr_db, 1, scheme="webp"))[0] for snr_db in (-6, 18))
    assert set(weak.status) == set(strong.status) == {"delivered"}
    assert weak.symbols.mean() > 5 * strong.symbols.mean()
    steps = [{"time_s": 0, "snr_db": 12}, {"time_s": 0.5, "snr_db": 7}]
    node = {"link": {"kind": "steps", "steps": steps}}
    surprised, _ = simulate(one_node(duration_s=1, node=node, scheme="webp", estimate={"age_s": 1}))
    assert set(surprised.status) <= {"delivered", "header_lost"}
    assert surprised[5:].query("status == 'delivered'").rounds.min() > 1


@pytest.mark.parametrize("snr_db", [-10, 0, 15])
def test_webp_keeps_to_its_budget_or_fails(snr_db):
    frames, _ = budgeted(snr_db, 256, duration_s=1)
    assert set(frames.symbols[frames.symbols > 0]) == {256}
    assert (frames.status == "delivered").any() == (snr_db > -10)
    capped = {"kind": "webp", "max_symbols": 256, "attempts": 1}
    assert simulate(one_node(snr_db, 1, scheme=capped))[0].symbols.max() <= 256


def test_shrinking_helps_a_small_budget_and_capacity_bounds_it():
    whole, shrunk, bound = (
        budgeted(7.3, 200, scheme, estimate="perfect")[1]
        for scheme in ({"kind": "webp", "least_scale": 1}, "webp", "capacity")
    )
    assert whole["mean_psnr_db"] < shrunk["mean_psnr_db"] < bound["mean_psnr_db"]
    assert bound["delivered"] == bound["frames"]


@pytest.mark.parametrize(("snr_db", "symbols", "duration_s"), [(7.5, 512, 15), (32, 100, 3)])
def test_capacity_bounds_webp_when_the_snr_is_only_estimated(snr_db, symbols, duration_s):
    real, bound, best = (
        budgeted(snr_db, symbols, {"kind": kind, "least_scale": 1}, duration_s, seed=3, **more)[1]
        for kind, more in (("webp", {}), ("capacity", {}), ("capacity", {"estimate": "perfect"}))
    )
    assert bound["delivered"] >= 0.95 * bound["frames"]
    assert real["mean_psnr_db"] < bound["mean_psnr_db"] > best["mean_psnr_db"] - 1.5


@pytest.mark.parametrize("corner", [0, 200])
def test_a_fit_is_about_the_best_of_all_settings(corner):
    crop = astronaut()[corner : corner + 256, corner : corner + 256]
    pixels = np.asarray(Image.fromarray(crop).resize((32, 32)))
    source, gaps = webp.Squeezer(pixels, 90), []

    def score(setting):
        picture = webp.unsqueeze(source.file(setting), setting.scale, 32, 3)
        return psnr_db(pixels[None], picture[None]).item()

    settings = [webp.Setting(s, quality) for s in webp.SCALES for quality in range(0, 91, 3)]
    every = [(len(source.file(setting)), score(setting)) for setting in settings]
    for room in range(30, 200, 10):
        found = source.fit(room)
        assert len(source.file(found)) <= room
        gaps.append(max(level for size, level in every if size <= room) - score(found))
    assert max(gaps) < 0.3


def test_an_ideal_code_decodes_up_to_capacity_and_no_further():
    met = [Attempt(0, 80, 1.0, 1 / 3, 0)]  # two bits a symbol
    assert [decodes(Packet(bytes(n), 0, "capacity", 80), met, 0) for n in (20, 21)] == [True, False]


def test_webp_refuses_a_policy_that_it_would_ignore():
    with pytest.raises(InputError, match="sizes its own frames"):
        simulate(one_node(scheme="webp", policy="table"))


def test_pictures_are_judged_together_though_each_is_answered_alone(monkeypatch):
    batches, judge = [], Digital.judge
    monkeypatch.setattr(
        Digital, "judge", lambda self, seen: batches.append(len(seen)) or judge(self, seen)
    )
    frames, summary = simulate(one_node(10, duration_s=4, scheme="webp"))
    assert batches == [len(frames)] == [40]
    assert summary["accuracy"] > 0.8
