"""Run the channel for a scenario: wait for its sensors and edge receiver, then run the clock."""

from importlib import import_module

from channel.deployment import Deployment
from channel.hub import Hub
from channel.server import Server
from shared.arguments import command_parser
from shared.config.scenario_file import add_scenario_arguments, scenario_from_arguments
from shared.errors import RunError, printable, run_command
from shared.plugins import Plugins
from shared.transport.process import DEFAULT_ADDRESS, Lifeline, add_process_arguments


def main() -> int:
    parser = command_parser("channel", __doc__)
    add_scenario_arguments(parser)
    parser.add_argument(
        "--listen",
        default=DEFAULT_ADDRESS,
        metavar="HOST:PORT",
        help=f"port 0 is any (default: {DEFAULT_ADDRESS})",
    )
    add_process_arguments(parser)
    arguments = parser.parse_args()
    lifeline = Lifeline(arguments.supervised)
    scenario = scenario_from_arguments(arguments)
    deployment = Deployment(scenario, Plugins(arguments.plugin))
    hub = Hub(arguments.listen, arguments.keys, scenario.heartbeat_timeout_s)
    try:
        print(f"listening on {hub.address}", flush=True)
        if any(path.fading for path in deployment.paths):
            import_module("scipy.special")  # while the peers load, and not once they wait
        faults = Server(deployment, hub, lifeline, not arguments.fast).serve(arguments.wait_s)
    finally:
        hub.close()
    if faults and not arguments.supervised:
        raise RunError("; ".join(faults))
    for fault in faults:
        print(f"fault {printable(fault)}", flush=True)
    return 1 if faults else 0


run_command(main)
