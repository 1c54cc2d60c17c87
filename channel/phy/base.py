"""The interface of a physical layer, and the steps that every one needs."""

import math
from abc import ABC, abstractmethod
from collections.abc import Generator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import simpy
from numpy.typing import NDArray

from channel.deployment import Propagation
from channel.energy import Power
from channel.journey import Journey
from channel.media.base import Burst, Medium
from shared.columns import Columns
from shared.config.schema.scenario import Scenario
from shared.randomness import mix, stream
from shared.signals import Floats
from shared.wire import Frame, Outfit, Segment

# A SimPy process that ends with a frame's status.
Attempt = Generator[simpy.Event, Any, str]
Hail = Generator[simpy.Event, Any, bool]


class Sent(NamedTuple):
    """A segment as it left the sensor, with the gain and noise that it meets."""

    node: int
    frame: int
    symbols: bytes
    offset: int  # of the first symbol, within its frame
    noise_key: int  # the node's
    gain: complex
    noise_variance: float
    pilots: int
    knows_gain: bool  # whether the edge is simply given it
    header: bytes
    asks: bool
    fade_cycles: float = 0.0
    scattered_share: float = 0.0
    delimited: bool = True
    steady: bool = False
    packet: bytes = b""


@dataclass(frozen=True)
class World:
    """What all nodes share. `exchange` is a `channel.exchange.Exchange`."""

    scenario: Scenario
    clock: simpy.Environment
    medium: Medium
    exchange: Any


class Phy(ABC):
    """A node's radio, built as `(world, path, power, outfit, spec)`.

    It puts a frame and all its control signals on the air, and charges the frame's `Journey`.
    """

    overflow = "queue_full"  # the status of a frame that finds the queue full
    mode = 0  # a setting that it adapts, and that goes to the sensor with each grant

    def __init__(
        self, world: World, path: Propagation, power: Power, outfit: Outfit, spec: object
    ) -> None:
        self.clock, self.medium, self.exchange = world.clock, world.medium, world.exchange
        self.scenario, self.path, self.power, self.outfit = world.scenario, path, power, outfit
        self.node, self._fail_s = path.node, path.node.end_s(math.inf)
        self.rate_hz = self.node.phy.noise_bandwidth_hz or self.medium.symbol_rate_hz  # of uses
        group = self.node.group
        self._steady = group.link.is_steady(group.mobility, group.join_s)
        self._still = self._steady and not (path.fading or path.interference.present)
        self._luck_key = stream(world.scenario.seed, path.node.name, "rounds")
        # What the node has learnt of its earlier frames: the SINR in dB, or None for a loss.
        self.reports: list[tuple[int, float | None]] = []

    @abstractmethod
    def measure(
        self, frames: NDArray[np.int64], mean_sinr: Floats, gain: NDArray[np.complex128]
    ) -> tuple[Floats, NDArray[np.int64]]:
        """The linear SINR that the node would read before each frame, and the uses taken."""

    @abstractmethod
    def brief(self, journey: Journey, budget: float | None) -> tuple[int, float | None]:
        """Before a grant: the readings in `snr_estimate_db` that are new to the node, or 0.

        Also gives the budget as the node has heard it.
        """

    @abstractmethod
    def send(self, journey: Journey, frame: Frame) -> Attempt:
        """Get the medium and send, with `exchange.deliver` for each segment that arrives."""

    def send_piece(self, journey: Journey, frame: Frame, piece: int) -> Attempt:
        """Send one segment of a frame, as a poll asks. A frame of bytes is one piece."""
        return self.send(journey, frame)

    @abstractmethod
    def hail(self, journey: Journey, bits: int, size: int, listens: bool) -> Hail:
        """The edge asks for a piece of `size` symbols. Ends with whether the node has heard.

        If not, it also waits out the time that it had kept for the piece.
        """

    @staticmethod
    @abstractmethod
    def observe(batch: Columns[Sent]) -> Columns[Segment]:
        """What the edge gets of each of these segments."""

    def luck(self, journey: Journey) -> float:
        """The frame's next uniform random number."""
        journey.draws += 1
        return mix(self._luck_key, journey.frame << 20 | journey.draws) / 2**64

    def link_at(self, time_s: float, journey: Journey) -> tuple[float, complex, float]:
        """The linear mean SNR (NaN in an outage), the fading gain, and the noise's rise."""
        if (self._still or abs(time_s - journey.time_s) < 1e-7) and journey.mean_snr_db is not None:
            return 10 ** (journey.mean_snr_db / 10), journey.gain, journey.noise_rise
        mean_snr_db, gain, rise = self.path.at(np.array([time_s]))
        return 10 ** (mean_snr_db.item() / 10), gain.item(), rise.item()

    def latency_s(self, journey: Journey, arrived_s: float) -> float:
        """From capture to the edge's answer."""
        return journey.encoding_s + arrived_s - journey.time_s + self.medium.spec.edge_delay_s

    def commit(self, journey: Journey, burst: Burst, hold_s: float, energy_j: float) -> str | None:
        """Pay for a burst, and book it with `hold_s` after it. Or say why it cannot go."""
        if not (hindrance := self.pay(journey, burst.end_s, energy_j)):
            self.medium.occupy(burst, hold_s)
        return hindrance

    def pay(self, journey: Journey, end_s: float, energy_j: float) -> str | None:
        """Pay for a burst that ends then. Or say why it cannot go."""
        deadline_s = self.medium.spec.deadline_s
        if deadline_s and self.latency_s(journey, end_s) > deadline_s:
            return "deadline"
        if end_s > self._fail_s:
            return "failed"
        journey.radio_energy_j += self.power.draw(energy_j)
        if self.power.flat:
            return "battery"
        journey.rounds += 1
        return None
