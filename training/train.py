"""Train a model on your images, and write it as a calibrated bundle.

After a kill, the same command resumes. Example:

  python -m training.train --data photos --out models/birds
  python -m scenarios.run fading_walk.yaml --model models/birds
"""

import argparse
import shlex
from pathlib import Path

from shared.arguments import between, command_parser
from shared.bundle import Bundle
from shared.errors import InputError, run_command
from shared.shipped import NAMED
from shared.signals import SNR_GRID_DB
from shared.statistics import wilson_interval
from training.settings import DEFAULTS, SMALL, Settings


def parse_arguments() -> argparse.Namespace:
    parser = command_parser("training.train", __doc__)
    add, usual = parser.add_argument, DEFAULTS["compact"]
    add("--data", required=True, help="a folder of class folders, or cifar10, stl10 or fashion")
    add("--out", required=True, type=Path, help="the folder for the bundle")
    add("--recipe", choices=("compact", "paper"), default="compact", help="default: compact")
    add(
        "--backbone",
        help=f"a timm model, or {SMALL} for no download (default: {usual['backbone']})",
    )
    add("--weights", help="the backbone's .safetensors file, in place of the model hub")
    add("--resolution", type=between(int, 16, 1024), help="pixels a side (default: 128)")
    add("--epochs", type=between(float, 0, 1e4), help="0 keeps the backbone as it is (default: 6)")
    add("--learning-rate", type=between(float, 1e-8, 1), help="the backbone's peak rate")
    add("--mirror", action="store_true", help="train on mirrored images too, if labels allow it")
    add("--codec-steps", type=between(int, 1, 1e7), help="for the compact codec (default: 2000)")
    add("--seed", type=between(int, 0, 2**32), help="default: 0")
    add("--device", choices=("auto", "cpu", "cuda"), help="default: auto")
    add("--run-data", help="the images that runs use when they name none (default: --data)")
    add("--keep-work", action="store_true", help="keep the checkpoint and features in OUT/work")
    return parser.parse_args()


def describe(bundle: Bundle) -> str:
    table = bundle.table
    low, high = wilson_interval(table.clean_accuracy, table.images)
    columns = sorted({round(i * (len(bundle.lengths) - 1) / 6) for i in range(7)})
    lines = [
        f"On the {table.images:,} held-out images, accuracy with no channel is "
        f"{table.clean_accuracy:.1%} (95% interval {low:.1%} to {high:.1%}). Over AWGN:",
        "symbols" + "".join(f"{bundle.lengths[column]:>8}" for column in columns),
    ]
    for snr_db in (-10, -5, 0, 5, 10):
        row = table.accuracy[0][int(snr_db - SNR_GRID_DB[0])]
        lines.append(f"{snr_db:>4} dB" + "".join(f"{row[column]:>8.1%}" for column in columns))
    return "\n".join(lines)


def main() -> None:
    given = {key: value for key, value in vars(parse_arguments()).items() if value is not None}
    data, out, keep_work = given.pop("data"), given.pop("out"), given.pop("keep_work")
    defaults = {"name": out.resolve().name, "run_data": data, **DEFAULTS[given["recipe"]]}
    if given.get("backbone") == SMALL:
        if given["recipe"] == "paper" or given.get("epochs") == 0 or "weights" in given:
            raise InputError(
                f"{SMALL} trains from scratch: use the compact recipe, and some epochs."
            )
        defaults |= DEFAULTS[SMALL]
    chosen = defaults | given
    if chosen["run_data"] not in NAMED:
        chosen["run_data"] = str(Path(chosen["run_data"]).resolve())

    from training.pipeline import train  # imports torch, which --help should not wait for

    print(describe(train(data, out, Settings(**chosen), keep_work)))
    model = shlex.quote(str(out.resolve()))
    print(f"The bundle is in {out}. Try: python -m scenarios.run fading_walk.yaml --model {model}")


if __name__ == "__main__":
    run_command(main)
