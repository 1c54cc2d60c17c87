"""Is Pre-Net calibrated, and what does it add to the same policy fed shuffled images?

Writes prenet-calibration.csv and prenet-gain.csv.
"""

import pandas

from benchmarks.bench import Bench, Frontier, parser_for
from benchmarks.links import awgn, one_camera, rayleigh
from shared.errors import run_command
from ssac.study.tables import estimate, with_interval

LINKS = {"AWGN, 0 dB": awgn(0), "slow Rayleigh, 10 dB": rayleigh(10, 0.01)}
SEEDS, FRAMES = 5, 2000
TARGETS = (0.85, 0.90, 0.93)
BINS = (0, 0.3, 0.5, 0.7, 0.8, 0.9, 0.95, 0.98, 1)


def main() -> None:
    bench, gains, records = Bench(parser_for("benchmarks.prenet", __doc__).parse_args()), [], []
    for name, link in LINKS.items():
        scenario, control = (
            one_camera(link, FRAMES),
            {"kind": "custom", "name": "Shuffled", "reports": "losses"},
        )
        shuffled = Frontier(
            [
                bench.run(scenario, SEEDS, policy=control | {"target_accuracy": target})
                for target in (0.82, 0.85, 0.88, 0.90, 0.92, 0.93, 0.945)
            ],
            "mean_symbols",
        )
        for target in TARGETS:
            policy = {"kind": "pssg", "replan": "always", "target_accuracy": target}
            sums = bench.run(scenario, SEEDS, policy=policy)
            records.append(bench.frames(scenario, SEEDS, policy=policy))
            accuracy, symbols = estimate(sums, "accuracy"), estimate(sums, "mean_symbols").value
            gains.append(
                {"link": name, "target": target}
                | {"over_shuffled": symbols / shuffled.cost_at(accuracy.value)}
                | with_interval("gain_at_equal_symbols", accuracy - shuffled.accuracy_at(symbols))
            )
    bench.write("prenet-gain", gains)
    frames = pandas.concat(records)
    bins = frames.groupby(pandas.cut(frames.predicted_accuracy, BINS), observed=True).agg(
        frames=("correct", "size"),
        predicted=("predicted_accuracy", "mean"),
        right=("correct", "mean"),
    )
    bench.write("prenet-calibration", bins.to_dict("records"))


if __name__ == "__main__":
    run_command(main)
