"""Link adaptation for schemes that send bytes: which code to use, given what the node knows."""

import math
from collections.abc import Callable, Sequence

import numpy as np

from shared.belief import Belief
from shared.coding import ADAPTIVE, CODES, Code, Ideal, decode_chance
from shared.config.schema.node import Node
from shared.schemes.base import Payload
from shared.schemes.framing import PILOT_CHOICES
from shared.signals import Floats, from_db, grid_weights, pilot_count, to_db
from shared.wire import MAX_FRAME_SYMBOLS, Decoder, Grant, Packet

# The CRC that tells the edge whether a packet has decoded.
CHECK_BYTES = 2
USUAL_PILOTS = PILOT_CHOICES[-1]
# Shares of a belief, which are closest where frames are lost.
_BAND_STARTS = (np.arange(24) / 24) ** 2


def packet_payload(
    content: bytes, code: Code | Ideal, symbols: int, decoder: Decoder, attempts: int = 1
) -> Payload:
    """`content` with zeros after it, as far as `symbols` hold. The edge may ask for it again."""
    packet = content.ljust(code.holds(symbols), b"\0")
    total = symbols * max(1, min(attempts, MAX_FRAME_SYMBOLS // symbols))
    return Payload(
        np.empty(0, np.complex64),
        pauses=range(symbols, total, symbols),
        packet=Packet(packet, CODES.index(code) if code in CODES else 0, decoder, total),
    )


class Adapter:
    """One node's choice of code. Call `update` with each of its grants, in order.

    Sizes in bytes are of the content, without the CRC. `margin_db` comes off every SNR.
    """

    def __init__(self, node: Node, decoder: Decoder, margin_db: float = 0.0) -> None:
        self._belief, self._decoder = Belief(node), decoder
        self._margin_db = margin_db
        self._exact, self._pilots = node.estimate.is_exact, node.estimate.pilots or USUAL_PILOTS
        self.codes: Sequence[Code | Ideal] = ADAPTIVE

    def update(self, grant: Grant) -> None:
        """Work out which SNRs the frame may meet."""
        self.belief = self._belief.update(grant)
        met_db, self._weights = self._outlook(grant)
        self._snr_db = met_db - self._margin_db
        if self._decoder == "capacity":
            self.codes = list(map(Ideal, np.log2(1 + from_db(self._snr_db)).tolist()))

    def _outlook(self, grant: Grant) -> tuple[Floats, Floats]:
        """SNRs in dB, and their chances. Each stands for a band of the belief.

        A cliff is far narrower than the belief's grid, and an ideal code's has no width at all. So
        for that a band counts as its least SNR, which gives the exact chance to reach it.
        """
        if self._exact:
            return np.array([grant.snr_estimate_db]), np.ones(1)
        snrs_db = self._belief.snrs_db()
        starts = np.unique((len(snrs_db) * _BAND_STARTS).astype(int))
        counts = np.diff(starts, append=len(snrs_db))
        means_db = np.add.reduceat(snrs_db, starts) / counts
        return snrs_db[starts] if self._decoder == "capacity" else means_db, counts / len(snrs_db)

    def assume(self, snr_db: float) -> None:
        """In place of `update`, for a link that is known."""
        self.belief = grid_weights(np.array([[snr_db]]))[0]
        self._snr_db, self._weights = np.array([snr_db - self._margin_db]), np.ones(1)

    def pilots(self, symbols: int) -> int:
        """The pilots that `chances` counts on, for an attempt of this length."""
        return 0 if self._exact else pilot_count(symbols, self._pilots)

    def room(self, code: Code | Ideal, symbols: int) -> int:
        """The bytes that `symbols` carry."""
        return max(0, code.holds(symbols) - CHECK_BYTES)

    def chances(self, sizes: Sequence[int], attempts: int = 1) -> Floats:
        """`[attempts, codes]`: that so many bytes, a size for each code, have decoded by then."""
        cliffs = np.array(list(map(self._cliff, self.codes, sizes)))
        combined_db = self._snr_db + to_db(np.arange(1, attempts + 1))[:, None, None]
        return np.asarray(decode_chance(combined_db, *cliffs.T[..., None]) @ self._weights)

    def _cliff(self, code: Code | Ideal, size: int) -> tuple[float, float, int]:
        """An estimated gain adds to the noise a share that is exponentially distributed."""
        middle_db, spread_db, blocks = code.cliff(size := size + CHECK_BYTES)
        if isinstance(code, Code) and not self._exact:
            share = code.gain_harm / pilot_count(code.symbols(size), self._pilots)
            loss_db = 10 * math.log10(1 + share)
            middle_db, spread_db = middle_db + loss_db, math.hypot(spread_db, loss_db)
        return middle_db, spread_db, blocks

    def best_within(self, symbols: int, worth: Callable[[Floats], Floats]) -> Code | Ideal:
        """The code for one attempt that brings most on average, given what sizes are `worth`."""
        sizes = [self.room(code, symbols) for code in self.codes]
        return self.codes[int((self.chances(sizes)[0] * worth(np.array(sizes))).argmax())]

    def cheapest(self, size: int, attempts: int, loss: float) -> Code | Ideal:
        """The code with the fewest symbols on average, of those that lose this share or least."""
        chances = self.chances([size] * len(self.codes), attempts)
        symbols = np.array([code.symbols(size + CHECK_BYTES) for code in self.codes])
        spent = symbols * (attempts - chances[:-1].sum(0))
        enough = chances[-1] >= min(1 - loss, chances[-1].max())
        return self.codes[int(np.where(enough, spent, np.inf).argmin())]

    def payload(
        self, content: bytes, code: Code | Ideal, symbols: int = 0, attempts: int = 1, tag: int = 0
    ) -> Payload:
        """In `symbols`, or as few as it takes. The header names the code, and 3 bits of `tag`."""
        symbols = symbols or code.symbols(len(content) + CHECK_BYTES)
        payload = packet_payload(content, code, symbols, self._decoder, attempts)
        assert payload.packet
        return payload._replace(header=bytes([payload.packet.code << 3 | tag]))
