"""Run a scenario: start its sensors, channel and edge receiver, and write the records.

Examples:

  python -m scenarios.run fading_walk.yaml
  python -m scenarios.run fading_walk.yaml --fast --set policy=table --seed 7
  python -m scenarios.run my_site.yaml --model models/birds --data photos --out runs/birds
"""

import signal
from pathlib import Path
from typing import Any

from shared.arguments import command_parser
from shared.config.scenario_file import add_scenario_arguments, scenario_from_arguments
from shared.errors import InputError, RunError, run_command
from shared.plugins import Plugins, add_plugin_argument, plugin_file
from shared.records import folder as records
from shared.records.verdict import describe
from ssac.launch.launcher import Launcher
from ssac.launch.preflight import check_fully, preflight


def main() -> int:
    parser = command_parser("scenarios.run", __doc__)
    add_scenario_arguments(parser)
    parser.add_argument(
        "--out", type=Path, help="a new folder for the records (default: under runs/)"
    )
    parser.add_argument(
        "--check", action="store_true", help="check the scenario and its files, and stop"
    )
    add_plugin_argument(parser)
    arguments = parser.parse_args()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.default_int_handler)

    scenario = scenario_from_arguments(arguments)
    plugin_files = [plugin_file(source) for source in arguments.plugin]
    try:
        checked = preflight(scenario, plugins := Plugins(plugin_files))
        if arguments.check:
            check_fully(checked, plugins)
    except InputError as error:
        raise InputError(f"{arguments.scenario}: {error}") from None
    if arguments.check:
        print(*checked.deployment.notes, f"{arguments.scenario} is sound.", sep="\n")
        return 0

    out = arguments.out or records.new_folder(Path("runs"), Path(arguments.scenario).stem)
    launcher = Launcher(checked, out, plugin_files, arguments.fast, quiet=False)
    del checked
    try:
        launcher.run()
    except KeyboardInterrupt:
        if launcher.summary:
            _conclude(launcher.summary, out)
        raise
    _conclude(launcher.summary, out)
    if not launcher.summary["complete"]:
        raise RunError("; ".join(launcher.summary["faults"]))
    return 0


def _conclude(summary: dict[str, Any], out: Path) -> None:
    try:
        print(describe(summary, out), flush=True)
    finally:
        from ssac.report.run_report import write_report  # slow to import, so after the verdict

        report = write_report(out)
    print(f"Report: {report}")


if __name__ == "__main__":
    run_command(main)
