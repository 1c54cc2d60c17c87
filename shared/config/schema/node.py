"""A scenario's entry for some nodes, and each sensor that it stands for."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, Self

from pydantic import Field, field_validator, model_validator

from shared.config.schema.base import Seconds, Section
from shared.config.schema.edge import EdgeSpec
from shared.config.schema.fusion import FusionSpec
from shared.config.schema.hardware import Battery, HardwareSpec, Npu
from shared.config.schema.links import LinkSpec, MobilitySpec, RadioLink
from shared.config.schema.methods import PolicySpec, SchemeSpec
from shared.config.schema.network import EstimateSpec, Feedback, MediumSpec
from shared.config.schema.phys import PhySpec
from shared.config.schema.traffic import DAY_S, Hours, Mix, Span, Triggers, daily_naps, gaps
from shared.signals import fade_correlation

MAX_NODES = 10_000
# Following the fades can pay if an estimate foretells this share of the gain's power.
FORESEEABLE = 0.3
# A node's keys that another, if it is given, takes the place of.
_REPLACED = {"fps": "triggers", "capture": "triggers", "battery_j": "battery"}


class NodeGroup(Section):
    """One sensor, or `count` alike."""

    name: str = Field(
        min_length=1, max_length=100, description="With `count`, `name-1`, `name-2`..."
    )
    count: int = Field(
        1, ge=1, le=MAX_NODES, description="Each has its own images, fades and noise."
    )
    fps: float = Field(10.0, gt=0, le=1e5, description="Frames a second.")
    capture: Literal["periodic", "poisson"] = Field(
        "periodic", description="Periodic nodes start at a random phase."
    )
    triggers: Triggers | None = Field(None, description="In place of `fps` and `capture`.")
    order: Literal["shuffled", "replay"] = Field(
        "shuffled", description="`replay` shows the images in the order of their names."
    )
    mix: Mix = Field(
        {}, description="`{class: share, ...}` of its frames. Other classes share what is left."
    )
    silence: str | None = Field(
        None, description="The class that the edge assumes when no packet comes."
    )
    views: list[str] = Field(
        [],
        description="With `fusion`: its nodes' viewpoints, repeated as needed. By default a scene "
        "has the model's, in order.",
    )
    link: LinkSpec = Field(description="The link to the edge.")
    mobility: MobilitySpec | None = Field(None, description="Where the node is.")
    policy: PolicySpec | None = Field(
        None, description="In place of the scenario's, whose target it keeps."
    )
    scheme: SchemeSpec | None = Field(None, description="In place of the scenario's.")
    estimate: EstimateSpec | None = Field(None, description="In place of the scenario's.")
    phy: PhySpec | None = Field(None, description="In place of the scenario's.")
    hardware: HardwareSpec = Field(Npu(), description="The device profile, for energy and delay.")
    battery_j: float = Field(27_000.0, gt=0, description="The default is two AA cells.")
    battery: Battery | None = Field(None, description="In place of `battery_j`.")
    awake_hours: Hours = Field(
        [], description="`[from, to]` each day, or a list of such. A run starts at midnight."
    )
    join_s: Seconds = Field(0.0, description="No frame is due before this.")
    sleep_s: list[tuple[Seconds, Seconds]] = Field(
        [], max_length=100_000, description="`[[from, to], ...]`, in which no frame is due."
    )
    fail_s: Seconds | None = Field(None, description="Frames due from then on are lost.")

    @field_validator("name")
    @classmethod
    def _check_name(cls, name: str) -> str:
        if not name.isprintable():
            raise ValueError("a name cannot hold control characters")
        return name

    @model_validator(mode="after")
    def _check_node(self) -> Self:
        if isinstance(self.link, RadioLink) and self.mobility is None:
            raise ValueError("a radio link needs a place: add mobility: {position_m: [x, y]}")
        if any(end <= start for start, end in self.sleep_s):
            raise ValueError("each sleep_s entry is [from, to], and must end after it starts")
        for key, other in _REPLACED.items():
            if getattr(self, other) and getattr(self, key) != NodeGroup.model_fields[key].default:
                raise ValueError(f"'{other}' takes the place of '{key}'. Give only one of them")
        if self.mix and self.order == "replay":
            raise ValueError("a replay has the classes of its folder, so it cannot take a mix")
        if self.triggers and self.triggers.per_day * self.triggers.busy_s > self.daily_awake_s:
            raise ValueError(
                f"a burst and its pause take {self.triggers.busy_s:g} s, so a day has room for "
                f"{self.daily_awake_s / self.triggers.busy_s:,.6g} triggers. Lower triggers.per_day"
            )
        return self

    @property
    def unresting(self) -> Self:
        """The same, but there from the start, and with no `sleep_s`."""
        return self.model_copy(update={"join_s": 0.0, "sleep_s": []})

    @property
    def burst(self) -> int:
        """How many frames in a row show one visit."""
        return self.triggers.burst if self.triggers else 1

    @property
    def daily_awake_s(self) -> float:
        """The length of its `awake_hours`."""
        return DAY_S - sum(end_s - begin_s for begin_s, end_s in daily_naps(self.awake_hours))

    @property
    def mean_fps(self) -> float:
        """Frames a second, while it is awake."""
        triggers = self.triggers
        return triggers.per_day * triggers.burst / self.daily_awake_s if triggers else self.fps

    @property
    def is_periodic(self) -> bool:
        """Whether the edge can foresee when its frames come."""
        return self.capture == "periodic" and not self.triggers

    @property
    def charge_j(self) -> float:
        """The energy of its full battery."""
        return self.battery.charge_j if self.battery else self.battery_j

    @property
    def idle_w(self) -> float:
        """What the hardware draws at all times, and the battery's self-discharge."""
        return self.hardware.idle_w + (self.battery.leak_w if self.battery else 0.0)

    def naps(self, until_s: float) -> list[Span]:
        """The spans outside its `awake_hours`, for each day that starts before `until_s`."""
        daily = daily_naps(self.awake_hours)
        days = range(int(self.join_s // DAY_S), math.ceil(until_s / DAY_S)) if daily else ()
        return [(day * DAY_S + b, day * DAY_S + e) for day in days for b, e in daily]

    def awake_spells(self, duration_s: float) -> list[Span]:
        """The spans `[from, to)` in which frames are due, in seconds, in order and apart."""
        return gaps([*self.sleep_s, *self.naps(duration_s)], self.join_s, duration_s)


@dataclass(frozen=True)
class Node:
    """One sensor. It is number `member` of its group, `place` of its scene, and `index` of all."""

    index: int
    member: int
    name: str
    group: NodeGroup
    policy: PolicySpec
    scheme: SchemeSpec
    estimate: EstimateSpec
    phy: PhySpec
    fusion: FusionSpec | None
    scene: str  # what it looks at, which seeds its images and the times of its frames
    place: int
    medium: MediumSpec
    feedback: Feedback
    edge: EdgeSpec
    symbol_s: float
    louder_db: float  # the edge's power over its own
    is_steady: bool  # whether its mean SINR is known to stay as it is
    all_fps: float  # of all the nodes that share its edge

    @property
    def view(self) -> str | None:
        """Its viewpoint, if the scenario names one."""
        views = self.group.views
        return views[self.member % len(views)] if views else None

    def view_among(self, viewpoints: Sequence[str]) -> int:
        """The place of its viewpoint among a model's."""
        return self.place if self.view is None else viewpoints.index(self.view)

    @property
    def timing(self) -> NodeGroup:
        """Says when its frames are due. A scene's events go on while a camera sleeps."""
        return self.group.unresting if self.fusion else self.group

    @property
    def scattered_share(self) -> float:
        fading = self.group.link.fading
        return fading.scattered_share if fading else 0.0

    @property
    def doppler_hz(self) -> float:
        """As whoever sets it up can count on: a node that moves may have more."""
        fading = self.group.link.fading
        return (fading.doppler_hz or fading.min_doppler_hz) if fading else 0.0

    @property
    def foreseen_share(self) -> float:
        """The share of its gain's power that fades, and that an estimate foretells."""
        if not (share := self.scattered_share):
            return 0.0
        return share * float(fade_correlation(self.doppler_hz * self.estimate.age_s)) ** 2

    @property
    def foresees_fades(self) -> bool:
        return self.foreseen_share >= FORESEEABLE

    @property
    def may_repeat(self) -> bool:
        """Whether it can send a frame again unasked, and with no header."""
        free = self.medium.is_private and not self.medium.header_bits
        return free and self.feedback.repeats == "auto" and self.feedback.bits == 1

    @property
    def radio_w(self) -> tuple[float, float]:
        """What its radio draws to send, and to listen."""
        hardware, power_dbm = self.group.hardware, self.group.link.tx_power_dbm
        amplifier_w = 1e-3 * 10 ** (power_dbm / 10) / hardware.amplifier_efficiency
        return self.phy.chip_w(power_dbm) or (hardware.radio_w + amplifier_w, hardware.radio_w)

    def key(self, section: str) -> str:
        """Where the scenario gives this node's policy, scheme, estimate or phy."""
        return f"nodes.{self.group.name}.{section}" if getattr(self.group, section) else section

    def end_s(self, duration_s: float) -> float:
        """When it fails, or else when the run ends."""
        return duration_s if self.group.fail_s is None else min(duration_s, self.group.fail_s)
