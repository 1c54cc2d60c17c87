"""Do pssg and incremental hold their targets, and what do they spend beside a fixed length?

Writes targets.csv. Settings are the defaults, but for the link and the target. Costs are all
channel uses. The baseline is the best mix of fixed lengths, picked in hindsight on the same frames.
`incremental` is ten times slower to run, and gets only two of the seeds.
"""

import math
import re
from pathlib import Path
from typing import Any

from benchmarks.bench import Bench, Frontier, parser_for
from benchmarks.links import awgn, drive, one_camera, rayleigh
from shared.errors import run_command
from ssac.study.tables import estimate, with_interval

TARGETS = (0.85, 0.90, 0.93)
SNRS_DB = (-5.0, 0.0, 5.0, 10.0)
DOPPLER_TIMES_AGE = (0.01, 0.5)
# Every length up to 12, and then steps of about a quarter.
FIXED_LENGTHS = (*range(2, 13), 14, 16, 20, 24, 32, 40, 48, 64, 96, 128)
POLICIES = ["table", "pssg", "incremental"]
USES = "mean_channel_uses"


def links(trace: Path | None) -> dict[tuple[str, float], dict[str, Any]]:
    found = {("AWGN", snr_db): awgn(snr_db) for snr_db in SNRS_DB}
    for product in DOPPLER_TIMES_AGE:
        found |= {(f"Rayleigh {product}", snr_db): rayleigh(snr_db, product) for snr_db in SNRS_DB}
    return found | ({("trace", math.nan): drive(trace)} if trace else {})


def fixed_runs(bench: Bench, scenario: dict[str, Any], seeds: int, enough: float) -> list[Any]:
    """Ever longer fixed lengths, up to the first with `enough` accuracy."""
    runs = []
    for symbols in FIXED_LENGTHS:
        runs.append(bench.run(scenario, seeds, policy={"kind": "fixed", "symbols": symbols}))
        if estimate(runs[-1], "accuracy").value >= enough:
            break
    return runs


def measure(
    bench: Bench, scenario: dict[str, Any], seeds: int, kinds: list[str]
) -> list[dict[str, Any]]:
    full = estimate(bench.run(scenario, seeds, policy={"kind": "fixed", "cr": 1}), "accuracy").value
    runs = {
        (target, kind): bench.run(scenario, count, policy={"kind": kind, "target_accuracy": target})
        for target in TARGETS
        for kind, count in (("table", seeds), ("pssg", seeds), ("incremental", min(seeds, 2)))
        if target <= full and kind in kinds
    }
    best = max((estimate(sums, "accuracy").value for sums in runs.values()), default=0)
    fixed = Frontier(fixed_runs(bench, scenario, seeds, min(best, full)), USES) if runs else None
    rows = []
    for (target, kind), sums in runs.items():
        accuracy, uses = estimate(sums, "accuracy"), estimate(sums, USES)
        assert fixed is not None
        rows.append(
            {"target": target, "full_length": full, "policy": kind}
            | with_interval("accuracy", accuracy)
            | with_interval("channel_uses", uses)
            | {"symbols": estimate(sums, "mean_symbols").value}
            | {"over_fixed": uses.value / fixed.cost_at(accuracy.value)}
            | with_interval("gain_at_equal_uses", accuracy - fixed.accuracy_at(uses.value))
        )
    return rows


def main() -> None:
    parser = parser_for("benchmarks.targets", __doc__)
    parser.add_argument("--trace", type=Path, help="a drive of the UCC 5G data set, as published")
    parser.add_argument("--frames", type=int, default=2000, help="for each seed (default: 2000)")
    parser.add_argument("--seeds", type=int, default=5, help="default: 5")
    parser.add_argument("--policies", nargs="+", choices=POLICIES, default=POLICIES)
    parser.add_argument("--links", default="", help="a regular expression, such as 'AWGN -?5'")
    parser.add_argument("--name", default="targets", help="of the table (default: targets)")
    arguments = parser.parse_args()
    bench, rows = Bench(arguments), []
    for (name, snr_db), link in links(arguments.trace).items():
        if not re.search(arguments.links, f"{name} {snr_db:g}"):
            continue
        print(name, snr_db, flush=True)
        measured = measure(
            bench, one_camera(link, arguments.frames), arguments.seeds, arguments.policies
        )
        rows += [{"link": name, "snr_db": snr_db} | row for row in measured]
    bench.write(arguments.name, rows)


if __name__ == "__main__":
    run_command(main)
