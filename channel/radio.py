"""A node's radio: it gets the medium, sends a frame round by round, and pays for that."""

import math
from collections.abc import Generator
from typing import Any

import numpy as np
import simpy

from channel.deployment import Propagation
from channel.energy import Power
from channel.exchange import Exchange
from channel.journey import Journey
from channel.media.base import Burst
from channel.phy.base import Phy, Plan
from shared.randomness import mix, stream
from shared.wire import SYMBOL_BYTES, Frame

# A SimPy process that ends with a frame's status.
Attempt = Generator[simpy.Event, Any, str]


class Radio:
    """`phy` says what a segment takes, and its medium when it may go."""

    def __init__(
        self,
        clock: simpy.Environment,
        exchange: Exchange,
        phy: Phy,
        path: Propagation,
        power: Power,
    ) -> None:
        self._clock, self._exchange, self._path, self._power = clock, exchange, path, power
        self._phy, self._medium, self._feedback = phy, phy.medium, phy.scenario.feedback
        self._fail_s, self._share = path.node.end_s(math.inf), path.node.scattered_share
        self._noise_key, self._round_key = (
            stream(phy.scenario.seed, path.node.name, use) for use in ("noise", "rounds")
        )

    def send(self, journey: Journey, frame: Frame) -> Attempt:
        """A frame counts as delivered once a segment has arrived. The edge uses what it has."""
        start, backoff = 0, journey.backoff
        for end in frame.ends:
            status = yield from self._send_segment(journey, frame, start, end, backoff)
            if status != "delivered":
                return "delivered" if start else status
            if end == frame.ends[-1]:
                break
            yield self._clock.timeout(self._feedback.delay_s)
            answer = self._clock.event()
            self._exchange.answers.need(frame[:2], answer.succeed)
            journey.settled = not (yield answer)
            luck, backoff = (
                mix(mix(self._round_key, frame.frame), 2 * end + i) / 2**64 for i in (0, 1)
            )
            # A node that hears no answer sends more, so a loss costs symbols and not accuracy.
            if journey.settled and luck >= self._feedback.loss:
                break
            start = end
        return "delivered"

    def _send_segment(
        self, journey: Journey, frame: Frame, start: int, end: int, backoff: float
    ) -> Attempt:
        clock, medium, asks = self._clock, self._medium, end < frame.ends[-1]
        start_s = medium.next_start_s(clock.now, backoff)
        mean_snr_db, gain, rise = self._link_at(start_s, journey)
        if math.isnan(mean_snr_db):
            return "outage"
        mean_snr = 10 ** (mean_snr_db / 10)
        snr = mean_snr * abs(gain) ** 2
        plan = self._phy.plan(frame, start, end, snr / rise)
        burst = Burst(start_s, start_s + plan.send_s, snr)
        latency_s = journey.encoding_s + burst.end_s - journey.time_s + medium.spec.edge_delay_s
        if hindrance := self._commit(journey, plan, burst, latency_s):
            return hindrance
        journey.symbols = end
        yield simpy.Timeout(clock, burst.end_s - clock.now)

        rise = self._path.interference.mean_noise_rise(start_s, burst.end_s)
        noise = rise + burst.interference
        if not start:
            journey.sent_s, journey.mean_snr_db, journey.snr_db = start_s, mean_snr_db, _db(snr)
            journey.sinr_db, journey.felt_db = _db(snr / noise), _db(snr / rise)
        if not medium.survives(burst):
            return "collision"
        if not journey.settled:
            journey.latency_s = latency_s
        fading = self._path.fading
        cycles = fading.cycles(np.array(start_s)).item() if fading and (start or asks) else 0.0
        self._exchange.deliver(
            type(self._phy), frame.node, frame.frame,
            frame.symbols[start * SYMBOL_BYTES : end * SYMBOL_BYTES], start, self._noise_key,
            gain, noise / mean_snr, plan.pilots if fading else 0, frame.header, asks, cycles,
            self._share,
        )  # fmt: skip
        if asks:
            yield clock.timeout(plan.answer_s)
        return "delivered"

    def _commit(self, journey: Journey, plan: Plan, burst: Burst, latency_s: float) -> str | None:
        """Pay for a burst and book it, or say why it cannot go."""
        medium, power = self._medium, self._power
        if medium.spec.deadline_s and latency_s > medium.spec.deadline_s:
            return "deadline"
        if burst.end_s > self._fail_s:
            return "failed"
        energy_j = plan.send_s * power.send_w + plan.listen_s * power.listen_w
        journey.radio_energy_j += power.draw(energy_j)
        if power.flat:
            return "battery"
        medium.occupy(burst, plan.answer_s)
        journey.rounds += 1
        journey.channel_uses += plan.uses + plan.answer_uses
        journey.airtime_s += plan.send_s + plan.answer_s
        return None

    def _link_at(self, time_s: float, journey: Journey) -> tuple[float, complex, float]:
        if abs(time_s - journey.time_s) < 1e-7 and journey.mean_snr_db is not None:
            return journey.mean_snr_db, journey.gain, journey.noise_rise
        mean_snr_db, gain, rise = self._path.at(np.array([time_s]))
        return mean_snr_db.item(), gain.item(), rise.item()


def _db(power: float) -> float:
    return 10 * math.log10(power + 1e-60)
