"""Build report.html again, from the folder of a run or of a sweep."""

from pathlib import Path

from shared.arguments import command_parser
from shared.errors import run_command


def main() -> None:
    parser = command_parser("scenarios.report", __doc__)
    parser.add_argument("folder", type=Path, metavar="DIR", help="the folder that --out named")
    folder = parser.parse_args().folder.resolve()

    from ssac.report import run_report, sweep_report  # slow to import
    from ssac.study import plan as study  # slow to import

    is_sweep = (folder / study.PLAN).exists()
    print(f"Report: {(sweep_report if is_sweep else run_report).write_report(folder)}")


if __name__ == "__main__":
    run_command(main)
