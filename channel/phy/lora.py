"""LoRaWAN class A: pure ALOHA within a duty cycle, at a spreading factor that the gateway sets."""

from collections import deque
from collections.abc import Generator
from functools import cache
from typing import Any

import simpy

from channel.deployment import Propagation
from channel.energy import Power
from channel.journey import Journey
from channel.media.base import EVERY_CHANNEL, Burst
from channel.phy.base import Attempt, Hail, World
from channel.phy.packet_radio import DEAFENING, PacketRadio
from shared import radios
from shared.config.schema import phys
from shared.wire import Frame, Outfit

LEAST_SNR = {factor: 10 ** (snr_db / 10) for factor, snr_db in radios.LORA_LEAST_SNR_DB.items()}
# Adaptive data rate (ADR). The gateway goes by the best of so many packets, and slows a node down
# only once its margin is short by this ratio.
HISTORY_PACKETS, SLACK = 20, 2.0
# After so many packets with no downlink a node asks for one, and after each so many more it slows.
ASK_AFTER, SLOW_AFTER = 64, 32
COMMAND_BYTES, REPLY_BYTES, GATEWAY_DUTY_CYCLE = 5, 2, 0.1


class Lora(PacketRadio):
    """`mode` is the spreading factor. No packet is acknowledged, so a node never knows its fate."""

    overflow = "duty_cycle"

    def __init__(
        self, world: World, path: Propagation, power: Power, outfit: Outfit, spec: phys.Lora
    ) -> None:
        super().__init__(world, path, power, outfit, spec)
        self._spec, self.mode, self._free_s = spec, spec.first_mode, 0.0
        self._adapts, self._margin = spec.spreading_factor == "adr", 10 ** (spec.adr_margin_db / 10)
        # Queues drain after the run's end, which must not add to the airtime that the run allows.
        self._allowed_s = spec.duty_cycle * (self.scenario.duration_s - self.node.group.join_s)
        self._heard: deque[float] = deque(maxlen=HISTORY_PACKETS)  # SINRs, kept by the gateway
        self._unanswered = self._reply_bytes = 0
        self._airtime_s = cache(spec.airtime_s)
        self._windows_s = {f: spec.aftermath_s(f, self.medium.spec)[1] for f in LEAST_SNR}

    def send(self, journey: Journey, frame: Frame) -> Attempt:
        factor, size = self.mode, len(frame.symbols) + self._reply_bytes
        parts = radios.split(size, self._spec.room_bytes(factor))
        if len(parts) > radios.MOST_PARTS:
            return "too_long"
        airtimes_s = [self._airtime_s(part, factor) for part in parts]
        if sum(airtimes_s) > self._allowed_s:
            return "duty_cycle"
        status = fate = "delivered"
        for count, airtime_s in enumerate(airtimes_s, 1):
            fate = yield from self._send_packet(journey, frame, airtime_s)
            if journey.rounds < count:
                return fate
            status = fate if status == "delivered" else status
            if count < len(parts):
                self._listen(journey, self._windows_s[factor])
        if status == "delivered":
            self.hand_over(journey, frame)
        # The factor changes only between payloads.
        wanted, answer_s = self._wanted() if self._adapts and fate == "delivered" else None, 0.0
        if wanted and (wanted != factor or self._unanswered > ASK_AFTER):
            answer_s = yield from self._command(journey, wanted)
        self._listen(journey, answer_s or self._windows_s[factor])
        if self._adapts and self._unanswered >= ASK_AFTER + SLOW_AFTER:
            self.mode, self._unanswered = min(factor + 1, max(LEAST_SNR)), ASK_AFTER
            self._heard.clear()  # the gateway sees the change, and starts afresh
        return status

    def _send_packet(self, journey: Journey, frame: Frame, airtime_s: float) -> Attempt:
        spec, clock, factor = self._spec, self.clock, self.mode
        if (wait_s := self._free_s - clock.now) > 0:  # and a little more, to fall out of step
            yield simpy.Timeout(clock, wait_s + 2 * airtime_s * self.luck(journey))
        start_s, end_s = clock.now, clock.now + airtime_s
        if not (met := self.meet(journey, start_s, end_s, 2**factor / self.rate_hz)):
            return "outage"
        burst = Burst(start_s, end_s, met.snr, int(self.toss(journey) * spec.channels), factor)
        if hindrance := self.commit(journey, burst, 0.0, airtime_s * self.power.send_w):
            return hindrance
        self._spend(journey, airtime_s)
        self._unanswered, self._reply_bytes = self._unanswered + 1, 0
        windows_end_s = end_s + radios.WINDOW_DELAYS_S[-1] + radios.SECOND_WINDOW_S
        self._free_s = max(start_s + airtime_s / spec.duty_cycle, windows_end_s)
        yield simpy.Timeout(clock, airtime_s)

        if journey.rounds == 1:
            self.note_first(journey, frame, burst, met)
        noise = met.noise + burst.interference
        if self.medium.survives(burst) and met.least_snr / noise >= LEAST_SNR[factor]:
            self._heard.append(met.snr / noise)
            return "delivered"
        return "too_weak" if met.least_snr / met.noise < LEAST_SNR[factor] else "collision"

    def hail(self, journey: Journey, bits: int, size: int, listens: bool) -> Hail:
        """An empty packet to a node that listens, as in class C. The gateway has a duty cycle."""
        airtime_s = self._spec.airtime_s(0, self.mode, uplink=False)
        while not self.medium.claim_edge(self.clock.now, airtime_s / GATEWAY_DUTY_CYCLE):
            yield simpy.Timeout(self.clock, airtime_s)
        journey.channel_uses += round(airtime_s * self.rate_hz)
        if (yield from self._hear_gateway(journey, self.clock.now, airtime_s)) and listens:
            return True
        yield simpy.Timeout(self.clock, airtime_s)
        return False

    def _hear_gateway(self, journey: Journey, start_s: float, airtime_s: float) -> Hail:
        burst = Burst(start_s, start_s + airtime_s, DEAFENING, EVERY_CHANNEL)
        self.medium.occupy(burst, 0.0)
        yield simpy.Timeout(self.clock, burst.end_s - self.clock.now)
        self.medium.survives(burst)
        met = self.meet(journey, start_s, burst.end_s, 2**self.mode / self.rate_hz)
        return met is not None and met.least_snr * self.louder / met.noise >= LEAST_SNR[self.mode]

    def _listen(self, journey: Journey, seconds: float) -> None:
        journey.radio_energy_j += self.power.draw(seconds * self.power.listen_w)

    def _spend(self, journey: Journey, airtime_s: float) -> None:
        journey.channel_uses += round(airtime_s * self.rate_hz)
        self._allowed_s -= airtime_s

    def _wanted(self) -> int:
        """The fastest spreading factor that leaves the margin, as the gateway sees it."""
        spare = max(self._heard) / self._margin
        wanted = next((f for f, least in LEAST_SNR.items() if spare >= least), max(LEAST_SNR))
        return self.mode if wanted > self.mode and spare * SLACK > LEAST_SNR[self.mode] else wanted

    def _command(self, journey: Journey, wanted: int) -> Generator[simpy.Event, Any, float]:
        """The gateway answers in the first window. Ends with the time listened, or 0 if unheard."""
        factor, clock = self.mode, self.clock
        airtime_s = self._spec.airtime_s(COMMAND_BYTES * (wanted != factor), factor, uplink=False)
        start_s = clock.now + radios.WINDOW_DELAYS_S[0]
        if not self.medium.claim_edge(start_s, airtime_s / GATEWAY_DUTY_CYCLE):
            return 0.0
        self._spend(journey, airtime_s)
        self._free_s = max(self._free_s, start_s + airtime_s)
        if not (yield from self._hear_gateway(journey, start_s, airtime_s)):
            return 0.0
        self.mode, self._unanswered = wanted, 0
        self._reply_bytes = REPLY_BYTES * (wanted != factor)
        return airtime_s
