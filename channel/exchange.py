"""The mailboxes between the clock and the other two roles.

The clock must not depend on when messages come. So a SimPy process first says what it `needs`,
then always yields, and the clock takes no further step until that has arrived.
"""

import math
from itertools import pairwise

import numpy as np

from channel.air import Sent, receive
from shared import wire
from shared.wire import Answers, Deliveries, Frame, Grant, Outcome

Key = tuple[int, int]

BATCH_EVENTS = 256
BATCH_BYTES = 2**21


class Exchange:
    def __init__(self) -> None:
        self.grants: list[Grant] = []
        self.frames: dict[Key, Frame | str] = {}  # a string says why there is no frame
        self.answers: dict[Key, bool] = {}
        self.awaited_frame: Key | None = None
        self.awaited_answer: Key | None = None
        self.lost_nodes: set[int] = set()
        self.rejected_frames = 0
        self._granted: set[Key] = set()
        self._sent: list[Sent] = []
        self._outcomes: list[tuple[int, Outcome]] = []
        self._bytes = 0

    @property
    def blocked(self) -> bool:
        return self.awaited_frame is not None or self.awaited_answer is not None

    @property
    def full(self) -> bool:
        return (
            len(self._outcomes) >= BATCH_EVENTS
            or self._bytes >= BATCH_BYTES
            or len(self._sent) >= 4096
        )

    def grant(self, grant: Grant) -> None:
        if grant.node in self.lost_nodes:
            self.frames[grant.node, grant.frame] = "sensor_lost"
        else:
            self._granted.add((grant.node, grant.frame))
            self.grants.append(grant)

    def need_frame(self, key: Key) -> None:
        if key not in self.frames:
            self.awaited_frame = key

    def put_frame(self, frame: Frame) -> bool:
        """Take a sensor's reply. False if nobody asked for it."""
        key = frame.node, frame.frame
        if key not in self._granted:
            return False
        sound = _is_sound(frame)
        self.rejected_frames += not sound
        self._settle(key, frame if sound else "rejected")
        return True

    def lose(self, nodes: set[int]) -> None:
        """Give up on these nodes' sensor."""
        self.lost_nodes |= nodes
        for key in [key for key in self._granted if key[0] in nodes]:
            self._settle(key, "sensor_lost")

    def _settle(self, key: Key, reply: Frame | str) -> None:
        self._granted.remove(key)
        self.frames[key] = reply
        if key == self.awaited_frame:
            self.awaited_frame = None

    def need_answer(self, key: Key) -> None:
        if key not in self.answers:
            self.awaited_answer = key

    def put_answers(self, message: Answers) -> None:
        for node, frame, more in message.answers:
            self.answers[node, frame] = more
        if self.awaited_answer in self.answers:
            self.awaited_answer = None

    def deliver(self, sent: Sent) -> None:
        self._sent.append(sent)
        self._bytes += len(sent.symbols)

    def record(self, outcome: Outcome) -> None:
        self._outcomes.append((len(self._sent), outcome))

    def take_grants(self) -> list[Grant]:
        grants, self.grants = self.grants, []
        return grants

    def take_deliveries(self) -> Deliveries | None:
        if not self._sent and not self._outcomes:
            return None
        message = Deliveries(receive(self._sent), self._outcomes)
        self._sent, self._outcomes, self._bytes = [], [], 0
        return message


def _is_sound(frame: Frame) -> bool:
    """Whether the lengths agree, and every segment is finite and within the power limit."""
    if not frame.ends or frame.ends[-1] * wire.SYMBOL_BYTES != len(frame.symbols):
        return False
    if frame.ends[-1] > wire.MAX_FRAME_SYMBOLS or len(frame.header) > wire.MAX_HEADER_BYTES:
        return False
    symbols = np.frombuffer(frame.symbols, dtype="<c8")
    for start, end in pairwise([0, *frame.ends]):
        energy = float(np.vdot(symbols[start:end], symbols[start:end]).real)
        if end <= start or not math.isfinite(energy) or energy > 1.01 * (end - start):
            return False
    return True
