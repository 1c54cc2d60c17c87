"""Tell a stalled process from a slow link, and from a pause of the whole run.

A process that dies closes its connection. To show that it has not stalled, each peer also keeps a
*watch*: a second connection, on which ZeroMQ's own threads trade heartbeats however busy Python is.
A heartbeat there never waits behind a long message. Both ends drop a silent watch, and the peer
opens it again at once, so only a watch that stays down means a stall.
"""

import secrets
import time

import zmq

# A longer gap between two looks at the clock was not spent waiting for anyone.
LONGEST_STEP_S = 0.3
# libzmq holds a heartbeat's time to live in 16 bits of milliseconds.
LONGEST_SILENCE_S = 60.0


class _AwakeClock:
    def __init__(self) -> None:
        self._looked_at, self._total_s = time.monotonic(), 0.0

    def __call__(self) -> float:
        now = time.monotonic()
        self._total_s += min(now - self._looked_at, LONGEST_STEP_S)
        self._looked_at = now
        return self._total_s


# Seconds for pacing and timeouts, in a loop that reads it often. It skips time spent stopped.
awake_s = _AwakeClock()


def _silence_s(timeout_s: float) -> float:
    return min(timeout_s / 2, LONGEST_SILENCE_S)


def make_watch(socket: zmq.Socket[bytes], timeout_s: float) -> bytes:
    """Make a socket that is not yet connected into a watch. Returns its name at the channel."""
    name = secrets.token_hex(16).encode()
    socket.routing_id, socket.conflate = name, 1  # nobody reads the channel's probes
    socket.heartbeat_ivl = round(200 * min(_silence_s(timeout_s), 5))
    socket.heartbeat_timeout = socket.heartbeat_ttl = round(1000 * _silence_s(timeout_s))
    return name


class Patience:
    """One end's view of a watch. It runs out after `timeout_s` of silence in all."""

    def __init__(self, timeout_s: float) -> None:
        self._allowed_s = timeout_s - _silence_s(timeout_s)
        # The first connection has the whole timeout, since no silence came before it.
        self._deadline_s = awake_s() + timeout_s

    def exhausted(self, connected: bool) -> bool:
        """Call it often, with the watch's present state."""
        if connected:
            self._deadline_s = awake_s() + self._allowed_s + LONGEST_STEP_S
        return awake_s() > self._deadline_s
