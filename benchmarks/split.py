"""A split model's features against its rivals on the same sensor, at equal accuracy.

Writes split.csv, split-costs.csv and split.png.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

from benchmarks.bench import Bench, accuracy_curve, parser_for
from benchmarks.links import awgn, one_camera, rayleigh
from shared.errors import run_command
from shared.plotting import figure
from ssac.study.frontier import Frontier, prices
from ssac.study.tables import estimate, with_interval

# The main link gets every test image. The edge's network is slow, so the rest get fewer.
FRAMES, FEWER_FRAMES, PICTURE_FRAMES, STALE = 10_000, 4000, 2000, 0.5
FEATURES, FIXED = "features when unsure", "features, fixed length"
RIVAL, PICTURE = "WebP when unsure", "WebP, fixed length"


class Case(NamedTuple):
    """A link, the targets to try on it, and the accuracy at which costs are compared.

    The other settings are those that served `label_or_webp` best on held-out images.
    """

    link: dict[str, Any]
    targets: tuple[float, ...]
    level: float
    attempts: int
    margin_db: float
    control_worth: float


MAIN = "AWGN, 10 dB"
CASES = {
    MAIN: Case(awgn(10), (0.905, 0.92, 0.93), 0.92, 1, 0, 4),
    "Rayleigh, 10 dB": Case(rayleigh(10, STALE), (0.895, 0.915), 0.905, 8, -5, 64),
    "AWGN, 0 dB": Case(awgn(0), (0.89, 0.91), 0.9, 4, 0, 4),
    "Rayleigh, 0 dB": Case(rayleigh(0, STALE), (0.85, 0.87), 0.86, 4, 0, 256),
}


def contenders(name: str, case: Case) -> Iterator[tuple[str, float, dict[str, Any]]]:
    """A curve's name, the setting that varies along it, and the scenario's changes."""
    rival = {
        "scheme": {"kind": "label_or_webp", "attempts": case.attempts, "margin_db": case.margin_db},
        "medium": {"control_worth": case.control_worth},
    }
    for method, changes in ((FEATURES, {}), (RIVAL, rival)):
        for target in case.targets:
            yield method, target, changes | {"policy": {"target_accuracy": target}}
    yield "label", 0.95, {"scheme": "label", "policy": {"target_accuracy": 0.95}}
    if name == MAIN:
        for symbols in (256, 512):
            yield FIXED, symbols, {"policy": {"kind": "fixed", "symbols": symbols}}
        for symbols in (512, 1024):
            policy = {"kind": "fixed", "symbols": symbols}
            yield (
                PICTURE,
                symbols,
                {"scheme": "webp", "policy": policy, "duration_s": PICTURE_FRAMES / 10},
            )


def main() -> None:
    parser = parser_for("benchmarks.split", __doc__)
    parser.set_defaults(model="cifar10-split")
    bench, rows, costs = Bench(parser.parse_args()), [], []
    for name, case in CASES.items():
        scenario = one_camera(case.link, FRAMES if name == MAIN else FEWER_FRAMES)
        runs: dict[str, list[Any]] = {}
        scenario["nodes"][0]["hardware"] = "mcu"
        for method, setting, changes in contenders(name, case):
            runs.setdefault(method, []).append(sums := bench.run(scenario, 1, **changes))
            compute, radio = (estimate(sums, f"{p}_energy_j").value for p in ("compute", "radio"))
            rows.append(
                {"link": name, "method": method, "setting": setting}
                | with_interval("accuracy", estimate(sums, "accuracy"))
                | {"channel_uses": estimate(sums, "mean_channel_uses").value}
                | {"energy_mj": 1e3 * (compute + radio), "psnr_db": estimate(sums, "psnr_db").value}
                | {"pictures": sums.has_psnr_db.sum() / sums.frames.sum()}
            )
        runs[RIVAL] += runs.pop("label")  # it may always send the label alone
        frontiers = {method: Frontier(sums) for method, sums in runs.items()}
        for method, price in zip(frontiers, prices([*frontiers.values()], case.level), strict=True):
            row = {"link": name, "accuracy": case.level, "method": method}
            for column, values in (("channel_uses", price.cost), ("ratio", price.ratio)):
                row |= dict(zip((column, f"{column}_low", f"{column}_high"), values, strict=True))
            costs.append(row | {"verdict": price.verdict})
    bench.write("split-costs", costs)
    table = bench.write("split", rows)
    axes = {"channel_uses": "Channel uses a frame", "energy_mj": "Sensor's energy a frame (mJ)"}
    with figure([bench.out / "split.png"], columns=2, share="y") as panels:
        for panel, (cost, title) in zip(panels, axes.items(), strict=True):
            curves = table[table.link == MAIN].groupby("method", sort=False)
            for number, (method, points) in enumerate(curves):
                accuracy_curve(panel, number, method, points, cost)
            panel.set(xlabel=title, ylabel="Accuracy (%)")


if __name__ == "__main__":
    run_command(main)
