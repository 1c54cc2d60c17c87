"""Studies of variants: what they compare, what they refuse, and what they write."""

import json
import re
import shutil
import subprocess
from dataclasses import replace

import numpy as np
import pandas
import pytest
import yaml
from playwright.sync_api import sync_playwright

import ssac
import ssac_home
from shared.bundle import MODELS, Bundle
from shared.errors import InputError
from ssac.report import sweep_report
from ssac.report.study_answer import answer
from ssac.study.frontier import CHEAPEST, NOT_REACHED, OVERSHOOTS
from ssac.study.plan import expand, read_plan
from ssac.study.study_file import STUDIES, load_study
from tests.helpers import one_node

ODD = r"[λ] 5% & <b>_$x^2$ \input{no} #~|"
STUDY = {
    "scenario": one_node(duration_s=30),
    "variants": {
        ODD: {"policy": "fixed", "grid": {"policy.symbols": [2, 4, 8, 16]}},
        "Label": {"scheme": "label", "policy": "fixed", "grid": {"policy.symbols": [2, 8, 16]}},
        "Short": {"policy": {"kind": "fixed", "symbols": 3}},
    },
    "grid": {"nodes.a.link.fading": {"AWGN": None, "Rayleigh": "rayleigh"}},
    "titles": {"nodes.a.link.fading": "Channel"},
    "compare_at": {"accuracy": 0.7},
    "show": ["recall.Bag"],
    "seeds": 2,
}


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    folder = tmp_path_factory.mktemp("study")
    return ssac.sweep(STUDY, folder, workers=1), folder


def expanded(study):
    return expand(*load_study(study), [], [], {})


def test_the_cost_at_the_target_is_that_of_a_mix_of_the_records(study):
    tables, folder = study
    runs = tables.points.query("variant == 'Label' and `nodes.a.link.fading` == 'AWGN'")
    frames = pandas.concat(
        ssac.open_run(folder / run.folder).frames.assign(setting=run.setting)
        for run in runs.itertuples()
    )
    means = frames.groupby("setting", sort=False)[["correct", "channel_uses"]].mean()
    costs = tables.costs.set_index(["variant", "nodes.a.link.fading"])
    label = costs.loc["Label", "AWGN"]
    assert label.channel_uses == pytest.approx(np.interp(0.7, means.correct, means.channel_uses))
    assert label.channel_uses_low < label.channel_uses < label.channel_uses_high
    assert label.channel_uses_ratio == label.channel_uses / costs.loc[ODD, "AWGN"].channel_uses
    assert set(costs.loc["Short"].channel_uses_verdict) == {"not reached"}
    results = tables.results.query("variant == 'Label' and `nodes.a.link.fading` == 'AWGN'")
    recall = frames.groupby(["setting", "label"], sort=False).correct.mean().unstack(sort=False)
    assert results.balanced_accuracy.tolist() == pytest.approx(recall.mean(axis=1).tolist())
    assert results["recall.Bag"].tolist() == pytest.approx(recall.Bag.tolist())


def test_a_far_dearer_rival_that_overshoots_is_not_called_close(study):
    tables = study[0]
    costs = tables.costs.assign(channel_uses_verdict=[CHEAPEST, OVERSHOOTS, NOT_REACHED] * 2)
    found = answer(replace(tables, costs=costs))
    assert f"not settled in 2 of 2 conditions, among {ODD} and Label." in found.headline
    assert "close" not in " ".join([found.headline, *found.lines])


def test_figures_are_as_wide_as_a_column_or_a_page_and_in_words(study):
    folder = study[1]
    for stem, inches in (("frontier_channel_uses", 7.16), ("cost_channel_uses", 3.5)):
        box = re.search(rb"MediaBox \[ 0 0 ([\d.]+)", pdf := (folder / f"{stem}.pdf").read_bytes())
        assert (float(box[1]), b"/Type3" in pdf) == (pytest.approx(72 * inches), False)
    texts = re.findall("<!-- *(.*) -->", (folder / "frontier_channel_uses.svg").read_text())
    assert {"AWGN", "Rayleigh", "Label", "Channel uses a frame", "Accuracy (%)"} <= set(texts)


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex on the PATH")
def test_the_tables_compile_and_fit_a_paper(study, tmp_path):
    inputs = "".join(rf"\input{{{path}}}" for path in sorted(study[1].glob("*.tex")))
    (tmp_path / "paper.tex").write_text(
        r"\documentclass[twocolumn]{article}\usepackage{booktabs,graphicx}"
        rf"\begin{{document}}Text.{inputs}\end{{document}}"
    )
    log = subprocess.check_output(["pdflatex", "-halt-on-error", "paper"], cwd=tmp_path, text=True)
    assert inputs.count("input") == 3
    assert not re.search("Overfull|too large", log)


