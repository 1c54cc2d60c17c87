"""The edge's side of a code that needs no pilots and no header: from arrivals to decisions."""

from collections import defaultdict
from itertools import accumulate

import numpy as np

from shared.codebook import Codebook, Decision
from shared.schemes.arrivals import Arrivals, gain_correlation
from shared.signals import SNR_GRID_DB, Floats, Symbols, from_db
from shared.wire import SYMBOL_BYTES, Segment

MEMORY_FRAMES = 32
# Where a link's mean SINR moves, the edge lags behind it, and takes this share at most as known.
MOST_STEADY = 0.8
_LOWEST_SNR = float(from_db(SNR_GRID_DB[0]))


class _MeanSnr:
    """One link's mean SINR, as the edge learns it from the power of the rounds that it receives."""

    def __init__(self) -> None:
        self._excess = self._symbols = 0.0
        self.value = 1.0

    def note(self, excess: float, symbols: int, before: int, scattered_share: float) -> float:
        """Take in a round's energy above the noise's, which came after `before` symbols."""
        kept = 1.0 if before else 1 - 1 / MEMORY_FRAMES
        # Frames in a fade run on for longer, and must not count for more because of that.
        fading = scattered_share * self.value
        weight = 1 / ((1 + fading * before) * (1 + fading * (before + symbols)))
        self._excess = kept * self._excess + weight * excess
        self._symbols = kept * self._symbols + weight * symbols
        self.value = max(self._excess / self._symbols, _LOWEST_SNR)
        return self.value


class Reader:
    """Decodes frames with `codebook`, however they were sent.

    A frame in one piece goes by its own symbols alone, as in a model's calibration. For one sent in
    rounds, the chances must be true as well as in the right order, since the edge stops by them. So
    those also go by what the same node's earlier rounds have shown of its link.
    """

    def __init__(self, codebook: Codebook) -> None:
        self._codebook = codebook
        self._links: dict[int, _MeanSnr] = defaultdict(_MeanSnr)

    def read(self, arrivals: Arrivals) -> Decision:
        """Decide frames, which must be in the order in which their last segments arrived."""
        received, frames = arrivals.over_noise(self._codebook.lengths[-1]), arrivals.frames
        means = np.zeros(len(frames))
        groups: dict[bool | tuple[int, ...], list[int]] = defaultdict(list)
        for row, frame in enumerate(frames):
            if len(frame) == 1 and not frame[0].asks:
                groups[frame[0].delimited].append(row)
                continue
            ends = (0, *accumulate(len(s.symbols) // SYMBOL_BYTES for s in frame))
            means[row] = self._note(frame[-1], received[row, ends[-2] : ends[-1]], ends[-2])
            groups[ends[1:]].append(row)

        parts = []
        for key, rows in groups.items():
            if isinstance(key, bool):
                told = arrivals.lengths[rows] if key else None
                parts.append(self._codebook.decode(received[rows], told))
            else:
                own = [frames[row] for row in rows]
                parts.append(self._read_rounds(own, received[rows], key, means[rows]))
        if len(parts) == 1:
            return parts[0]
        order = np.concatenate(list(groups.values())).argsort()
        return Decision(*(np.concatenate(column)[order] for column in zip(*parts, strict=True)))

    def _read_rounds(
        self, frames: list[list[Segment]], received: Symbols, ends: tuple[int, ...], means: Floats
    ) -> Decision:
        correlation = np.array([gain_correlation(frame) for frame in frames])
        steady = np.array([1 - frame[0].scattered_share for frame in frames])
        known = steady * [1 if frame[0].steady else MOST_STEADY for frame in frames]
        decision = self._codebook.decode_rounds(received, ends, correlation, means[:, None], known)
        # The mean square of a Gaussian gain, given the frame's own power.
        trust = ends[-1] * means / (1 + ends[-1] * means)
        faded = trust * (trust * decision.snr + (1 + trust) / ends[-1])
        return decision._replace(snr=steady * means + (1 - steady) * faded)

    def _note(self, segment: Segment, symbols: Symbols, before: int) -> float:
        excess = float(np.square(symbols.view(np.float32), dtype=float).sum()) - len(symbols)
        return self._links[segment.node].note(excess, len(symbols), before, segment.scattered_share)
