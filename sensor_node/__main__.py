"""Run sensor nodes for a channel. By default this process runs all of the scenario's nodes."""

import argparse
import re

from sensor_node.sensor import Sensor
from shared.arguments import command_parser
from shared.data.camera import Camera
from shared.data.workload import open_workload
from shared.errors import run_command
from shared.plugins import Plugins
from shared.transport.peer import Peer, add_peer_arguments
from shared.transport.process import POLL_S
from shared.wire import Grants, Hello


def part(text: str) -> tuple[int, int]:
    match = re.fullmatch(r"(\d+)/(\d+)", text)
    if not match or not 1 <= int(match[1]) <= int(match[2]) <= 256:
        raise argparse.ArgumentTypeError(f"'{text}' is not like 2/3, with at most 256 parts")
    return int(match[1]) - 1, int(match[2])


def main() -> int:
    parser = command_parser("sensor_node", __doc__)
    which = parser.add_mutually_exclusive_group()
    which.add_argument(
        "--node", action="append", default=[], metavar="NAME", help="a node or a group"
    )
    which.add_argument(
        "--part", type=part, default=(0, 1), metavar="I/N", help="share I of N equal shares"
    )
    add_peer_arguments(parser)
    arguments = parser.parse_args()
    plugins = Plugins(arguments.plugin)

    def work(peer: Peer) -> None:
        welcome, scenario = peer.join(Hello("sensor", arguments.node, *arguments.part))
        nodes = scenario.expand()
        camera = Camera(open_workload(scenario))
        sensor = Sensor(scenario, [nodes[index] for index in welcome.nodes], camera, plugins)
        peer.send(sensor.ready)
        while True:
            message = peer.receive(POLL_S)
            for frames in sensor.handle(message) if isinstance(message, Grants) else ():
                peer.send(frames)
                peer.lifeline.check()

    return Peer("sensor", arguments).serve(work)


run_command(main)
