"""How the cameras of a scene get one event to the edge."""

from collections import Counter
from typing import TYPE_CHECKING, Annotated, ClassVar, Literal

from pydantic import Field

from shared.config.schema.base import BY_KIND, Kind, shorthand
from shared.config.schema.network import Aloha

if TYPE_CHECKING:
    from shared.config.schema.scenario import Scenario

# The keys that say when events happen and what they show, on which a scene's cameras must agree.
_OF_THE_SCENE = ("fps", "capture", "triggers", "order", "mix", "awake_hours")


class _Fusion(Kind):
    edge_home: ClassVar[str]  # the class that fuses, as `home` is the one that runs the air
    aligns: ClassVar[bool] = False  # whether a camera needs a beacon before every event
    needs_slots: ClassVar[bool] = True  # that are kept for it, on analog

    cameras: int | None = Field(
        None, ge=1, description="The nodes form scenes of so many, in order. By default, one scene."
    )
    symbols: int = Field(8, ge=1, description="That a camera sends at a time, on `analog`.")

    def check(self, scenario: "Scenario") -> None:
        """Refuse a scenario that it cannot work in."""
        if scenario.node_count % scenario.scene_size:
            raise ValueError(
                f"fusion.cameras: {scenario.node_count:,} nodes do not make whole scenes of "
                f"{scenario.scene_size:,}"
            )
        if not scenario.policy.is_only_a_target or scenario.policy.weights:
            raise ValueError(
                "with fusion the policy is only a target for events, as in "
                "{target_accuracy: 0.8}. A camera's length is fusion.symbols"
            )
        if len({phy.kind for phy in scenario.phys}) > 1:
            raise ValueError("with fusion all nodes need one kind of phy")
        if self.needs_slots and isinstance(scenario.medium, Aloha) and not scenario.carries_bytes:
            raise ValueError(
                f"fusion '{dict(self)['kind']}' needs slots that are kept for it, and "
                f"'{scenario.medium.kind}' keeps none. Use dedicated or tdma"
            )
        nodes = scenario.expand()
        if len({bool(group.views) for group in scenario.nodes}) > 1:
            raise ValueError("give `views` to all nodes, or to none")
        seen = Counter((node.scene, node.view) for node in nodes if node.view)
        for _, view in (key for key, count in seen.items() if count > 1):
            raise ValueError(f"two cameras of one scene have the viewpoint '{view}'")
        for node in nodes:
            group, first = node.group, nodes[node.index - node.place].group
            for key in (key for key in ("policy", "scheme", "silence") if getattr(group, key)):
                raise ValueError(f"with fusion, '{group.name}' cannot have a '{key}' of its own")
            for key in (key for key in _OF_THE_SCENE if getattr(group, key) != getattr(first, key)):
                raise ValueError(
                    f"'{first.name}' and '{group.name}' see the same events, so they need the "
                    f"same '{key}'"
                )


class Turns(_Fusion):
    """Every camera sends, as the medium allows."""

    home, edge_home = "channel.fusion.scene:Scene", "edge_receiver.fusion:Fuser"
    needs_slots = False
    kind: Literal["turns"] = "turns"


class Poll(_Fusion):
    """The edge asks the camera that it expects to help most, until it is sure enough."""

    home, edge_home = "channel.fusion.poll:Poll", "edge_receiver.fusion:Poller"
    kind: Literal["poll"] = "poll"
    unasked: int = Field(
        1, ge=0, description="So many cameras open each event with no request. They take turns."
    )

    def openers(self, event: int, cameras: int) -> list[int]:
        """The places in their scene of those that send unasked, which both ends know."""
        return [(event + turn) % cameras for turn in range(self.unasked)]

    def check(self, scenario: "Scenario") -> None:
        super().check(scenario)
        if self.unasked > scenario.scene_size:
            raise ValueError(f"fusion.unasked is more than a scene's {scenario.scene_size} cameras")
        if not self.unasked and not all(group.is_periodic for group in scenario.nodes):
            raise ValueError("the edge cannot foresee these events, so fusion.unasked cannot be 0")


class Air(_Fusion):
    """All cameras send at once, each aligned by a beacon, and the channel adds their symbols."""

    home, edge_home = "channel.fusion.air:Air", "edge_receiver.fusion:SumFuser"
    aligns = True
    kind: Literal["air"] = "air"
    symbols: int = Field(4, ge=1, description="That the cameras send together.")
    level_db: float = Field(
        3.0, ge=-25, le=10, description="The SNR at which each aims to arrive, if it has the power."
    )
    offset_hz: float = Field(
        5.0,
        ge=0,
        le=1e6,
        description="Standard deviation of a camera's carrier from the edge's, once locked.",
    )

    def check(self, scenario: "Scenario") -> None:
        super().check(scenario)
        if scenario.carries_bytes:
            raise ValueError("packets do not add up in the air. Use phy: analog, or turns or poll")
        if scenario.medium.header_bits or not all(group.is_periodic for group in scenario.nodes):
            raise ValueError(
                "fusion 'air' has a standing slot and no header, so it needs periodic frames, and "
                "no medium.header_bits"
            )


FusionSpec = Annotated[Turns | Poll | Air, BY_KIND, shorthand("turns")]
