"""Named boards, their memory and int8 graphs, and batteries."""

import shutil

import numpy as np
import onnx
import pytest

import ssac
from channel.energy import Power
from shared.bundle import BACKBONE, MODELS, Bundle, shipped_models
from shared.config.schema.hardware import YEAR_S
from shared.data import datasets
from shared.data.camera import Camera
from shared.data.workload import Workload
from shared.errors import InputError
from shared.plugins import Plugins
from shared.records import verdict
from ssac.launch.preflight import preflight
from ssac.study.plan import expand
from ssac.study.study_file import load_study
from tests.helpers import fashion_camera, one_node, simulate, write_fashion_folder
from tests.test_captures import DAY_S
from training import quantise
from training.int8 import peak_ram_bytes

FIXED = {"kind": "fixed", "symbols": 8}


def check(hardware, **top):
    return preflight(ssac.load(one_node(node={"hardware": hardware, "fps": 0.1}, **top)), Plugins())


@pytest.mark.parametrize(
    ("board", "energy_uj", "time_ms"),
    [("stm32u575", 2579, 111.1), ("stm32h7a3", 5090, 40.8), ("stm32l4r5", 6919, 165.1)],
)
def test_a_board_repeats_its_mlperf_tiny_result(board, energy_uj, time_ms):
    node = {"hardware": {"kind": board, "capture_j": 0}, "fps": 1}
    power = Power(ssac.load(one_node(node=node)).expand()[0], 12_534_896)
    measured = 1e6 * power.compute_j, 1e3 * power.compute_s
    assert measured == pytest.approx((energy_uj, time_ms), rel=1e-3)


@pytest.mark.parametrize(
    ("hardware", "model", "message"),
    [
        ("mcu", "cifar10", r"needs 8,\d+ KiB of flash, where the limit is 2,048 KiB"),
        ("stm32u575", "cifar10", r"no int8 graphs.*limit is 1,920 KiB.*training.quantise"),
        ({"kind": "stm32u575", "ram_bytes": 20_480}, "fashion", "31 KiB of RAM.*limit is 20 KiB"),
        ({"kind": "stm32l4r5", "flash_bytes": 1000}, "fashion", "limit is 1,000 bytes"),
        ({"kind": "mcu", "ram_bytes": 10**6}, "fashion", "known only for int8"),
    ],
)
def test_a_model_that_does_not_fit_is_refused_with_the_limit(hardware, model, message, tmp_path):
    data = write_fashion_folder(tmp_path, Bundle(model).classes[1:3], [2, 2])
    with pytest.raises(InputError, match=message):
        check(hardware, model=model, data=str(data))


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"nodes.a.hardware": "stm32u575"}, "does not fit"),
        ({"nodes.a.hardware": "mcu", "data": "fashion"}, "does not fit"),
        ({"scheme": "jpeg", "policy": "table"}, "sizes its own frames"),
        ({"nodes.a.link": {"kind": "trace", "path": "gone.csv", "sample_period_s": 1}}, "gone.csv"),
        ({"nodes.a.hardware": "mcu", "scheme": "webp"}, "would download cifar10"),
    ],
)
def test_only_a_sound_scenario_starts_a_download(changes, message, monkeypatch):
    def download(name, split):
        raise InputError(f"would download {name}")

    monkeypatch.setattr(datasets, "_download", download)
    with pytest.raises(InputError, match=message):
        preflight(ssac.load(one_node(model="cifar10"), changes), Plugins())


def test_only_what_the_scheme_runs_must_fit():
    assert check({"kind": "stm32u575", "flash_bytes": 0}, scheme="jpeg")


def test_a_board_runs_the_int8_graph_and_says_how_full_it_is(tmp_path):
    document = one_node(20, 20, node={"hardware": "stm32u575", "fps": 1}, scheme="label")
    run = ssac.run(document, out=tmp_path, report=False)
    files = [MODELS / "fashion" / name for name in ("int8/backbone.onnx", "head.safetensors")]
    memory = run.summary["memory"]["a"]
    assert memory["flash_bytes"] == sum(file.stat().st_size for file in files)
    # The image, and the second convolution's 8 channels in and 32 out.
    assert memory["ram_bytes"] == 28 * 28 * (1 + 8 + 32)
    assert "31 KiB of 640 KiB RAM" in repr(run)
    exact, coarse = (c.features([0]) for c in (fashion_camera(), check("stm32u575").camera))
    assert 0 < np.abs(exact - coarse).max() < 0.05 * exact.max()


def test_peak_ram_holds_a_skipped_tensor_and_no_constant():
    model = onnx.parser.parse_model("""<ir_version: 9, opset_import: ["": 18]>
    g (float[2, 100] x) => (float[2, 100] out) <float scale = {1}, int8 zero = {0}> {
        a = Relu(x)
        small = QuantizeLinear(a, scale, zero)
        b = DequantizeLinear(small, scale, zero)
        c = Neg(b)
        d = Exp(c)
        out = Add(d, b)
    }""")
    assert peak_ram_bytes(model.SerializeToString()) == 100 + 400 + 400


