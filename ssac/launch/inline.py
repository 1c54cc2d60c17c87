"""Run the three roles in this process. The records are those of a run in separate processes."""

from pathlib import Path
from typing import Any

from channel.simulation import GRANTS_PER_TURN, Simulation
from edge_receiver.edge import Edge
from shared.plugins import Plugins
from shared.transport.process import INTERRUPTED
from ssac.launch.preflight import Checked


def run_inline(checked: Checked, plugins: Plugins, out: Path) -> dict[str, Any]:
    """Returns the summary. On any exception, the records so far are kept and marked incomplete."""
    sensor, deployment = checked.sensor, checked.deployment
    simulation = Simulation(deployment, dict(enumerate(sensor.ready.macs)))
    exchange = simulation.exchange
    edge = Edge(checked.scenario, checked.camera.workload, plugins, deployment.notes)
    edge.begin(out)
    try:
        while not simulation.finished:
            simulation.advance()
            if exchange.awaited_frame or len(exchange.grants) >= GRANTS_PER_TURN:
                for frames in sensor.handle(exchange.take_grants()):
                    for frame in frames.frames:
                        exchange.put_frame(frame)
            urgent = exchange.full or exchange.awaited_answer or simulation.finished
            if urgent and (deliveries := exchange.take_deliveries()):
                exchange.put_answers(edge.handle(deliveries)[0])
    except BaseException as error:
        edge.finish([str(error) or INTERRUPTED])
        raise
    return edge.finish(simulation.faults())
