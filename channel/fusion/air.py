"""All cameras send at once, and the edge gets the sum of their faded symbols under one noise.

`y = sum(sqrt(mean_snr) * h * w * z) + n`, where a camera's weight `w` undoes the phase of `h` as it
has read that off the edge's beacon. This assumes that the link is the same in both directions.
"""

import cmath
import math
from collections.abc import Generator
from typing import Any

import numpy as np
import simpy

from channel.fusion.scene import Meeting, View
from channel.media.base import Burst
from channel.phy.base import World
from shared.config.schema import fusion
from shared.randomness import complex_normal, mix, stream
from shared.signals import one_db

NEPERS_A_DB = math.log(10) / 20


class Air(Meeting):
    """The beacon and the slot are paid for once, and the rows of the cameras share them out."""

    def __init__(self, world: World, spec: fusion.Air) -> None:
        super().__init__(world, spec)
        self._spec, self._key = spec, 0

    def hold(self, views: list[View]) -> Generator[simpy.Event, Any, None]:
        clock, medium, first = self.clock, self.world.medium, views[0]
        ready, event = [view for view in views if view.frame], first.journey.frame
        length = ready[0].frame.ends[0] if ready[0].frame else 0
        self._key = self._key or stream(self.world.scenario.seed, first.phy.node.scene, "air")
        draws = complex_normal(mix(self._key, event), np.arange(length + 2 * self.size))
        errors = draws[length:].reshape(-1, 2).tolist()

        # One beacon serves all, so it is as long as the weakest link needs.
        beacon, rate_hz = max(view.journey.briefing_uses for view in ready), medium.symbol_rate_hz
        start_s = medium.next_start_s(clock.now, first.journey.backoff)
        burst, senders = Burst(start_s, start_s + length / rate_hz, 0.0), []
        total = np.zeros(length, complex)
        for view in ready:
            phy, journey = view.phy, view.journey
            mean_snr, gain, _ = phy.link_at(start_s, journey)
            weight = self._weight(view, beacon, start_s, *errors[phy.node.place])
            amplifier_w = (phy.power.send_w - phy.power.listen_w) * abs(weight) ** 2
            energy_j = (length * amplifier_w + (length + beacon) * phy.power.listen_w) / rate_hz
            fault = "outage" if math.isnan(mean_snr) else phy.pay(journey, burst.end_s, energy_j)
            view.status = fault or "delivered"
            if not fault and view.frame:
                total += mean_snr**0.5 * gain * weight * np.frombuffer(view.frame.symbols, "<c8")
                journey.mean_snr_db, journey.snr_db = (
                    one_db(mean_snr),
                    one_db(mean_snr * abs(gain) ** 2),
                )
                journey.sinr_db, journey.sent_s = (
                    one_db(mean_snr * abs(gain * weight) ** 2),
                    start_s,
                )
                senders.append(view)
        if not senders:
            return
        medium.occupy(burst, beacon / rate_hz)
        yield simpy.Timeout(clock, burst.end_s + beacon / rate_hz - clock.now)

        noise = first.phy.path.interference.mean_noise_rise(start_s, burst.end_s)
        for turn, view in enumerate(senders, event):
            journey, count = view.journey, len(senders)
            journey.symbols = (length + turn % count) // count
            journey.channel_uses = (length + beacon + turn % count) // count
            journey.sinr_db = (journey.sinr_db or 0.0) - one_db(noise)
            journey.latency_s = view.phy.latency_s(journey, burst.end_s)
        received = (total + noise**0.5 * draws[:length]).astype("<c8").tobytes()
        self.tell_edge(first, received, noise)

    def _weight(
        self, view: View, beacon: int, start_s: float, noise: complex, errors: complex
    ) -> complex:
        """What a camera multiplies its symbols by. `noise` and `errors` are of variance 1.

        It knows only what it read off the beacon. Its own errors turn the phase further: one as
        large as `estimate.error_db` is in size, and its carrier's drift since the beacon.
        """
        journey, node, scenario = view.journey, view.phy.node, self.world.scenario
        read_s = journey.time_s - node.estimate.age_s
        mean_snr, read, rise = view.phy.link_at(read_s, journey)
        if beacon:
            louder = 10 ** ((scenario.edge_power_dbm - node.group.link.tx_power_dbm) / 10)
            heard = beacon * louder * mean_snr / rise
            read = read + noise / heard**0.5 if heard > 0 else noise
        drift = 2 * math.pi * self._spec.offset_hz * (start_s - read_s)
        turn = (errors.real * node.estimate.error_db * NEPERS_A_DB + errors.imag * drift) * 2**0.5
        spare_db = max(0.0, (journey.snr_estimate_db or 0.0) - self._spec.level_db)
        return cmath.rect(10 ** (-spare_db / 20), turn - cmath.phase(read))
