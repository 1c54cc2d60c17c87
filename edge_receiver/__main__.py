"""Run the edge receiver for a channel: classify, score, show the live log and write the records."""

import argparse
import contextlib
import time
from pathlib import Path

from edge_receiver.edge import Edge
from edge_receiver.live import choose_view
from shared.arguments import command_parser
from shared.data.workload import open_workload
from shared.errors import explain, run_command
from shared.plugins import Plugins
from shared.records import folder as records
from shared.records.verdict import describe
from shared.transport.peer import Ended, Peer, add_peer_arguments
from shared.transport.process import POLL_S
from shared.wire import Deliveries, End, Hello


def main() -> int:
    parser = command_parser("edge_receiver", __doc__)
    parser.add_argument(
        "--out", type=Path, help="a new folder for the records (default: under runs/)"
    )
    parser.add_argument("--quiet", action="store_true", help="show no live log")
    parser.add_argument("--with-torch", action="store_true", help=argparse.SUPPRESS)
    add_peer_arguments(parser)
    arguments = parser.parse_args()
    out = arguments.out.resolve() if arguments.out else records.new_folder(Path("runs"), "run")
    records.check_unused(out, allowed=(records.SCENARIO,) if arguments.supervised else ())
    plugins = Plugins(arguments.plugin)

    def work(peer: Peer) -> None:
        if arguments.with_torch:  # the launcher knows that it is needed, so no time is lost
            import torch  # noqa: F401
        welcome, scenario = peer.join(Hello("edge"))
        workload = open_workload(scenario)
        if not arguments.supervised:  # a launcher has checked them, and sensors must start quickly
            workload.images.verify()
        edge = Edge(scenario, workload, plugins, welcome.notes)
        edge.begin(out)
        view = choose_view(scenario, welcome.paced, arguments.quiet)
        edge.show, flushed_at = view.show, 0.0
        peer.send(edge.ready)
        try:
            while True:
                if isinstance(message := peer.receive(POLL_S), Deliveries):
                    peer.send(edge.handle(message))
                if (now := time.monotonic()) - flushed_at > POLL_S / 2:
                    flushed_at = now
                    edge.flush()
        except Ended as ended:
            end = ended.message
        except Exception as error:
            end = End([explain(error)])
        try:
            summary = edge.finish(end.faults, end.rejected_messages + peer.rejected)
            end = End(summary["faults"], end.rejected_messages)
        except OSError as error:
            end = End([*end.faults, f"cannot write the summary: {error.strerror}"])
            summary = {}
        with contextlib.suppress(OSError):
            view.close()
        if summary and not arguments.supervised:
            print(describe(summary, out), flush=True)
        peer.send(end)
        raise Ended(end)

    return Peer("edge", arguments).serve(work)


run_command(main)
