"""The shipped study and its tutorial, as written, but over less time."""

import re
import shlex

import numpy as np
import pandas

import ssac
import ssac_home
from ssac.study.intervals import Estimate
from tests.helpers import command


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
