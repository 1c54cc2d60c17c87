"""A split model on LoRa: features against WebP at equal accuracy, and what int8 costs.

Writes split-bytes.csv, split-bytes-costs.csv and split-bytes-int8.csv.
"""

from typing import Any

from benchmarks.bench import Bench, parser_for
from shared.errors import run_command
from ssac.study.frontier import Frontier, prices
from ssac.study.tables import estimate, with_interval

FRAMES, PERIOD_S = 10_000, 120
TARGETS, LEVELS, INT8_TARGET = (0.895, 0.91, 0.925), (0.9, 0.92, 0.93), 0.91
SCHEMES = "semantic", "label_or_webp"
MEASURES = "mean_payload_bytes", "mean_channel_uses", "compute_energy_j", "radio_energy_j"
# Frames are far enough apart for the duty cycle, and no packet is lost.
SCENARIO = {
    "duration_s": FRAMES * PERIOD_S,
    "phy": {"kind": "lora", "spreading_factor": 7, "chip": "sx1261"},
    "nodes": [
        {
            "name": "camera",
            "fps": 1 / PERIOD_S,
            "hardware": {"kind": "stm32u575", "precision": "float", "ram_bytes": None},
            "battery": {"capacity_mah": 2500, "voltage_v": 3},
            "link": {"kind": "constant", "snr_db": 10, "tx_power_dbm": 14},
        }
    ],
}


def main() -> None:
    parser = parser_for("benchmarks.split_bytes", __doc__)
    parser.set_defaults(model="cifar10-split")
    bench, rows, costs, losses = Bench(parser.parse_args()), [], [], []

    def run(scheme: str, setting: float | str, precision: str = "float") -> Any:
        """`setting` is a target for pssg, or `label` for that alone."""
        label = {"kind": "fixed", "entry": setting}
        changes = {
            "policy": label if setting == "label" else {"target_accuracy": setting},
            "nodes.camera.hardware.precision": precision,
        }
        sums = bench.run(SCENARIO, 1, scheme=scheme, **changes)
        rows.append(
            {"scheme": scheme, "setting": str(setting), "precision": precision}
            | {"frames": sums.frames.sum()}
            | with_interval("accuracy", estimate(sums, "accuracy"))
            | {name: estimate(sums, name).value for name in MEASURES}
            | {"pictures": sums.has_psnr_db.sum() / sums.frames.sum()}
        )
        print(*rows[-1].values(), flush=True)
        return sums

    runs = {(s, target): run(s, target) for target in ("label", *TARGETS) for s in SCHEMES}
    for setting in ("label", INT8_TARGET):
        exact, coarse = runs[SCHEMES[0], setting], run(SCHEMES[0], setting, "int8")
        lost = estimate(exact, "accuracy") - estimate(coarse, "accuracy")
        losses.append({"setting": str(setting)} | with_interval("accuracy_lost", lost))
    for cost in MEASURES[:2]:
        frontiers = [
            Frontier([runs[s, t] for t in ("label", *TARGETS)], cost) for s in SCHEMES[::-1]
        ]
        for level in LEVELS:
            for scheme, price in zip(SCHEMES[::-1], prices(frontiers, level), strict=True):
                row = {"measure": cost, "accuracy": level, "scheme": scheme}
                for column, values in (("cost", price.cost), ("ratio", price.ratio)):
                    row |= dict(
                        zip((column, f"{column}_low", f"{column}_high"), values, strict=True)
                    )
                costs.append(row | {"verdict": price.verdict})
    for name, table in (("", rows), ("-costs", costs), ("-int8", losses)):
        bench.write(f"split-bytes{name}", table)


if __name__ == "__main__":
    run_command(main)
