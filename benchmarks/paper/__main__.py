"""Reproduce the paper's figures, and measure the shipped models beside them.

It trains the `paper` recipe on each data set if --work does not hold it yet, and resumes after a
kill. Each set takes about 40 minutes of one CPU core.
"""

from pathlib import Path
from typing import Any

from benchmarks.bench import add_folders
from shared.arguments import command_parser
from shared.errors import run_command

# The backbone is tuned once for each set, within about 45 minutes of a two-core CPU.
TUNING: dict[str, dict[str, Any]] = {
    "cifar10": {"epochs": 0.7},
    "stl10": {"epochs": 5.0, "learning_rate": 1e-4},
}


def main() -> None:
    parser = command_parser("benchmarks.paper", __doc__)
    for name in TUNING:
        parser.add_argument(f"--{name}", default=name, help="a folder, in place of the download")
    parser.add_argument("--only", choices=TUNING, help="measure just one set")
    parser.add_argument("--shipped", action="store_true", help="measure only the shipped models")
    add_folders(parser)
    arguments = parser.parse_args()

    from benchmarks.paper.experiments import Reproduction, measure_shipped
    from benchmarks.paper.figures import draw_all
    from training.recipes.paper import Paper

    for name in [arguments.only] if arguments.only else TUNING:
        data = getattr(arguments, name)
        recipe = Paper(mirror=True, **TUNING[name])
        out = Path(arguments.out, name)
        out.mkdir(parents=True, exist_ok=True)
        measure_shipped(name, data, out)
        if not arguments.shipped:
            Reproduction(name, data, recipe, arguments.work / f"paper-{name}", out).measure()
        draw_all(out)


run_command(main)
