"""What each format version stored still opens whole."""

import shutil
from pathlib import Path

import pandas
import pytest

import ssac
from ssac.report import run_report, sweep_report
from ssac.study.study_file import load_study
from tests.helpers import one_node

VERSIONS = sorted(Path(__file__).with_name("stored").iterdir())


@pytest.fixture(params=VERSIONS, ids=lambda folder: folder.name)
def stored(request, tmp_path):
    return shutil.copytree(request.param, tmp_path / "stored")


def test_a_run_folder_opens_and_its_scenario_runs(stored, tmp_path):
    for folder in (stored / "sweep/points").iterdir():
        run = ssac.open_run(folder)
        assert run.frames.correct.mean() == pytest.approx(run.summary["accuracy"])
        assert "van" in run_report.write_report(folder).read_text()
        changes = {"model": stored / "model"}
        again = ssac.run(folder / "scenario.yaml", changes, out=tmp_path / folder.name)
        world = ["node", "frame", "time_s", "image", "snr_db", "status", "label"]
        pandas.testing.assert_frame_equal(again.frames[world], run.frames[world], atol=0.01)
        assert again.frames.prediction.tolist() == run.frames.prediction.tolist()


def test_a_stored_scenario_takes_a_new_kinds_defaults(stored):
    path = next(stored.glob("sweep/points/*/scenario.yaml"))
    scenario = ssac.load(path, {"nodes.*.hardware": "mcu", "medium": "aloha"})
    assert (scenario.nodes[0].hardware.macs_per_s, scenario.medium.max_load) == (2e8, 0.25)


def test_a_sweep_gives_its_table_again(stored):
    before = pandas.read_csv(stored / "sweep/results.csv")
    sweep_report.write_report(stored / "sweep")
    after = pandas.read_csv(stored / "sweep/results.csv")
    # A stored table may hold plain t intervals for shares, which are too narrow near 100%.
    bounds = [
        f"{share}_{end}" for share in ("accuracy", "delivered_share") for end in ("low", "high")
    ]
    kept = before.columns.drop(bounds)
    pandas.testing.assert_frame_equal(after[kept], before[kept])
    # Wilson's interval for 17 of 20, worked by hand with Student's t and the unbiased variance.
    assert after.accuracy_low.tolist() == pytest.approx([0.617] * 2, abs=0.002)
    assert after.accuracy_high.tolist() == pytest.approx([0.952] * 2, abs=0.002)
    assert load_study(stored / "study.yaml")[0].grid["policy"] == before.policy.tolist()


def test_a_bundle_holds_its_target(stored, tmp_path):
    run = ssac.run(one_node(duration_s=100, model=stored / "model"), out=tmp_path / "run")
    assert run.summary["accuracy"] == pytest.approx(0.91, abs=0.02)
