"""The links that benchmarks share, each as a scenario with one camera."""

from pathlib import Path
from typing import Any

from shared.config.schema.network import Measured

TRACE_S = 1180


def one_camera(link: dict[str, Any], frames: int) -> dict[str, Any]:
    duration_s = TRACE_S if link["kind"] == "trace" else frames / 10
    node = {"name": "camera", "fps": frames / duration_s, "link": link}
    return {"duration_s": duration_s, "nodes": [node]}


def fading_field(nodes: int, frames: int) -> dict[str, Any]:
    group = {"name": "camera", "count": nodes, "fps": 10, "link": rayleigh(10, 0.05)}
    return {"duration_s": frames / nodes / 10, "model": "fashion", "nodes": [group]}


def awgn(snr_db: float) -> dict[str, Any]:
    return {"kind": "constant", "snr_db": snr_db}


def rayleigh(snr_db: float, doppler_times_age: float) -> dict[str, Any]:
    doppler_hz = doppler_times_age / Measured().age_s
    return awgn(snr_db) | {"fading": {"kind": "rayleigh", "doppler_hz": doppler_hz}}


def drive(path: Path) -> dict[str, Any]:
    """A drive of the UCC 5G data set, as published."""
    columns = {"column": "SNR", "time_column": "Timestamp"}
    return {"kind": "trace", "path": str(path.resolve()), **columns}
