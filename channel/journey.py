"""One frame's way from the camera to the edge."""

from dataclasses import dataclass
from operator import attrgetter
from typing import Any

from shared.wire import Outcome


@dataclass(slots=True)
class Journey:
    """The frame's moment, and then what it has met and cost so far.

    The link is as at `time_s` until the first segment is sent, and then as that segment met it.
    Whatever has the name of a column goes into the records.
    """

    frame: int
    time_s: float
    encoding_s: float  # since capture: the wait for the processor, and its work
    mean_snr_db: float | None  # None in an outage
    snr_db: float | None
    gain: complex
    noise_rise: float
    snr_estimate_db: float | None
    briefing_uses: int  # what the edge sends before the frame
    correlation: float
    report_error: float  # a standard normal, for the edge's reading of the frame
    backoff: float
    x_m: float | None
    y_m: float | None

    granted: bool = False
    attended: bool = False  # its scene has counted it
    asked: int = 0  # requests for it
    draws: int = 0  # of random numbers
    status: str = ""
    sinr_db: float | None = None
    predicted_accuracy: float | None = None
    papr_db: float | None = None
    capped: bool = False
    sent_s: float | None = None
    latency_s: float | None = None
    settled: bool = False  # the edge has its answer, whether or not the node has heard
    opened: bool = False  # the edge has had a segment, and with it any header
    attempts: tuple[Any, ...] = ()  # at its packet, if it has one
    symbols: int = 0
    payload_bytes: int | None = None
    channel_uses: int = 0
    rounds: int = 0
    airtime_s: float = 0.0
    compute_energy_j: float = 0.0
    radio_energy_j: float = 0.0
    idle_energy_j: float = 0.0


recorded = attrgetter(*Outcome._fields[2:])  # type: ignore[call-overload]
