import numpy as np
import pytest
import skimage.data
import torch
from PIL import Image

import ssac
from shared.bundle import DECODER, Bundle
from shared.config.scenario_file import load_scenario
from shared.inference import open_model
from shared.networks.edge import load_decoder, load_networks
from shared.networks.split import to_unit
from shared.plugins import Plugins
from shared.schemes.catalogue import Schemes
from shared.schemes.picture_code import PictureCode
from shared.split.calibration import WEAK
from shared.split.frames import Framer
from tests.helpers import one_node
from training.recipes.split.trial import Link, one_by_one
from training.recipes.split.weak_code import COLOUR, weighted

FAST_FADES = {"kind": "rayleigh", "doppler_hz": 100}


def cost(errors):
    return weighted(errors).square().mean().item()


def test_an_error_counts_for_more_in_colour_in_detail_and_in_the_middle():
    grey, middle = torch.ones(1, 3, 24, 24), torch.zeros(1, 3, 24, 24)
    colour = 1.5**0.5 * grey * torch.tensor([1, 0, -1])[:, None, None]
    assert cost(colour) == pytest.approx(COLOUR**2 * cost(grey), rel=1e-4)
    assert cost(grey * (-1) ** torch.arange(24)) > 2 * cost(grey)
    middle[..., 12, 12] = 1
    assert cost(middle) > 1.5 * cost(middle.roll((-11, -11), (2, 3)))


@pytest.mark.parametrize(
    ("model", "snr_db", "fading", "changes", "encoder"),
    [
        ("cifar10-split", 0, FAST_FADES, {}, "weak-codec.onnx"),
        ("cifar10-split", 3, FAST_FADES, {}, "weak-codec.onnx"),
        ("cifar10-split", 0, None, {}, "codec.onnx"),
        ("cifar10-split", 4, FAST_FADES, {}, "codec.onnx"),
        ("cifar10-split", 0, FAST_FADES, {"feedback": {"repeats": "never"}}, "codec.onnx"),
        ("fashion-split", 0, FAST_FADES, {}, "codec.onnx"),
    ],
)
def test_a_node_holds_one_encoder_which_suits_its_link(model, snr_db, fading, changes, encoder):
    nodes = load_scenario(one_node(snr_db, 1, fading, **changes)).expand()
    files = Schemes(nodes, open_model(Bundle(model)), Plugins())[0].sensor_files
    assert [name for name in files if "codec" in name] == [encoder]


def test_a_run_says_which_groups_use_it(tmp_path):
    document = one_node(0, 0.2, FAST_FADES, node={"count": 2}, model="cifar10-split")
    document["nodes"].append(one_node(10, 1, FAST_FADES)["nodes"][0] | {"name": "near"})
    for name in Bundle("cifar10-split").classes:
        (tmp_path / "photos" / name).mkdir(parents=True)
        Image.new("RGB", (32, 32), tuple(name[:3].encode())).save(tmp_path / f"photos/{name}/0.png")
    run = ssac.run(document, {"data": str(tmp_path / "photos")}, out=tmp_path / "o", report=False)
    notes = [note for note in run.summary["notes"] if "weak" in note]
    assert notes == ["a uses the model's picture code for weak links."]


def test_the_edge_rebuilds_each_nodes_pictures_by_that_nodes_code():
    document, bundle = one_node(0, 1, FAST_FADES), Bundle("cifar10-split")
    document["nodes"].append(one_node(10, 1, FAST_FADES)["nodes"][0] | {"name": "near"})
    schemes = Schemes(load_scenario(document).expand(), open_model(bundle), Plugins())
    maps = np.random.default_rng(0).standard_normal((1, 64, 8, 8), np.float32)
    snr, edge = np.ones((1, 10), np.float32), load_networks(bundle, "cpu").singly
    for scheme, file in zip(schemes.values(), (WEAK + DECODER, DECODER), strict=True):
        scheme.open_edge("cpu")
        expected = edge.with_decoder(load_decoder(bundle, file)).rebuild(maps, snr)
        assert np.array_equal(scheme.networks.rebuild(maps, snr), expected)


def test_on_a_weak_link_its_own_code_leaves_less_of_the_error_that_counts():
    photos = skimage.data.astronaut()[::4, ::4], skimage.data.chelsea()[:256:2, 100:356:2]
    pixels = np.array(photos).reshape(2, 4, 32, 4, 32, 3).swapaxes(2, 3).reshape(-1, 32, 32, 3)
    bundle, count, costs = Bundle("cifar10-split"), len(pixels), {}
    framer, chances = Framer(32, bundle.label_code), np.eye(10)[[0] * count]
    for prefix in ("", WEAK):
        code = PictureCode(bundle, framer, prefix)
        link = Link(
            framer, code.edge_singly("cpu"), one_by_one(code.encoder), pixels.__getitem__, chances
        )
        ((_, heard),) = link.send(np.arange(count), np.full(count, 512), np.full(count, 4.0), 0)
        costs[prefix] = cost(to_unit(torch.tensor(heard.pictures)) - to_unit(torch.tensor(pixels)))
    assert costs[WEAK] < 0.97 * costs[""]
