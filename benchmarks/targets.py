"""Do pssg and incremental hold their targets, and what do they spend beside table?

Writes targets.csv. Settings are the defaults, but for the link and the target.
"""

import math
from pathlib import Path
from typing import Any

from benchmarks.bench import Bench, Frontier, parser_for
from benchmarks.links import awgn, drive, one_camera, rayleigh
from shared.errors import run_command
from ssac.study.tables import estimate, with_interval

TARGETS = (0.85, 0.90, 0.93)
SNRS_DB = (-5.0, 0.0, 5.0, 10.0)
DOPPLER_TIMES_AGE = (0.01, 0.5)
# The table's curve: rising targets with no margin, then growing margins, then the full length.
TABLE_SETTINGS = [
    *({"kind": "table", "target_accuracy": target} for target in (0.3, 0.55, 0.75, *TARGETS)),
    *({"kind": "table", "target_accuracy": 0.93, "margin_db": margin} for margin in (2, 4, 7)),
]
FULL_LENGTH = {"kind": "fixed", "cr": 1}


def links(trace: Path | None) -> dict[tuple[str, float], dict[str, Any]]:
    found = {("AWGN", snr_db): awgn(snr_db) for snr_db in SNRS_DB}
    for product in DOPPLER_TIMES_AGE:
        found |= {(f"Rayleigh {product}", snr_db): rayleigh(snr_db, product) for snr_db in SNRS_DB}
    return found | ({("trace", math.nan): drive(trace)} if trace else {})


def measure(bench: Bench, scenario: dict[str, Any], seeds: int) -> list[dict[str, Any]]:
    full = bench.run(scenario, seeds, policy=FULL_LENGTH)
    tables = [bench.run(scenario, seeds, policy=policy) for policy in TABLE_SETTINGS]
    frontier = Frontier([*tables, full])
    rows = []
    for target in TARGETS:
        for kind in ("table", "pssg", "incremental"):
            policy = {"kind": kind, "target_accuracy": target}
            sums = bench.run(scenario, seeds, policy=policy)
            accuracy, symbols = estimate(sums, "accuracy"), estimate(sums, "mean_symbols")
            rows.append(
                {"target": target, "full_length": estimate(full, "accuracy").value, "policy": kind}
                | with_interval("accuracy", accuracy)
                | with_interval("symbols", symbols)
                | {"channel_uses": estimate(sums, "mean_channel_uses").value}
                | {"rounds": bench.frames(scenario, seeds, policy=policy).rounds.mean()}
                | {"over_table": symbols.value / frontier.cost_at(accuracy.value)}
                | with_interval(
                    "gain_at_equal_symbols", accuracy - frontier.accuracy_at(symbols.value)
                )
            )
    return rows


def main() -> None:
    parser = parser_for("benchmarks.targets", __doc__)
    parser.add_argument("--trace", type=Path, help="a drive of the UCC 5G data set, as published")
    parser.add_argument("--frames", type=int, default=2000, help="for each seed (default: 2000)")
    parser.add_argument("--seeds", type=int, default=5, help="default: 5")
    arguments = parser.parse_args()
    bench, rows = Bench(arguments), []
    for (name, snr_db), link in links(arguments.trace).items():
        print(name, snr_db, flush=True)
        measured = measure(bench, one_camera(link, arguments.frames), arguments.seeds)
        rows += [{"link": name, "snr_db": snr_db} | row for row in measured]
    bench.write("targets", rows)


if __name__ == "__main__":
    run_command(main)
