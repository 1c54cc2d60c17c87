"""Hold a rare class's recall on a real trap's images, and time a year of 40 traps."""

import argparse
import tempfile
import time
from pathlib import Path
from typing import Any

import ssac
from benchmarks.bench import RESULTS, write_table
from shared.arguments import command_parser
from shared.errors import run_command

DAYS, YEAR_DAYS, TARGETS = 60, 365, (0.5, 0.8)
EVERY_LABEL = {"kind": "fixed", "entry": "label"}


def run(
    arguments: argparse.Namespace, rare: str, policy: dict[str, Any], silent: bool, days: int = DAYS
) -> tuple[dict[str, Any], float]:
    """The summary of traps that see 70% empty frames and 3% `rare`, and the run's CPU seconds."""
    trap = {
        "name": "trap",
        "count": 40 if days == YEAR_DAYS else 10,
        "triggers": {"per_day": 50},
        "awake_hours": [18, 6],
        "mix": {arguments.empty: 0.7, rare: 0.03},
        "silence": arguments.empty if silent else None,
        "hardware": {"idle_w": 1e-4},  # so that the battery outlasts the year
        "link": {"kind": "constant", "snr_db": 0, "tx_power_dbm": 14},
    }
    scenario = {
        "duration_s": days * 86_400,
        "model": arguments.model,
        "data": arguments.data,
        "scheme": "label",
        "phy": {"kind": "lora", "spreading_factor": 9},
        "medium": "aloha",
        "policy": policy | {"target_class": rare},
        "nodes": [trap],
    }
    with tempfile.TemporaryDirectory() as folder:
        start_s = time.process_time()
        return ssac.run(scenario, out=folder).summary, time.process_time() - start_s


def main() -> None:
    parser = command_parser("benchmarks.traps", __doc__)
    add = parser.add_argument
    add("--model", required=True, help="a model of one camera's classes")
    add("--data", required=True, help="its frames from days that the model has not seen")
    add("--empty", default="empty", help="the class that silence stands for (default: empty)")
    add("--rare", nargs="+", required=True, help="each class whose recall is to be held")
    add("--out", type=Path, default=RESULTS, help="default: docs/results")
    arguments, rows = parser.parse_args(), []
    plans: list[tuple[str, dict[str, Any], bool, int]] = [
        ("every label", EVERY_LABEL, False, DAYS),
        ("unless empty", EVERY_LABEL, True, DAYS),
    ]
    plans += [("pssg", {"target_accuracy": target}, True, DAYS) for target in TARGETS]
    year = [(name, policy, silent, YEAR_DAYS) for name, policy, silent, _ in (plans[0], plans[-1])]
    for rare in arguments.rare:
        for name, policy, silent, days in plans + year * (rare == arguments.rare[0]):
            summary, cpu_s = run(arguments, rare, policy, silent, days)
            rows.append(
                {"rare": rare, "policy": name, "target": policy.get("target_accuracy")}
                | {"days": days, "frames": summary["frames"], "recall": summary["score"]}
                | dict(zip(("recall_low", "recall_high"), summary["score_interval"], strict=True))
                | {"sent": 1 - summary["silent"] / summary["frames"]}
                | {"accuracy": summary["accuracy"], "cpu_s": round(cpu_s, 1)}
            )
            print(*rows[-1].values(), flush=True)
    write_table(arguments.out / "traps.csv", rows)


if __name__ == "__main__":
    run_command(main)