def test_names_stay_text_in_latex(study):
    table = (study[1] / "costs.tex").read_text()
    assert r"5\% \& " in table
    assert r"\input" not in table


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium on the PATH")
def test_the_report_leads_with_the_answer_and_its_links_work(study):
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        page.set_viewport_size({"width": 380, "height": 900})
        page.goto((study[1] / "report.html").as_uri())
        assert page.inner_text("h1").startswith("At 70% accuracy, ")
        assert ODD in page.inner_text("#costs")
        assert "fashion-sample" in page.inner_text("body")
        links = page.eval_on_selector_all("a", "all => all.map(a => a.getAttribute('href'))")
        assert {"costs.csv", "costs.tex", "frontier_energy.pdf"} <= set(links)
        assert all((study[1] / link).is_file() for link in links)
        assert page.evaluate("[...document.images].every(image => image.naturalWidth)")
        assert page.evaluate("document.documentElement.scrollWidth") <= 380
        page.set_viewport_size({"width": 1280, "height": 900})
        page.click("text=Differences between cells")
        assert not any(
            page.eval_on_selector_all(
                ".scroll", "all => all.map(box => box.scrollWidth > box.clientWidth)"
            )
        )


def test_another_target_needs_no_new_run_and_leaves_no_old_figure(study, tmp_path):
    folder = shutil.copytree(study[1], tmp_path / "out")
    times = {path: path.stat().st_mtime_ns for path in folder.glob("points/*/frames.csv")}
    assert ssac.sweep(STUDY | {"compare_at": {"accuracy": 1}}, folder).costs.energy_j.isna().all()
    assert times == {path: path.stat().st_mtime_ns for path in times}
    assert not (folder / "cost_channel_uses.pdf").exists()
    assert "At 100% accuracy, none reaches the target." in (folder / "report.html").read_text()
    shutil.rmtree(folder / "points")
    assert "32 of 32 points not run" in sweep_report.write_report(folder).read_text()


def test_values_with_no_label_get_plain_words(tmp_path):
    plan = expanded(
        {"scenario": one_node(), "grid": {"nodes.a.link.fading": [None, "rician"]}}
    ).plan
    assert (plan.title(plan.axes[0]), plan.points[0].cell) == ("Fading", ["no fading"])
    assert plan.title("nodes.a.link.fading.doppler_hz") == "Doppler (Hz)"
    stored = {"format_version": 1, "description": "", "compare": "policy"}
    stored |= {
        "axes": ["policy", "nodes.a.link.fading"],
        "points": [["x", ["custom A", "null"], 1]],
    }
    (tmp_path / "sweep.json").write_text(json.dumps(stored))
    assert read_plan(tmp_path).points[0].cell == ["A", "no fading"]


def test_every_rival_keeps_to_a_bandwidth_ratio(tmp_path):
    study = {
        "scenario": one_node(10, duration_s=2),
        "variants": {"Code": None, "WebP": {"scheme": "webp"}},
        "grid": {"bandwidth_ratio": ["1/72", "1/4", 0.5]},
        "seeds": 1,
    }
    tables = ssac.sweep(study, tmp_path, workers=1)
    # Of 784 values: 11 symbols, and then more than the longest code.
    lengths = Bundle("fashion").lengths
    fitting = [max(n for n in lengths if n <= budget) for budget in (11, 196, 392)]
    assert tables.results.mean_symbols.tolist() == [*fitting, 11, 196, 392]
    assert tables.results.psnr_db[3:].is_monotonic_increasing
    assert len(list((tmp_path / "points").iterdir())) == 5
    assert "At equal bandwidth, " in (tmp_path / "report.html").read_text()
    assert "1/72" in (tmp_path / "results.tex").read_text()


def test_a_bound_is_shown_and_never_wins(tmp_path):
    study = {
        "scenario": one_node(10, duration_s=1, policy={"target_psnr_db": 12}),
        "variants": {"Real": {"scheme": "webp"}, "Ideal": {"scheme": "capacity"}},
        "grid": {"bandwidth_ratio": ["1/8"]},
        "seeds": 1,
    }
    tables = ssac.sweep(study, tmp_path / "quality", workers=1)
    assert tables.results.psnr_db.is_monotonic_increasing
    assert tables.results.standing.tolist() == ["best", "bound"]
    assert re.search(r"Real has .* Ideal \(bound\) would have", answer(tables).headline)

    study["compare_at"] = {"psnr_db": 12}
    tables = ssac.sweep(study, tmp_path / "quality", workers=1)
    assert tables.costs.channel_uses[1] < tables.costs.channel_uses[0]
    assert tables.costs.channel_uses_verdict.tolist() == [CHEAPEST, "bound"]
    assert re.search(r"Real takes .* Ideal \(bound\) would take", answer(tables).headline)
    for name in ("costs.tex", "results.tex", "frontier_channel_uses.svg"):
        assert "Ideal (bound)" in (tmp_path / "quality" / name).read_text()


