"""A whole scenario, and how it expands to nodes."""

from collections import Counter
from functools import cached_property
from typing import Any, Literal, Self

from pydantic import Field, ValidationInfo, field_validator, model_validator

from shared.config.schema.base import MAX_SECONDS, Point, Section
from shared.config.schema.edge import Cpu, EdgeSpec
from shared.config.schema.fusion import FusionSpec
from shared.config.schema.links import RadioLink
from shared.config.schema.methods import PolicySpec, Pssg, SchemeSpec, Semantic, inherited_targets
from shared.config.schema.network import (
    Burst,
    Dedicated,
    EstimateSpec,
    Feedback,
    Measured,
    MediumSpec,
)
from shared.config.schema.node import MAX_NODES, Node, NodeGroup
from shared.config.schema.phys import Analog, PhySpec

MAX_FRAMES = 100_000_000


class Provenance(Section):
    """What a run used. A run writes this into its copy of the scenario."""

    model_fingerprint: str = Field(description="A repeat of the run refuses any other model.")
    data_fingerprint: str = Field(description="And any other images.")
    default_data: str | None = Field(
        None, description="`data`, if it was only the model's own. Another model brings its own."
    )
    versions: dict[str, str] = Field(description="Of Python, the simulator and its libraries.")


class Scenario(Section):
    """The top level of a scenario file."""

    format_version: Literal[1] = Field(1, description="Of this file format.")
    description: str = Field("", description="The question that the scenario answers.")
    seed: int = Field(1, ge=0, lt=2**63, description="Fixes images, fades, noise and timing.")
    duration_s: float = Field(30.0, gt=0, le=MAX_SECONDS, description="Simulated time.")
    model: str = Field(
        "fashion", min_length=1, description="A shipped model, or a bundle's folder."
    )
    data: str | None = Field(
        None, min_length=1, description="A named data set or a folder. By default, the model's own."
    )
    seen_images: Literal["skip", "use"] = Field(
        "skip", description="What to do with images that the model was trained or calibrated on."
    )
    device: Literal["auto", "cpu", "cuda"] = Field("auto", description="Where the edge classifies.")
    policy: PolicySpec = Field(Pssg(), description="Chooses each frame's length.")
    scheme: SchemeSpec = Field(Semantic(), description="Turns an image into symbols.")
    estimate: EstimateSpec = Field(Measured(), description="What each side knows of the channel.")
    phy: PhySpec = Field(Analog(), description="How a payload is put on the air.")
    medium: MediumSpec = Field(Dedicated(), description="How nodes share the air.")
    fusion: FusionSpec | None = Field(
        None, description="The nodes see the same events, and the edge fuses their views."
    )
    feedback: Feedback = Field(
        Feedback(), description="For `incremental`, `poll`, and repeated attempts."
    )
    interference: list[Burst] = Field(
        [], max_length=1000, description="Bursts that hit every link."
    )
    edge: EdgeSpec = Field(
        Cpu(), description="The modelled computer that runs a split model's large network."
    )
    keep_pictures: int = Field(
        0,
        ge=0,
        le=10_000,
        description="So many of the first pictures go into a run's folder. A study keeps none.",
    )
    edge_power_dbm: float = Field(
        20.0, ge=-100, le=80, description="For beacons and answers. The edge is on mains power."
    )
    edge_position_m: Point = Field((0.0, 0.0), description="`[x, y]`.")
    nodes: list[NodeGroup] = Field(min_length=1, max_length=MAX_NODES, description="The sensors.")
    sensor_processes: int | None = Field(
        None,
        ge=1,
        le=256,
        description="By default one a node up to 8 nodes, and then one a spare core.",
    )
    heartbeat_timeout_s: float = Field(
        10.0, ge=1, le=3600, description="Real time after which a silent process counts as dead."
    )
    reply_timeout_s: float = Field(
        300.0,
        ge=1,
        description="Real time after which a live sensor that sends no frame is given up.",
    )
    pinned: list[str] = Field(
        [],
        description="Written by a run: keys that were given, though at their default. "
        "They outlast a change of kind or of target.",
    )
    file_fingerprints: list[tuple[str, str]] = Field(
        [], description="Written by a run. A repeat refuses a changed trace or movement file."
    )
    provenance: Provenance | None = Field(None, description="Written by a run.")

    @field_validator("nodes", mode="before")
    @classmethod
    def _want_kind(cls, nodes: Any, info: ValidationInfo) -> Any:
        """A node's policy with no kind could mean the scenario's kind, or the default one."""
        kind = info.data["policy"].kind if "policy" in info.data else Pssg().kind
        for node in nodes if isinstance(nodes, list) and kind != Pssg().kind else ():
            own = node.get("policy") if isinstance(node, dict) else None
            if isinstance(own, dict) and "kind" not in own:
                raise ValueError(
                    f"'{node.get('name')}' has a policy with no kind, which could mean the "
                    f"scenario's '{kind}' or the default '{Pssg().kind}'. Give it a kind"
                )
        return nodes

    @field_validator("nodes")
    @classmethod
    def _pass_target_down(cls, nodes: list[NodeGroup], info: ValidationInfo) -> list[NodeGroup]:
        """A node's own policy has the scenario's target, unless it names one."""

        def inherit(node: NodeGroup) -> NodeGroup:
            if (own := node.policy) is None:
                return node
            keys = inherited_targets(own.model_fields_set)
            values = dict(own) | {key: getattr(info.data["policy"], key) for key in keys}
            # Unlike `model_copy`, this leaves the target marked as not given.
            policy = type(own).model_construct(own.model_fields_set, **values)
            return node.model_copy(update={"policy": policy})

        return list(map(inherit, nodes)) if "policy" in info.data else nodes

    @field_validator("nodes")
    @classmethod
    def _suit_links(cls, nodes: list[NodeGroup], info: ValidationInfo) -> list[NodeGroup]:
        """A link has its radio's carrier and power, unless it names its own."""

        def suit(node: NodeGroup) -> NodeGroup:
            link, given = node.link, node.link.model_fields_set
            usual = (node.phy or info.data["phy"]).link_defaults
            values: dict[str, Any] = dict(link) | {key: usual[key] for key in usual.keys() - given}
            return node.model_copy(update={"link": type(link).model_construct(given, **values)})

        return list(map(suit, nodes)) if "phy" in info.data else nodes

    @model_validator(mode="after")
    def _check_whole(self) -> Self:
        if sum(group.count for group in self.nodes) > MAX_NODES:
            raise ValueError(f"there are more nodes than the limit of {MAX_NODES:,}")
        frames = sum(
            group.count
            * group.mean_fps
            * sum(e - b for b, e in group.awake_spells(self.duration_s))
            for group in (own.unresting if self.fusion else own for own in self.nodes)
        )
        if frames > MAX_FRAMES:
            raise ValueError(
                f"duration_s and fps give {frames:,.0f} frames; the limit is {MAX_FRAMES:,}"
            )
        name, uses = Counter(node.name for node in self.expand()).most_common(1)[0]
        if uses > 1:
            raise ValueError(f"{uses} nodes are named '{name}'; give each its own name")
        if self.symbol_rate_hz > self._bandwidth_hz(default=self.symbol_rate_hz):
            raise ValueError("medium.symbol_rate_hz is more than a link's bandwidth_hz can carry")
        return self

    @model_validator(mode="after")
    def _check_radios(self) -> Self:
        for group, phy in zip(self.nodes, self.phys, strict=True):
            phy.chip_w(group.link.tx_power_dbm)
            if group.silence is not None and not phy.carries_bytes:
                raise ValueError(f"'{group.name}' has 'silence', which needs a packet radio as phy")
            if not isinstance(self.medium, phy.media):
                usable = " or ".join(kind.model_fields["kind"].default for kind in phy.media)
                raise ValueError(
                    f"the phy '{phy.kind}' cannot use the medium '{self.medium.kind}'. Use {usable}"
                )
        bands = {(phy.kind, phy.noise_bandwidth_hz) for phy in self.phys}
        if len(bands) > 1 and not isinstance(self.medium, Dedicated):
            raise ValueError("nodes that share a medium need one kind of phy, and one bandwidth")
        return self

    @model_validator(mode="after")
    def _check_fusion(self) -> Self:
        if self.fusion:
            self.fusion.check(self)
        elif any(group.views for group in self.nodes):
            raise ValueError("`views` is for a scenario with `fusion`")
        return self

    @property
    def scene_size(self) -> int:
        """How many nodes see each event."""
        return (self.fusion.cameras or self.node_count) if self.fusion else 1

    @property
    def phys(self) -> list[PhySpec]:
        """Each group's."""
        return [group.phy or self.phy for group in self.nodes]

    @property
    def carries_bytes(self) -> bool:
        """Whether any node has a packet radio."""
        return any(phy.carries_bytes for phy in self.phys)

    def _bandwidth_hz(self, default: float) -> float:
        links = (group.link for group in self.nodes if isinstance(group.link, RadioLink))
        return min((link.bandwidth_hz for link in links if link.bandwidth_hz), default=default)

    @property
    def symbol_rate_hz(self) -> float:
        return self.medium.symbol_rate_hz or self._bandwidth_hz(default=1e6)

    @property
    def is_int8(self) -> bool:
        """Whether the sensors run the model's int8 graphs."""
        return any(group.hardware.precision == "int8" for group in self.nodes)

    @cached_property
    def node_count(self) -> int:
        """Over all groups."""
        return sum(group.count for group in self.nodes)

    def expand(self) -> list[Node]:
        members = ((group, member) for group in self.nodes for member in range(group.count))
        size, symbol_s = self.scene_size, 1 / self.symbol_rate_hz
        quiet = all(burst.start_s >= self.duration_s for burst in self.interference)
        all_fps = sum(group.count * group.mean_fps for group in self.nodes)
        return [
            Node(
                index,
                member,
                name,
                group,
                group.policy or self.policy,
                group.scheme or self.scheme,
                group.estimate or self.estimate,
                group.phy or self.phy,
                self.fusion,
                f"scene {index // size + 1}" if self.fusion else name,
                index % size,
                self.medium,
                self.feedback,
                self.edge,
                symbol_s,
                self.edge_power_dbm - group.link.tx_power_dbm,
                quiet and group.link.is_steady(group.mobility, group.join_s),
                all_fps,
            )
            for index, (group, member) in enumerate(members)
            for name in [f"{group.name}-{member + 1}" if group.count > 1 else group.name]
        ]
