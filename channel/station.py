"""One node on the SimPy clock: its camera, its battery and its queue."""

import math
from collections import deque
from collections.abc import Generator
from dataclasses import dataclass
from itertools import islice

import simpy

from channel.deployment import Propagation
from channel.energy import Power
from channel.exchange import Exchange
from channel.journey import Journey, recorded
from channel.media.base import Medium
from channel.phy.base import Phy
from channel.radio import Radio
from channel.schedule import schedule
from shared.config.schema.scenario import Scenario
from shared.plugins import Plugins
from shared.wire import Frame


@dataclass(frozen=True)
class World:
    """What all nodes share. Each may have `window` frames granted ahead of the clock."""

    scenario: Scenario
    plugins: Plugins
    clock: simpy.Environment
    medium: Medium
    exchange: Exchange
    window: int


class Station:
    """Puts its first frame on the clock when it is built. `budget` is in symbols a frame."""

    def __init__(self, world: World, path: Propagation, macs: int, budget: float | None) -> None:
        node, scenario = path.node, world.scenario
        self._clock, self._exchange, self._medium = world.clock, world.exchange, world.medium
        self._index, self._budget, self._fail_s = node.index, budget, node.end_s(math.inf)
        self._power = Power(node, macs, node.end_s(scenario.duration_s))
        phy = world.plugins.build(node.phy, Phy, node, scenario, world.medium)
        self._radio = Radio(world.clock, world.exchange, phy, path, self._power)
        self._queue: deque[tuple[Journey, Frame]] = deque()
        self._reports: list[tuple[int, float | None]] = []
        self._spare_s = scenario.duration_s - node.group.join_s  # of the radio's time
        self._plan = schedule(scenario, path, self._power.compute_s)
        self._ahead = deque(map(self._grant, islice(self._plan, world.window)))
        self._woken = world.clock.event()
        world.clock.process(self._send_queue())
        self._await_frame()

    def _grant(self, journey: Journey) -> Journey:
        if journey.time_s >= self._fail_s or self._power.flat or journey.mean_snr_db is None:
            journey.snr_estimate_db = None
        else:
            reports, self._reports = self._reports[:1024], self._reports[1024:]
            estimate = journey.snr_estimate_db, journey.correlation
            self._exchange.grant(self._index, journey.frame, *estimate, self._budget, reports)
        return journey

    def _await_frame(self) -> None:
        if self._ahead:
            wait_s = self._ahead[0].time_s - self._clock.now
            simpy.Timeout(self._clock, max(0.0, wait_s)).callbacks.append(self._fall_due)

    def _fall_due(self, _: simpy.Event) -> None:
        if later := next(self._plan, None):
            self._ahead.append(self._grant(later))
        if self._ahead[0].snr_estimate_db is None:
            self._capture("outage")
        else:
            self._exchange.frames.need((self._index, self._ahead[0].frame), self._capture)

    def _capture(self, reply: Frame | str) -> None:
        journey, power = self._ahead.popleft(), self._power
        self._await_frame()
        journey.idle_energy_j = power.idle_until(journey.time_s)
        if journey.time_s >= self._fail_s:
            return self._finish(journey, "failed")
        journey.compute_energy_j = power.draw(power.compute_j)
        journey.radio_energy_j = power.draw(power.wake_j)
        if power.flat:
            return self._finish(journey, "battery")
        if isinstance(reply, str):
            return self._finish(journey, reply)
        journey.predicted_accuracy, journey.capped = reply.predicted_accuracy, reply.capped
        if len(self._queue) >= self._medium.spec.queue_frames:
            return self._finish(journey, "queue_full")
        self._queue.append((journey, reply))
        if len(self._queue) == 1:
            self._woken.succeed()
        return None

    def _send_queue(self) -> Generator[simpy.Event, None, None]:
        while True:
            yield self._woken
            self._woken = simpy.Event(self._clock)
            while self._queue:
                journey, frame = self._queue[0]
                began_s, status = self._clock.now, "backlog"
                # Queues drain after the run's end, but not for so long that they hide an overload.
                if self._spare_s > 0 and self._medium.spare_s > 0:
                    status = yield from self._radio.send(journey, frame)
                self._spare_s -= self._clock.now - began_s
                self._queue.popleft()
                self._finish(journey, status)

    def _finish(self, journey: Journey, status: str) -> None:
        journey.status = status
        if not self._power.flat and journey.time_s < self._fail_s:
            felt_db = journey.felt_db + journey.report_error_db if status == "delivered" else None
            self._reports.append((journey.frame, felt_db))
        if not self._ahead and not self._queue:
            journey.idle_energy_j += self._power.idle_until(math.inf)
        self._exchange.record(self._index, recorded(journey))
