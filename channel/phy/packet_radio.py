"""What the packet radios share. They have no beacons, and a payload arrives whole or not at all."""

import math
from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from channel.deployment import Propagation
from channel.energy import Power
from channel.journey import Journey
from channel.media.base import Burst
from channel.phy.base import Phy, Sent, World
from shared.columns import Columns
from shared.config.schema.phys import PacketPhy
from shared.signals import Floats, from_db
from shared.wire import Frame, Outfit, Segment

# A packet's fade is sampled so many times in a Doppler cycle.
CYCLE_SAMPLES, MOST_SAMPLES = 32, 256
# The power that stands for the edge's own sending, through which it hears nothing.
DEAFENING = 1e30
# The fields of a `Sent` that lie between its frame and its packet, and describe symbols.
_BLANK = Sent(0, 0, b"", 0, 0, 0j, 1.0, 0, False, b"", False)[2:-1]


class Met(NamedTuple):
    """What a packet meets on its link, over the thermal noise and in linear units."""

    mean_snr: float  # before fading
    snr: float  # over the whole packet
    least_snr: float  # in its deepest fade
    noise: float  # in its noisiest symbol


class PacketRadio(Phy):
    """A packet is judged by its worst moment, since neither radio's code can bridge a fade."""

    def __init__(
        self, world: World, path: Propagation, power: Power, outfit: Outfit, spec: PacketPhy
    ) -> None:
        super().__init__(world, path, power, outfit, spec)
        group = self.node.group
        self.louder = 10 ** ((self.scenario.edge_power_dbm - group.link.tx_power_dbm) / 10)
        self._bit_rate_hz, self._steady_snr = cache(spec.bit_rate_hz), 0.0
        if self._steady:
            self._steady_snr = from_db(path.at(np.zeros(1))[0]).item()
        snr = self._steady_snr
        self._always = Met(snr, snr, snr, 1.0) if snr and self._still else None
        self.exchange.byte_nodes.add(self.node.index)

    def measure(
        self, frames: NDArray[np.int64], mean_sinr: Floats, gain: NDArray[np.complex128]
    ) -> tuple[Floats, NDArray[np.int64]]:
        return np.ones(len(frames)), np.zeros_like(frames)

    def brief(self, journey: Journey, budget: float | None) -> tuple[int, float | None]:
        return 0, None

    @staticmethod
    def observe(batch: Columns[Sent]) -> Columns[Segment]:
        zeros = [0.0] * len(batch)
        columns = [zeros if name.startswith("gain") else batch[name] for name in Segment._fields]
        return Columns(Segment, columns)

    def meet(self, journey: Journey, start_s: float, end_s: float, symbol_s: float) -> Met | None:
        """The link over that span, or None in an outage."""
        if self._always:
            return self._always
        mean_snr = self._steady_snr or self.link_at(start_s, journey)[0]
        if math.isnan(mean_snr):
            return None
        powers, fading = [abs(journey.gain) ** 2], self.path.fading
        if fading and (end_s - journey.time_s) * (rate_hz := fading.fastest_hz * CYCLE_SAMPLES) > 1:
            steps = min(int((end_s - start_s) * rate_hz) + 1, MOST_SAMPLES)
            powers = fading.powers(start_s, end_s - start_s, steps)
        noise = self.path.interference.worst_noise_rise(start_s, end_s, symbol_s)
        return Met(mean_snr, mean_snr * sum(powers) / len(powers), mean_snr * min(powers), noise)

    def toss(self, journey: Journey) -> float:
        """A uniform random number for each packet. The first one's is there already."""
        return self.luck(journey) if journey.rounds else journey.backoff

    def note_first(self, journey: Journey, frame: Frame, burst: Burst, met: Met) -> None:
        """Record what the frame's first packet met."""
        journey.sent_s, journey.mean_snr_db = burst.start_s, 10 * math.log10(met.mean_snr)
        journey.snr_db = 10 * math.log10(met.least_snr + 1e-60)
        if burst.interference < DEAFENING**0.5:  # there is no SINR while the edge sends
            journey.sinr_db = journey.snr_db - 10 * math.log10(met.noise + burst.interference)
        payload_s = 8 * len(frame.symbols) / self._bit_rate_hz(self.mode)
        journey.symbols = round(payload_s * self.rate_hz)

    def hand_over(self, journey: Journey, frame: Frame) -> None:
        """The last packet has just arrived."""
        journey.latency_s = self.latency_s(journey, self.clock.now)
        self.exchange.deliver(PacketRadio, frame.node, frame.frame, *_BLANK, frame.symbols)
