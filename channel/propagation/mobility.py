"""Where a node is at any time. Every kind of movement becomes straight legs between points."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from shared.config.schema.links import RandomWaypoint, Static, Waypoints
from shared.errors import InputError
from shared.signals import Floats

MAX_LEGS = 1_000_000


@dataclass(frozen=True)
class Route:
    """The node is at `(x_m[i], y_m[i])` at `time_s[i]`, and rests outside those times."""

    time_s: Floats
    x_m: Floats
    y_m: Floats

    @classmethod
    def through(cls, stops: ArrayLike) -> "Route":
        """From rows of time, x and y."""
        return cls(*np.array(stops, dtype=float).T.copy())

    def at(self, time_s: Floats) -> tuple[Floats, Floats]:
        return np.interp(time_s, self.time_s, self.x_m), np.interp(time_s, self.time_s, self.y_m)

    def legs_m(self) -> Floats:
        """The distance travelled on each leg. A jump takes no time, and is no travel."""
        return np.asarray(
            np.hypot(np.diff(self.x_m), np.diff(self.y_m)) * (np.diff(self.time_s) > 0)
        )


def stay(spec: Static, rng: np.random.Generator) -> Route:
    radius, angle = spec.radius_m * math.sqrt(rng.random()), 2 * math.pi * rng.random()
    x, y = spec.position_m
    return Route.through([(0, x + radius * math.cos(angle), y + radius * math.sin(angle))])


def follow(spec: Waypoints) -> Route:
    points = np.array(spec.points_m)
    travelled_m = np.concatenate([[0], np.hypot(*np.diff(points, axis=0).T).cumsum()])
    return Route.through(np.column_stack([travelled_m / spec.speed_mps, points]))


def wander(spec: RandomWaypoint, duration_s: float, rng: np.random.Generator) -> Route:
    low, high = np.sort(spec.corners_m, axis=0).tolist()
    now, here = 0.0, rng.uniform(low, high, 2)
    stops = [(now, *here)]
    least_leg_s = math.dist(low, high) / max(spec.speed_mps) / 3 + spec.pause_s
    if least_leg_s * MAX_LEGS < duration_s:
        raise InputError(
            f"random_waypoint would take over {MAX_LEGS:,} legs. Widen corners_m or slow down."
        )
    while now < duration_s:
        there = rng.uniform(low, high, 2)
        speed_mps = rng.uniform(min(spec.speed_mps), max(spec.speed_mps))
        arrival = now + math.dist(here, there) / speed_mps
        now, here = arrival + spec.pause_s, there
        stops += [(arrival, *there), (now, *there)]
    return Route.through(stops)
