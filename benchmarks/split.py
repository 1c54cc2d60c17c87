"""A split model's features against its rivals on the same sensor, at equal accuracy.

Writes split.csv, split-costs.csv, split.png and split-links.png. With --links, the other links
keep the rows that the tables have.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas

from benchmarks.bench import Bench, accuracy_curve, parser_for
from benchmarks.links import awgn, one_camera, rayleigh
from shared.belief import fade_law
from shared.bundle import Bundle
from shared.config.scenario_file import load_scenario
from shared.errors import run_command
from shared.inference import open_model
from shared.plotting import figure
from shared.plugins import Plugins
from shared.schemes.catalogue import Schemes
from shared.schemes.repeating import Repeating
from shared.signals import LENGTHS
from shared.split.calibration import CALIBRATION, DOUBT_KNOTS, Calibration
from ssac.study.frontier import Frontier, prices
from ssac.study.tables import estimate, with_interval

# With a fixed length every frame has the large network's cost, so those runs are shorter.
FRAMES, FIXED_FRAMES, PICTURE_FRAMES, STALE = 10_000, 3000, 1000, 0.5
FEATURES, FIXED = "features when unsure", "features, fixed length"
RIVAL, PICTURE, LABEL = "WebP when unsure", "WebP, fixed length", "label"
BYTES, ASKED = "features as bytes when unsure", "label, in rounds"
# Costs are compared at these shares of the way from the label's best accuracy to the features'.
SHARES = (0.25, 0.5, 0.75)
# Targets lie this far below each such level, since `pssg` aims high, and one more past the last.
BELOW, PAST = 0.002, 0.005
LABELS_ALONE = 0.87  # a target that needs no picture


class Case(NamedTuple):
    """A link, and how it is measured.

    `margin_db` is the one that served the rival best on held-out images. On a `weak` link features
    also go as bytes, for which no margin did better than 0 by more than chance.
    """

    link: dict[str, Any]
    margin_db: float = 0.0
    weak: bool = False
    seeds: int = 1
    more_targets: tuple[float, ...] = ()


MAIN = "AWGN, 10 dB"
CASES = {
    MAIN: Case(awgn(10), more_targets=(0.926,)),
    "AWGN, 0 dB": Case(awgn(0), margin_db=-0.5, weak=True, seeds=2, more_targets=(0.918,)),
    "Rayleigh, 10 dB": Case(rayleigh(10, STALE), seeds=2),
    "Rayleigh, 0 dB": Case(rayleigh(0, STALE), weak=True, seeds=4),
}


def levels(bundle: Bundle, link: dict[str, Any]) -> list[float]:
    """The accuracy at each of `SHARES`, by the scheme's forecasts for held-out images alone."""
    nodes = load_scenario(one_camera(link, 1)).expand()
    if isinstance(scheme := Schemes(nodes, open_model(bundle), Plugins())[0], Repeating):
        shares = Calibration.from_tensors(bundle.tensors(CALIBRATION)).features.shares
        confidence = 1 - DOUBT_KNOTS**2
        chances, _ = scheme.forecast(confidence, np.full(len(shares), link["snr_db"]))
        added = shares @ (chances - confidence[:, None])
        by_length = bundle.manifest.training["sensor_accuracy"] + added
    else:
        by_length = fade_law(link["snr_db"], float("fading" in link)) @ scheme.table(0)
    alone = by_length[: len(LENGTHS)].max()
    return [round(float(alone + share * (by_length.max() - alone)), 3) for share in SHARES]


def contenders(
    name: str, case: Case, accuracies: list[float]
) -> Iterator[tuple[str, float, dict[str, Any]]]:
    """A curve's name, the setting that varies along it, and the scenario's changes."""
    aims = [LABELS_ALONE] * ("fading" in case.link)
    aims += [round(level - BELOW, 3) for level in accuracies] + [round(accuracies[-1] + PAST, 3)]
    aims = sorted([*aims, *case.more_targets])
    for method, scheme, targets in (
        (FEATURES, "semantic", aims),
        (RIVAL, {"kind": "label_or_webp", "margin_db": case.margin_db}, aims),
        (LABEL, "label", [0.85, 0.95]),
        (BYTES, "label_or_bytes", aims * case.weak),
    ):
        for target in targets:
            yield method, target, {"scheme": scheme, "policy": {"target_accuracy": target}}
    if "fading" in case.link:
        policy = {"kind": "incremental", "target_accuracy": 0.95}
        yield ASKED, 0.95, {"scheme": "label", "policy": policy}
    if name == MAIN:
        for method, scheme, frames, lengths in (
            (FIXED, "semantic", FIXED_FRAMES, (256, 512)),
            (PICTURE, "webp", PICTURE_FRAMES, (512, 1024)),
        ):
            for symbols in lengths:
                changes = {"scheme": scheme, "policy": {"kind": "fixed", "symbols": symbols}}
                yield method, symbols, changes | {"duration_s": frames / 10}


