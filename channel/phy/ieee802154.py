"""IEEE 802.15.4 without beacons: listen before sending, and send again until acknowledged."""

import math

import simpy

from channel.deployment import Propagation
from channel.energy import Power
from channel.journey import Journey
from channel.media.base import EVERY_CHANNEL, Burst
from channel.phy.base import Attempt, Hail, World
from channel.phy.packet_radio import DEAFENING, PacketRadio
from shared import radios
from shared.config.schema import phys
from shared.radios import ACK_S, ACK_WAIT_S, BACKOFF_S, OQPSK_SYMBOL_S, SENSE_S, TURNAROUND_S
from shared.wire import Frame, Outfit

BIT_S = radios.OQPSK_BYTE_S / 8
# The pause after an acknowledged packet is longer if it had more than so many bytes of payload.
SHORT_BYTES, PAUSES_S = 18 - radios.MAC_HEADER_BYTES, (12 * OQPSK_SYMBOL_S, 40 * OQPSK_SYMBOL_S)
NOWHERE = complex(math.nan, math.nan)


def _intact(snr: float, noise: float, stretches: list[tuple[float, float]]) -> float:
    """The chance of no wrong bit, over stretches of so many seconds and so much interference."""
    chance = 1.0
    for seconds, interference in stretches:
        error = radios.oqpsk_bit_error_rate(snr / (noise + interference))
        chance *= (1 - error) ** (seconds / BIT_S)
    return chance


def _place(journey: Journey) -> complex:
    return NOWHERE if journey.x_m is None else complex(journey.x_m, journey.y_m or 0)


class Ieee802154(PacketRadio):
    """The receiver is on from a packet's first backoff until its acknowledgement."""

    def __init__(
        self, world: World, path: Propagation, power: Power, outfit: Outfit, spec: phys.Ieee802154
    ) -> None:
        super().__init__(world, path, power, outfit, spec)
        self._spec, self._windows, self._free_s = spec, self.medium.spec.backoff_windows, 0.0

    def send(self, journey: Journey, frame: Frame) -> Attempt:
        """A payload is delivered once its last packet has arrived, acknowledged or not."""
        parts = radios.split(len(frame.symbols), radios.MAC_ROOM_BYTES)
        if len(parts) > radios.MOST_PARTS:
            return "too_long"
        status = ""
        for left, size in enumerate(parts, 1 - len(parts)):
            status = yield from self._send_packet(journey, frame, size, not left)
            if status != "delivered":
                if journey.rounds:  # otherwise the station says so
                    self.reports.append((journey.frame, None))
                break
        return status if journey.latency_s is None else "delivered"

    def hail(self, journey: Journey, bits: int, size: int, listens: bool) -> Hail:
        """An empty packet to the node's address, once the channel is clear. It is sent once."""
        clock, medium, airtime_s = self.clock, self.medium, self._spec.airtime_s(0, 0)
        for window in self._windows:
            yield simpy.Timeout(clock, int(self.luck(journey) * window) * BACKOFF_S + SENSE_S)
            if medium.is_clear(clock.now, complex(*self.scenario.edge_position_m)):
                break
        else:
            if self._windows:
                return False
        start_s = clock.now + TURNAROUND_S
        burst = Burst(start_s, start_s + airtime_s, DEAFENING, EVERY_CHANNEL, 0, _place(journey))
        medium.occupy(burst, TURNAROUND_S)
        journey.channel_uses += round(airtime_s * self.rate_hz)
        yield simpy.Timeout(clock, burst.end_s - clock.now)
        met = self.meet(journey, start_s, burst.end_s, OQPSK_SYMBOL_S)
        chance = met and _intact(met.least_snr * self.louder, met.noise, medium.stretches(burst))
        if self.luck(journey) < (chance or 0) and listens:
            return True
        yield simpy.Timeout(clock, sum(self._windows[:1]) * BACKOFF_S + ACK_WAIT_S)
        return False

    def _send_packet(self, journey: Journey, frame: Frame, size: int, last: bool) -> Attempt:
        """Ends with "delivered" if the node hears an acknowledgement."""
        clock, medium, power = self.clock, self.medium, self.power
        place, airtime_s, status = _place(journey), self._spec.airtime_s(size, 0), ""
        for _ in range(self._spec.retries + 1):
            now_s = began_s = max(clock.now, self._free_s)
            clear, digits = True, self.toss(journey)
            for window in self._windows:
                units, digits = divmod(digits * window, 1)  # one number has bits for every wait
                now_s += units * BACKOFF_S + SENSE_S
                yield simpy.Timeout(clock, now_s - clock.now)
                if clear := medium.is_clear(now_s, place):
                    break
            journey.radio_energy_j += power.draw((now_s - began_s) * power.listen_w)
            if not clear:
                return "channel_busy"
            start_s, end_s = now_s + TURNAROUND_S, now_s + TURNAROUND_S + airtime_s
            if not (met := self.meet(journey, start_s, end_s, OQPSK_SYMBOL_S)):
                return "outage"
            burst = Burst(start_s, end_s, met.snr, 0, 0, place, self.path.link.snr_at)
            energy_j = airtime_s * power.send_w + (2 * TURNAROUND_S + ACK_S) * power.listen_w
            if hindrance := self.commit(journey, burst, 0.0, energy_j):
                return hindrance
            journey.channel_uses += round(airtime_s * self.rate_hz)
            yield simpy.Timeout(clock, end_s - clock.now)

            _, _, snr, noise = met
            chance = _intact(snr, noise, medium.stretches(burst)) * medium.survives(burst)
            if journey.rounds == 1:
                self.note_first(journey, frame, burst, met)
            if chance < 1 and (luck := self.luck(journey)) >= chance:
                alone = _intact(snr, noise, [(airtime_s, 0.0)])
                status = "collision" if luck < alone else "too_weak"
            else:
                if last and journey.latency_s is None:
                    self.hand_over(journey, frame)
                start_s = end_s + TURNAROUND_S
                ack = Burst(start_s, start_s + ACK_S, DEAFENING, EVERY_CHANNEL, 0, place)
                medium.occupy(ack, TURNAROUND_S)
                journey.channel_uses += round(ACK_S * self.rate_hz)
                yield simpy.Timeout(clock, TURNAROUND_S + ACK_S)
                chance = _intact(snr * self.louder, noise, medium.stretches(ack))
                if chance == 1 or self.luck(journey) < chance:
                    self._free_s = ack.end_s + PAUSES_S[size > SHORT_BYTES]
                    return "delivered"
                status = "unacknowledged"
            self._free_s = end_s + ACK_WAIT_S
            waited_s = ACK_WAIT_S - TURNAROUND_S - ACK_S
            journey.radio_energy_j += power.draw(waited_s * power.listen_w)
        return status
