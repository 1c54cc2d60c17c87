"""What a packet radio charges a node for a payload, as far as the node can know beforehand."""

from functools import lru_cache
from itertools import repeat
from typing import NamedTuple

from shared import radios
from shared.config.schema.network import MediumSpec
from shared.config.schema.node import Node
from shared.config.schema.phys import PacketPhy


class Bill(NamedTuple):
    """If every packet gets through at once. Silence has no packets, and costs only computing."""

    packets: int
    airtime_s: float  # with the edge's answers
    energy_j: float


class Tariff:
    """`bill(size, mode, extra_macs)` prices a payload of `size` bytes, and `bills` a menu."""

    def __init__(self, node: Node, medium: MediumSpec) -> None:
        assert isinstance(node.phy, PacketPhy)
        self.phy, self.medium, self._node = node.phy, medium, node
        self.bill = lru_cache(maxsize=4096)(self._bill)
        self.bills = lru_cache(maxsize=4096)(self._bills)

    def _bills(self, sizes: tuple[int, ...], mode: int, extra_macs: tuple[int, ...]) -> list[Bill]:
        return list(map(self.bill, sizes, repeat(mode), extra_macs))

    def _bill(self, size: int, mode: int, extra_macs: int) -> Bill:
        phy, hardware, (send_w, listen_w) = self.phy, self._node.group.hardware, self._node.radio_w
        parts = radios.split(size, phy.room_bytes(mode))
        sending_s = sum(phy.airtime_s(part, mode) for part in parts)
        answers_s, listening_s = (len(parts) * t for t in phy.aftermath_s(mode, self.medium))
        energy_j = sending_s * send_w + (listening_s + hardware.wake_s * bool(parts)) * listen_w
        computing_j = extra_macs / hardware.macs_per_s * hardware.compute_w
        return Bill(len(parts), sending_s + answers_s, energy_j + computing_j)
