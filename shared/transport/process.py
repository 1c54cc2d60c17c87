"""What the three kinds of process have in common: their options, and how they are told to stop."""

import argparse
import os
import signal
import sys
import threading
import time
from pathlib import Path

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
        self._told: list[str] = []
        stops = [signal.SIGINT, signal.SIGTERM]
        if sys.platform != "win32" and signal.getsignal(signal.SIGHUP) is not signal.SIG_IGN:
            stops.append(signal.SIGHUP)  # but not under nohup
        for number in stops:
            signal.signal(number, lambda *_: self._stop())
        if supervised:
            # The pipe leaves standard input, where a plugin or a library might touch it.
            pipe = os.dup(0)
            with open(os.devnull, "rb") as nothing:
                os.dup2(nothing.fileno(), 0)
            threading.Thread(target=self._watch_launcher, args=[pipe], daemon=True).start()

    def _watch_launcher(self, pipe: int) -> None:
        while said := os.read(pipe, 256):  # until the launcher closes the pipe, or dies
            self._told.append(said.decode())
        self._stop()

    def channel_address(self) -> str:
        """Wait for the launcher to say where the channel listens."""
        while not self._told:
            self.check()
            time.sleep(POLL_S / 20)
        return self._told[0]

    def _stop(self) -> None:
        if not self._cut:
            self._cut = True
            timer = threading.Timer(GRACE_S, os._exit, [1])
            timer.daemon = True
            timer.start()

    def check(self) -> None:
        if self._cut:
            raise RunError(INTERRUPTED)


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
