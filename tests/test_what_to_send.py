"""The shipped study and its tutorial, as written, but over less time."""

import re
import shlex

import pandas

import ssac
import ssac_home
from tests.helpers import command


def test_the_tutorial(tmp_path):
    text = (ssac_home.ROOT / "docs/what-to-send.md").read_text()
    _, busy, rare = (shlex.split(line)[2:] for line in re.findall(r"```sh\n(.*)\n", text))
    (tmp_path / "rare.yaml").write_text(re.findall(r"```yaml\n(.*?)```", text, re.DOTALL)[0])
    printed = command(*busy, "--set", "duration_s=2000", "--workers", 1, cwd=tmp_path).stdout
    assert re.search("Recall of Coat.*Battery life.*Duty cycle.*Model fits", printed)
    results = pandas.read_csv(tmp_path / "runs/busy/results.csv", index_col="variant")
    order = ["Picture", "Picture in one packet", "Label", "Label unless empty"]
    assert results.lifetime_days.sort_values().index.tolist() == order
    assert results.duty_cycle.sort_values().index.tolist() == order[::-1]
    assert results.model_fits.str.startswith("yes").all()

    summary = ssac.run(tmp_path / rare[1], out=tmp_path / "rare", report=False).summary
    assert summary["score_interval"][0] < 0.8 < summary["score_interval"][1]
    assert summary["silent"] > 0.93 * summary["frames"]
