"""Run a study: variants of a scenario, over a grid and seeds. It writes tables and figures.

After a kill, or with more seeds, the same command runs only the points that are missing. Example:

  python -m scenarios.sweep policies.yaml --out runs/policies
"""

import shlex
import sys
from pathlib import Path

from shared.arguments import between, command_parser
from shared.config.overrides import parse_assignment
from shared.errors import printable, run_command
from shared.plugins import add_plugin_argument, plugin_file
from ssac.sweeping import run_study


def main() -> int:
    parser = command_parser("scenarios.sweep", __doc__)
    add = parser.add_argument
    add("study", help="a YAML file, or a shipped one's name, such as policies.yaml")
    add("--out", type=Path, help="the folder for the results (default: runs/NAME)")
    add("--model", help="in place of the scenario's")
    add("--data", help="in place of the scenario's")
    add(
        "--set",
        action="append",
        default=[],
        metavar="KEY=VALUE",
        help="change every point's scenario",
    )
    where = parser.add_mutually_exclusive_group()
    where.add_argument(
        "--workers", type=between(int, 1, 1024), help="local processes (default: one a core)"
    )
    where.add_argument(
        "--scheduler", metavar="ADDRESS", help="a Dask scheduler, such as tcp://host:8786"
    )
    add_plugin_argument(parser)
    arguments = parser.parse_args()
    out = arguments.out or Path("runs", Path(arguments.study).stem)
    overrides = [*map(parse_assignment, arguments.set)]
    overrides += [(key, value) for key in ("model", "data") if (value := getattr(arguments, key))]
    plugin_files = [plugin_file(source) for source in arguments.plugin]

    command = shlex.join(["python", "-m", "scenarios.sweep", *sys.argv[1:]])
    tables = run_study(
        arguments.study,
        out,
        overrides,
        plugin_files,
        arguments.workers,
        arguments.scheduler,
        printable(command),
    )
    from ssac.report.sweep_report import describe  # slow to import

    print(*map(printable, describe(tables)), sep="\n")
    for point, cause in tables.failures[:20]:
        print(printable(f"error: left out {point}: {cause}"), file=sys.stderr)
    print(f"Tables, figures and report.html: {out}")
    return 1 if tables.failures else 0


if __name__ == "__main__":
    run_command(main)
