import math

import numpy as np
import pytest
from scipy import stats

from shared.bundle import Bundle
from shared.config.scenario_file import load_scenario
from shared.randomness import complex_normal
from shared.schemes.airtime_menu import budgeted_menu
from shared.split.combining import Finder, Matcher, combine, over_words
from shared.split.frames import Framer
from shared.split.pace import Pace, timing_of
from tests.helpers import drive_channel, one_node, simulate

MODEL = "fashion-split"
BUNDLE = Bundle(MODEL)
FAST_FADES = {"kind": "rayleigh", "doppler_hz": 100}


def noise(key, *shape):
    return complex_normal(key, np.arange(math.prod(shape))).reshape(shape)


def run(frames, snr_db=0, fading=FAST_FADES, target=0.91, **top):
    policy = {"target_accuracy": target}
    return simulate(one_node(snr_db, frames / 10, fading, model=MODEL, policy=policy, **top))[0]


def test_combined_attempts_have_the_sum_of_their_snrs_and_the_noise_of_one():
    frame, gains = np.exp(1j * np.angle(noise(1, 4000))), np.array([0.2, 1j, -0.7, 0.5 - 0.5j])
    whole = combine(gains[:, None] * frame + noise(2, 4, 4000), 4000)
    gain = np.mean(whole * frame.conj())
    assert abs(gain) ** 2 == pytest.approx(np.sum(abs(gains) ** 2), rel=0.05)
    assert np.var(whole - gain * frame) == pytest.approx(1, rel=0.05)


@pytest.mark.parametrize("cycles", [0.0, 0.1, 0.4])
def test_the_edge_is_as_sure_of_a_label_as_it_is_right(cycles):
    words, pace = BUNDLE.label_code.nested.words[128], Pace(3, cycles, 1.0)
    gains, labels = np.tile(0.5**0.5 * pace.gains(), (8, 1)), np.arange(8192) % 10
    received = gains[..., None] * words[labels, None, :6] + noise(3, 8192, 3, 6)
    chances = over_words(Matcher(words, [6])(received, pace.correlation, 0.5)[:, 0])[1]
    assert 0.5 < np.mean(chances.argmax(1) == labels) < 0.9
    assert np.mean(chances.argmax(1) == labels) == pytest.approx(chances.max(1).mean(), abs=0.015)


def test_the_length_of_features_is_found_though_an_attempt_fades():
    framer = Framer(32, BUNDLE.label_code)
    maps = noise(4, 32, 8, 8).view(np.float32).reshape(64, 8, 8)
    for prefix, length in enumerate(framer.layout.lengths):
        received = noise(prefix, 2, 2048)
        received[:, :length] += np.outer([0.03, 1.2j], framer.write(length, 3, 1, maps))
        assert Finder(framer)(received, np.eye(2), 1.0).argmax() == prefix


def test_a_budget_gets_the_best_way_that_fits_it_or_else_the_cheapest():
    chances, uses = np.array([[0.7, 0.9, 0.8]]), np.array([[5.0, 40, 20]])
    menu = budgeted_menu([2, 19, 20, 100], chances, uses, np.array([0.95]), lambda _, way: way)
    assert menu.chances[0, 0].tolist() == pytest.approx([0.7, 0.7, 0.8, 0.9])
    assert [menu.take([budget])[0] for budget in (2, 19, 20, 100)] == [0, 0, 2, 1]


def attempts(document, more, **fields):
    return drive_channel(document, [1] * 32, [8, 16, 24, 32], more=more, repeats=True, **fields)


def test_each_attempt_and_its_acknowledgement_are_paid_for_and_meet_new_noise():
    segments, frames, _ = attempts(one_node(0, 5), True, window=100, wait_s=0.002)
    assert (frames.channel_uses == 32 + 3).all()
    waits_s = 3 * (0.002 + 0.0005 + 1e-6)
    alone = drive_channel(one_node(0, 5), [1] * 8, window=100)[1]
    assert (frames.latency_s - alone.latency_s).tolist() == pytest.approx([waits_s + 3e-4] * 50)
    silences = np.array([np.frombuffer(s.symbols, "<c8")[8:] for s in segments[:4]])
    assert len(np.unique(silences.round(5))) == silences.size


