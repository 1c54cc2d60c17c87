import contextlib
import shutil
import subprocess
import sys

import numpy as np
import pandas
import psutil
import pytest
from scipy.stats import binom

import ssac
import ssac_home
from shared.errors import InputError
from ssac.launch.launcher import child_environment
from ssac.report import study_figures, sweep_report
from ssac.study.intervals import Estimate
from ssac.study.plan import expand, read_plan
from ssac.study.study_file import load_study
from ssac.study.tables import build_tables
from tests.faults import alive
from tests.helpers import command, finish, free_port, one_node, start, wait_until, write_yaml

STUDY = {
    "scenario": one_node(duration_s=20, fading="rayleigh"),
    "grid": {"policy": ["table", "pssg"], "nodes.a.link.snr_db": [3, 9]},
    "seeds": 3,
}


@pytest.fixture(scope="module")
def local(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sweep")
    command("scenarios.sweep", write_yaml(folder / "study.yaml", STUDY), "--out", folder / "out")
    return folder / "out"


def test_the_tables_are_those_of_the_points_and_a_point_is_a_three_process_run(local, tmp_path):
    results, points, paired = (
        pandas.read_csv(local / f"{n}.csv") for n in ("results", "points", "comparisons")
    )
    means = points.groupby(list(STUDY["grid"]), sort=False).accuracy.mean().to_numpy()
    assert results.accuracy.to_numpy() == pytest.approx(means, abs=1e-6)
    assert paired.accuracy_difference.to_numpy() == pytest.approx(means[2:] - means[:2], abs=1e-6)
    assert (local / "accuracy.pdf").read_bytes().startswith(b"%PDF")
    point = local / points.folder.iloc[-1]
    assert not (point / "report.html").exists()
    ssac.run(point / "scenario.yaml", out=tmp_path, processes=True, report=False)
    assert (tmp_path / "frames.csv").read_bytes() == (point / "frames.csv").read_bytes()


def test_a_killed_sweep_resumes_to_the_same_table(local, tmp_path):
    arguments = (local.parent / "study.yaml", "--out", tmp_path, "--workers", 1)
    sweep = start(
        "scenarios.sweep", *arguments, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    )
    wait_until(lambda: list(tmp_path.glob("points/*-2")))
    workers = psutil.Process(sweep.pid).children()
    sweep.kill()
    wait_until(lambda: not any(map(alive, workers)), 20)
    done = {path: path.stat().st_mtime_ns for path in tmp_path.glob("points/*[0-9]/frames.csv")}
    assert 0 < len(done) < 12
    page = sweep_report.write_report(tmp_path).read_text()
    assert f"INCOMPLETE: {12 - len(done)} of 12 points not run." in page
    assert f"python -m scenarios.sweep {arguments[0]} --out {tmp_path}" in page
    assert "failed" not in page.replace(str(tmp_path), "")
    command("scenarios.sweep", *arguments)
    assert (tmp_path / "results.csv").read_bytes() == (local / "results.csv").read_bytes()
    assert done == {path: path.stat().st_mtime_ns for path in done}
    assert (
        "never overwritten"
        in command("scenarios.sweep", *arguments, "--set", "duration_s=1", status=2).stderr
    )


def plan_of(study, plugins=()):
    return expand(*load_study(study), [], list(plugins), {}).plan


def test_points_are_the_same_from_any_working_folder(tmp_path, monkeypatch):
    (tmp_path / "site").mkdir()
    (tmp_path / "link").symlink_to("site")
    (tmp_path / "drive.csv").write_text("3\n4\n")
    link = {"kind": "trace", "path": "../drive.csv", "sample_period_s": 1}
    write_yaml(tmp_path / "site/study.yaml", {"scenario": one_node(node={"link": link})})
    plans = []
    for folder, path in ((".", "site"), ("site", "."), ("site", "../site"), (".", "link")):
        monkeypatch.chdir(tmp_path / folder)
        plans.append(plan_of(f"{path}/study.yaml"))
    assert plans == plans[:1] * 4


def test_points_change_with_any_code_that_decides_them(tmp_path, monkeypatch):
    for folder in ("parts", "channel"):
        (tmp_path / folder).mkdir()
    plugin, study = tmp_path / "mine.py", {"scenario": one_node(), "seeds": 1}
    plugin.write_text("def late():\n    import helper\n")
    monkeypatch.setattr(ssac_home, "ROOT", tmp_path)
    names = [plan_of(study, [plugin]).points[0].name]
    for name, text in (
        ("helper.py", "from parts.first import x"),
        ("parts/first.py", "from . import second"),
        ("parts/second.py", "x = 1"),
        ("channel/links.py", "x = 1"),
        ("script.py", "x = 1"),
    ):
        (tmp_path / name).write_text(text)
        names.append(plan_of(study, [plugin]).points[0].name)
    assert len(set(names)) == 5
    assert names[-1] == names[-2]
    monkeypatch.setattr(ssac_home, "__version__", "99")
    assert plan_of(study, [plugin]).points[0].name not in names


def test_numpy_values_in_a_grid_are_numbers():
    grids = (
        {"nodes.a.link.snr_db": snrs_db, "Policy": ["table", "pssg"]}
        for snrs_db in ([0, 3], np.arange(0, 6, 3), list(np.arange(0, 6, 3)))
    )
    plans = [plan_of(STUDY | {"grid": grid}) for grid in grids]
    assert plans == plans[:1] * 3
    assert (plans[0].compare, plans[0].points[-1].cell) == ("Policy", [3, "pssg"])


@contextlib.contextmanager
def dask_cluster(folder, workers):
    """The address of a scheduler. Its workers run in `folder`, and prefer the packages there."""
    address = f"tcp://127.0.0.1:{free_port()}"
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL, "cwd": folder}
    private = ("--no-dashboard", "--dashboard-address", "127.0.0.1:0")
    worker = ("worker", address, "--host", "127.0.0.1", "--nthreads", 1, "--no-nanny")
    cluster = [start("dask", "scheduler", "--host", address, *private, **quiet)]
    cluster += [start("dask", *worker, *private, **quiet) for _ in range(workers)]
    try:
        yield address
    finally:
        for process in cluster:
            process.kill()
            finish(process)


