"""What the three kinds of process have in common: their options, and how they are told to stop."""

import argparse
import os
import signal
import sys
import threading
from pathlib import Path

import zmq

from shared.arguments import between
from shared.errors import RunError, printable
from shared.plugins import add_plugin_argument

DEFAULT_ADDRESS = "127.0.0.1:5560"
POLL_S = 0.1
REMIND_S = 10.0
INTERRUPTED = "the run was interrupted"
# After being told to stop, a process that is stuck in a plugin is ended by force.
GRACE_S = 5.0


class Lifeline:
    """Turns Ctrl-C, SIGTERM and the launcher's end into an error at a safe point in the loop."""

    def __init__(self, supervised: bool) -> None:
        self.supervised, self._cut = supervised, False
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            if signal.getsignal(number) is not signal.SIG_IGN or number != signal.SIGHUP:  # nohup
                signal.signal(number, lambda *_: self._stop())
        if supervised:
            threading.Thread(target=self._watch_launcher, daemon=True).start()

    def _watch_launcher(self) -> None:
        os.read(0, 1)  # returns when the launcher closes the pipe, or dies
        self._stop()

    def _stop(self) -> None:
        if not self._cut:
            self._cut = True
            timer = threading.Timer(GRACE_S, os._exit, [1])
            timer.daemon = True
            timer.start()

    def check(self) -> None:
        if self._cut:
            raise RunError(INTERRUPTED)


def set_heartbeat(socket: zmq.Socket[bytes], timeout_s: float) -> None:
    """ZeroMQ's own thread then drops a connection whose other end is silent for so long."""
    socket.heartbeat_ivl = round(200 * min(timeout_s, 5))
    socket.heartbeat_timeout = round(1000 * timeout_s)


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def say(role: str, text: str) -> None:
    print(f"{role}: {printable(text)}", file=sys.stderr, flush=True)


def add_process_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--keys", type=Path, metavar="DIR", help="this side's CURVE keys; needed off loopback")
    add(
        "--wait-s",
        type=between(float, 1, 1e9),
        default=600.0,
        help="to wait for the others (default: 600)",
    )
    add("--supervised", action="store_true", help=argparse.SUPPRESS)
    add_plugin_argument(parser)
