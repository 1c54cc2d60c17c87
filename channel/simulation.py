"""The channel's role, without sockets: it owns the clock, and is driven through its `exchange`."""

import math
from collections.abc import Mapping

import simpy

from channel.exchange import Exchange
from channel.medium import build_medium, length_budgets
from channel.propagation.deployment import Deployment
from channel.station import Station, World

# Stop this often to hand out grants, so that sensors work while the clock runs.
GRANTS_PER_TURN = 64


class Simulation:
    def __init__(self, deployment: Deployment, macs: Mapping[int, int]) -> None:
        """`macs` gives each node's operations for one frame, as its sensor reports them."""
        scenario, paths = deployment.scenario, deployment.paths
        self.exchange, self.clock = Exchange(), simpy.Environment()
        medium = build_medium(scenario)
        world = World(
            scenario, self.clock, medium, self.exchange, max(4, min(16, 1024 // len(paths)))
        )
        for path, budget in zip(paths, length_budgets(deployment, medium), strict=True):
            self.clock.process(Station(world, path, macs[path.node.index], budget).camera())

    @property
    def finished(self) -> bool:
        return self.clock.peek() == math.inf

    def advance(self, until_s: float = math.inf) -> None:
        """Run until a reply is missing, there is a batch to send, or `until_s` comes."""
        clock, exchange, until_s = self.clock, self.exchange, min(until_s, 1e300)
        while clock.peek() <= until_s and not exchange.blocked:
            if exchange.full or len(exchange.grants) >= GRANTS_PER_TURN:
                return
            clock.step()

    def faults(self) -> list[str]:
        rejected = self.exchange.rejected_frames
        reason = "a wrong length, too much power or symbols that are not finite"
        return [f"{rejected:,} frames were rejected for {reason}"] if rejected else []
