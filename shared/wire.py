"""The messages between processes. Each is the msgpack array `[version, type, fields]`.

Frames travel in batches, with a list for each field. Symbols travel as raw little-endian complex64.
Nodes are numbered in the scenario's order.
"""

import sys
from collections.abc import Sequence
from functools import cache
from typing import Annotated, Any, Literal, NamedTuple, get_args, get_origin

from msgspec import Meta, Raw, msgpack

from shared.columns import Columns
from shared.records.columns import COLUMNS

VERSION = 4
MAX_MESSAGE_BYTES = 64 * 2**20
MAX_FRAME_SYMBOLS = 2**20
MAX_HEADER_BYTES = 1024
MAX_PAYLOAD_BYTES = 2**16
SYMBOL_BYTES = 8
MOST_ROWS = 65_536
_LARGEST = sys.float_info.max

Real = Annotated[float, Meta(ge=-_LARGEST, le=_LARGEST)]  # so neither NaN nor infinite
Count = Annotated[int, Meta(ge=0)]
Length = Annotated[int, Meta(ge=0, le=MAX_FRAME_SYMBOLS)]
Reports = Literal["none", "losses", "snr"]


class Hello(NamedTuple):
    """A sensor runs the named nodes, or else every `parts`-th node from number `part`."""

    role: Literal["sensor", "edge"]
    nodes: list[str] = []
    part: Count = 0
    parts: Annotated[int, Meta(ge=1, le=256)] = 1


class Welcome(NamedTuple):
    """The channel's reply to `Hello`, with the nodes that this peer is to run."""

    scenario: str  # as JSON
    nodes: list[Count]
    paced: bool
    notes: list[str]


class Outfit(NamedTuple):
    """What a node's scheme and policy ask of its hardware and of the edge."""

    macs: Count  # operations for every frame
    beacon_share: Real | None = 0.0  # of its airtime, or None for a beacon before every frame
    reports: Reports = "none"
    budget_below: Count = 0  # it is told a budget only if that is under so many symbols
    asks_for_slots: bool = False  # whether every header is a request, where slots are reserved
    is_steady: bool = False  # whether its mean SINR stays as it is, and so needs ever fewer reports


class Ready(NamedTuple):
    """A peer has loaded its model and images."""

    model_fingerprint: str
    data_fingerprint: str
    outfits: list[Outfit] = []  # for each of a sensor's nodes


class Grant(NamedTuple):
    """Leave to capture one frame, with all that the node knows of its link."""

    node: Count
    frame: Count
    snr_estimate_db: Real
    correlation: Real  # of the scattered part of the gain, between the estimate and the frame
    budget_symbols: Real | None  # the mean payload that the medium can afford this node
    reports: list[tuple[Count, Real | None]]  # earlier frames: the SNR they met, or None if lost
    readings: Count = 1  # how many new ones the estimate is the mean of: 0 if it is the last again
    mode: Count = 0  # a packet radio's present setting, such as LoRa's spreading factor


class Grants(NamedTuple):
    """From the channel to a sensor. A node's grants are in order of frame."""

    grants: Columns[Grant]


# What decides whether a packet decodes: measured curves, the LDPC decoder, or Shannon's limit.
Decoder = Literal["curves", "real", "capacity"]


class Packet(NamedTuple):
    """Bytes that each segment of a frame carries whole, in one of `shared.coding.CODES`.

    `symbols` is the length of all the segments together.
    """

    content: bytes
    code: Count
    decoder: Decoder
    symbols: Count


class Frame(NamedTuple):
    """`ends` are where the segments end. The channel sends a later one only if the edge asks.

    A frame for a packet radio has no `ends`, and its bytes in `symbols`. With none it is silent.

    If it `repeats`, each segment is one more attempt at the whole frame. Those go on until the
    node hears an acknowledgement, and each has the header until the edge has heard that.
    """

    node: Count
    frame: Count
    symbols: bytes
    ends: list[Count] = []
    header: bytes = b""
    predicted_accuracy: Real | None = None
    capped: bool = False  # whether the medium's budget made it shorter than the policy wished
    pilots: list[Length] = []  # for each segment, or none at all
    header_bits: Annotated[int, Meta(ge=0, le=16 * MAX_HEADER_BYTES)] = 0
    header_symbols: Length = 0
    plan: Count | None = None  # until the edge has this plan, the next two stand for the header's
    announcement_bits: Annotated[int, Meta(ge=0, le=16 * MAX_HEADER_BYTES)] = 0
    announcement_symbols: Length = 0
    window: Length = 0  # how far the edge listens, if it is not told the length
    extra_macs: Count = 0
    packet: Packet | None = None  # in place of `symbols`
    papr_db: Real | None = None
    repeats: bool = False
    wait_s: Annotated[float, Meta(ge=0, le=1e9)] = 0.0  # before each answer, beside the usual delay


