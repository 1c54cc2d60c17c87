"""Run scenarios for a benchmark, one after another on one set of cached features, and resumably."""

import argparse
from pathlib import Path
from typing import Any

import pandas
from matplotlib.axes import Axes

from shared.arguments import command_parser
from shared.errors import RunError
from shared.plotting import curve
from shared.records.frames import read_frames
from ssac.study.dispatch import store
from ssac.study.frontier import Frontier as Frontier
from ssac.study.plan import POINTS, Point, expand, failure_of
from ssac.study.points import run_point
from ssac.study.study_file import Study
from ssac.study.tables import sum_frames

RESULTS = Path(__file__).parent.parent / "docs" / "results"
PLUGINS = [Path(__file__).with_name("shuffled.py")]


def add_folders(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--work", type=Path, default=Path("runs/benchmarks"), help="keeps finished work")
    add("--out", type=Path, default=RESULTS, help="for tables and figures (default: docs/results)")


def parser_for(module: str, description: str | None) -> argparse.ArgumentParser:
    parser = command_parser(module, description)
    parser.add_argument("--model", default="cifar10", help="default: cifar10")
    parser.add_argument("--data", help="a named data set or a folder (default: the model's own)")
    add_folders(parser)
    return parser


def write_table(path: Path, rows: list[dict[str, Any]]) -> Any:
    table = pandas.DataFrame(rows)
    path.parent.mkdir(parents=True, exist_ok=True)
    table.to_csv(path, index=False, float_format="%.5g")
    shown = [column for column in table if not column.endswith(("_low", "_high"))]
    print(path, table[shown].to_string(index=False, float_format="%.4g"), sep="\n", flush=True)
    return table


def accuracy_curve(panel: Axes, number: int, label: str, table: Any, x: str) -> None:
    band = [100 * table.accuracy_low, 100 * table.accuracy_high]
    curve(panel, number, label, table[x], 100 * table.accuracy, band)


class Bench:
    def __init__(self, arguments: argparse.Namespace) -> None:
        self._work, self.out = arguments.work, arguments.out
        self._images = [("model", arguments.model), ("data", arguments.data)]
        self._cameras: dict[object, Any] = {}
        for folder in (self._work / POINTS, self.out):
            folder.mkdir(parents=True, exist_ok=True)

    def points(
        self, scenario: str | dict[str, Any], seeds: int, changes: dict[str, Any]
    ) -> list[Point]:
        study = Study(scenario=scenario, set=changes, seeds=seeds)
        expanded = expand(study, Path(), self._images, PLUGINS, self._cameras)
        for point in expanded.plan.points:
            if failure_of(self._work, point):
                result = run_point(expanded.scenarios[point.name].model_dump_json(), PLUGINS)
                store(self._work / POINTS / point.name, result)
            if failure := failure_of(self._work, point):
                raise RunError(failure)
        return expanded.plan.points

    def run(self, scenario: str | dict[str, Any], seeds: int, **changes: Any) -> Any:
        """Sums over frames for each seed and image, as `estimate` takes them."""
        return sum_frames(self._work, self.points(scenario, seeds, changes))

    def frames(self, scenario: str | dict[str, Any], seeds: int, **changes: Any) -> Any:
        """The runs' records, with a `seed` column."""
        return pandas.concat(
            part.assign(seed=point.seed)
            for point in self.points(scenario, seeds, changes)
            for part in read_frames(self._work / POINTS / point.name)
        )

    def write(self, name: str, rows: list[dict[str, Any]]) -> Any:
        return write_table(self.out / f"{name}.csv", rows)
