"""fading_walk over 10 seeds: its accuracy, and what the walker spends beside a fixed length.

Writes walk-MODEL.csv.
"""

from pathlib import Path

from benchmarks.bench import Bench, Frontier, parser_for
from benchmarks.targets import USES, fixed_runs
from shared.config.scenario_file import load_scenario
from shared.errors import run_command
from ssac.study.tables import estimate, with_interval

SEEDS = 10


def main() -> None:
    arguments = parser_for("benchmarks.walk", __doc__).parse_args()
    bench, whole = Bench(arguments), load_scenario("fading_walk").model_dump(mode="json")
    # A node's images, fades and noise depend on its name, so the walker fares the same alone.
    walker = whole | {"nodes": whole["nodes"][:1]}
    fixed = Frontier(fixed_runs(bench, walker, SEEDS, 1.0), USES)
    rows = []
    for nodes, policy in (
        ("all", "pssg"),
        *(("walker", p) for p in ("pssg", "table", "incremental")),
    ):
        scenario = whole if nodes == "all" else walker
        sums, frames = (f(scenario, SEEDS, policy=policy) for f in (bench.run, bench.frames))
        accuracy, symbols = estimate(sums, "accuracy"), estimate(sums, "mean_symbols")
        row: dict[str, object] = {"nodes": nodes, "policy": policy}
        row |= with_interval("accuracy", accuracy) | with_interval("symbols", symbols)
        if nodes == "walker":
            row |= {
                "channel_uses": frames.channel_uses.mean(),
                "fixed_channel_uses": fixed.cost_at(accuracy.value),
                "overhead": (frames.channel_uses - frames.symbols).mean(),
                "fewest_cr_values": frames.groupby("seed").cr.nunique().min(),
                "cr_snr_rank_correlation": frames.cr.corr(frames.snr_db, method="spearman"),
            }
        rows.append(row)
    bench.write(f"walk-{Path(arguments.model).name}", rows)


if __name__ == "__main__":
    run_command(main)
