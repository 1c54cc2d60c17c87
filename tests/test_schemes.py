import numpy as np
import pytest

import ssac_home
from shared.errors import InputError
from shared.signals import LENGTHS
from tests.helpers import fashion_camera, one_node, simulate

EXAMPLES = ssac_home.ROOT / "examples"


def test_the_learned_code_has_unit_power_at_every_length():
    camera = fashion_camera()
    codes, _ = camera.model.encode(camera.features(list(range(9))), np.linspace(-30, 30, 9))
    for length in LENGTHS:
        assert np.mean(np.abs(codes[:, :length]) ** 2, axis=1) == pytest.approx(1, abs=1e-4)


@pytest.mark.parametrize("policy", ["pssg", "incremental"])
def test_the_label_scheme_takes_the_same_policies(policy):
    _, summary = simulate(one_node(0, 100, scheme="label", policy=policy))
    assert summary["accuracy"] > 0.89
    assert summary["mean_symbols"] < 13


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
