"""The example that goes from a user's two modules to a figure and a table."""

import runpy

import pandas

import ssac
import ssac_home
from tests.helpers import write_fashion_folder

EXAMPLE = ssac_home.ROOT / "examples/compare_networks.py"


def test_two_modules_become_a_figure_and_a_table(tmp_path, monkeypatch):
    write_fashion_folder(tmp_path / "photos/test", ["Trouser", "Bag", "Sneaker"], [100] * 3)
    for path in tmp_path.glob("photos/test/*/*.png"):
        (folder := tmp_path / "photos/train" / path.parent.name).mkdir(parents=True, exist_ok=True)
        path.rename(folder / path.name)
    sweep = ssac.sweep
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(EXAMPLE.parent)
    monkeypatch.setattr("my_networks.STEPS", 30)
    monkeypatch.setattr("sys.argv", ["", "photos", "fashion-split"])
    monkeypatch.setattr(
        "ssac.api.sweep", lambda study, out: sweep(study | {"seeds": 1}, out, {"duration_s": 4})
    )
    runpy.run_path(str(EXAMPLE))

    costs = pandas.read_csv("runs/mine/costs.csv", index_col=[0, 1]).channel_uses.unstack()
    assert costs.shape == (4, 2)
    assert (costs.loc["Mine"] < costs.loc["WebP"]).all()
    assert "<!-- Rayleigh -->" in (tmp_path / "runs/mine/frontier_channel_uses.svg").read_text()
    assert "Mine" in (tmp_path / "runs/mine/costs.tex").read_text()
    assert len(EXAMPLE.read_text().splitlines()) <= 25
    assert EXAMPLE.read_text() in (ssac_home.ROOT / "docs/studies.md").read_text()
