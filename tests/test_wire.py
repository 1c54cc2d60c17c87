import msgpack
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from channel.exchange import Exchange
from shared import wire
from shared.columns import Columns
from shared.wire import Frame, Frames, Grant, Grants, Hello, WireError

ONES = np.ones(4, dtype=np.complex64)
MESSAGES = [
    Hello("sensor", ["a"], 1, 2),
    Grants(Columns.of(Grant, [Grant(0, 1, -3.5, 1.0, None, [(0, None), (1, 2.0)])])),
    Frames(Columns.of(Frame, [Frame(0, 1, ONES.tobytes(), [4], b"", 0.5)])),
]


def plain(message):
    return [field.rows() if isinstance(field, Columns) else field for field in message]


@pytest.mark.parametrize("message", MESSAGES)
def test_a_message_survives_the_wire(message):
    again = wire.unpack(wire.pack(message))
    assert (type(again), plain(again)) == (type(message), plain(message))


@settings(max_examples=1000)
@given(st.sampled_from(MESSAGES), st.integers(0, 70), st.integers(0, 3), st.binary(max_size=5))
def test_a_damaged_message_is_sound_or_refused(message, place, removed, inserted):
    content = wire.pack(message)
    try:
        result = wire.unpack(content[:place] + inserted + content[place + removed :])
    except WireError:
        return
    assert plain(wire.unpack(wire.pack(result))) == plain(result)


def grants(estimates, version=wire.VERSION):
    return msgpack.packb(
        [version, "Grants", [[[0], [0], estimates, [1.0], [None], [[]], [1], [0]]]]
    )


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (msgpack.packb([wire.VERSION, "End", 0])[:-1] + b"\x91" * 100_000, "Recursion"),
        (grants([0.0] * (wire.MOST_ROWS + 1)), "length <= 65536"),
        (grants([float("nan")]), "Expected `float` >="),
        (grants([0.0, 0.0]), "columns differ in length"),
        (grants([0.0], wire.VERSION - 1), "use one release"),
    ],
    ids=["deep", "long", "nan", "ragged", "version"],
)
def test_bad_messages_are_refused_for_their_own_fault(content, cause):
    assert len(wire.unpack(grants([0.0])).grants) == 1
    with pytest.raises(WireError, match=cause):
        wire.unpack(content)


@pytest.mark.parametrize(
    ("symbols", "ends"),
    [
        (ONES, [5]),
        (ONES, []),
        (ONES, [3, 3, 4]),
        (ONES, [9, 4]),
        (2 * ONES, [4]),
        (ONES * np.nan, [4]),
    ],
)
def test_an_unsound_frame_is_rejected_and_counted(symbols, ends):
    exchange, replies = Exchange(), []
    frames = [Frame(0, n, ONES.tobytes(), [1, 4], b"", None) for n in range(3)]
    frames[1] = frames[1]._replace(symbols=symbols.tobytes(), ends=ends)
    for frame in frames:
        exchange.grant(*frame[:2], 0.0, 1.0, None, [], True)
    assert exchange.put_frames(Frames(Columns.of(Frame, frames))) == 0
    for frame in frames:
        exchange.frames.need(frame[:2], replies.append)
    assert (replies, exchange.rejected_frames) == ([frames[0], "rejected", frames[2]], 1)
    assert exchange.put_frames(Frames(Columns.of(Frame, frames))) == 3
