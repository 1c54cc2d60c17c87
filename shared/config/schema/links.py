"""Links, their fading, and how nodes move."""

from itertools import pairwise
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from shared.config.schema.base import (
    BY_KIND,
    Custom,
    Decibels,
    Kind,
    Point,
    Seconds,
    Section,
    shorthand,
)


class _Fading(Section):
    doppler_hz: float | None = Field(
        None, gt=0, le=1e6, description="A fixed maximum Doppler shift, in place of the node's own."
    )
    min_doppler_hz: float = Field(
        1.0,
        gt=0,
        le=1e6,
        description="The shift that moving surroundings give a slow or still node.",
    )


class Rayleigh(_Fading):
    """Fading with no line of sight."""

    kind: Literal["rayleigh"] = "rayleigh"

    @property
    def scattered_share(self) -> float:
        return 1.0


class Rician(_Fading):
    """Fading about a line of sight."""

    kind: Literal["rician"] = "rician"
    k_factor_db: Decibels = Field(6.0, description="Direct power over scattered power.")

    @property
    def scattered_share(self) -> float:
        return float(1 / (1 + 10 ** (self.k_factor_db / 10)))


FadingSpec = Annotated[Rayleigh | Rician, BY_KIND, shorthand()]


class _Link(Kind):
    fading: FadingSpec | None = Field(
        None, description="Fast fading on top of the link's mean SNR."
    )
    frequency_hz: float = Field(
        2.4e9, ge=1e5, le=1e13, description="The carrier. On `lora` the default is 868e6."
    )
    tx_power_dbm: float = Field(
        0.0,
        ge=-100,
        le=80,
        description="Sets radio energy, and on a `radio` link the SNR too. "
        "On `lora` the default is 14.",
    )

    def is_steady(self, mobility: "MobilitySpec | None", from_s: float) -> bool:
        """Whether whoever sets the node up knows that its mean SNR will stay as it is."""
        return False

    def surveyed_snr_db(self) -> float | None:
        """That mean SNR, if the scenario states it."""
        return None


class ConstantLink(_Link):
    """One mean SNR throughout."""

    home = "channel.links:Constant"
    kind: Literal["constant"] = "constant"
    snr_db: Decibels = Field(
        description="Es/N0 per complex symbol, or in a packet radio's bandwidth."
    )

    def is_steady(self, mobility: "MobilitySpec | None", from_s: float) -> bool:
        return True

    def surveyed_snr_db(self) -> float | None:
        return self.snr_db


class Step(Section):
    """One step of a `steps` link."""

    time_s: Seconds = Field(
        description="When the step begins. The first also covers earlier times."
    )
    snr_db: Decibels = Field(description="The mean SNR until the next step.")


class StepsLink(_Link):
    """A mean SNR that jumps at set times."""

    home = "channel.links:Steps"
    kind: Literal["steps"] = "steps"
    steps: list[Step] = Field(min_length=1, description="In order of time.")

    def is_steady(self, mobility: "MobilitySpec | None", from_s: float) -> bool:
        later = [(a, b) for a, b in pairwise(self.steps) if b.time_s > from_s]
        return all(before.snr_db == after.snr_db for before, after in later)

    @model_validator(mode="after")
    def _check_order(self) -> Self:
        for before, after in pairwise(self.steps):
            if after.time_s <= before.time_s:
                raise ValueError(
                    f"steps must rise in time, but {after.time_s:g} follows {before.time_s:g}"
                )
        return self


class RadioLink(_Link):
    """A link budget from the node's distance to the edge. The node needs a `mobility`."""

    home = "channel.links:Radio"
    kind: Literal["radio"] = "radio"
    bandwidth_hz: float | None = Field(
        None,
        ge=1,
        le=1e11,
        description="The noise bandwidth of `analog`, by default the medium's symbol rate. "
        "A packet radio has its own.",
    )
    noise_figure_db: float = Field(7.0, ge=0, le=100, description="Of the edge's receiver.")
    gain_db: Decibels = Field(0.0, description="Antenna gains less fixed losses, such as walls.")
    path_loss_exponent: float = Field(2.0, ge=1, le=10, description="2 is free space.")
    reference_m: float = Field(
        1.0, gt=0, description="Loss is that of free space at this distance, and no less nearer in."
    )
    shadowing_db: float = Field(0.0, ge=0, le=30, description="Standard deviation of shadowing.")
    shadowing_m: float = Field(
        20.0, gt=0, description="The distance at which its correlation is 1/e."
    )

    def is_steady(self, mobility: "MobilitySpec | None", from_s: float) -> bool:
        return isinstance(mobility, Static)


