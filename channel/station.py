"""One node on the SimPy clock: its camera, its queue, and its radio."""

import math
from collections import deque
from collections.abc import Generator
from dataclasses import dataclass
from itertools import islice, pairwise

import numpy as np
import simpy

from channel.air import Sent
from channel.energy import Power
from channel.exchange import Exchange
from channel.medium import Burst, Medium
from channel.propagation.deployment import Propagation
from channel.schedule import Due, schedule
from shared.config.schema.scenario import Scenario
from shared.randomness import mix, stream
from shared.signals import pilot_count
from shared.wire import SYMBOL_BYTES, Frame, Grant, Outcome

Process = Generator[simpy.Event, None, None]
Attempt = Generator[simpy.Event, None, str]


@dataclass(slots=True)
class Journey:
    """What one frame has met and cost so far. The SNRs are those of its first segment."""

    due: Due
    granted: bool
    mean_snr_db: float
    power_gain: float
    sinr: float | None = None
    felt_sinr: float = 0.0  # what the node can measure for itself, which leaves out collisions
    predicted_accuracy: float | None = None
    sent_s: float | None = None
    arrived_s: float = 0.0
    settled: bool = False  # the edge has its answer, whether or not the node has heard
    symbols: int = 0
    channel_uses: int = 0
    rounds: int = 0
    compute_j: float = 0.0
    radio_j: float = 0.0
    idle_j: float = 0.0


@dataclass(frozen=True)
class World:
    """What all nodes share. Each may have `window` frames granted ahead of the clock."""

    scenario: Scenario
    clock: simpy.Environment
    medium: Medium
    exchange: Exchange
    window: int


