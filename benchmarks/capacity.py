"""How many of crowded_field's cameras can one medium carry at its target accuracy?

Writes capacity-MODEL.csv. A count is carried if accuracy over all frames due meets the target.
"""

from functools import cache
from pathlib import Path
from typing import Any

from benchmarks.bench import Bench, parser_for
from shared.config.scenario_file import load_scenario
from shared.errors import run_command
from ssac.study.tables import estimate, with_interval

SCENARIO, SEEDS, DURATION_S = "crowded_field", 5, 10
# The search starts from the count that would just fill the medium, and moves by this ratio.
STEP, FEW = 1.04, 40
FIXED_LENGTHS = {-22: (4, 5, 6, 8), -28: (12, 16, 20, 32)}  # by transmit power in dBm


def measure(bench: Bench, policy: Any, power_dbm: float) -> dict[str, Any]:
    def changes(count: int) -> dict[str, Any]:
        field = {"nodes.camera.count": count, "nodes.camera.link.tx_power_dbm": power_dbm}
        return {"duration_s": DURATION_S, "policy": policy} | field

    @cache
    def too_many(count: int) -> bool:
        return estimate(bench.run(SCENARIO, SEEDS, **changes(count)), "accuracy").value < target

    scenario = load_scenario(SCENARIO)
    target, few = scenario.policy.target_accuracy, bench.run(SCENARIO, SEEDS, **changes(FEW))
    if too_many(FEW):
        return {"cameras": 0} | with_interval("accuracy", estimate(few, "accuracy"))
    slot = estimate(few, "mean_channel_uses").value + getattr(scenario.medium, "guard_symbols", 0)
    count = round(scenario.symbol_rate_hz / scenario.nodes[0].fps / slot)
    if too_many(count):
        while too_many(count := max(FEW, round(count / STEP))):
            pass
    else:
        while not too_many(round(count * STEP)):
            count = round(count * STEP)
    shown = changes(count)
    sums, frames = bench.run(SCENARIO, SEEDS, **shown), bench.frames(SCENARIO, SEEDS, **shown)
    return (
        {"cameras": count}
        | with_interval("accuracy", estimate(sums, "accuracy"))
        | {
            "worst_tenth": frames.groupby(["seed", "node"]).correct.mean().quantile(0.1),
            "symbols": frames.symbols.mean(),
            "channel_uses": frames.channel_uses.mean(),
            "lost": (frames.status != "delivered").mean(),
        }
    )


def main() -> None:
    arguments = parser_for("benchmarks.capacity", __doc__).parse_args()
    bench = Bench(arguments)
    rows = [
        {"tx_power_dbm": power_dbm, "policy": name} | measure(bench, policy, power_dbm)
        for power_dbm, lengths in FIXED_LENGTHS.items()
        for name, policy in (
            ("pssg", "pssg"),
            *((f"fixed {n}", {"kind": "fixed", "symbols": n}) for n in lengths),
        )
    ]
    bench.write(f"capacity-{Path(arguments.model).name}", rows)


if __name__ == "__main__":
    run_command(main)