@pytest.mark.parametrize("snr_db", [-28, -25])
def test_an_acknowledgement_is_missed_as_marcums_law_says(snr_db):
    # The beacon's 64 symbols are 20 dB louder than the node, and too few on such a link.
    _, frames, _ = attempts(one_node(snr_db, 300), False)
    missed = stats.ncx2.cdf(2 * math.log(1e4), 2, 2 * 64 * 10 ** ((snr_db + 20) / 10))
    assert 0.01 < missed < 0.5
    assert (frames.rounds > 1).mean() == pytest.approx(missed, abs=0.025)


def test_a_fade_does_not_pass_for_an_acknowledgement():
    _, frames, _ = attempts(one_node(-10, 100, FAST_FADES), True)
    assert (frames.rounds == 4).mean() > 0.997


def test_a_header_is_repeated_until_it_is_heard_and_no_longer():
    header = {"header_bits": 8, "header_symbols": 8}
    once = drive_channel(one_node(0, 200), [1] * 8, **header)[1]
    segments, frames, _ = attempts(one_node(0, 200), True, **header)
    lost = (once.status == "header_lost").mean()
    assert 0.2 < lost < 0.8
    assert (frames.status == "header_lost").mean() == pytest.approx(lost**4, abs=0.02)
    headers = (frames.channel_uses - 32 - 3) // 8
    assert headers.mean() == pytest.approx(sum(lost**k for k in range(4)), rel=0.06)
    assert len(segments) / len(frames) == pytest.approx(4 - sum(lost**k for k in range(1, 5)), 0.05)


@pytest.mark.parametrize(
    ("snr_db", "fading", "changes", "counts"),
    [
        (10, FAST_FADES, {}, (8, 8)),
        (0, None, {}, (1, 8)),
        (10, FAST_FADES, {"node": {"fps": 70}}, (6, 3)),
        (10, FAST_FADES, {"node": {"fps": 100}}, None),
        (10, FAST_FADES, {"medium": {"kind": "dedicated", "deadline_s": 0.005}}, None),
        (10, None, {}, None),
        (0, "rayleigh", {}, None),
        (0, "rician", {}, (8, 8)),
        (0, None, {"interference": [{"start_s": 0.5, "duration_s": 0.1, "inr_db": 10}]}, None),
        (0, FAST_FADES, {"node": {"count": 200}}, None),
        (0, FAST_FADES, {"node": {"count": 200}, "edge": "gpu"}, (8, 8)),
        (0, FAST_FADES, {"feedback": {"bits": 16}}, None),
        (0, FAST_FADES, {"medium": "tdma"}, None),
        (0, FAST_FADES, {"policy": "table"}, None),
        (0, FAST_FADES, {"feedback": {"repeats": "never"}}, None),
    ],
)
def test_frames_are_repeated_where_that_pays_and_there_is_time(snr_db, fading, changes, counts):
    node = load_scenario(one_node(snr_db, 1, fading, **changes)).expand()[0]
    timing = timing_of(node, BUNDLE)
    assert counts == (timing and (timing.label.attempts, timing.picture.attempts))


@pytest.mark.parametrize("scheme", ["semantic", "label_or_webp"])
def test_in_fast_fades_repeated_labels_take_under_half_the_airtime(scheme):
    once, again = (
        run(800, target=0.87, scheme=scheme, feedback={"repeats": way}) for way in ("never", "auto")
    )
    assert again.correct.mean() > once.correct.mean() - 0.01
    assert again.channel_uses.mean() < 0.5 * once.channel_uses.mean()


@pytest.mark.parametrize("fading", [FAST_FADES, None])
def test_the_sensor_foresees_what_repeated_features_bring(fading):
    frames = run(1200, fading=fading, target=0.915)
    pictured = frames[frames.psnr_db.notna() & (frames.symbols > 100 * frames.rounds)]
    assert len(pictured) > 100
    assert 0.1 < (pictured.rounds > 1).mean() < 0.9
    assert pictured.correct.mean() == pytest.approx(pictured.predicted_accuracy.mean(), abs=0.07)
    assert frames.correct.mean() == pytest.approx(frames.predicted_accuracy.mean(), abs=0.015)


@pytest.mark.parametrize("scheme", ["semantic", "label_or_webp"])
def test_no_scheme_plans_attempts_past_a_deadline(scheme):
    medium = {"kind": "dedicated", "deadline_s": 0.02}
    frames = run(300, 5, target=0.94, scheme=scheme, medium=medium)
    assert frames.rounds[frames.symbols > 128 * frames.rounds].max() > 1
    assert (frames.status == "deadline").mean() < 0.02
