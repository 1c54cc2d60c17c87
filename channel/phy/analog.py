"""Complex symbols on the air as they are, with every control signal paid for and fallible."""

import math
from collections.abc import Generator
from typing import Any

import numpy as np
import simpy
from numpy.typing import NDArray

from channel.deployment import Propagation
from channel.energy import Power
from channel.journey import Journey
from channel.media.base import Burst
from channel.phy import packets
from channel.phy.air import observe
from channel.phy.base import Attempt, Hail, Phy, World
from channel.phy.downlink import Downlink
from shared import control
from shared.randomness import mix, stream
from shared.signals import Floats, one_db
from shared.wire import SYMBOL_BYTES, Frame, Outfit

# A node that needs only its mean SINR gets a beacon before each of its first frames. After that,
# the edge reads it off the node's own frames, and reports it now and then: on a steady link,
# whenever a third of all its readings are new.
FIRST_BEACONS = 8
BUDGET_BITS, MEAN_BITS, SNR_REPORT_BITS = 8, 8, 6
# The edge tells a node its budget again once that has moved outside these ratios.
BUDGET_SLACK = (0.92, 1.2)


class Analog(Phy):
    """A frame is a beacon, a header, pilots and payload in rounds, and a report, as needed."""

    observe = staticmethod(observe)

    def __init__(
        self, world: World, path: Propagation, power: Power, outfit: Outfit, spec: object
    ) -> None:
        super().__init__(world, path, power, outfit, spec)
        self._downlink, self._rate_hz = (
            Downlink(self.node, self.scenario),
            self.medium.symbol_rate_hz,
        )
        self._noise_key = stream(self.scenario.seed, self.node.name, "noise")
        self._perfect, self._share = self.node.estimate.is_exact, self.node.scattered_share
        self._steady_sinr = outfit.is_steady and not self.medium.collides
        # The edge's readings that it has not told yet, and the channel uses that it has for that.
        self._measured, self._sinr_sum, self._credit, self._last_length = 0, 0.0, -1.0, 1
        self._budget_sent: float | None = None
        self._budget_heard: float | None = None
        # The plan of lengths that the edge has, and the one that the node believes it has.
        self._edges_plan: int | None = -1
        self._acknowledged_plan = -1

    def measure(
        self, frames: NDArray[np.int64], mean_sinr: Floats, gain: NDArray[np.complex128]
    ) -> tuple[Floats, NDArray[np.int64]]:
        if self._perfect:
            return mean_sinr * np.abs(gain) ** 2, np.zeros_like(frames)
        return self._downlink.beacon(frames, mean_sinr, gain)

    def brief(self, journey: Journey, budget: float | None) -> tuple[int, float | None]:
        share, readings = self.outfit.beacon_share, 1
        if share is not None and (not share or journey.frame >= FIRST_BEACONS):
            journey.briefing_uses = 0
            due = self._measured > journey.frame / 3 if self.outfit.is_steady else self._credit > 0
            readings = self._report_mean(journey) if due and self._measured else 0
        sent, (low, high) = self._budget_sent, BUDGET_SLACK
        if budget != sent and not (budget and sent and low < budget / sent < high):
            symbols, heard = self._word(journey, BUDGET_BITS, journey.time_s, budget or sent or 1)
            journey.briefing_uses += symbols
            self._budget_sent, self._budget_heard = budget, budget if heard else self._budget_heard
        return readings, self._budget_heard

    def _report_mean(self, journey: Journey) -> int:
        """The edge tells the mean SINR of the frames since it last did. Returns their number."""
        frames, total, self._measured, self._sinr_sum = self._measured, self._sinr_sum, 0, 0.0
        serves = self._last_length
        journey.briefing_uses, heard = self._word(journey, MEAN_BITS, journey.time_s, serves)
        self._credit -= journey.briefing_uses
        journey.snr_estimate_db = round(4 * one_db(min(max(total / frames, 1e-3), 2e3))) / 4
        return frames * heard

    def send(self, journey: Journey, frame: Frame) -> Attempt:
        """A frame counts as delivered once a segment has arrived. The edge uses what it has."""
        announces = frame.plan is not None and frame.plan != self._acknowledged_plan
        status = yield from self._send_segment(journey, frame, 0, announces)
        if not journey.rounds:
            return status
        goes_on = ("delivered", "header_lost") if frame.repeats else ("delivered",)
        hear = self._miss_acknowledgement if frame.repeats else self._hear_more
        for turn in range(1, len(frame.ends)) if status in goes_on else ():
            if not (yield from hear(journey, frame)):
                break
            if (yield from self._send_segment(journey, frame, turn, False)) not in goes_on:
                break
        arrived = journey.opened
        status = "delivered" if arrived else status
        unsure = frame.header_bits and not (frame.repeats and journey.settled)
        if announces or unsure or self.outfit.reports == "snr" or not arrived:
            yield from self._learn_fate(journey, frame, arrived, announces)
        if self.outfit.beacon_share and journey.sinr_db is not None:
            # The power of `n` symbols, less the noise's, is the SINR to within this error.
            sinr, self._last_length = 10 ** (journey.sinr_db / 10), frame.ends[0]
            error = journey.report_error * math.sqrt((1 + 2 * sinr) / self._last_length)
            self._measured, self._sinr_sum = self._measured + 1, self._sinr_sum + sinr + error
            self._credit += self.outfit.beacon_share * journey.channel_uses
        return status

    def send_piece(self, journey: Journey, frame: Frame, piece: int) -> Attempt:
        so_far = frame._replace(ends=frame.ends[: piece + 1])
        return self._send_segment(journey, so_far, piece, False)

    def hail(self, journey: Journey, bits: int, size: int, listens: bool) -> Hail:
        now_s = self.clock.now
        symbols, heard = self._word(journey, bits + self.medium.slot_bits, now_s, size)
        # The edge does not know of an outage, and no word is shorter than two symbols.
        uses = max(symbols, 2) + (0 if heard and listens else size)
        self.medium.reserve(now_s, uses / self._rate_hz)
        journey.channel_uses += uses
        yield simpy.Timeout(self.clock, uses / self._rate_hz)
        return heard and listens

    def _learn_fate(
        self, journey: Journey, frame: Frame, arrived: bool, announced: bool
    ) -> Generator[simpy.Event, Any, None]:
        """The node learns of a loss only from a word of the edge's, or a grant that never came."""
        wanted = self.outfit.reports
        if wanted == "snr":
            arrived = yield from self._hear_snr(journey, arrived)
        elif not self._asks_for_slot(frame, announced):
            # Unasked, the edge speaks up when it meets a frame whose plan it lacks.
            lacking = frame.plan is not None and frame.plan != self._edges_plan
            if not (announced or lacking or wanted == "losses"):
                return
            arrived = arrived == (yield from self._hear(journey, 1))
        if frame.plan is not None and (announced or frame.plan != self._edges_plan):
            self._acknowledged_plan = frame.plan if arrived else -1
        if not arrived and wanted != "none":
            self.reports.append((journey.frame, None))

    def _asks_for_slot(self, frame: Frame, announces: bool) -> bool:
        own = frame.header_bits > 0 and self.outfit.asks_for_slots
        return self.medium.slot_bits > 0 and (announces or own)

    def _send_segment(self, journey: Journey, frame: Frame, turn: int, announces: bool) -> Attempt:
        medium, power, rate_hz, now_s = self.medium, self.power, self._rate_hz, self.clock.now
        start_s = medium.next_start_s(now_s, self.luck(journey) if turn else journey.backoff)
        mean_snr, gain, _ = self.link_at(start_s, journey)
        if math.isnan(mean_snr):
            return "outage"
        start, end = frame.ends[turn - 1] if turn else 0, frame.ends[turn]
        pilots, snr = frame.pilots[turn] if frame.pilots else 0, mean_snr * abs(gain) ** 2
        # Where frames collide, every round must say whose it is.
        bits, header = frame.header_bits, frame.header_symbols
        if announces:
            bits, header = frame.announcement_bits, frame.announcement_symbols
        elif turn and not medium.collides and (journey.opened or not frame.repeats):
            bits = header = 0
        sent_uses = header + pilots + end - start
        grant_uses, granted = 0, True
        if not turn and medium.slot_bits and self._asks_for_slot(frame, announces):
            grant_uses, granted = self._word(journey, medium.slot_bits, start_s, end)
        # An edge that is not told the length listens for as long as the frame could be.
        unsent = frame.window - (end - start) if frame.window else 0
        heard_uses = grant_uses + (0 if turn else journey.briefing_uses)
        burst = Burst(start_s, start_s + (sent_uses + grant_uses + unsent) / rate_hz, snr)
        hold_s = (heard_uses - grant_uses) / rate_hz
        energy_j = (sent_uses * power.send_w + heard_uses * power.listen_w) / rate_hz
        if hindrance := self.commit(journey, burst, hold_s, energy_j):
            return hindrance
        journey.symbols = end
        journey.channel_uses += sent_uses + heard_uses
        yield simpy.Timeout(self.clock, burst.end_s + hold_s - now_s)

        noise = self.path.interference.mean_noise_rise(start_s, burst.end_s) + burst.interference
        if not turn:
            journey.sent_s, journey.sinr_db = start_s, one_db(snr / noise)
            journey.mean_snr_db, journey.snr_db = one_db(mean_snr), one_db(snr)
        if not medium.survives(burst):
            return "collision"
        packet = None if journey.settled else frame.packet  # that the edge still wants
        if packet:  # it keeps an attempt even if it cannot read the header yet
            journey.attempts += (
                packets.Attempt(start, end - start, gain, noise / mean_snr, pilots),
            )
        if bits:
            error = control.error_rate(bits, header, snr / noise / medium.spec.control_gap)
            if self.luck(journey) < error or not granted:
                return "header_lost"
        if announces:
            self._edges_plan = frame.plan
        elif frame.plan not in (None, self._edges_plan):
            return "header_lost"
        if not journey.settled:
            journey.latency_s = self.latency_s(journey, burst.end_s)
        asks, fading = end < frame.ends[-1], self.path.fading
        cycles = fading.cycles(np.array(start_s)).item() if fading and (turn or asks) else 0.0
        symbols = frame.symbols[start * SYMBOL_BYTES : end * SYMBOL_BYTES]
        content, journey.opened = b"", True
        if packet and packets.decodes(packet, journey.attempts, mix(self._noise_key, frame.frame)):
            content = packet.content
        # Noise is drawn by its place in the frame, of which each attempt has a whole window.
        offset = turn * frame.window or start
        self.exchange.deliver(
            Analog, frame.node, frame.frame, symbols + bytes(unsent * SYMBOL_BYTES), offset,
            self._noise_key, gain, noise / mean_snr, pilots, self._perfect, frame.header, asks,
            cycles, self._share, not frame.window, self._steady_sinr, content,
        )  # fmt: skip
        return "delivered"

    def _word(self, journey: Journey, bits: int, at_s: float, serves: float) -> tuple[int, bool]:
        """The symbols of the edge's word for a frame of `serves`, and if it is heard rightly."""
        mean_snr, gain, rise = self.link_at(at_s, journey)
        if not bits or math.isnan(mean_snr):
            return 0, not bits
        symbols = self._downlink.symbols(bits, mean_snr / rise, serves)
        error = self._downlink.error_rate(bits, symbols, mean_snr * abs(gain) ** 2 / rise)
        return symbols, self.luck(journey) >= error

    def _hear(self, journey: Journey, bits: int) -> Generator[simpy.Event, Any, bool]:
        """Wait and listen for a word from the edge. Ends with whether it was heard rightly."""
        delay_s = self.scenario.feedback.delay_s
        symbols, right = self._word(journey, bits, self.clock.now + delay_s, journey.symbols)
        word_s = symbols / self._rate_hz
        self.medium.reserve(self.clock.now, word_s)
        journey.channel_uses += symbols
        journey.radio_energy_j += self.power.draw((delay_s + word_s) * self.power.listen_w)
        yield simpy.Timeout(self.clock, delay_s + word_s)
        return right

    def _hear_more(self, journey: Journey, frame: Frame) -> Generator[simpy.Event, Any, bool]:
        """Whether the node sends another round. A misheard answer is taken for its opposite."""
        feedback = self.scenario.feedback
        right = yield from self._hear(journey, feedback.bits + self.medium.slot_bits)
        answer = self.clock.event()
        self.exchange.answers.need(frame[:2], answer.succeed)
        journey.settled = not (yield answer)
        return journey.settled != right or self.luck(journey) < feedback.loss

    def _miss_acknowledgement(
        self, journey: Journey, frame: Frame
    ) -> Generator[simpy.Event, Any, bool]:
        """Whether the node makes another attempt. A fade can hide "done", but seldom fakes it."""
        feedback, downlink, power = self.scenario.feedback, self._downlink, self.power
        delay_s = frame.wait_s + feedback.delay_s
        mean_snr, gain, rise = self.link_at(self.clock.now + delay_s, journey)
        symbols = 0 if math.isnan(mean_snr) else downlink.acknowledgement(mean_snr / rise)
        word_s = symbols / self._rate_hz
        journey.channel_uses += symbols
        # The radio listens through the wait, unless to sleep and wake again is cheaper.
        waiting_j = min(frame.wait_s * power.listen_w, power.wake_j)
        listening_j = (feedback.delay_s + word_s) * power.listen_w
        journey.radio_energy_j += power.draw(waiting_j + listening_j)
        yield simpy.Timeout(self.clock, delay_s + word_s)
        if journey.opened:
            answer = self.clock.event()
            self.exchange.answers.need(frame[:2], answer.succeed)
            journey.settled = not (yield answer)
        sent = journey.settled and symbols and self.luck(journey) >= feedback.loss
        energy = symbols * mean_snr * abs(gain) ** 2 / rise if sent else 0.0
        return not downlink.is_acknowledged(energy, (self.luck(journey), self.luck(journey)))

    def _hear_snr(self, journey: Journey, arrived: bool) -> Generator[simpy.Event, Any, bool]:
        """A report has the SINR to a whole dB, or says "lost". A misheard one is any other."""
        error_db = journey.report_error * self.node.estimate.error_db
        level = min(max(round((journey.sinr_db or 0) + error_db), -31), 31) if arrived else -32
        if not (yield from self._hear(journey, SNR_REPORT_BITS)):
            level = int(self.luck(journey) * 2**SNR_REPORT_BITS) - 32
        if level > -32:
            self.reports.append((journey.frame, level))
        return level > -32
