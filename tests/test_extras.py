"""With no extra installed, a job that needs one names it before any work starts."""

import subprocess
import sys

from ssac.launch.launcher import child_environment
from tests.helpers import write_fashion_folder

ABSENT = ("onnx", "onnxscript", "timm", "torchvision", "sionna")
PLAIN = f"""
import contextlib, runpy, sys
sys.modules.update(dict.fromkeys({ABSENT}))
for line in sys.argv[1:]:
    sys.argv = line.split()
    with contextlib.suppress(SystemExit):
        runpy.run_module(sys.argv[0], run_name="__main__")
"""
COMMANDS = {
    "training.add_bytes --model fashion-split --data photos --out out": "train",
    "training.recode --model fashion --data photos --out out": "train",
    "training.train --data photos --out out --backbone small-cnn": "train",
    "training.adopt nets.py --encoder net --decoder net --data photos --out out": "train",
    "scenarios.run fading_walk --model cifar10-split --data photos --check": "train",
    "scenarios.run replayed_trace --set scheme=jpeg --set scheme.decoder=real": "digital",
}


def test_each_command_names_its_extra(tmp_path):
    write_fashion_folder(tmp_path / "photos", ["cat", "dog"], [3, 3])
    (tmp_path / "nets.py").write_text("import torch\nnet = torch.nn.Flatten()\n")
    done = subprocess.run(
        [sys.executable, "-W", "ignore", "-c", PLAIN, *COMMANDS],
        cwd=tmp_path,
        env=child_environment(),
        capture_output=True,
        text=True,
        check=False,
    )
    advice = [line.rpartition(". Install ")[2] for line in done.stderr.splitlines()]
    assert advice == [f"the '{extra}' extra." for extra in COMMANDS.values()]
    assert not (tmp_path / "out").exists()
