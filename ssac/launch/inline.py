"""Run the three roles in this process. The records are those of a run in separate processes."""

from pathlib import Path
from typing import Any

from channel.simulation import Simulation
from edge_receiver.edge import Edge
from shared.machine import collecting_rarely
from shared.plugins import Plugins
from shared.transport.process import INTERRUPTED
from ssac.launch.preflight import Checked


@collecting_rarely()
def run_inline(checked: Checked, plugins: Plugins, out: Path) -> dict[str, Any]:
    """Returns the summary. On any exception, the records so far are kept and marked incomplete."""
    sensor, deployment = checked.sensor, checked.deployment
    simulation = Simulation(deployment, dict(enumerate(sensor.ready.outfits)))
    edge = Edge(checked.scenario, checked.camera.workload, plugins, deployment.notes)
    edge.begin(out)
    try:
        simulation.drive(sensor.handle, edge.handle)
    except BaseException as error:
        edge.finish([str(error) or INTERRUPTED])
        raise
    return edge.finish(simulation.faults())
