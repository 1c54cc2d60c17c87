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

DAYS, TARGETS = 60, (0.5, 0.8)
EVERY_LABEL = {"kind": "fixed", "entry": "label"}
YEAR = {"duration_s": 365 * 86_400, "nodes.trap.count": 40}
LOUD = {"nodes.trap.silence": None, "policy": EVERY_LABEL}
# On the embedded images, of which trousers stand in for empty frames.
FEATURES: dict[str, Any] = {"model": "fashion-split", "data": None, "scheme": "semantic"}
FEATURES |= {"nodes.trap.mix": {"Trouser": 0.6}, "nodes.trap.silence": "Trouser"}
YEARS: dict[str, dict[str, Any]] = {
    "pssg for one class": {},
    "every label": LOUD,
    "every label, with fading": LOUD | {"nodes.trap.link.fading": "rayleigh"},
    "features when unsure": FEATURES | {"policy": {"target_accuracy": 0.96, "target_class": None}},
}


def run(
    arguments: argparse.Namespace, rare: str, changes: dict[str, Any]
) -> tuple[dict[str, Any], float]:
    """The summary of traps that see 70% empty frames and 3% `rare`, and the run's CPU seconds."""
    trap = {
        "name": "trap",
        "count": 10,
        "triggers": {"per_day": 50},
        "awake_hours": [18, 6],
        "mix": {arguments.empty: 0.7, rare: 0.03},
        "silence": arguments.empty,
        "hardware": {"idle_w": 1e-4},  # so that the battery outlasts the year
        "link": {"kind": "constant", "snr_db": 0, "tx_power_dbm": 14},
    }
    scenario = {
        "duration_s": DAYS * 86_400,
        "model": arguments.model,
        "data": arguments.data,
        "scheme": "label",
        "phy": {"kind": "lora", "spreading_factor": 9},
        "medium": "aloha",
        "policy": {"target_accuracy": TARGETS[-1], "target_class": rare},
        "nodes": [trap],
    }
    with tempfile.TemporaryDirectory() as folder:
        start_s = time.process_time()
        return ssac.run(scenario, changes, out=folder).summary, time.process_time() - start_s


def main() -> None:
    parser = command_parser("benchmarks.traps", __doc__)
    add = parser.add_argument
    add("--model", required=True, help="a model of one camera's classes")
    add("--data", required=True, help="its frames from days that the model has not seen")
    add("--empty", default="empty", help="the class that silence stands for (default: empty)")
    add("--rare", nargs="+", required=True, help="each class whose recall is to be held")
    add("--out", type=Path, default=RESULTS, help="default: docs/results")
    arguments, rows, years = parser.parse_args(), [], []
    plans: list[tuple[str, float | None, dict[str, Any]]] = [
        ("every label", None, LOUD),
        ("unless empty", None, {"policy": EVERY_LABEL}),
    ]
    plans += [("pssg", target, {"policy.target_accuracy": target}) for target in TARGETS]
    for rare in arguments.rare:
        for name, target, changes in plans:
            summary, _ = run(arguments, rare, changes)
            rows.append(
                {"rare": rare, "policy": name, "target": target}
                | {"frames": summary["frames"], "recall": summary["score"]}
                | dict(zip(("recall_low", "recall_high"), summary["score_interval"], strict=True))
                | {"sent": 1 - summary["silent"] / summary["frames"]}
                | {"accuracy": summary["accuracy"]}
            )
    write_table(arguments.out / "traps.csv", rows)
    for name, changes in YEARS.items():
        summary, cpu_s = run(arguments, arguments.rare[0], YEAR | changes)
        years.append({"case": name, "frames": summary["frames"], "cpu_s": round(cpu_s, 1)})
        print(*years[-1].values(), flush=True)
    write_table(arguments.out / "traps-year.csv", years)


if __name__ == "__main__":
    run_command(main)
