"""How many of crowded_field's cameras can one medium carry at its target accuracy?

Writes capacity-MODEL.csv. A count is carried if accuracy over all frames due meets the target.
"""

import bisect
from pathlib import Path
from typing import Any

from benchmarks.bench import Bench, parser_for
from shared.config.scenario_file import load_scenario
from shared.errors import run_command
from ssac.study.tables import estimate, with_interval

SCENARIO, SEEDS, DURATION_S = "crowded_field", 5, 10
STEP, MOST = 8, 10_000
POWERS_DBM = (-22, -28)
POLICIES: dict[str, Any] = {"pssg": "pssg", "table": "table"} | {
    f"fixed {symbols}": {"kind": "fixed", "symbols": symbols} for symbols in (4, 6, 8, 12, 16, 24)
}


def measure(bench: Bench, policy: Any, power_dbm: float) -> dict[str, Any]:
    def changes(count: int) -> dict[str, Any]:
        field = {"nodes.camera.count": count, "nodes.camera.link.tx_power_dbm": power_dbm}
        return {"duration_s": DURATION_S, "policy": policy} | field

    def too_many(count: int) -> bool:
        return estimate(bench.run(SCENARIO, SEEDS, **changes(count)), "accuracy").value < target

    target = load_scenario(SCENARIO).policy.target_accuracy
    beyond = 8 * STEP
    while beyond < MOST and not too_many(beyond):
        beyond *= 2
    counts = range(beyond // 2 if beyond > 8 * STEP else STEP, beyond, max(STEP, beyond // 32))
    carried = bisect.bisect(counts, False, key=too_many)
    shown = changes(counts[max(0, carried - 1)])
    sums, frames = bench.run(SCENARIO, SEEDS, **shown), bench.frames(SCENARIO, SEEDS, **shown)
    return (
        {"cameras": counts[carried - 1] if carried else 0}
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
        for power_dbm in POWERS_DBM
        for name, policy in POLICIES.items()
    ]
    bench.write(f"capacity-{Path(arguments.model).name}", rows)


if __name__ == "__main__":
    run_command(main)