class Frames(NamedTuple):
    """A sensor's reply, with a frame for each grant."""

    frames: Columns[Frame]


class Segment(NamedTuple):
    """Received symbols, with the edge's estimate of the gain from `pilots`.

    With no pilots the gain is exact under `estimate: perfect`, and otherwise 0.
    """

    node: Count
    frame: Count
    symbols: bytes
    gain_real: Real
    gain_imag: Real
    noise_variance: Annotated[float, Meta(gt=0, le=_LARGEST)]
    pilots: Count
    header: bytes
    asks: bool  # whether the sensor has more, and waits for an answer
    fade_cycles: Real = 0.0  # Doppler shift times time, which tells how alike two gains are
    scattered_share: Real = 0.0  # of the gain's power: the part that fades
    delimited: bool = True  # if not, the edge has no length, and noise runs on past the frame
    steady: bool = False  # whether the link's mean SINR never changes
    packet: bytes = b""  # the content of the frame's packet, once it has decoded


# What became of one frame. It goes to the records, and never to the classifier. It happened when
# `after` of its message's segments had arrived.
Outcome = NamedTuple(  # type: ignore[misc]
    "Outcome",
    [("node", Count), ("after", Count)]
    + [
        (name, Real | None if column.kind is float else column.kind)
        for name, column in COLUMNS.items()
        if not column.by_edge
    ],
)


class Deliveries(NamedTuple):
    """From the channel to the edge, each in the order of simulated time."""

    segments: Columns[Segment]
    outcomes: Columns[Outcome]


class Answers(NamedTuple):
    """The edge's reply to one `Deliveries`: node, frame and "more", for each segment that asks.

    In a poll, "more" is the place in its scene, from 1, of the camera to ask.
    """

    answers: Sequence[tuple[Count, Count, bool | Count]]


class Ping(NamedTuple):
    """Sent by the channel to learn whether a peer is still connected."""


class Watch(NamedTuple):
    """Names a peer's second connection, whose heartbeats show that it has not stalled."""

    name: Annotated[bytes, Meta(min_length=1, max_length=255)]


class End(NamedTuple):
    """The last message either way. Any fault marks the run incomplete, or refuses a peer."""

    faults: list[str] = []
    rejected_messages: Count = 0


Message = Hello | Welcome | Ready | Grants | Frames | Deliveries | Answers | Ping | Watch | End
_TYPES = {kind.__name__: kind for kind in get_args(Message)}


class WireError(ValueError):
    """A message that is not one of the above."""


class VersionError(WireError):
    """A message from a release that speaks another version of the protocol."""


def _plain(value: Any) -> Any:
    """A plugin may give one of NumPy's numbers for one of Python's."""
    return value.columns if isinstance(value, Columns) else value.item()


_ENCODER, _ENVELOPE = msgpack.Encoder(enc_hook=_plain), msgpack.Decoder(tuple[int, str, Raw])


def pack(message: Message) -> bytes:
    """A message as it travels."""
    return _ENCODER.encode((VERSION, type(message).__name__, message))


def unpack(content: bytes) -> Message:
    """The message, with every field checked. Raises `WireError`."""
    try:
        version, name, packed = _ENVELOPE.decode(content)
        if version != VERSION:
            raise VersionError(
                f"protocol version {version} meets version {VERSION}; use one release"
            )
        decoder, rows = _decoder(kind := _TYPES[name])
        fields = decoder.decode(packed)
        message: Message = kind(*map(Columns, rows, fields)) if rows else fields
    except VersionError:
        raise
    except (ValueError, KeyError, RecursionError) as error:
        raise WireError(f"malformed message: {error!r:.200}") from None
    return message


@cache
def _decoder(kind: Any) -> tuple[msgpack.Decoder[Any], list[Any]]:
    """Also gives the kind of row in each field, for a message that is made of batches."""
    rows = [get_args(f)[0] for f in kind.__annotations__.values() if get_origin(f) is Columns]
    lists: Any = list
    tuples: Any = tuple
    batches = (
        tuples[
            *(Annotated[lists[f], Meta(max_length=MOST_ROWS)] for f in r.__annotations__.values())
        ]
        for r in rows
    )
    return msgpack.Decoder(tuples[*batches] if rows else kind, strict=False), rows
