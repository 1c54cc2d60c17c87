"""A sensor's or the edge's connection to the channel."""

import argparse
import contextlib
import json
import sys
from collections.abc import Callable
from typing import Any

import zmq

from shared import wire
from shared.config.scenario_file import load_scenario
from shared.config.schema.scenario import Scenario
from shared.errors import InputError, RunError, explain
from shared.plugins import add_plugin_argument
from shared.transport import keys
from shared.transport.liveness import Patience, awake_s, make_watch
from shared.transport.process import (
    DEFAULT_ADDRESS,
    POLL_S,
    REMIND_S,
    Lifeline,
    add_process_arguments,
    say,
)
from shared.wire import End, Hello, Message, Ping, Watch, Welcome, WireError

_FAILURES = (
    zmq.EVENT_DISCONNECTED | zmq.EVENT_HANDSHAKE_FAILED_AUTH | zmq.EVENT_HANDSHAKE_FAILED_PROTOCOL
)
_COMINGS_AND_GOINGS = zmq.EVENT_HANDSHAKE_SUCCEEDED | zmq.EVENT_DISCONNECTED


def _next_event(monitor: zmq.Socket[bytes]) -> int:
    """Its number is the message's first 16 bits. pyzmq's own reader would import asyncio."""
    return int.from_bytes(monitor.recv_multipart()[0][:2], sys.byteorder)


class Ended(Exception):  # noqa: N818
    """The channel has ended the run, well or badly."""

    def __init__(self, message: End) -> None:
        self.message = message


class Peer:
    def __init__(self, role: str, arguments: argparse.Namespace) -> None:
        self.role, self._arguments = role, arguments
        self.lifeline = Lifeline(arguments.supervised)
        self._address = keys.endpoint(arguments.channel, arguments.keys)
        self._welcomed, self.rejected = False, 0
        self._context = zmq.Context()
        self._poller = zmq.Poller()
        self._socket, self._monitor = self._open(_FAILURES)
        self._socket.handshake_ivl = 0  # no limit: `join` keeps the time
        self._poller.register(self._socket, zmq.POLLIN)
        self._watch, self._watch_monitor = self._open(_COMINGS_AND_GOINGS)
        self._watching = False
        self._patience: Patience | None = None

    def _open(self, events: int) -> tuple[zmq.Socket[bytes], ...]:
        """A socket, and a monitor that wakes the poller at these events."""
        socket = self._context.socket(zmq.DEALER)
        # The channel's window bounds both queues.
        socket.sndhwm = socket.rcvhwm = socket.linger = 0
        socket.maxmsgsize = wire.MAX_MESSAGE_BYTES
        if self._arguments.keys:
            socket.curve_serverkey = keys.secure(socket, self._arguments.keys)[0]
        monitor = socket.get_monitor_socket(events)
        self._poller.register(monitor, zmq.POLLIN)
        return socket, monitor

    def _connect(self, socket: zmq.Socket[bytes]) -> None:
        try:
            socket.connect(self._address)
        except zmq.ZMQError as error:
            raise InputError(f"cannot connect to {self._address}: {error}") from None

    def send(self, message: Message) -> None:
        # After a failed handshake the socket has no peer, and would block. `receive` says why.
        with contextlib.suppress(zmq.Again):
            self._socket.send(wire.pack(message), zmq.NOBLOCK)

    def join(self, hello: Hello) -> tuple[Welcome, Scenario]:
        """Wait for the channel, and take its scenario with this host's model and images."""
        if self.lifeline.supervised:
            self._address = self.lifeline.channel_address()
        self._connect(self._socket)
        self.send(hello)
        began = awake_s()
        remind_at = began + (REMIND_S if self.lifeline.supervised else 1)
        while not isinstance(welcome := self.receive(POLL_S), Welcome):
            if (now := awake_s()) - began > self._arguments.wait_s:
                raise RunError(
                    f"no channel answered at {self._address} within {self._arguments.wait_s:g} s"
                )
            if now > remind_at:
                remind_at = now + REMIND_S
                say(self.role, f"waiting for the channel at {self._address}")
        self._welcomed = True
        document = json.loads(welcome.scenario)
        self.send(Watch(make_watch(self._watch, document["heartbeat_timeout_s"])))
        self._connect(self._watch)
        self._patience = Patience(document["heartbeat_timeout_s"])
        document |= {
            key: value for key in ("model", "data") if (value := getattr(self._arguments, key))
        }
        return welcome, load_scenario(document)

    def receive(self, wait_s: float) -> Message | None:
        """The next message, or None after `wait_s`. Raises `Ended` at the channel's last."""
        self.lifeline.check()
        ready = dict(self._poller.poll(round(1000 * wait_s)))
        while self._watch_monitor in ready and self._watch_monitor.poll(0):
            self._watching = _next_event(self._watch_monitor) == zmq.EVENT_HANDSHAKE_SUCCEEDED
        stalled = self._patience and self._patience.exhausted(connected=self._watching)
        if self._socket not in ready:
            if not stalled and self._monitor not in ready:
                return None
            # A channel's last words may still be on their way when it hangs up.
            if not self._socket.poll(200):
                raise RunError(self._explain_loss())
        try:
            message = wire.unpack(self._socket.recv())
        except WireError as error:
            if not self._welcomed:
                raise RunError(f"cannot understand the channel: {error}") from None
            self.rejected += 1
            return None
        if isinstance(message, End):
            raise Ended(message)
        return None if isinstance(message, Ping) else message

    def _explain_loss(self) -> str:
        self.lifeline.check()
        if self._welcomed:
            return "the channel died or stalled"
        if _next_event(self._monitor) == zmq.EVENT_HANDSHAKE_FAILED_AUTH:
            return "the channel does not know this key"
        return "the channel hung up. Both sides need keys from one set, or neither"

    def serve(self, work: Callable[["Peer"], None]) -> int:
        """Run `work`, tell the channel of any failure, and return the exit status."""
        try:
            work(self)
            faults = []
        except Ended as ended:
            faults = ended.message.faults
        except Exception as error:
            faults = [explain(error)]
            self.send(End(faults))
        self._socket.close(linger=300)
        self._context.destroy(linger=0)
        # Under a launcher the summary gives the cause, once.
        if faults and not self.lifeline.supervised:
            say(self.role, f"error: {'; '.join(faults)}")
        return 1 if faults else 0


class _PluginsAmong(argparse.Action):
    """Takes the plugins from a run's options, so that compose can give every service the same."""

    def __call__(self, _: Any, namespace: Any, values: Any, __: str | None = None) -> None:
        parser = argparse.ArgumentParser(add_help=False)
        add_plugin_argument(parser)
        parser.parse_known_args(values, namespace)


def add_peer_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "--channel",
        default=DEFAULT_ADDRESS,
        metavar="HOST:PORT",
        help=f"default: {DEFAULT_ADDRESS}",
    )
    add("--model", help="where the scenario's model is on this host")
    add("--data", help="where the scenario's images are on this host")
    add_process_arguments(parser)
    add("--run-options", nargs=argparse.REMAINDER, action=_PluginsAmong, help=argparse.SUPPRESS)
