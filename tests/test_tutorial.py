"""The tutorial, as written, but for a small backbone that needs no download."""

import re
import shlex

import pandas

import ssac
import ssac_home
from tests.helpers import command, start, summary_of, wait_until, write_fashion_folder

OFFLINE = ("--backbone", "small-cnn", "--resolution", 16, "--epochs", 3, "--codec-steps", 40)


def test_tutorial(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    write_fashion_folder(tmp_path / "photos", ["heron", "otter", "vole"], [120, 80, 40])
    (tmp_path / "drive.csv").write_text(
        "time,snr\n" + "".join(f"10:00:{s:02},{s % 9 - 2}\n" for s in range(20))
    )
    text = (ssac_home.ROOT / "docs/tutorial.md").read_text()
    for name, language, body in re.findall(r"(?:`(\S+)`:\n\n)?```(\w+)\n(.*?)```", text, re.DOTALL):
        if language == "yaml":
            (tmp_path / name).write_text(body)
        elif language == "python":
            exec(body, {})
        elif (words := shlex.split(body)[2:])[0] == "training.train":
            killed = start(*words, *OFFLINE)
            wait_until((tmp_path / "models/mine/work/backbone.safetensors").exists)
            killed.kill()
            assert "Tuning the backbone: 0/" not in command(*words, *OFFLINE).stderr
        else:
            command(*words)

    summary = summary_of(tmp_path / "runs/drive")
    assert (summary["distinct_images"], summary["accuracy"] > 0.75) == (36, True)
    results = pandas.read_csv("runs/compare/results.csv")
    assert results[results.policy == "pssg"].mean_symbols.is_monotonic_decreasing
    assert (tmp_path / "runs/compare/symbols.pdf").exists()
    assert "otter" in capsys.readouterr().out
    assert ssac.run("fading_walk.yaml", {"model": "models/mine"}).summary["accuracy"] > 0.75