@pytest.mark.parametrize(("everywhere", "bounds"), [(False, ["Told"]), (True, [])])
def test_an_ideal_makes_a_bound_only_if_a_rival_lacks_it(everywhere, bounds):
    scenario = one_node(estimate="perfect" if everywhere else "measured")
    variants = {"Label": {"scheme": "label"}, "Told": {"estimate": "perfect"}}
    assert expanded({"scenario": scenario, "variants": variants}).plan.bounds == bounds


def test_new_weights_never_show_old_results(tmp_path):
    (tmp_path / "mine.py").write_text(
        "from pathlib import Path\nfrom sensor_node.policies import *\n"
        "class Mine(Policy):\n"
        "    def choose(self, grant, chances):\n"
        "        return Choice(int(Path(__file__).with_name('weights').read_text()))\n"
    )
    model = shutil.copytree(MODELS / "fashion", tmp_path / "model")
    study = {
        "scenario": one_node(duration_s=1, model=model),
        "grid": {"policy": [{"kind": "custom", "name": "Mine"}]},
        "seeds": 1,
    }

    def sweep(symbols):
        (tmp_path / "weights").write_text(str(symbols))
        return ssac.sweep(study, tmp_path / "out", plugins=tmp_path / "mine.py").results

    for _ in range(2):
        assert sweep(4)[["policy", "mean_symbols"]].values.tolist() == [["Mine", 4]]
    with pytest.raises(InputError, match="policy=Mine now gives other records"):
        sweep(8)
    manifest = json.loads((model / "manifest.json").read_text())
    manifest["training"]["seed"] += 1
    (model / "manifest.json").write_text(json.dumps(manifest))
    with pytest.raises(InputError, match="was run with another scenario, model"):
        sweep(4)


TARGETS = {"grid": {"policy.target_accuracy": [0.8, 0.9]}}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"variants": ["a", "b"]}, "variants: expected keys and values"),
        ({"variants": {"A": "label"}}, "variants.A: expected keys and values"),
        ({"variants": {"A": {"schem": "label"}}}, "variant=A.*Did you mean 'scheme'"),
        ({"variants": {"A": None, "B": {"policy": "pssg"}}}, "variant=A are the same scenario"),
        ({"variants": {"A": {"seed": 3}}}, "under 'seeds'"),
        ({"variants": {"A": {"grid": {"policy.symbols": 4}}}}, "variants.A.grid.policy.symbols"),
        ({"variants": {"A": {"Policy": "table"}}, "grid": {"policy": ["pssg"]}}, "varies policy"),
        ({"variants": {"A": TARGETS}}, "say at what quality"),
        ({"grid": {"policy": {"kind": "fixed", "symbols": 4}}}, "a grid takes a list"),
        ({"grid": {"policy": ["pssg", {"kind": "pssg"}]}}, "2 values have the same label"),
        ({"compare_at": {"accuracy": 90}}, "a share from 0 to 1"),
        ({"compare_at": {"psnr": 25}}, "Did you mean 'psnr_db'"),
        ({"compare_at": {"mean_symbols": 25}}, "is no quality"),
        ({"show": ["recall.Bagg"]}, "no such class. Did you mean 'Bag'"),
        ({"titles": {"snr": "SNR"}}, "snr is not a key of the grid"),
        ({"grid": {"bandwidth_ratio": ["1/0"]}}, "such as 1/12"),
        ({"grid": {"bandwidth_ratio": ["1/9999"]}}, "the budget is 0 symbols"),
        ({"set": {"bandwidth_ratio": 0.1, "policy": "table"}}, "can give only a target"),
    ],
)
def test_a_study_that_would_mislead_is_refused(change, message):
    with pytest.raises(InputError, match=message):
        expanded({"scenario": one_node()} | change)


def test_the_command_line_cannot_undo_a_variant(tmp_path):
    with pytest.raises(InputError, match="scheme is varied by the study"):
        ssac.sweep(STUDY, tmp_path, {"scheme": "webp"})


def test_the_documented_and_shipped_studies_expand():
    text = (ssac_home.ROOT / "docs/studies.md").read_text()
    studies = [yaml.safe_load(block) for block in re.findall(r"```yaml\n(.*?)```", text, re.DOTALL)]
    for each in (*studies, *STUDIES.glob("*.yaml")):
        assert expanded(each).plan.compare == "variant"


def test_a_cell_is_judged_by_the_target_that_its_policy_has(tmp_path):
    scenario = one_node(10, policy={"target_class": "Bag", "target_accuracy": 0.5})
    tables = ssac.sweep({"scenario": scenario, "seeds": 1}, tmp_path)
    summary = ssac.open_run(tmp_path / tables.points.folder[0]).summary
    assert tables.results["recall.Bag"][0] == pytest.approx(summary["score"])
    assert (tables.quality.name, tables.results.target[0]) == ("recall.Bag", 0.5)
