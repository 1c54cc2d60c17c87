"""The interface of a physical layer."""

from abc import ABC, abstractmethod
from typing import NamedTuple

from channel.media.base import Medium
from shared.columns import Columns
from shared.config.schema.scenario import Node, Scenario
from shared.wire import Frame, Segment


class Plan(NamedTuple):
    """What one segment takes: channel uses with its overhead, those of its answer, and times."""

    uses: int
    answer_uses: int
    pilots: int
    send_s: float
    answer_s: float
    listen_s: float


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
    header: bytes
    asks: bool
    fade_cycles: float = 0.0
    scattered_share: float = 0.0


class Phy(ABC):
    """Each node has its own, built as `(node, scenario, medium, spec)`."""

    def __init__(self, node: Node, scenario: Scenario, medium: Medium, spec: object) -> None:
        self.node, self.scenario, self.medium = node, scenario, medium

    @abstractmethod
    def plan(self, frame: Frame, start: int, end: int, sinr: float) -> Plan:
        """For the frame's symbols from `start` to `end`, at a linear `sinr`."""

    @staticmethod
    @abstractmethod
    def observe(batch: Columns[Sent]) -> Columns[Segment]:
        """What the edge gets of each of these segments."""