def test_quantising_uses_only_seen_images_and_loses_under_half_a_point(tmp_path):
    folder = shutil.copytree(MODELS / "fashion", tmp_path / "m", ignore=lambda *_: ["int8"])
    workload, before = fashion_camera().workload, Bundle(str(folder)).fingerprint
    for name in ("Bag", "Coat"):
        (tmp_path / "test" / name).mkdir(parents=True)
        workload.images.image(len(name)).save(tmp_path / "test" / name / "1.png")
    with pytest.raises(InputError, match="trained on no image"):
        quantise.training_pixels(workload.bundle, str(tmp_path / "test"))
    quantise.add_int8(Bundle(str(folder)), np.array([workload.pixels(i) for i in range(32)]))
    assert Bundle(str(folder)).fingerprint == before != Bundle(str(folder), True).fingerprint
    ours = Workload(str(folder), None, int8=True)
    graph = onnx.load_model_from_string(ours.bundle.read(BACKBONE)).graph
    large = {t.data_type for t in graph.initializer if np.prod(t.dims) > 1000}
    assert large == {onnx.TensorProto.INT8}
    exact, coarse = (
        quantise.right_answers(c, "label")[32:] for c in (fashion_camera(), Camera(ours))
    )
    assert coarse.mean() > exact.mean() - 0.005
    (folder / "int8" / BACKBONE).write_bytes(b"")
    with pytest.raises(InputError, match="damaged"):
        Bundle(str(folder), True).verify()


@pytest.mark.parametrize("model", shipped_models())
def test_shipped_int8_graphs_are_of_the_shipped_models(model):
    bundle = Bundle(model, int8=True)
    bundle.verify()
    assert bundle.int8 or model != "fashion"


def trap(days, battery, seed=1, **node):
    hardware = {"kind": "npu", "capture_j": 1, "idle_w": 1e-4}
    node = {"hardware": hardware, "battery": battery, "triggers": {"per_day": 10}} | node
    return simulate(one_node(10, days * DAY_S, node=node, policy=FIXED, seed=seed))[1]


def test_a_battery_leaks_its_share_of_a_year_and_gives_exactly_its_charge():
    battery = {"capacity_mah": 10, "voltage_v": 3, "self_discharge_per_year": "50%"}
    node = trap(20, battery)["nodes"]["a"]
    assert sum(node["energy_j"].values()) == pytest.approx(108)
    idle_w = node["energy_j"]["idle"] / node["projected_lifetime_s"]
    assert idle_w == pytest.approx(1e-4 + 54 / YEAR_S)
    assert node["dropped"]["battery"] > 100


def test_the_lifetimes_interval_covers_the_truth_as_often_as_it_says():
    battery = {"capacity_mah": 1000, "voltage_v": 1, "self_discharge_per_year": 0}
    triggers = {"per_day": 5, "burst": 2}
    summary = trap(4, battery, count=200, triggers=triggers, awake_hours=[20, 8])
    frame_j = (summary["energy_j"]["compute"] + summary["energy_j"]["radio"]) / summary["frames"]
    truth_s = 3600 / (1e-4 + 10 * frame_j / DAY_S)
    low, high = np.array([node["lifetime_interval_s"] for node in summary["nodes"].values()]).T
    assert 0.91 < np.mean((low < truth_s) & (truth_s < high)) < 0.99
    assert "for the median node" in "".join(verdict.remarks(summary))


def test_a_run_of_part_of_a_day_projects_whole_days():
    battery = {"capacity_mah": 1000, "voltage_v": 1}
    keys = {"triggers": None, "fps": 0.01, "awake_hours": [0, 3]}
    part, whole = (trap(days, battery, **keys)["nodes"]["a"] for days in (0.25, 2))
    assert part["projected_lifetime_s"] == pytest.approx(whole["projected_lifetime_s"], rel=0.01)


def test_two_batteries_are_refused():
    with pytest.raises(InputError, match="'battery' takes the place of 'battery_j'"):
        trap(1, {"capacity_mah": 1, "voltage_v": 3}, battery_j=5)


def test_a_study_gives_lifetime_and_duty_cycle_and_never_runs_a_model_that_does_not_fit(tmp_path):
    node = {"fps": 0.01, "battery": {"capacity_mah": 100, "voltage_v": 3}, "hardware": "stm32u575"}
    phy = {"kind": "lora", "spreading_factor": 7}
    study = {"scenario": one_node(10, 10_000, node=node, phy=phy, scheme="label"), "seeds": 1}
    study["grid"] = {"nodes.a.hardware.ram_bytes": [20_480, 65_536, 10**6]}
    tables = ssac.sweep(study, tmp_path, workers=1)
    fitting, _, misfit = tables.results.to_dict("records")
    own = ssac.open_run(tmp_path / tables.points.folder[0]).summary["nodes"]["a"]
    assert fitting["lifetime_days"] == pytest.approx(own["projected_lifetime_s"] / DAY_S)
    assert fitting["lifetime_days_low"] < fitting["lifetime_days"] < fitting["lifetime_days_high"]
    # One byte and LoRaWAN's 13 take 46.336 ms.
    assert fitting["duty_cycle"] == pytest.approx(0.01 * 0.046336, rel=1e-3)
    assert fitting["model_fits"] == "yes: 11% of flash, 49% of RAM"
    assert misfit["model_fits"] == "no: it needs 31 KiB of RAM, where the limit is 20 KiB"
    assert misfit["model_fits"] in (tmp_path / "report.html").read_text()
    study["grid"] = {"nodes.a.hardware.ram_bytes": [100, 200]}
    with pytest.raises(InputError, match="does not fit"):
        ssac.sweep(study, tmp_path / "none")


def test_a_study_gives_each_cell_the_graphs_of_its_own_hardware():
    grid = {"nodes.a.hardware": ["npu", "stm32u575"]}
    study = load_study({"scenario": one_node(node={"fps": 1}), "grid": grid, "seeds": 1})
    scenarios = expand(*study, [], [], {}).scenarios.values()
    expected = [Bundle("fashion", int8).fingerprint for int8 in (False, True)]
    assert [scenario.provenance.model_fingerprint for scenario in scenarios] == expected
