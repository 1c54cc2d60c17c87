"""The channel's role, without sockets: it owns the clock, and is driven a `turn` at a time."""

import math
from collections.abc import Callable, Iterable, Mapping

import simpy

from channel.deployment import Deployment
from channel.exchange import Exchange
from channel.fusion.scene import stations
from channel.media.base import Medium
from channel.phy.base import World
from shared.wire import Answers, Deliveries, Frames, Grants, Outfit


class Simulation:
    """`outfits` has each node's, by its index, as its sensor reports it."""

    def __init__(self, deployment: Deployment, outfits: Mapping[int, Outfit]) -> None:
        scenario, paths, plugins = deployment.scenario, deployment.paths, deployment.plugins
        self.exchange, self.clock = Exchange(), simpy.Environment()
        medium, window = plugins.build(scenario.medium, Medium, scenario), _window(len(paths))
        # Grants go out in parts, so that sensors work while the clock runs.
        self._grants_per_turn = min(340, max(16, window * len(paths) // 3))
        world = World(scenario, self.clock, medium, self.exchange)
        for station in stations(world, paths, outfits, plugins):
            station.start(window)

    @property
    def blocked(self) -> bool:
        """Whether the clock waits for a sensor or for the edge."""
        return bool(self.exchange.frames.awaited or self.exchange.answers.awaited)

    @property
    def finished(self) -> bool:
        """Whether every frame has had its outcome."""
        return self.clock.peek() == math.inf and not self.blocked

    def turn(
        self, until_s: float = math.inf, flush: bool = False
    ) -> tuple[Grants | None, Deliveries | None]:
        """Run until a reply is missing, a batch is full, or `until_s`. Returns what must go out."""
        clock, exchange, until_s = self.clock, self.exchange, min(until_s, 1e300)
        frames, answers, enough = exchange.frames, exchange.answers, self._grants_per_turn
        while not (frames.awaited or answers.awaited or exchange.full) and clock.peek() <= until_s:
            clock.step()
            if len(exchange.grants) >= enough:
                break
        # While the clock waits for the edge, the sensors may as well be at work.
        enough //= 2 if answers.awaited else 1
        needed = flush or frames.awaited or len(exchange.grants) >= enough
        urgent = flush or exchange.full or answers.awaited or self.finished
        return (
            exchange.take_grants() if needed else None,
            exchange.take_deliveries() if urgent else None,
        )

    def drive(
        self, sensor: Callable[[Grants], Iterable[Frames]], edge: Callable[[Deliveries], Answers]
    ) -> None:
        """Run to the end, with the other two roles in this process."""
        while True:
            grants, deliveries = self.turn()
            for frames in sensor(grants) if grants else ():
                self.exchange.put_frames(frames)
            if deliveries:
                self.exchange.put_answers(edge(deliveries))
            if not grants and not deliveries:
                return

    def faults(self) -> list[str]:
        """What makes the run incomplete, though it reached its end."""
        rejected = self.exchange.rejected_frames
        reason = "a wrong length, too much power or symbols that are not finite"
        return [f"{rejected:,} frames were rejected for {reason}"] if rejected else []


def _window(nodes: int) -> int:
    return max(4, min(16, 1024 // nodes))
