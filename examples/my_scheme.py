"""A scheme of your own. plugins.yaml uses it."""

import numpy as np

from shared.images import Pixels
from shared.schemes.base import Payload, Received, Scheme, Verdict
from shared.wire import Grant


class AnalogPixels(Scheme):
    """Sends two pixels a symbol, uncoded, and classifies the noisy image at the edge."""

    length_bits = 0  # every frame has the same length, so no header need say it
    reads_estimate = False  # so the edge need send no beacon before each frame

    gives_pictures = True

    @property
    def macs(self) -> int:
        manifest = self.model.bundle.manifest
        return 2 * manifest.image_size**2 * manifest.image_channels

    def encode(self, pixels: Pixels, grant: Grant) -> Payload:
        values = pixels.astype(np.float32).ravel()
        centred = np.resize(values - values.mean(), len(values) + len(values) % 2)
        # The sensor sends at power 1, so the mean and the scale go in the header, and are paid for.
        header = np.array([values.mean(), values.std()], dtype=np.float16).tobytes()
        return Payload(centred.view(np.complex64), header)

    def decode(self, segments: list[Received], header: bytes) -> Verdict:
        (symbols, snr, _), manifest = segments[0], self.model.bundle.manifest
        mean, deviation = np.frombuffer(header, dtype=np.float16).tolist()
        values = mean + deviation * 2**0.5 * snr / (1 + snr) * symbols.view(np.float32)
        shape = (manifest.image_size, manifest.image_size, manifest.image_channels)
        picture = np.resize(values, shape).clip(0, 255).round().astype(np.uint8)
        return Verdict(self.classify(picture), picture=picture)
