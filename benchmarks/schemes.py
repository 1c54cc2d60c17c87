"""Accuracy against payload, channel uses and energy, for every policy and scheme.

Writes schemes.csv and schemes.png.
"""

from collections.abc import Iterator
from typing import Any

from benchmarks.bench import Bench, accuracy_curve, parser_for
from benchmarks.links import awgn, one_camera, rayleigh
from shared.errors import run_command
from shared.plotting import figure, log_axis
from ssac.study.tables import estimate, with_interval

LINKS = {"AWGN, 0 dB": awgn(0), "slow Rayleigh, 10 dB": rayleigh(10, 0.01)}
SEEDS, FRAMES, DIGITAL_FRAMES = 3, 2000, 300
TARGETS = (0.85, 0.90, 0.93, 0.95)
COSTS = {
    "mean_symbols": "Payload symbols",
    "mean_channel_uses": "All channel uses",
    "energy_mj": "Computing and radio (mJ)",
}


def contenders() -> Iterator[tuple[str, float, int, dict[str, Any]]]:
    """A curve's name, the setting that varies along it, frames for a seed, and changes."""
    for scheme, policies in (
        ("semantic", ("table", "pssg")),
        ("label", ("pssg",)),
    ):
        for symbols in (3, 4, 6, 8, 12, 24, 64):
            fixed = {"kind": "fixed", "symbols": symbols}
            yield f"{scheme}, fixed", symbols, FRAMES, {"scheme": scheme, "policy": fixed}
        for kind in policies:
            for target in TARGETS:
                policy = {"kind": kind, "target_accuracy": target}
                yield f"{scheme}, {kind}", target, FRAMES, {"scheme": scheme, "policy": policy}
    for kind in ("jpeg", "webp"):
        for quality in (30, 75, 95):
            yield kind, quality, DIGITAL_FRAMES, {"scheme": {"kind": kind, "quality": quality}}


def main() -> None:
    bench, rows = Bench(parser_for("benchmarks.schemes", __doc__).parse_args()), []
    for link_name, link in LINKS.items():
        for name, setting, frames, changes in contenders():
            sums = bench.run(one_camera(link, frames), SEEDS, **changes)
            compute, radio = (estimate(sums, f"{p}_energy_j").value for p in ("compute", "radio"))
            rows.append(
                {"link": link_name, "method": name, "setting": setting}
                | with_interval("accuracy", estimate(sums, "accuracy"))
                | with_interval("mean_symbols", estimate(sums, "mean_symbols"))
                | with_interval("mean_channel_uses", estimate(sums, "mean_channel_uses"))
                | {"radio_mj": 1e3 * radio, "energy_mj": 1e3 * (compute + radio)}
            )
    table = bench.write("schemes", rows)
    with figure([bench.out / "schemes.png"], columns=3, rows=2) as panels:
        for panel, (link_name, cost) in zip(
            panels, ((n, c) for n in LINKS for c in COSTS), strict=True
        ):
            curves = table[table.link == link_name].groupby("method", sort=False)
            for number, (name, points) in enumerate(curves):
                accuracy_curve(panel, number, name, points, cost)
            panel.set(xlabel=COSTS[cost], ylabel="Accuracy (%)", title=link_name, ylim=(55, 100))
            log_axis(panel)


if __name__ == "__main__":
    run_command(main)
