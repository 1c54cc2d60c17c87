"""The cameras that see the same events. A camera's frame `n` is its view of event `n`."""

import math
from abc import ABC, abstractmethod
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Generator, Mapping
from dataclasses import dataclass
from itertools import chain
from typing import Any

import simpy

from channel.deployment import Propagation
from channel.journey import Journey
from channel.phy.base import Attempt, Phy, Sent, World
from channel.phy.packet_radio import PacketRadio
from channel.station import Station
from shared.config.schema.fusion import FusionSpec
from shared.plugins import Plugins
from shared.wire import Frame, Outfit


class Member(Station):
    """A station whose scene says when it sends. An event that it is not awake for is `asleep`."""

    def __init__(
        self, world: World, path: Propagation, outfit: Outfit, plugins: Plugins, scene: "Scene"
    ) -> None:
        super().__init__(world, path, outfit, plugins)
        self._scene, group = scene, path.node.group
        self._edges_s = list(chain(*group.awake_spells(world.scenario.duration_s)))

    def _sleeps(self, journey: Journey) -> bool:
        return not bisect_right(self._edges_s, journey.time_s) % 2

    def _grant(self, journey: Journey) -> Journey:
        # A view that cannot be in time falls due with its event, so that nobody waits for it.
        if journey.encoding_s > self._scene.deadline_s:
            journey.time_s = round(journey.time_s - journey.encoding_s + self._power.compute_s, 6)
        if not self._sleeps(journey):
            return super()._grant(journey)
        journey.snr_estimate_db, journey.briefing_uses = None, 0
        return journey

    def _capture(self, reply: Frame | str) -> None:
        if not self._sleeps(self._ahead[0]):
            return super()._capture(reply)
        journey = self._ahead.popleft()
        self._await_frame()
        journey.idle_energy_j = self._power.idle_until(journey.time_s)
        return self._finish(journey, "asleep")

    def _send(self, journey: Journey, frame: Frame) -> Attempt:
        return self._scene.attend(View(self, self._phy, journey, frame))

    def _finish(self, journey: Journey, status: str) -> None:
        self._scene.leave(View(self, self._phy, journey, status=status))

    def record(self, journey: Journey, status: str) -> None:
        """The whole event is over."""
        super()._finish(journey, status)


@dataclass(slots=True)
class View:
    """One camera's part in an event. With no `frame` it cannot send, and `status` says why."""

    member: Member
    phy: Phy
    journey: Journey
    frame: Frame | None = None
    status: str = "silent"


class Scene:
    """Each camera sends by itself. An event's rows are recorded together, once all have ended."""

    def __init__(self, world: World, spec: FusionSpec) -> None:
        self.world, self.clock, self.size = world, world.clock, world.scenario.scene_size
        self.deadline_s = world.medium.spec.deadline_s or math.inf
        self._ended: dict[int, dict[int, View]] = defaultdict(dict)
        # Packets that are due at one moment would collide, so there each camera awaits its turn.
        self._staggered = world.medium.collides and world.scenario.carries_bytes

    def attend(self, view: View) -> Attempt:
        """A camera has its frame ready. Ends with that frame's status."""
        assert view.frame
        if self._staggered:
            turn_s = view.phy.node.phy.turn_s(len(view.frame.symbols))
            wait_s = view.journey.time_s + view.phy.node.place * turn_s - self.clock.now
            yield simpy.Timeout(self.clock, max(0.0, wait_s))
        return (yield from view.phy.send(view.journey, view.frame))

    def leave(self, view: View) -> None:
        """A camera is done with an event."""
        ended = self._ended[view.journey.frame]
        ended[view.phy.node.place] = view
        if len(ended) == self.size:
            del self._ended[view.journey.frame]
            answered_s = max(each.journey.latency_s or 0.0 for each in ended.values())
            for each in map(ended.__getitem__, range(self.size)):
                each.journey.latency_s = answered_s if each.status == "delivered" else None
                each.member.record(each.journey, each.status)


class Meeting(Scene, ABC):
    """A scene whose cameras act together. Its events go one at a time, and the others queue."""

    def __init__(self, world: World, spec: FusionSpec) -> None:
        super().__init__(world, spec)
        self._coming: dict[int, dict[int, View]] = defaultdict(dict)
        self._over: dict[int, simpy.Event] = {}

    @abstractmethod
    def hold(self, views: list[View]) -> Generator[simpy.Event, Any, None]:
        """Run an event, with every camera's view in order, and set the status of those that can."""

    def tell_edge(self, first: View, got: bytes = b"", noise: float = 1.0) -> None:
        """Pass on a segment of the whole scene's, as it is, in the `first` camera's name.

        An empty one asks what to do next.
        """
        node, frame = first.phy.node.index, first.journey.frame
        sent = Sent(node, frame, got, 0, 0, 0j, noise, 0, False, b"", not got)
        # Noise does nothing to an empty one, and one batch with the pieces is quicker than two.
        self.world.exchange.deliver(PacketRadio if got else type(first.phy), *sent)

    def attend(self, view: View) -> Attempt:
        if (over := self._over.get(view.journey.frame)) is None:
            over = self._over[view.journey.frame] = self.clock.event()
        self._count(view)
        yield over
        return view.status

    def leave(self, view: View) -> None:
        if not view.journey.attended:
            self._count(view)
        super().leave(view)

    def _count(self, view: View) -> None:
        view.journey.attended, coming = True, self._coming[event := view.journey.frame]
        coming[view.phy.node.place] = view
        if len(coming) == self.size:
            del self._coming[event]
            if (over := self._over.pop(event, None)) is not None:
                views = list(map(coming.__getitem__, range(self.size)))
                self.clock.process(self.hold(views)).callbacks.append(over.trigger)


def stations(
    world: World, paths: list[Propagation], outfits: Mapping[int, Outfit], plugins: Plugins
) -> list[Station]:
    """One for each node: on its own, or with `fusion` as a member of its scene."""
    if not (spec := world.scenario.fusion):
        return [Station(world, path, outfits[index], plugins) for index, path in enumerate(paths)]
    size = world.scenario.scene_size
    scenes = [plugins.build(spec, Scene, world) for _ in paths[::size]]
    return [Member(world, p, outfits[i], plugins, scenes[i // size]) for i, p in enumerate(paths)]
