"""The learned code of a `compact` bundle, which needs no pilots and no header."""

import numpy as np

from shared.columns import Columns
from shared.schemes.base import Arrivals, Verdict
from shared.schemes.pilotless import Reader
from shared.schemes.semantic import Semantic
from shared.signals import Floats


class Compact(Semantic):
    """Its decoder is a `Codebook`, so the edge needs no network."""

    needs_pilots, finds_length, uses_device = False, True, False
    # The SNR only sets how much doubt is told, which is not worth a beacon.
    reads_estimate = False

    def blind_table(self) -> Floats:
        return np.array(self.model.bundle.table.blind)

    def open_edge(self, device: str) -> None:
        self._reader = Reader(self.model.bundle.codebook)

    def receive(self, arrivals: Arrivals) -> list[Verdict]:
        chances, headroom, _, snr = self._reader.read(arrivals)
        # A few symbols cannot carry an image's own doubt, so the decoder would overrate them.
        sure = (self.model.bundle.table.clean_accuracy - headroom.astype(float)).clip(0)
        return Columns.named(
            Verdict,
            prediction=chances.argmax(1).tolist(),
            confidence=sure.tolist(),
            headroom=headroom.tolist(),
            snr=snr.tolist(),
        ).rows()
