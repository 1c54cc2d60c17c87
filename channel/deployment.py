"""Build each node's route, link and fading from the scenario, reading each file once."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from channel import links
from channel.propagation import mobility
from channel.propagation.fading import Fading
from channel.propagation.input_files import fingerprint_files
from channel.propagation.interference import Interference
from channel.propagation.mobility import Route
from channel.propagation.ns2 import read_movements
from channel.traces.trace import Trace
from shared.config.schema import links as schema
from shared.config.schema.node import Node
from shared.config.schema.scenario import Scenario
from shared.errors import InputError
from shared.plugins import Plugins
from shared.randomness import generator
from shared.signals import Floats


@dataclass(frozen=True)
class Propagation:
    """All that lies between one node and the edge. It depends only on the seed and the time."""

    node: Node
    route: Route | None
    link: links.Link
    fading: Fading | None
    interference: Interference

    def at(self, time_s: Floats) -> tuple[Floats, NDArray[np.complex128], Floats]:
        """The mean SNR in dB, the fading gain, and the noise rise from interference."""
        mean_snr_db = np.asarray(self.link.mean_snr_db(np.maximum(time_s, 0)), dtype=float)
        if mean_snr_db.shape != time_s.shape:
            raise InputError(
                f"{type(self.link).__name__}.mean_snr_db must return one value for each time."
            )
        gain = self.fading.gain(time_s) if self.fading else np.ones(len(time_s), dtype=complex)
        rise = (
            self.interference.noise_rise(time_s)
            if self.interference.present
            else np.ones(len(time_s))
        )
        return np.minimum(np.maximum(mean_snr_db, -200), 200), gain, rise


class Deployment:
    def __init__(self, scenario: Scenario, plugins: Plugins) -> None:
        self.scenario, self.plugins = scenario, plugins
        self._traces: dict[schema.TraceLink, Trace] = {}
        self._movements: dict[str, dict[int, Route]] = {}
        self.interference = Interference(scenario.interference)
        self.paths = [self._build(node) for node in scenario.expand()]
        self.scenario = fingerprint_files(scenario)  # once their readers have checked their size
        self.notes = [trace.describe(scenario.duration_s) for trace in self._traces.values()]

    def _build(self, node: Node) -> Propagation:
        spec, fading, key = node.group.link, None, "mobility"
        try:
            route = self._route(node)
            key = "link"
            link = self.plugins.build(
                spec, links.Link, links.Site(self.scenario, node, route, self._trace)
            )
        except InputError as error:
            raise InputError(f"nodes.{node.group.name}.{key}: {error}") from None
        if spec.fading:
            rng = generator(self.scenario.seed, node.name, "fading")
            fading = Fading(spec.fading, route, spec.frequency_hz, rng)
        return Propagation(node, route, link, fading, self.interference)

    def _route(self, node: Node) -> Route | None:
        rng = generator(self.scenario.seed, node.name, "mobility")
        match spec := node.group.mobility:
            case schema.Static():
                return mobility.stay(spec, rng)
            case schema.Waypoints():
                return mobility.follow(spec)
            case schema.RandomWaypoint():
                return mobility.wander(spec, self.scenario.duration_s, rng)
            case schema.Ns2Movements():
                if spec.path not in self._movements:
                    self._movements[spec.path] = read_movements(spec.path)
                routes, wanted = self._movements[spec.path], spec.first_node + node.member
                if wanted not in routes:
                    raise InputError(
                        f"{spec.path} has no node {wanted}. It has {sorted(routes)[:20]}."
                    )
                return routes[wanted]
        return None

    def _trace(self, spec: schema.TraceLink) -> Trace:
        if spec not in self._traces:
            self._traces[spec] = Trace(spec)
        return self._traces[spec]
