"""The channel's one socket, which also finds out when a peer has died or stalled."""

from collections.abc import Iterator
from pathlib import Path

import zmq

from shared import wire
from shared.errors import InputError
from shared.transport import keys
from shared.transport.liveness import Patience, awake_s
from shared.wire import End, Message, Ping, VersionError, Watch, WireError

PING_S = 0.25
# Read at most this many messages at a time, so that a flood cannot starve the clock.
MOST_READS = 256


class Hub:
    def __init__(self, address: str, key_folder: Path | None, timeout_s: float) -> None:
        """A peer that is silent for `timeout_s` has stalled."""
        self._context = zmq.Context()
        self._socket = socket = self._context.socket(zmq.ROUTER)
        self._authenticator = None
        socket.router_mandatory, socket.sndhwm, socket.linger = 1, 0, 0
        socket.maxmsgsize, socket.rcvhwm = wire.MAX_MESSAGE_BYTES, 64
        socket.router_handover = 1  # a watch may come back before its old connection is dropped
        target = keys.endpoint(address, key_folder)
        if key_folder:
            from zmq.auth.thread import ThreadAuthenticator  # brings asyncio, a slow import

            keys.secure(socket, key_folder)
            socket.curve_server = True
            self._authenticator = ThreadAuthenticator(self._context)
            self._authenticator.start()
            self._authenticator.configure_curve(location=key_folder / keys.TRUSTED)
        try:
            socket.bind(target)
        except zmq.ZMQError as error:
            self.close()
            raise InputError(f"cannot listen on {address}: {error.strerror}.") from None
        self.address = socket.getsockopt_string(zmq.LAST_ENDPOINT)
        self.rejected = 0
        self._pinged_at, self._timeout_s = 0.0, timeout_s
        self._watches: dict[bytes, tuple[bytes, Patience]] = {}

    def send(self, peer: bytes, message: Message) -> bool:
        """False if the peer has gone."""
        try:
            self._socket.send(peer, zmq.SNDMORE)
        except zmq.ZMQError as error:
            if error.errno != zmq.EHOSTUNREACH:
                raise
            return False
        self._socket.send(wire.pack(message))
        return True

    def receive(self, wait_s: float) -> Iterator[tuple[bytes, Message]]:
        """The sound messages that have come, after waiting up to `wait_s` for the first."""
        if wait_s > 0 and not self._socket.poll(max(1, round(1000 * wait_s))):
            return
        for _ in range(MOST_READS):
            try:
                peer, *parts = self._socket.recv_multipart(zmq.NOBLOCK)
            except zmq.Again:
                return
            try:
                if len(parts) != 1:
                    raise WireError("a message has one part")
                message = wire.unpack(parts[0])
            except WireError as error:
                self.rejected += 1
                if isinstance(error, VersionError):
                    self.send(peer, End([f"refused: {error}"]))
            else:
                if isinstance(message, Watch):
                    self._watches[peer] = message.name, Patience(self._timeout_s)
                else:
                    yield peer, message

    def gone(self, peers: list[bytes]) -> list[bytes]:
        """Those of `peers` that have died or stalled. Most calls return at once with none."""
        if (now := awake_s()) - self._pinged_at < PING_S:
            return []
        self._pinged_at = now
        return [peer for peer in peers if not self.send(peer, Ping()) or self._stalled(peer)]

    def _stalled(self, peer: bytes) -> bool:
        if peer not in self._watches:
            return False
        name, patience = self._watches[peer]
        return patience.exhausted(connected=self.send(name, Ping()))

    def close(self) -> None:
        self._socket.close(linger=1000)
        if self._authenticator:
            self._authenticator.stop()
        self._context.term()
