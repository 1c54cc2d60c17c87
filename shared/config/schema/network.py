"""The medium, what each side knows of the channel, and interference."""

from typing import Annotated, ClassVar, Literal, Self

from pydantic import Field, model_validator

from shared.config.schema.base import BY_KIND, Decibels, Kind, Seconds, Section, shorthand


class _Medium(Kind):
    slot_bits: ClassVar[int] = 0  # in the edge's grant of a slot, if slots are reserved
    is_private: ClassVar[bool] = False  # whether a node may send at any time, and harm no other

    symbol_rate_hz: float | None = Field(
        None, ge=1, le=1e11, description="By default the narrowest `bandwidth_hz`, or else 1e6."
    )
    header_bits: int = Field(
        0, ge=0, le=8192, description="Gives every frame a header of at least so many bits."
    )
    control_gap_db: float = Field(
        0.0, ge=0, le=30, description="How much worse than a good short code control words are."
    )
    control_worth: float = Field(
        16.0,
        ge=1,
        le=1e6,
        description="Sizes control words: losing one is taken to cost so many frames' airtime.",
    )
    queue_frames: int = Field(
        16, ge=1, le=10_000, description="Frames a node holds, with the one on air."
    )
    deadline_s: float | None = Field(
        None, gt=0, description="A frame that would arrive later is dropped."
    )
    edge_delay_s: Seconds = Field(
        0.001, description="The edge's time for any frame, added to latency."
    )

    @property
    def control_gap(self) -> float:
        """`control_gap_db` as a ratio of powers."""
        return float(10 ** (self.control_gap_db / 10))

    @property
    def backoff_windows(self) -> list[int]:
        """For each time that a node listens before a packet, how many waits it chooses among."""
        return []

    def address_bits(self, capture: str, nodes: int) -> int:
        """What each frame of a node must say of who sends it."""
        return 0


class Dedicated(_Medium):
    """Every node has a channel of its own."""

    home = "channel.media.base:Medium"
    is_private = True
    kind: Literal["dedicated"] = "dedicated"


class Tdma(_Medium):
    """One channel, granted in order of asking, in slots as long as their frames."""

    home = "channel.media.tdma:Tdma"
    slot_bits = 12
    kind: Literal["tdma"] = "tdma"
    guard_symbols: int = Field(2, ge=0, description="Silence after each slot.")
    max_load: float = Field(
        0.9, gt=0, description="The share of the medium that length budgets allow."
    )

    def address_bits(self, capture: str, nodes: int) -> int:
        """A periodic node has a standing slot. Any other must ask for each."""
        return 0 if capture == "periodic" else max(1, (nodes - 1).bit_length())


class Aloha(_Medium):
    """Random access, in slots on `analog` and at any time on `lora`. Nothing is sent again."""

    home = "channel.media.aloha:Aloha"
    kind: Literal["aloha"] = "aloha"
    slot_symbols: int = Field(
        64, ge=1, description="A longer frame runs on through the next slots."
    )
    backoff_slots: int = Field(16, ge=1, description="A frame picks one of this many coming slots.")
    capture_db: Decibels | Literal["auto"] | None = Field(
        "auto",
        description="A frame this much stronger than its rivals survives. With `null`, none does. "
        "`auto` is 3 on `analog` and 6 on `lora`.",
    )
    max_load: float = Field(
        0.25, gt=0, description="The share of the medium that length budgets allow."
    )

    def address_bits(self, capture: str, nodes: int) -> int:
        return max(1, (nodes - 1).bit_length())


class Csma(_Medium):
    """Unslotted CSMA-CA, for `ieee802154`. The defaults are the standard's."""

    home = "channel.media.csma:Csma"
    kind: Literal["csma"] = "csma"
    min_exponent: int = Field(3, ge=0, le=8, description="The first wait is under 2^this units.")
    max_exponent: int = Field(5, ge=3, le=8, description="Each later one doubles, up to this.")
    backoffs: int = Field(4, ge=0, le=5, description="Further waits, before a packet is given up.")
    sensing_snr_db: Decibels = Field(
        10.0, description="On `radio` links, nodes are hidden from each other below this SNR."
    )

    @model_validator(mode="after")
    def _check_exponents(self) -> Self:
        if self.min_exponent > self.max_exponent:
            raise ValueError("min_exponent is over max_exponent")
        return self

    @property
    def backoff_windows(self) -> list[int]:
        exponents = range(self.min_exponent, self.min_exponent + self.backoffs + 1)
        return [2 ** min(exponent, self.max_exponent) for exponent in exponents]


MediumSpec = Annotated[Dedicated | Tdma | Aloha | Csma, BY_KIND, shorthand("dedicated")]


class Measured(Section):
    """The sensor reads the SNR off the edge's beacons. The edge is never told the gain."""

    is_exact: ClassVar[bool] = False
    is_ideal: ClassVar[bool] = False
    kind: Literal["measured"] = "measured"
    age_s: Seconds = Field(0.005, description="The estimate's age when the frame is due.")
    error_db: float = Field(
        1.0, ge=0, le=30, description="Standard deviation of its error, beside the beacon's noise."
    )
    pilots: int | None = Field(
        None,
        ge=1,
        le=4096,
        description="For each segment of a scheme that needs pilots, and at least one per 32 "
        "symbols. By default, the best number for its length.",
    )


class Perfect(Section):
    """Both sides know the channel exactly, and no beacon or pilot is sent: an ideal."""

    is_exact: ClassVar[bool] = True
    is_ideal: ClassVar[bool] = True
    kind: Literal["perfect"] = "perfect"

    @property
    def age_s(self) -> float:
        return 0.0

    @property
    def error_db(self) -> float:
        return 0.0

    @property
    def pilots(self) -> int:
        return 0


EstimateSpec = Annotated[Measured | Perfect, BY_KIND, shorthand("measured")]


class Feedback(Section):
    """The edge's answer, "done" or "more", to a segment."""

    delay_s: Seconds = Field(
        0.0005, description="From a segment's end to the answer. The node listens."
    )
    bits: int = Field(1, ge=0, le=8192, description="In each answer.")
    loss: float = Field(
        0.0,
        ge=0,
        le=1,
        description="The chance that it goes unheard, beside the link's own errors. "
        "The node then sends more.",
    )
    repeats: Literal["auto", "never"] = Field(
        "auto",
        description="Whether a split model's frames are sent again until they are acknowledged, "
        "where that pays. That takes answers of 1 bit.",
    )


class Burst(Section):
    """Interference at the edge, as Gaussian noise."""

    start_s: Seconds = Field(description="When it begins.")
    duration_s: float = Field(gt=0, description="How long it lasts.")
    inr_db: Decibels = Field(description="Its power over the thermal noise.")
    period_s: float | None = Field(None, gt=0, description="Repeats it.")

    @model_validator(mode="after")
    def _check_period(self) -> Self:
        if self.period_s is not None and self.period_s < self.duration_s:
            raise ValueError("period_s is shorter than duration_s")
        return self
