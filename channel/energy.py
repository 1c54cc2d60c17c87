"""What a node's work costs, and the battery that pays for it."""

import math

from shared.config.schema.node import Node
from shared.errors import InputError


class Power:
    """Costs are in joules. `macs` is the scheme's count of operations for one frame."""

    def __init__(self, node: Node, macs: int, end_s: float = math.inf) -> None:
        hardware, key = node.group.hardware, "triggers.per_day" if node.group.triggers else "fps"
        self.compute_s = macs / hardware.macs_per_s
        if self.compute_s * node.group.mean_fps > 1:
            raise InputError(
                f"nodes.{node.group.name}.{key}: a frame takes {macs:,} operations, so "
                f"'{hardware.kind}' hardware manages {1 / self.compute_s:.3g} a second. "
                f"Lower {key}, or raise hardware.macs_per_s."
            )
        self.compute_j = hardware.capture_j + self.compute_s * hardware.compute_w
        self.mac_s, self.mac_j = 1 / hardware.macs_per_s, hardware.compute_w / hardware.macs_per_s
        self.send_w, self.listen_w = node.radio_w
        self.wake_j = hardware.wake_s * self.listen_w
        self.beacon_j = hardware.beacon_s * self.listen_w
        self.flat = False
        self._idle_w, self._idle_since_s = node.group.idle_w, node.group.join_s
        self._charge_j, self._end_s = node.group.charge_j, end_s

    def draw(self, energy_j: float) -> float:
        """Take energy from the battery, and return what it had to give."""
        if energy_j > self._charge_j:
            energy_j, self.flat = self._charge_j, True
        self._charge_j -= energy_j
        return energy_j

    def idle_until(self, time_s: float) -> float:
        """Pay for the time since the last call, up to the node's end."""
        elapsed_s = (time_s if time_s < self._end_s else self._end_s) - self._idle_since_s
        if elapsed_s <= 0:
            return 0.0
        self._idle_since_s += elapsed_s
        return self.draw(self._idle_w * elapsed_s)