class Station:
    def __init__(self, world: World, path: Propagation, macs: int, budget: float | None) -> None:
        self._world, self._path, self._node, self._budget = world, path, path.node, budget
        self._clock, self._exchange, self._medium = world.clock, world.exchange, world.medium
        self._fail_s = math.inf if path.node.group.fail_s is None else path.node.group.fail_s
        self._power = Power(path.node, macs, path.node.end_s(world.scenario.duration_s))
        self._noise_key, self._round_key = (
            stream(world.scenario.seed, path.node.name, use) for use in ("noise", "rounds")
        )
        self._queue: deque[tuple[Journey, Frame]] = deque()
        self._reports: list[tuple[int, float | None]] = []
        self._captured_all = False
        self._spare_s = world.scenario.duration_s - path.node.group.join_s  # of the radio's time

    def camera(self) -> Process:
        plan = schedule(self._world.scenario, self._path, self._power.compute_s)
        ahead = deque(map(self._grant, islice(plan, self._world.window)))
        while ahead:
            journey = ahead.popleft()
            key, reply = (self._node.index, journey.due.frame), None
            yield self._clock.timeout(max(0.0, journey.due.time_s - self._clock.now))
            ahead.extend(map(self._grant, islice(plan, 1)))
            if journey.granted:
                self._exchange.need_frame(key)
                yield self._clock.timeout(0)
                reply = self._exchange.frames.pop(key)
            self._captured_all = not ahead
            self._capture(journey, reply)

    def _grant(self, due: Due) -> Journey:
        granted = (
            due.time_s < self._fail_s and not self._power.flat and not math.isnan(due.mean_snr_db)
        )
        if granted:
            reports, self._reports = self._reports[:1024], self._reports[1024:]
            self._exchange.grant(
                Grant(
                    self._node.index,
                    due.frame,
                    due.snr_estimate_db,
                    due.correlation,
                    self._budget,
                    reports,
                )
            )
        return Journey(due, granted, due.mean_snr_db, abs(due.gain) ** 2)

    def _capture(self, journey: Journey, reply: Frame | str | None) -> None:
        power = self._power
        journey.idle_j = power.idle_until(journey.due.time_s)
        if journey.due.time_s >= self._fail_s:
            return self._finish(journey, "failed")
        journey.compute_j = power.draw(power.compute_j)
        journey.radio_j = power.draw(power.wake_j)
        if power.flat:
            return self._finish(journey, "battery")
        if not isinstance(reply, Frame):
            return self._finish(journey, reply or "outage")
        journey.predicted_accuracy = reply.predicted_accuracy
        if len(self._queue) >= self._medium.spec.queue_frames:
            return self._finish(journey, "queue_full")
        self._queue.append((journey, reply))
        if len(self._queue) == 1:
            self._clock.process(self._radio())
        return None

    def _radio(self) -> Process:
        while self._queue:
            journey, frame = self._queue[0]
            began_s = self._clock.now
            status = yield from self._send_frame(journey, frame)
            self._spare_s -= self._clock.now - began_s
            self._queue.popleft()
            self._finish(journey, status)

    def _send_frame(self, journey: Journey, frame: Frame) -> Attempt:
        """A frame counts as delivered once a segment has arrived. The edge uses what it has."""
        feedback, key = self._world.scenario.feedback, (frame.node, frame.frame)
        # Queues drain after the run's end, but not for so long that they hide an overload.
        if self._spare_s <= 0 or self._medium.spare_s <= 0:
            return "backlog"
        backoff = journey.due.backoff
        for start, end in pairwise([0, *frame.ends]):
            status = yield from self._send_segment(journey, frame, start, end, backoff)
            if status != "delivered":
                return "delivered" if start else status
            if end == frame.ends[-1]:
                break
            yield self._clock.timeout(feedback.delay_s)
            self._exchange.need_answer(key)
            yield self._clock.timeout(0)
            luck, backoff = (
                mix(mix(self._round_key, frame.frame), 2 * end + i) / 2**64 for i in (0, 1)
            )
            # A node that hears no answer sends more, so a loss costs symbols and not accuracy.
            journey.settled = not self._exchange.answers.pop(key)
            if journey.settled and luck >= feedback.loss:
                break
        return "delivered"

    def _send_segment(
        self, journey: Journey, frame: Frame, start: int, end: int, backoff: float
    ) -> Attempt:
        medium, power, due, feedback = (
            self._medium,
            self._power,
            journey.due,
            self._world.scenario.feedback,
        )
        start_s = medium.next_start_s(self._clock.now, backoff)
        mean_snr_db, gain, rise = self._link_at(start_s, due)
        if math.isnan(mean_snr_db):
            return "outage"
        mean_snr = 10 ** (mean_snr_db / 10)
        snr = mean_snr * abs(gain) ** 2

        asks = end < frame.ends[-1]
        header_bits = 0 if start else medium.header_bits + 8 * len(frame.header)
        pilots = pilot_count(end - start, self._node.estimate.pilots)
        uses = medium.control_symbols(header_bits, snr / rise) + pilots + end - start
        answered = asks or medium.acknowledges
        answer_uses = medium.control_symbols(feedback.bits, snr / rise) if answered else 0
        send_s, answer_s = uses / medium.symbol_rate_hz, answer_uses / medium.symbol_rate_hz
        burst = Burst(start_s, start_s + send_s, snr)
        if medium.spec.deadline_s and self._latency_s(due, burst.end_s) > medium.spec.deadline_s:
            return "deadline"
        if burst.end_s > self._fail_s:
            return "failed"
        listen_s = answer_s + feedback.delay_s if answered else 0.0
        journey.radio_j += power.draw(send_s * power.send_w + listen_s * power.listen_w)
        if power.flat:
            return "battery"

        medium.occupy(burst, answer_s)
        journey.symbols, journey.rounds = end, journey.rounds + 1
        journey.channel_uses += uses + answer_uses
        yield self._clock.timeout(burst.end_s - self._clock.now)
        rise = self._path.interference.mean_noise_rise(start_s, burst.end_s)
        noise = rise + burst.interference
        if not start:
            journey.sent_s, journey.mean_snr_db, journey.power_gain = (
                start_s,
                mean_snr_db,
                abs(gain) ** 2,
            )
            journey.sinr, journey.felt_sinr = snr / noise, snr / rise
        if not medium.survives(burst):
            return "collision"
        if not journey.settled:
            journey.arrived_s = burst.end_s
        symbols = frame.symbols[start * SYMBOL_BYTES : end * SYMBOL_BYTES]
        gain_pilots = pilots if self._node.gain_pilots else 0
        fading = self._path.fading
        cycles = fading.cycles(np.array(start_s)).item() if fading and (start or asks) else 0.0
        self._exchange.deliver(
            Sent(
                frame.node, frame.frame, symbols, start, mix(self._noise_key, frame.frame),
                gain, noise / mean_snr, gain_pilots, frame.header, asks, cycles,
            )
        )  # fmt: skip
        if asks:
            yield self._clock.timeout(answer_s)
        return "delivered"

    def _link_at(self, time_s: float, due: Due) -> tuple[float, complex, float]:
        if abs(time_s - due.time_s) < 1e-7:
            return due.mean_snr_db, due.gain, due.noise_rise
        mean_snr_db, gain, rise = self._path.at(np.array([time_s]))
        return mean_snr_db.item(), gain.item(), rise.item()

    def _latency_s(self, due: Due, arrived_s: float) -> float:
        return due.encoding_s + arrived_s - due.time_s + self._medium.spec.edge_delay_s

    def _finish(self, journey: Journey, status: str) -> None:
        due, delivered = journey.due, status == "delivered"
        linked = not math.isnan(journey.mean_snr_db)
        if not self._power.flat and due.time_s < self._fail_s:
            felt_db = _db(journey.felt_sinr) + due.report_error_db if delivered else None
            self._reports.append((due.frame, felt_db))
        if self._captured_all and not self._queue:
            journey.idle_j += self._power.idle_until(math.inf)
        self._exchange.record(
            Outcome(
                self._node.index,
                due.frame,
                status,
                due.time_s,
                journey.sent_s,
                journey.mean_snr_db + _db(journey.power_gain) if linked else None,
                journey.mean_snr_db if linked else None,
                None if journey.sinr is None else _db(journey.sinr),
                due.snr_estimate_db if journey.granted else None,
                journey.predicted_accuracy,
                journey.symbols,
                journey.channel_uses,
                journey.rounds,
                self._latency_s(due, journey.arrived_s) if delivered else None,
                journey.channel_uses / self._medium.symbol_rate_hz,
                journey.compute_j,
                journey.radio_j,
                journey.idle_j,
                due.x_m,
                due.y_m,
            )
        )


def _db(power: float) -> float:
    return 10 * math.log10(max(power, 1e-30))
