"""Links: a node's mean SNR, which is the SNR before fast fading, as a function of time."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from channel.propagation.fading import SPEED_OF_LIGHT_MPS
from channel.propagation.mobility import Route
from channel.traces.trace import Trace
from shared.config.schema import links
from shared.config.schema.node import Node
from shared.config.schema.scenario import Scenario
from shared.randomness import generator
from shared.signals import Floats, to_db

THERMAL_NOISE_DBM_PER_HZ = 10 * np.log10(1.380649e-23 * 290 * 1e3)
SHADOW_WAVES = 128


@dataclass(frozen=True)
class Site:
    """What a link may depend on. `trace` reads a trace, once for all the nodes that share it."""

    scenario: Scenario
    node: Node
    route: Route | None
    trace: Callable[[links.TraceLink], Trace] = Trace

    def distance_m(self, time_s: Floats) -> Floats:
        if self.route is None:
            raise ValueError(f"node '{self.node.name}' has no mobility, and so no distance")
        (x, y), (edge_x, edge_y) = self.route.at(time_s), self.scenario.edge_position_m
        return np.asarray(np.hypot(x - edge_x, y - edge_y))


class Link(ABC):
    """A plugin's link is built as `YourLink(site, **options)`."""

    def __init__(self, site: Site) -> None:
        self.site = site

    @abstractmethod
    def mean_snr_db(self, time_s: Floats) -> Floats:
        """Es/N0 at each time, or NaN for an outage. Calls come in any order, so keep no state."""

    def snr_at(self, distance_m: float) -> float:
        """The linear mean SNR at which another node, so far away, gets this one. NaN if unknown."""
        return math.nan


class Constant(Link):
    def __init__(self, site: Site, spec: links.ConstantLink) -> None:
        super().__init__(site)
        self._snr_db = spec.snr_db

    def mean_snr_db(self, time_s: Floats) -> Floats:
        return np.full(len(time_s), self._snr_db)


class Steps(Link):
    def __init__(self, site: Site, spec: links.StepsLink) -> None:
        super().__init__(site)
        self._changes_s = np.array([step.time_s for step in spec.steps[1:]])
        self._snr_db = np.array([step.snr_db for step in spec.steps])

    def mean_snr_db(self, time_s: Floats) -> Floats:
        return self._snr_db[np.searchsorted(self._changes_s, time_s, "right")]


class Replay(Link):
    def __init__(self, site: Site, spec: links.TraceLink) -> None:
        super().__init__(site)
        self._trace = site.trace(spec)

    def mean_snr_db(self, time_s: Floats) -> Floats:
        return self._trace.at(time_s)


class Shadowing:
    """A Gaussian field over the plane, with variance 1 and correlation `exp(-d / distance_m)`.

    It is a sum of plane waves whose wavenumbers follow that correlation's spectrum.
    """

    def __init__(self, distance_m: float, rng: np.random.Generator) -> None:
        quantiles = (np.arange(SHADOW_WAVES) + rng.random(SHADOW_WAVES)) / SHADOW_WAVES
        wavenumbers = np.sqrt((1 - quantiles) ** -2 - 1) / distance_m
        directions, self._phases = rng.uniform(0, 2 * np.pi, (2, SHADOW_WAVES))
        self._kx, self._ky = wavenumbers * np.cos(directions), wavenumbers * np.sin(directions)

    def at(self, x_m: Floats, y_m: Floats) -> Floats:
        waves = np.cos(x_m[:, None] * self._kx + y_m[:, None] * self._ky + self._phases)
        return np.asarray(waves.sum(1) * np.sqrt(2 / SHADOW_WAVES))


class Radio(Link):
    """Friis's loss out to a reference distance, a power law beyond it, and shadowing."""

    def __init__(self, site: Site, spec: links.RadioLink) -> None:
        super().__init__(site)
        self._spec = spec
        bandwidth_hz = site.node.phy.noise_bandwidth_hz or spec.bandwidth_hz
        bandwidth_hz = bandwidth_hz or site.scenario.symbol_rate_hz
        noise_dbm = THERMAL_NOISE_DBM_PER_HZ + to_db(bandwidth_hz) + spec.noise_figure_db
        friis_db = 2 * to_db(4 * np.pi * spec.reference_m * spec.frequency_hz / SPEED_OF_LIGHT_MPS)
        self._near_snr_db = spec.tx_power_dbm + spec.gain_db - friis_db - noise_dbm
        self._near_snr = math.pow(10, self._near_snr_db / 10)
        # Every node draws the same field, so that neighbours share their shadows.
        self._shadowing = Shadowing(spec.shadowing_m, generator(site.scenario.seed, "shadowing"))

    def mean_snr_db(self, time_s: Floats) -> Floats:
        spec, route = self._spec, self.site.route
        if route and len(route.time_s) == 1 and len(time_s) > 1:
            return self.mean_snr_db(time_s[:1]).repeat(len(time_s))
        reach = np.maximum(self.site.distance_m(time_s) / spec.reference_m, 1)
        snr_db: Floats = self._near_snr_db - spec.path_loss_exponent * to_db(reach)
        if route and spec.shadowing_db:
            snr_db += spec.shadowing_db * self._shadowing.at(*route.at(time_s))
        return snr_db

    def snr_at(self, distance_m: float) -> float:
        reach = max(distance_m / self._spec.reference_m, 1.0)
        return self._near_snr * math.pow(reach, -self._spec.path_loss_exponent)
