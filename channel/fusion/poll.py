"""The edge asks one camera at a time for the next piece of its view."""

from collections.abc import Generator
from typing import Any

import simpy

from channel.fusion.scene import Meeting, View
from channel.phy.base import World
from shared.config.schema import fusion, network


class Poll(Meeting):
    """No word ends an event: a camera listens until a request is overdue, and then sleeps."""

    def __init__(self, world: World, spec: fusion.Poll) -> None:
        super().__init__(world, spec)
        self._spec, self._feedback = spec, world.scenario.feedback
        apart = isinstance(world.medium.spec, network.Dedicated)
        self._bits = max(1, ((self.size if apart else world.scenario.node_count) - 1).bit_length())

    def hold(self, views: list[View]) -> Generator[simpy.Event, Any, None]:
        clock, first, began_s = self.clock, views[0], self.clock.now
        pieces, busy_s = [0] * self.size, [0.0] * self.size

        def hear(place: int) -> Generator[simpy.Event, Any, None]:
            view, from_s = views[place], clock.now
            assert view.frame
            status = yield from view.phy.send_piece(view.journey, view.frame, pieces[place])
            pieces[place] += status == "delivered"
            view.status = "delivered" if pieces[place] else status
            busy_s[place] += clock.now - from_s

        for place in self._spec.openers(first.journey.frame, self.size):
            if views[place].frame:
                yield from hear(place)
        # An edge that has heard nothing knows of an event only if it could foresee it.
        while any(pieces) or first.phy.node.group.is_periodic:
            asks_s = clock.now + self._feedback.delay_s
            late = [view.phy.latency_s(view.journey, asks_s) > self.deadline_s for view in views]
            if all(late) or not (chosen := (yield self._ask_edge(first))):
                break
            view = views[chosen - 1]
            view.journey.asked += 1
            yield simpy.Timeout(clock, self._feedback.delay_s)
            able = bool(view.frame) and not (view.phy.power.flat or late[chosen - 1])
            listens = able and view.phy.luck(view.journey) >= self._feedback.loss
            size = self._spec.symbols
            if (yield from view.phy.hail(view.journey, self._bits, size, listens)):
                yield from hear(chosen - 1)
            elif view.status == "silent":
                view.status = "deadline" if late[chosen - 1] else "request_lost"

        for view, own_s in zip(views, busy_s, strict=True):
            journey, power = view.journey, view.phy.power
            if view.frame:
                listened_s = clock.now - began_s - own_s + self._feedback.delay_s
                journey.radio_energy_j += power.draw(listened_s * power.listen_w)
            if view.status == "delivered":
                journey.latency_s = min(view.phy.latency_s(journey, clock.now), self.deadline_s)
            elif journey.payload_bytes and not journey.rounds:
                journey.payload_bytes = 0

    def _ask_edge(self, first: View) -> simpy.Event:
        """Its value is the place of the camera to ask, from 1, or 0 for none. This is no signal."""
        answer, key = self.clock.event(), (first.phy.node.index, first.journey.frame)
        self.tell_edge(first)
        self.world.exchange.answers.need(key, answer.succeed)
        return answer