class TraceLink(_Link):
    """Measured values from a text table or from JSON records. Each holds until the next."""

    home = "channel.links:Replay"
    kind: Literal["trace"] = "trace"
    path: str = Field(description="The file, relative to the scenario.")
    column: int | str | None = Field(
        None, description="A header name, or a number from 1. Optional if there is no other choice."
    )
    device_id: str | None = Field(None, description="Whose rows to replay, of several devices'.")
    separator: Literal[",", ";", "\t", "|", " "] | None = Field(
        None, description="Between a table's cells. By default, the one that its rows hold."
    )
    skip_lines: int = Field(0, ge=0, le=10**9, description="Lines to pass over, above the table.")
    noise_floor_dbm: float | None = Field(
        None, ge=-200, le=0, description="Reads the column as received power (RSSI) in dBm."
    )
    received_power_dbm: Decibels | None = Field(
        None, description="Reads the column as noise power in dBm."
    )
    time_column: int | str | None = Field(
        None, description="Seconds, Unix time, clock times or dates."
    )
    time_unit: Literal["s", "ms", "us", "ns", "min", "h", "day"] | None = Field(
        None, description="Of numeric times. By default what the header says, or else seconds."
    )
    time_format: str | None = Field(
        None, description="A `strptime` format, for ambiguous dates and clock times."
    )
    sample_period_s: float | None = Field(
        None,
        ge=1e-6,
        description="In place of a time column. With one, it shows which rows were lost.",
    )
    start_s: Seconds = Field(0.0, description="How far into the trace the run starts.")
    offset_db: Decibels = Field(0.0, description="Added to every SNR.")
    gaps: Literal["hold", "outage"] = Field(
        "hold", description="A missing value holds the last one, or drops the frames in it."
    )
    at_end: Literal["loop", "hold"] = Field(
        "loop", description="Start over, or hold the last value."
    )

    @model_validator(mode="after")
    def _check_choices(self) -> Self:
        if self.time_column is None and self.sample_period_s is None:
            raise ValueError("give time_column or sample_period_s")
        if self.noise_floor_dbm is not None and self.received_power_dbm is not None:
            raise ValueError(
                "give noise_floor_dbm for an RSSI column or received_power_dbm for noise, not both"
            )
        return self


class CustomLink(Custom, _Link):
    """Your own `channel.links.Link`."""

    kind: Literal["custom"] = "custom"


LinkSpec = Annotated[ConstantLink | StepsLink | RadioLink | TraceLink | CustomLink, BY_KIND]


class Static(Section):
    """A node that stays where it is."""

    kind: Literal["static"] = "static"
    position_m: Point = Field((0.0, 0.0), description="`[x, y]`.")
    radius_m: float = Field(0.0, ge=0, le=1e8, description="Scatters nodes evenly over a disc.")


class Waypoints(Section):
    """Straight legs between points. The node stops at the last."""

    kind: Literal["waypoints"] = "waypoints"
    points_m: list[Point] = Field(min_length=2, description="`[[x, y], ...]`.")
    speed_mps: float = Field(1.4, gt=0, le=1e5, description="On every leg.")


class RandomWaypoint(Section):
    """Legs to random points in a rectangle, at random speeds."""

    kind: Literal["random_waypoint"] = "random_waypoint"
    corners_m: tuple[Point, Point] = Field(description="Two opposite corners.")
    speed_mps: tuple[Annotated[float, Field(gt=0)], Annotated[float, Field(gt=0)]] = Field(
        (0.5, 1.5), description="The least and the most."
    )
    pause_s: Seconds = Field(0.0, description="At each point.")


class Ns2Movements(Section):
    """A movement file in ns-2's syntax, as BonnMotion and `setdest` write it."""

    kind: Literal["ns2"] = "ns2"
    path: str = Field(description="The file, relative to the scenario.")
    first_node: int = Field(0, ge=0, description="The file's node for the first of `count` nodes.")


MobilitySpec = Annotated[
    Static | Waypoints | RandomWaypoint | Ns2Movements, BY_KIND, shorthand("static")
]
