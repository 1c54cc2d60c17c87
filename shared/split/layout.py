"""Where the sensor's evidence and the picture's features lie in a frame that carries both.

The encoder maps each 4x4 patch to 32 complex values, and a plane is one of them for every patch.
Planes are sent in order, so a prefix of the frame is a prefix of the feature channels, as in the
paper. The evidence comes first. Longer frames, which serve weaker links, carry more of it in gaps
that the encoder leaves in a few planes.
"""

import numpy as np

PATCH, LEAST_SIZE = 4, 24
# What each prefix holds: its planes, and its symbols of evidence.
PLANES = (2, 3, 4, 6, 8, 10, 12, 16, 24, 32)
EVIDENCE = (16, 16, 16, 16, 16, 32, 32, 64, 96, 128)
# The opening evidence is made up for by gaps in this plane, so that lengths are round numbers.
_MAKES_UP = 3


class Layout:
    """For pictures of `size` pixels a side, which is a multiple of 4, and 24 or more.

    `gaps` is `[planes, rows, columns]`, true where a value is never sent. `evidence` and `features`
    are places in the longest frame, and `lengths` are the symbols in each prefix.
    """

    def __init__(self, size: int) -> None:
        side = size // PATCH
        rows, columns = np.indices((side, side))
        # Any number of the lowest ranks lie evenly over the picture: Roberts's R2 sequence.
        ranks = ((0.7548777 * rows + 0.5698403 * columns) % 1).ravel().argsort().argsort()
        counts = np.zeros(PLANES[-1], dtype=int)
        counts[np.subtract(PLANES, 1)] = np.diff(EVIDENCE, prepend=EVIDENCE[0])
        counts[_MAKES_UP] = opening = EVIDENCE[0]
        gaps = ranks < counts[:, None]
        self.gaps = gaps.reshape(-1, side, side)
        known = np.concatenate([np.ones(opening, bool), gaps.ravel()])
        known = np.delete(known, opening + np.flatnonzero(gaps)[:opening])
        self.evidence, self.features = np.flatnonzero(known), np.flatnonzero(~known)
        self.lengths = [planes * side**2 + opening * (planes <= _MAKES_UP) for planes in PLANES]
