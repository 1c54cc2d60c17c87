"""Train a model on your images, and write it as a calibrated bundle.

After a kill, the same command resumes. Example:

  python -m training.train --data photos --out models/birds
  python -m scenarios.run fading_walk.yaml --model models/birds
"""

import argparse
import inspect
import shlex
from dataclasses import fields
from pathlib import Path
from pkgutil import resolve_name

from shared.arguments import command_parser
from shared.bundle import Bundle
from shared.errors import run_command
from shared.signals import SNR_GRID_DB
from shared.statistics import describe_classes
from training.recipes import RECIPES, Recipe


def parse_arguments() -> tuple[argparse.Namespace, Recipe]:
    """The command's own arguments, and the recipe with its options."""
    usual = next(iter(RECIPES))
    first = argparse.ArgumentParser("python -m training.train", add_help=False)
    parser = command_parser("training.train", __doc__)
    parser.epilog = f"For a recipe's own options, such as --backbone: --recipe {usual} --help"
    for each in (first, parser):
        each.add_argument("--recipe", choices=RECIPES, help=f"default: {usual}")
    first.add_argument("-h", "--help", action="store_true")
    add = parser.add_argument
    add("--data", required=True, help="a folder of labelled images, or cifar10, stl10 or fashion")
    add("--out", required=True, type=Path, help="the folder for the bundle")
    add("--run-data", help="the images that runs use when they name none (default: --data)")
    add("--keep-work", action="store_true", help="keep the checkpoints and features in OUT/work")

    asked = first.parse_known_args()[0]
    if asked.help and not asked.recipe:  # a recipe takes seconds to import
        parser.parse_args(["--help"])
    kind, parser.epilog = resolve_name(RECIPES[asked.recipe or usual]), None
    group = parser.add_argument_group(f"recipe {kind.kind}", inspect.getdoc(kind))
    options = [entry for entry in fields(kind) if entry.metadata]
    for entry in options:
        parsing = entry.metadata["parsing"] | {"default": entry.default}
        if entry.default is not None and entry.default is not False:
            parsing["help"] += " (default: %(default)s)"
        group.add_argument(f"--{entry.name.replace('_', '-')}", **parsing)
    arguments = parser.parse_args()
    return arguments, kind(**{entry.name: getattr(arguments, entry.name) for entry in options})


def describe(bundle: Bundle) -> str:
    """Training's verdict: how the model fares on images that it had not seen."""
    facts = bundle.manifest.training
    held, folds = facts["held_out"], facts.get("folds", 1)
    low, high = held["accuracy_interval"]
    lines = [
        f"On {held['images']:,} held-out images"
        + f" in {held['groups']:,} groups" * (held["groups"] < held["images"])
        + f", in {folds} folds held out in turn" * (folds > 1)
        + f", accuracy with no channel is {held['accuracy']:.1%} "
        f"(95% interval {low:.1%} to {high:.1%}).",
        describe_classes(held),
        describe_table(bundle),
    ]
    if held["groups"] < held["images"]:
        low, high = held["batch_interval"]
        lines[0] += (
            f"\nThat is for the long run. Scenes differ, so {held['batch_images']:,} new images "
            f"may score from {low:.1%} to {high:.1%}."
        )
    return "\n".join(lines)


def describe_table(bundle: Bundle) -> str:
    """Accuracy on the held-out images, at a few SNRs and lengths."""
    columns = sorted({round(i * (len(bundle.lengths) - 1) / 6) for i in range(7)})
    lines = [
        "Over AWGN:",
        "symbols" + "".join(f"{bundle.lengths[column]:>8}" for column in columns),
    ]
    for snr_db in (-10, -5, 0, 5, 10):
        row = bundle.table.accuracy[0][int(snr_db - SNR_GRID_DB[0])]
        lines.append(f"{snr_db:>4} dB" + "".join(f"{row[column]:>8.1%}" for column in columns))
    return "\n".join(lines)


def main() -> None:
    arguments, recipe = parse_arguments()
    from training.pipeline import train  # late, since it imports torch

    out = arguments.out
    print(describe(train(arguments.data, out, recipe, arguments.run_data, arguments.keep_work)))
    model = shlex.quote(str(out.resolve()))
    print(f"The bundle is in {out}. Try: python -m scenarios.run {recipe.example} --model {model}")


if __name__ == "__main__":
    run_command(main)
