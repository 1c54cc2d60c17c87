"""The mailboxes between the clock and the other two roles.

The records must not depend on when messages come. So whatever needs a reply leaves a callback
here, and the clock takes no further step until the reply has come and the callback has run.
"""

from collections import defaultdict
from collections.abc import Callable
from itertools import chain, compress
from operator import countOf
from typing import Any

import numpy as np

from channel.journey import Journey, recorded
from channel.phy import packets
from channel.phy.base import Phy, Sent
from shared import wire
from shared.columns import Columns
from shared.wire import Answers, Deliveries, Frame, Frames, Grant, Grants, Outcome, Segment

Key = tuple[int, int]

BATCH_EVENTS = 512
BATCH_BYTES = 2**22


class Mailbox:
    """Replies by node and frame. `awaited` is the one that the clock is stopped for."""

    def __init__(self) -> None:
        self._replies: dict[Key, Any] = {}
        self._then: Callable[[Any], object] = print
        self.awaited: Key | None = None

    def need(self, key: Key, then: Callable[[Any], object]) -> None:
        """Call `then` with the reply, now or as soon as it comes."""
        if key in self._replies:
            then(self._replies.pop(key))
        else:
            self.awaited, self._then = key, then

    def put(self, replies: dict[Key, Any]) -> None:
        """Take in replies, and let the clock go on if one of them is awaited."""
        self._replies |= replies
        if self.awaited in replies:
            key, self.awaited = self.awaited, None
            self._then(self._replies.pop(key))


class Exchange:
    """A reply in `frames` is a `Frame`, or a string that says why there is none."""

    def __init__(self) -> None:
        self.frames, self.answers = Mailbox(), Mailbox()
        self.grants: list[tuple[Any, ...]] = []
        self.lost_nodes: set[int] = set()
        self.byte_nodes: set[int] = set()  # whose frames are bytes, and no symbols
        self.rejected_frames = 0
        self.full = False  # whether there is a whole batch to deliver
        self._granted: set[Key] = set()
        self._sent: dict[type[Phy], list[tuple[Any, ...]]] = defaultdict(list)
        self._order: list[type[Phy]] = []
        self._outcomes: list[tuple[Any, ...]] = []
        self._bytes = 0

    @property
    def pending(self) -> bool:
        """Whether anything has happened that the edge has not been sent."""
        return bool(self._order or self._outcomes)

    def grant(self, *grant: Any) -> None:
        """Ask a sensor for a frame, with the fields of a `Grant`."""
        if grant[0] in self.lost_nodes:
            self.frames.put({grant[:2]: "sensor_lost"})
        else:
            self._granted.add(grant[:2])
            self.grants.append(grant)

    def put_frames(self, message: Frames) -> int:
        """Take a sensor's reply. Returns how many of its frames nobody asked for."""
        frames, keys = message.frames.rows(), zip(*message.frames.columns[:2], strict=True)
        sound = _soundness(frames, self.byte_nodes)
        replies = {
            key: frame if is_sound else "rejected"
            for key, frame, is_sound in zip(keys, frames, sound, strict=True)
            if key in self._granted
        }
        self.rejected_frames += 0 if all(sound) else countOf(replies.values(), "rejected")
        self._granted.difference_update(replies)
        self.frames.put(replies)
        return len(frames) - len(replies)

    def lose(self, nodes: set[int]) -> None:
        """Give up on these nodes' sensor."""
        self.lost_nodes |= nodes
        lost = {key: "sensor_lost" for key in self._granted if key[0] in nodes}
        self._granted.difference_update(lost)
        self.frames.put(lost)

    def put_answers(self, message: Answers) -> None:
        """Take the edge's reply to some deliveries."""
        self.answers.put({(node, frame): more for node, frame, more in message.answers})

    def deliver(self, phy: type[Phy], *sent: Any) -> None:
        """Pass a segment on to the edge, with the fields of a `Sent`."""
        self._sent[phy].append(sent)
        self._order.append(phy)
        self._bytes += len(sent[2]) + 512
        self.full |= self._bytes >= BATCH_BYTES

    def record(self, node: int, journey: Journey) -> None:
        """A frame is over."""
        self._outcomes.append((node, len(self._order)) + recorded(journey))  # noqa: RUF005
        if len(self._outcomes) >= BATCH_EVENTS:
            self.full = True

    def take_grants(self) -> Grants | None:
        """Those that have not gone out yet."""
        grants, self.grants = self.grants, []
        return Grants(Columns.of(Grant, grants)) if grants else None

    def take_deliveries(self) -> Deliveries | None:
        """All that has happened since the last call, as the edge observes it."""
        if not self.pending:
            return None
        batches = {phy: phy.observe(Columns.of(Sent, sent)) for phy, sent in self._sent.items()}
        if len(batches) == 1:
            (segments,) = batches.values()
        else:
            observed = {phy: iter(batch.rows()) for phy, batch in batches.items()}
            segments = Columns.of(Segment, (next(observed[phy]) for phy in self._order))
        message = Deliveries(segments, Columns.of(Outcome, self._outcomes))
        self._order, self._outcomes, self._bytes, self.full = [], [], 0, False
        self._sent.clear()
        return message


def _soundness(frames: list[Frame], byte_nodes: set[int]) -> list[bool]:
    """Whether each one's lengths agree, and every segment is finite and within the power limit."""
    sound = np.array([not f.ends if f.node in byte_nodes else _fits(f) for f in frames], dtype=bool)
    checked = sound & np.array([not f.packet and len(f.ends) > 0 for f in frames], dtype=bool)
    if fitting := list(compress(frames, checked.tolist())):
        own = [frame.ends for frame in fitting]
        rounds, ends = np.fromiter(map(len, own), int), np.fromiter(chain.from_iterable(own), int)
        firsts = rounds.cumsum() - rounds
        sizes = np.diff(ends, prepend=0)
        sizes[firsts] = ends[firsts]
        parts = np.frombuffer(b"".join([frame.symbols for frame in fitting]), dtype="<f4")
        with np.errstate(all="ignore"):
            within = np.add.reduceat(parts * parts, 2 * (sizes.cumsum() - sizes)) <= 1.01 * sizes
        sound[checked] = np.logical_and.reduceat(within, firsts)
    return sound.tolist()  # type: ignore[no-any-return]


def _fits(frame: Frame) -> bool:
    ends = frame.ends
    return (
        bool(ends)
        and 0 < ends[0] <= ends[-1] <= wire.MAX_FRAME_SYMBOLS
        and len(frame.symbols) == (0 if frame.packet else ends[-1] * wire.SYMBOL_BYTES)
        and (not frame.packet or packets.fits(frame.packet, ends))
        and len(frame.header) <= wire.MAX_HEADER_BYTES
        and len(frame.pilots) in (0, len(ends))
        and (not frame.window or ((len(ends) == 1 or frame.repeats) and ends[0] <= frame.window))
        and (not frame.repeats or ends == list(range(ends[0], ends[-1] + 1, ends[0])))
        and (len(ends) == 1 or ends == sorted(set(ends)))
    )
