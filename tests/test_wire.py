import msgpack
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from channel.exchange import Exchange
from shared import wire
from shared.wire import Frame, Frames, Grant, Grants, Hello, WireError

ONES = np.ones(4, dtype=np.complex64)
MESSAGES = [
    Hello("sensor", ["a"], 1, 2),
    Grants([Grant(0, 1, -3.5, 1.0, None, [(0, None), (1, 2.0)])]),
    Frames([Frame(0, 1, ONES.tobytes(), [4], b"", 0.5)]),
]


@pytest.mark.parametrize("message", MESSAGES)
def test_a_message_survives_the_wire(message):
    assert wire.unpack(wire.pack(message)) == message


@settings(max_examples=1000)
@given(st.sampled_from(MESSAGES), st.integers(0, 70), st.integers(0, 3), st.binary(max_size=5))
def test_a_damaged_message_is_sound_or_refused(message, place, removed, inserted):
    content = wire.pack(message)
    try:
        result = wire.unpack(content[:place] + inserted + content[place + removed :])
    except WireError:
        return
    assert wire.unpack(wire.pack(result)) == result


@pytest.mark.parametrize(
    "content",
    [
        b"\x91" * 100_000,
        b"\xdd\xff\xff\xff\xff",
        msgpack.packb([1, "Grants", [[[0, 0, float("nan"), 1.0, None, []]]]]),
        msgpack.packb([2, "Hello", []]),
    ],
    ids=["deep", "long", "nan", "version"],
)
def test_hostile_messages_are_refused(content):
    with pytest.raises(WireError):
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
    exchange = Exchange()
    exchange.grant(Grant(0, 0, 0.0, 1.0, None, []))
    assert exchange.put_frame(Frame(0, 0, symbols.tobytes(), ends, b"", None))
    assert (exchange.frames, exchange.rejected_frames) == ({(0, 0): "rejected"}, 1)
    assert not exchange.put_frame(Frame(0, 0, ONES.tobytes(), [4], b"", None))
