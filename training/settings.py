"""What a training run is asked to do, and each recipe's defaults."""

from dataclasses import dataclass
from typing import Any, Literal

SMALL = "small-cnn"

DEFAULTS: dict[str, dict[str, Any]] = {
    "compact": {
        "backbone": "mobilenetv3_large_100.ra_in1k",
        "resolution": 128,
        "epochs": 6.0,
        "learning_rate": 1e-3,
    },
    "paper": {
        "backbone": "resnet18.tv_in1k",
        "resolution": 224,
        "epochs": 1.0,
        "learning_rate": 3e-4,
    },
    SMALL: {"resolution": 28, "epochs": 8.0, "learning_rate": 4e-3},
}


@dataclass(frozen=True)
class Settings:
    name: str
    run_data: str
    recipe: Literal["compact", "paper"]
    backbone: str
    resolution: int
    epochs: float
    learning_rate: float
    weights: str | None = None
    mirror: bool = False
    codec_steps: int = 2000
    seed: int = 0
    device: str = "auto"