def test_a_dask_cluster_gives_the_same_table(local, tmp_path):
    with dask_cluster(tmp_path, 2) as address:
        arguments = ("--out", tmp_path / "out", "--scheduler", address)
        command("scenarios.sweep", local.parent / "study.yaml", *arguments)
    assert (tmp_path / "out/results.csv").read_bytes() == (local / "results.csv").read_bytes()


def test_a_worker_of_other_code_is_refused(tmp_path):
    for package in ("ssac_home", *ssac_home.PACKAGES):
        others = shutil.ignore_patterns("assets")
        shutil.copytree(ssac_home.ROOT / package, tmp_path / package, ignore=others)
    with (tmp_path / "channel/captures.py").open("a") as file:
        file.write("BLOCK = 1")
    study = {"scenario": one_node(duration_s=0.1), "seeds": 1}
    with dask_cluster(tmp_path, 1) as address, pytest.raises(InputError, match=r"captures\.py"):
        ssac.sweep(study, tmp_path / "out", scheduler=address)
    assert not list((tmp_path / "out/points").iterdir())


def test_a_worker_takes_a_changed_plugin_but_not_a_neighbour_that_it_has_imported(tmp_path):
    plugin, neighbour = tmp_path / "plugin.py", tmp_path / "its_settings.py"
    study = {"scenario": one_node(duration_s=0.1), "seeds": 1}
    neighbour.write_text("SYMBOLS = 1")
    with dask_cluster(tmp_path, 1) as address:
        for edit in "ab":
            plugin.write_text(f"import its_settings  # {edit}")
            assert not ssac.sweep(
                study, tmp_path / edit, plugins=plugin, scheduler=address
            ).failures
        neighbour.write_text("SYMBOLS = 2")
        with pytest.raises(InputError, match=r"its_settings\.py differs"):
            ssac.sweep(study, tmp_path / "c", plugins=plugin, scheduler=address)


def test_one_plugin_needs_no_list_and_each_node_has_its_own_options(tmp_path):
    (tmp_path / "planned.py").write_text(
        "from sensor_node.policies import *\n"
        "class Planned(Policy):\n"
        "    def __init__(self, context, plan):\n"
        "        super().__init__(context)\n"
        "        self.plan = plan\n"
        "    def choose(self, grant, chances):\n"
        "        return Choice(self.plan.pop() if self.plan else 2)\n"
    )
    policy = {"kind": "custom", "name": "Planned", "options": {"plan": [4, 8]}}
    scenario = one_node(duration_s=0.3, node={"count": 2}, policy=policy)
    run = ssac.run(scenario, out=tmp_path / "out", plugins=f"{tmp_path}/planned.py", report=False)
    assert run.frames.groupby("node").symbols.apply(list).tolist() == [[8, 4, 2]] * 2


def test_every_panel_is_drawn(local, tmp_path, monkeypatch):
    monkeypatch.setattr(study_figures, "PANELS_A_PAGE", 1)
    folder = shutil.copytree(local, tmp_path / "out")
    plan = read_plan(folder).model_copy(update={"compare": None})
    sweep_report.write_outputs(folder, build_tables(folder, plan))
    assert "<!-- table -->" in (folder / "accuracy.svg").read_text()
    assert "<!-- pssg -->" in (folder / "accuracy-2.svg").read_text()
    assert (folder / "report.html").read_text().count("<img") == 8


