"""The shipped study and its tutorial, as written, but over less time."""

import re
import shlex

import numpy as np
import pandas

import ssac
import ssac_home
from ssac.report.study_answer import answer
from ssac.study.intervals import Estimate
from tests.helpers import command, one_node


def test_the_tutorial(tmp_path):
    text = (ssac_home.ROOT / "docs/what-to-send.md").read_text()
    _, busy, rare = (shlex.split(line)[2:] for line in re.findall(r"```sh\n(.*)\n", text))
    (tmp_path / "rare.yaml").write_text(re.findall(r"```yaml\n(.*?)```", text, re.DOTALL)[0])
    short = "--set", "duration_s=3000", "--set", "nodes.trap.mix.Coat=0.25", "--workers", 1
    printed = command(*busy, *short, cwd=tmp_path).stdout
    assert re.search("Recall of Coat.*Battery life.*Duty cycle.*Model fits", printed)
    results = pandas.read_csv(tmp_path / "runs/busy/results.csv", index_col="variant")
    for middle in ("Label", "Features unless empty"):
        rows = results.loc[["Picture", "Picture in one packet", middle, "Label unless empty"]]
        assert (rows.lifetime_days.diff()[1:] > 0).all()
        assert (rows.duty_cycle.diff()[1:] < 0).all()
    assert results.model_fits.str.startswith("yes").all()

    summary = ssac.run(tmp_path / rare[1], out=tmp_path / "rare", report=False).summary
    assert summary["score_interval"][0] < 0.8 < summary["score_interval"][1]
    assert summary["silent"] > 0.93 * summary["frames"]


def test_a_rare_class_that_never_came_has_no_interval():
    nothing = Estimate(np.nan, pandas.Series(), pandas.Series())
    assert np.isnan((nothing - nothing).share_difference_interval()).all()


def test_the_answer_names_the_longest_life_among_those_that_meet_the_target(tmp_path):
    node = {"fps": 0.1, "hardware": "stm32u575"}
    scenario = one_node(-10, 300, node=node, scheme="label", policy={"target_accuracy": 0.5})
    # At -10 dB, the fastest and cheapest factor delivers nothing.
    radios = {
        f"SF{n}": {"kind": "lora", "spreading_factor": n, "duty_cycle": 1} for n in (7, 9, 10)
    }
    study = {"scenario": scenario, "grid": {"phy": radios}, "show": ["lifetime_days"], "seeds": 1}
    tables = ssac.sweep(study, tmp_path, workers=1)
    found, days = answer(tables), tables.results.lifetime_days
    assert days.is_monotonic_decreasing
    assert f"SF9 has the longest battery life: {days[1]:.0f} days" in found.headline
    assert found.lines[0] == "It is missed by SF7."
