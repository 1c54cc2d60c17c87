"""One node on the SimPy clock: its camera, its battery and its queue."""

import math
from collections import deque
from collections.abc import Generator
from itertools import islice
from typing import Any

import simpy

from channel.deployment import Propagation
from channel.energy import Power
from channel.journey import Journey
from channel.phy.base import Attempt, Phy, World
from channel.schedule import schedule
from shared.plugins import Plugins
from shared.wire import Frame, Outfit

OVERHEAD_MEMORY_FRAMES = 32


class Station:
    """Build all of a run's stations, and then `start` each."""

    def __init__(self, world: World, path: Propagation, outfit: Outfit, plugins: Plugins) -> None:
        node, scenario = path.node, world.scenario
        self._clock, self._exchange, self._medium = world.clock, world.exchange, world.medium
        self._index, self._outfit, self._fail_s = node.index, outfit, node.end_s(math.inf)
        self._power = Power(node, outfit.macs, node.end_s(scenario.duration_s))
        self._phy: Phy = plugins.build(node.phy, Phy, world, path, self._power, outfit)
        self._queue: deque[tuple[Journey, Frame]] = deque()
        self._spare_s = scenario.duration_s - node.group.join_s  # of the radio's time
        self._estimate_db: float | None = None
        self._overhead = 0.0  # channel uses beside the payload, of late
        self._plan, self._sending = schedule(self._phy), self._send_queue()

    def start(self, window: int) -> None:
        """Keep `window` frames granted ahead of the clock from now on."""
        self._ahead = deque(map(self._grant, islice(self._plan, window)))
        self._await_frame()

    def _grant(self, journey: Journey) -> Journey:
        if journey.time_s >= self._fail_s or self._power.flat or journey.mean_snr_db is None:
            journey.snr_estimate_db, journey.briefing_uses = None, 0
            return journey
        budget, phy = None, self._phy
        if self._outfit.budget_below and (budgets := self._medium.budgets):
            mean_sinr = 10 ** (journey.mean_snr_db / 10) / journey.noise_rise
            overhead = self._overhead + self._medium.guard_symbols
            budget = budgets.symbols(journey.time_s, mean_sinr, overhead)
            budget = max(budget, self._medium.free_uses - overhead)
            budget = budget if budget < self._outfit.budget_below else None
        readings, budget = phy.brief(journey, budget)
        self._estimate_db = journey.snr_estimate_db if readings else self._estimate_db
        journey.granted, journey.snr_estimate_db = True, self._estimate_db
        reports = phy.reports[:1024]
        del phy.reports[:1024]
        self._exchange.grant(
            self._index, journey.frame, self._estimate_db or 0.0, journey.correlation, budget,
            reports, readings, phy.mode,
        )  # fmt: skip
        return journey

    def _await_frame(self) -> None:
        if self._ahead:
            wait_s = self._ahead[0].time_s - self._clock.now
            simpy.Timeout(self._clock, wait_s if wait_s > 0 else 0.0).callbacks.append(
                self._fall_due
            )

    def _fall_due(self, _: simpy.Event) -> None:
        if later := next(self._plan, None):
            self._ahead.append(self._grant(later))
        if self._ahead[0].granted:
            self._exchange.frames.need((self._index, self._ahead[0].frame), self._capture)
        else:
            self._capture("outage")

    def _capture(self, reply: Frame | str) -> None:
        journey, power = self._ahead.popleft(), self._power
        self._await_frame()
        journey.idle_energy_j = power.idle_until(journey.time_s)
        if journey.time_s >= self._fail_s:
            return self._finish(journey, "failed")
        extra_macs = 0
        if not isinstance(reply, str):
            extra_macs, journey.payload_bytes = (
                reply.extra_macs,
                None if reply.ends else len(reply.symbols),
            )
        journey.compute_energy_j = power.draw(power.compute_j + extra_macs * power.mac_j)
        wake_j = power.wake_j * (journey.payload_bytes != 0)
        journey.radio_energy_j = power.draw(wake_j + power.beacon_j * (journey.briefing_uses > 0))
        if power.flat:
            return self._finish(journey, "battery")
        if isinstance(reply, str):
            return self._finish(journey, reply)
        journey.predicted_accuracy, journey.capped = reply.predicted_accuracy, reply.capped
        journey.papr_db = reply.papr_db
        if journey.payload_bytes == 0:
            return self._finish(journey, "silent")
        if self._medium.budgets:
            uses = reply.ends[0] + self._overhead + self._medium.guard_symbols
            self._medium.budgets.spend(journey.time_s, uses)
        if len(self._queue) >= self._medium.spec.queue_frames:
            return self._finish(journey, self._phy.overflow)
        self._queue.append((journey, reply))
        if len(self._queue) == 1:
            self._resume(None)
        return None

    def _resume(self, event: simpy.Event | None) -> None:
        """As `simpy.Process` does, but for two events fewer: one to start, and one to end."""
        while awaited := self._sending.send(event and event.value):
            if (event := awaited).callbacks is not None:
                return awaited.callbacks.append(self._resume)
        return None

    def _send_queue(self) -> Generator[simpy.Event | None, Any, None]:
        """Yields None once the queue is empty."""
        clock, medium, queue = self._clock, self._medium, self._queue
        while True:
            journey, frame = queue[0]
            began_s, status = clock.now, "backlog"
            # Queues drain after the run's end, but not for so long that they hide an overload.
            if self._spare_s > 0 and medium.spare_s > 0:
                if frame.extra_macs:
                    yield simpy.Timeout(clock, frame.extra_macs * self._power.mac_s)
                status = yield from self._send(journey, frame)
            if journey.rounds and medium.budgets:
                overhead = journey.channel_uses - frame.ends[0]
                self._overhead += (overhead - self._overhead) / OVERHEAD_MEMORY_FRAMES
            self._spare_s -= clock.now - began_s
            queue.popleft()
            self._finish(journey, status)
            if not queue:
                yield None

    def _send(self, journey: Journey, frame: Frame) -> Attempt:
        return self._phy.send(journey, frame)

    def _finish(self, journey: Journey, status: str) -> None:
        journey.status = status
        journey.airtime_s += journey.channel_uses / self._phy.rate_hz
        # A node knows, without being told, of the frames that it never sent.
        unsent = not journey.rounds and status != "silent"
        if unsent and not self._power.flat and journey.time_s < self._fail_s:
            self._phy.reports.append((journey.frame, None))
        if not self._ahead and not self._queue:
            journey.idle_energy_j += self._power.idle_until(math.inf)
        self._exchange.record(self._index, journey)
