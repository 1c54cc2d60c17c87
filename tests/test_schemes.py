import io

import numpy as np
import pytest
from PIL import Image

import ssac_home
from shared.errors import InputError
from shared.schemes import digital
from shared.signals import LENGTHS
from tests.helpers import fashion_camera, one_node, simulate

EXAMPLES = ssac_home.ROOT / "examples"


def test_the_learned_code_has_unit_power_at_every_length():
    camera = fashion_camera()
    codes, _ = camera.model.encode(camera.features(list(range(9))), np.linspace(-30, 30, 9))
    for length in LENGTHS[1:]:
        assert np.mean(np.abs(codes[:, :length]) ** 2, axis=1) == pytest.approx(1, abs=1e-4)


@pytest.mark.parametrize("policy", ["pssg", "incremental"])
def test_the_label_scheme_takes_the_same_policies(policy):
    _, summary = simulate(one_node(0, 100, scheme="label", policy=policy))
    assert summary["accuracy"] > 0.89
    assert summary["mean_symbols"] < 13


def test_jpeg_has_its_cliff_near_9_db_and_above_it_is_the_classifier_on_the_jpeg():
    below, _ = simulate(one_node(7.5, 1, scheme="jpeg"))
    above, _ = simulate(one_node(10.5, 2, scheme="jpeg"))
    assert (set(below.status), below.correct.sum()) == ({"decode_failed"}, 0)
    camera = fashion_camera()
    for frame in above.itertuples():
        file = digital.compress(camera.workload.pixels(int(frame.image)), "JPEG", 75)
        pixels = np.asarray(Image.open(io.BytesIO(file)))[..., None]
        answer = camera.model.classify(camera.model.features(pixels)).argmax()
        assert frame.prediction == camera.workload.bundle.classes[answer]
        assert frame.symbols == -(-(len(file) + 8) // 128) * 384


def test_webp_adapts_to_the_link_and_repeats_what_fails():
    weak, strong = (simulate(one_node(snr_db, 1, scheme="webp"))[0] for snr_db in (-6, 18))
    assert set(weak.status) == set(strong.status) == {"delivered"}
    assert weak.symbols.mean() > 5 * strong.symbols.mean()
    steps = [{"time_s": 0, "snr_db": 12}, {"time_s": 0.5, "snr_db": 7}]
    node = {"link": {"kind": "steps", "steps": steps}}
    surprised, _ = simulate(one_node(duration_s=1, node=node, scheme="webp", estimate={"age_s": 1}))
    assert set(surprised.status) == {"delivered"}
    assert surprised.rounds[5:].min() > 1


def test_the_example_plugins_do_what_they_say():
    plugins = sorted(EXAMPLES.glob("my_*.py"))
    frames, _ = simulate(EXAMPLES / "plugins.yaml", plugins=plugins)
    assert frames.snr_db.to_numpy() == pytest.approx(
        6 * np.sin(np.pi * frames.time_s / 4), abs=1e-3
    )
    own = frames[frames.node == "own-policy"]
    assert (own.symbols * 10 ** (own.snr_estimate_db / 10))[own.symbols < 64].min() > 11.99
    scheme = {"kind": "custom", "name": "AnalogPixels"}
    _, clear = simulate(one_node(40, scheme=scheme), plugins=plugins)
    assert (clear["mean_symbols"], clear["accuracy"] > 0.85) == (392, True)


def test_a_plugins_options_are_checked():
    policy = {"kind": "custom", "name": "ConstantEnergy", "options": {"enrgy": 1}}
    with pytest.raises(InputError, match="enrgy"):
        simulate(one_node(policy=policy), plugins=[EXAMPLES / "my_policy.py"])