def test_failed_points_are_left_out_and_a_script_needs_no_main_guard(tmp_path):
    (tmp_path / "moody.py").write_text(
        "import os\nfrom sensor_node.policies import *\n"
        "class Moody(Policy):\n"
        "    def choose(self, grant, chances):\n"
        "        fps = self.context.node.group.fps\n"
        "        if fps == 1: os._exit(1)\n"
        "        return Choice(8 // int(fps - 2))\n"
    )
    scenario = one_node(duration_s=2, policy={"kind": "custom", "name": "Moody"})
    study = {"scenario": scenario, "grid": {"nodes.a.fps": [3, 2, 1]}, "seeds": 1}
    script = "import ssac\nprint('once')\n"
    script += f"s = ssac.sweep({study}, 'out', plugins=['moody.py'], workers=1)\n"
    (tmp_path / "script.py").write_text(script + "print(s.results.seeds.tolist(), s.failures)")
    output = subprocess.check_output(
        [sys.executable, "script.py"], cwd=tmp_path, env=child_environment(), text=True
    )
    assert output.startswith("once\n[1, 0, 0] [('nodes.a.fps=2, seed 1', 'ZeroDivisionError")
    assert "its worker process died" in output
    assert "2 of 3 points failed" in (tmp_path / "out/report.html").read_text()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (
            {"grid": {"policy.target": [0.9]}},
            "policy.target: unknown key. Did you mean 'target_accuracy'",
        ),
        ({"grid": {"nodes.b.fps": [1]}}, "nodes.b.fps: there is no entry 'b'"),
        ({"grid": {"nodes.a.fps": [1, -1]}}, "nodes.a.fps=-1"),
        ({"grid": {"nodes.a.fps": 3}}, "grid.nodes.a.fps"),
        ({"grid": {"seed": [1, 2]}}, "under 'seeds'"),
        ({"set": {"Seed": 1}}, "under 'seeds'"),
        (
            {
                "grid": {
                    "nodes.a.link.snr_db": [1, 2],
                    "nodes.a.link": [{"kind": "constant", "snr_db": 0}],
                }
            },
            "the same",
        ),
        ({"set": {"nodes.a.policy": "incremental"}}, "the same scenario"),
        ({"set": {"nodes.a.scheme": "label"}, "grid": {"scheme": ["semantic", "label"]}}, "same"),
        ({"seed": 3}, "Did you mean 'seeds'"),
    ],
)
def test_a_bad_study_is_refused_before_any_point_runs(tmp_path, change, message):
    with pytest.raises(InputError, match=message):
        ssac.sweep(STUDY | change, tmp_path / "out")
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(("image_spread", "seed_spread"), [(0.2, 0), (0, 0.1), (0.15, 0.03)])
def test_intervals_cover_a_known_accuracy(image_spread, seed_spread):
    rng, truth, covered, widths = np.random.default_rng(0), 0.7, 0, []
    index = pandas.MultiIndex.from_product([range(5), range(100)], names=["seed", "group"])
    for _ in range(300):
        chance = (
            truth + image_spread * rng.choice([-1, 1], 100) + rng.normal(0, seed_spread, (5, 1))
        )
        right = pandas.Series(rng.binomial(8, chance.clip(0, 1)).ravel(), index)
        low, high = Estimate.ratio(right, pandas.Series(8, index)).interval()
        covered += low <= truth <= high
        widths.append(high - low)
    assert covered >= 0.9 * 300
    deviation = np.sqrt(image_spread**2 / 100 + seed_spread**2 / 5 + 0.21 / 4000)
    assert np.mean(widths) < 1.5 * 2 * 1.96 * deviation


@pytest.mark.parametrize("truth", [0, 0.03, 0.97, 1])
def test_intervals_cover_a_share_and_a_difference_near_the_ends(truth):
    """Each image is right or wrong for good, so the binomial law gives the exact coverage."""
    index = pandas.MultiIndex.from_product([range(3), range(100)], names=["seed", "group"])
    shares = [
        Estimate.ratio(
            pandas.Series(np.tile(np.arange(100) < k, 3), index), pandas.Series(1, index)
        )
        for k in range(101)
    ]
    end = round(truth)
    for wanted, intervals in (
        (truth, [share.share_interval() for share in shares]),
        (truth - end, [(s - shares[100 * end]).share_difference_interval() for s in shares]),
    ):
        covers = [low - 1e-12 <= wanted <= high + 1e-12 for low, high in intervals]
        assert binom.pmf(range(101), 100, truth) @ covers > 0.93
        assert all(high - low > 0.025 for low, high in intervals)