def describe(sums: Any) -> dict[str, Any]:
    """A run's columns of split.csv."""
    compute, radio = (estimate(sums, f"{part}_energy_j").value for part in ("compute", "radio"))
    return with_interval("accuracy", estimate(sums, "accuracy")) | {
        "channel_uses": estimate(sums, "mean_channel_uses").value,
        "latency_ms": 1e3 * estimate(sums, "mean_latency_s").value,
        "energy_mj": 1e3 * (compute + radio),
        "psnr_db": estimate(sums, "psnr_db").value,
        "pictures": sums.has_psnr_db.sum() / sums.frames.sum(),
    }


def compare(runs: dict[str, list[Any]], accuracies: list[float]) -> Iterator[dict[str, Any]]:
    """One link's rows of split-costs.csv. The rival may always send the label alone.

    `ratio` is a cost over that of features, and `over_webp` that of bytes over the rival's.
    """
    rivals = runs | {RIVAL: runs[RIVAL] + runs[LABEL] + runs.get(ASKED, [])}
    frontiers = {own: Frontier(sums) for own, sums in rivals.items() if own not in (LABEL, ASKED)}
    for level in accuracies:
        for method, price in zip(frontiers, prices([*frontiers.values()], level), strict=True):
            row: dict[str, Any] = {"accuracy": level, "method": method}
            found = {"channel_uses": price.cost, "ratio": price.ratio}
            if method == BYTES:
                found["over_webp"] = prices([frontiers[RIVAL], frontiers[BYTES]], level)[1].ratio
            for column, values in found.items():
                row |= dict(zip((column, f"{column}_low", f"{column}_high"), values, strict=True))
            yield row | {"verdict": price.verdict}


def write(bench: Bench, name: str, rows: list[dict[str, Any]]) -> Any:
    """A table of these rows, and of its old ones for the other links."""
    if (path := bench.out / f"{name}.csv").exists():
        old = pandas.read_csv(path)
        rows = rows + old[~old.link.isin([row["link"] for row in rows])].to_dict("records")
    return bench.write(name, [row for link in CASES for row in rows if row["link"] == link])


def draw(panel: Any, table: Any, methods: list[str], cost: str) -> None:
    """A curve for each method in `table`, in the style of its place in `methods`."""
    for method, points in table.groupby("method", sort=False):
        accuracy_curve(panel, methods.index(method), method, points, cost)
    titles = {"channel_uses": "Channel uses a frame", "energy_mj": "Sensor's energy a frame (mJ)"}
    panel.set(xlabel=titles[cost], ylabel="Accuracy (%)")


def main() -> None:
    parser = parser_for("benchmarks.split", __doc__)
    parser.set_defaults(model="cifar10-split")
    parser.add_argument("--links", nargs="+", choices=CASES, default=CASES, help="default: all")
    arguments = parser.parse_args()
    bench, bundle, rows, costs = Bench(arguments), Bundle(arguments.model), [], []
    for name in dict.fromkeys(arguments.links):
        case = CASES[name]
        accuracies = levels(bundle, case.link)
        scenario = one_camera(case.link, FRAMES)
        scenario["nodes"][0]["hardware"] = "mcu"
        runs: dict[str, list[Any]] = {}
        for method, setting, changes in contenders(name, case, accuracies):
            runs.setdefault(method, []).append(sums := bench.run(scenario, case.seeds, **changes))
            rows.append({"link": name, "method": method, "setting": setting} | describe(sums))
        costs += [{"link": name} | row for row in compare(runs, accuracies)]
    write(bench, "split-costs", costs)
    table = write(bench, "split", rows)
    # A label that is sent too briefly to arrive would stretch the first figure's scale.
    first = table[(table.link == MAIN) & (table.setting > 0.85)]
    with figure([bench.out / "split.png"], columns=2, share="y") as panels:
        for panel, cost in zip(panels, ("channel_uses", "energy_mj"), strict=True):
            draw(panel, first, [*first.method.unique()], cost)
    adaptive = table[table.method.isin(methods := [FEATURES, RIVAL, LABEL, BYTES, ASKED])]
    with figure([bench.out / "split-links.png"], columns=2, rows=2) as panels:
        for panel, name in zip(panels, CASES, strict=True):
            draw(panel, adaptive[adaptive.link == name], methods, "channel_uses")
            panel.set_title(name)


if __name__ == "__main__":
    run_command(main)
