"""The model's learned code: the encoder with SNR attention, Pre-Net, and the prefix mask."""

from collections.abc import Sequence

import numpy as np

from shared.bundle import HEADROOM_KNOTS
from shared.columns import Columns
from shared.config.schema import methods
from shared.config.schema.node import Node
from shared.data.camera import Camera
from shared.inference import SensorModel
from shared.schemes.base import Arrivals, Menu, Payload, Scheme, Verdict
from shared.signals import Floats, at_snr, to_db
from shared.wire import Grant

# Kernels round differently for each shape, so every batch is padded to this many frames.
BATCH = 32


class Semantic(Scheme):
    """Any prefix of one ordered code, decoded by the bundle's network."""

    per_node, reads_estimate, uses_device = False, True, True

    def __init__(
        self, model: SensorModel, node: Node, spec: methods.Semantic | None = None
    ) -> None:
        super().__init__(model, node)
        self.lengths, self.can_pause = model.bundle.lengths, model.bundle.recipe.can_pause
        self._overconfidence = np.array(model.bundle.table.overconfidence)

    @property
    def macs(self) -> int:
        return self.model.bundle.manifest.backbone_macs + self.model.bundle.manifest.codec_macs

    def table(self, pilots: int) -> Floats:
        return self.model.bundle.table.with_pilots(pilots)

    def odds(self, camera: Camera, images: list[int]) -> Floats:
        return camera.odds(images)

    def menu(self, camera: Camera, images: list[int], grants: list[Grant]) -> Menu:
        estimates_db = np.array([grant.snr_estimate_db for grant in grants])
        codes, chances = self.model.encode(camera.features(images), estimates_db)

        def take(lengths: Sequence[int]) -> list[Payload]:
            prefixes = [codes[row, :length] for row, length in enumerate(lengths)]
            return Columns.named(Payload, symbols=prefixes).rows()

        return Menu(chances, take)

    def open_edge(self, device: str) -> None:
        from shared.networks.loading import load_decoder  # torch, which sensors do without

        self._decoder = load_decoder(self.model.bundle, device)

    def receive(self, arrivals: Arrivals) -> list[Verdict]:
        count = len(arrivals.frames)
        symbols, snr = arrivals.padded(count + -count % BATCH, self.lengths[-1])
        batches = (part.reshape(-1, BATCH, part.shape[1]) for part in (symbols, snr))
        results = zip(*map(self._decoder.classify, *batches), strict=True)
        chances, headroom = (np.concatenate(parts)[:count] for parts in results)
        return self._verdicts(chances, headroom, arrivals.mean_snr())

    def _verdicts(self, chances: Floats, headroom: Floats, snr: Floats) -> list[Verdict]:
        """From the decoder's outputs, and the linear SNR that each frame met."""
        confidence = chances.max(1).astype(float)
        if self.node.policy.pauses:  # nothing else goes by the confidence
            for row, snr_db in enumerate(to_db(snr).tolist()):
                curve = at_snr(self._overconfidence, snr_db)
                confidence[row] -= np.interp(headroom[row], HEADROOM_KNOTS, curve)
        columns = (column.tolist() for column in (chances.argmax(1), confidence, headroom))
        return [
            Verdict(guess, False, sure, room) for guess, sure, room in zip(*columns, strict=True)
        ]
