import json
import shutil
import subprocess
import sys

import numpy as np
import onnx
import pytest
import torch

import ssac
import ssac_home
from shared.bundle import MODELS, Bundle, shipped_models
from shared.errors import InputError
from shared.inference import Graph
from ssac.launch.launcher import child_environment
from tests.helpers import one_node, simulate


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(MODELS / "fashion", tmp_path / "model")


def test_shipped_models_are_whole_small_and_name_no_folder():
    kinds = [data + kind for data in ("cifar10", "fashion") for kind in ("", "-split", "-views")]
    assert shipped_models() == [*kinds, "stl10"]
    assert sum(path.stat().st_size for path in MODELS.rglob("*")) < 60e6
    for name in shipped_models():
        bundle = Bundle(name)
        assert "/" not in bundle.manifest.run_data
        assert not any(b"site-packages" in bundle.read(file) for file in bundle.manifest.checksums)


@pytest.mark.parametrize("name", Bundle("fashion").manifest.checksums)
def test_a_damaged_file_is_refused(folder, name):
    content = bytearray((folder / name).read_bytes())
    content[-9] ^= 1
    (folder / name).write_bytes(content)
    with pytest.raises(InputError, match=f"{name} is damaged"):
        ssac.run(one_node(model=folder), out=folder / "out")


def test_a_newer_format_asks_for_an_upgrade(folder):
    manifest = json.loads((folder / "manifest.json").read_text())
    (folder / "manifest.json").write_text(json.dumps(manifest | {"format_version": 3}))
    with pytest.raises(InputError, match=r"format 3.*Upgrade"):
        Bundle(str(folder))


def test_a_link_out_of_the_bundle_is_not_followed(folder):
    (folder / "codec.onnx").unlink()
    (folder / "codec.onnx").symlink_to(MODELS / "fashion/codec.onnx")
    with pytest.raises(InputError, match="leaves the bundle"):
        Bundle(str(folder)).verify()


@pytest.mark.parametrize("location", ["../secret", "secret", "{outside}/secret", "link"])
def test_a_graph_cannot_read_weights_from_outside(folder, monkeypatch, location):
    monkeypatch.chdir(folder.parent)
    (folder.parent / "secret").write_bytes(np.float32(7).tobytes())
    (folder / "link").symlink_to(folder.parent / "secret")
    model = onnx.parser.parse_model(
        '<ir_version: 9, opset_import: ["": 18]> g (float[1] x) => (float[1] y) { y = Add(x, w) }'
    )
    weights = model.graph.initializer.add(name="w", data_type=1, dims=[1], data_location=1)
    weights.external_data.add(key="location", value=location.format(outside=folder.parent))
    with pytest.raises(InputError, match="cannot load"):
        Graph(model.SerializeToString(), folder)


def test_a_repeat_refuses_another_model(tmp_path):
    ssac.run(one_node(duration_s=1), out=tmp_path / "first", report=False)
    with pytest.raises(InputError, match="model: its fingerprint"):
        ssac.run(
            tmp_path / "first/scenario.yaml",
            {"provenance.model_fingerprint": "other"},
            out=tmp_path / "second",
        )


def test_a_sensor_turns_telemetry_off_and_needs_no_torch():
    code = "import os, sys, sensor_node.sensor\n"
    code += "print(os.environ['ORT_DISABLE_TELEMETRY'], 'torch' in sys.modules)"
    assert (
        subprocess.check_output([sys.executable, "-c", code], cwd=ssac_home.ROOT, env={})
        == b"1 False\n"
    )


def test_an_edge_with_no_network_does_without_torch_and_claims_no_gpu(tmp_path):
    code = f"import ssac, sys; run = ssac.run({one_node()!r}, out='out', report=False);"
    code += "print(run.summary['device'], 'torch' in sys.modules)"
    said = subprocess.check_output(
        [sys.executable, "-c", code], cwd=tmp_path, env=child_environment()
    )
    assert said == b"cpu False\n"


def test_cuda_agrees_with_the_cpu_or_is_refused_by_name():
    if not torch.cuda.is_available():
        with pytest.raises(InputError, match="no CUDA device"):
            simulate(one_node(device="cuda"))
        return
    runs = (one_node(device=device, model="fashion-split") for device in ("cpu", "cuda"))
    on_cpu, on_cuda = (simulate(run)[0] for run in runs)
    assert (on_cpu.prediction == on_cuda.prediction).mean() > 0.98
