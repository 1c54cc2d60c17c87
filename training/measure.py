"""Send codes through the channel's own arithmetic, and see what the decoder makes of them."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from shared.networks.codec import Decoder
from shared.randomness import complex_normal, stream
from shared.signals import (
    Floats,
    Symbols,
    equalise,
    estimate_gain,
    from_db,
    pilot_count,
    pilot_penalty,
    propagate,
)

CHUNK = 512


@dataclass
class Trial:
    """Labelled images and a codec. `encode` maps features and SNR estimates to full codes."""

    encode: Callable[[Floats, Floats], Symbols]
    decoder: Decoder
    lengths: Sequence[int]
    features: Floats
    labels: NDArray[np.int64]

    def outcomes(self, snr_db: float, draws: int, seed: int, pilots: int = 0) -> Floats:
        """The share of noise draws in which each image was right, as `[images, lengths]`."""
        right = np.zeros((len(self.labels), len(self.lengths)), dtype=np.float32)
        for rows, column, chances, _ in self.decode(snr_db, draws, seed, pilots):
            right[rows, column] = (chances.argmax(2) == self.labels[rows]).mean(0)
        return right

    def decode(
        self, snr_db: float, draws: int, seed: int, pilots: int = 0
    ) -> Iterator[tuple[slice, int, Floats, Floats]]:
        """Yield images, the length's index, chances `[draws, images, classes]` and headroom.

        With `pilots`, the edge estimates the gain and the encoder's SNR is off, as under fading.
        """
        pool, variance = self.decoder.pool, float(from_db(-snr_db))
        for start in range(0, len(self.labels), CHUNK):
            rows = slice(start, start + CHUNK)
            count = len(self.labels[rows])
            key = stream(seed, float(snr_db).hex(), pilots, start)
            width = self.lengths[-1] // pool + 2
            noise = complex_normal(key, np.arange(draws * count * width)).reshape(
                draws, count, width
            )
            estimate_db = snr_db + (8 * noise[0, :, -1].real if pilots else np.zeros(count))
            codes = self.encode(self.features[rows], estimate_db).reshape(count, -1, pool)
            # A mean of `pool` noisy symbols is one symbol with that much less noise.
            pooled, parts = codes.mean(2), codes.view(np.float32)
            energy = np.einsum("ijk,ijk->ij", parts, parts).cumsum(1)
            for column, length in enumerate(self.lengths):
                kept = length // pool
                sent = pooled[:, :kept] * np.sqrt(length / (energy[:, kept - 1, None] + 1e-20))
                received = propagate(sent, 1.0, np.float32(variance / pool), noise[..., :kept])
                sent_pilots = pilot_count(length, pilots)
                gain = estimate_gain(variance, sent_pilots, noise[..., -2:-1])
                faced = variance / pool * pilot_penalty(length, sent_pilots)
                symbols, snr = equalise(received, gain, faced)
                chances, headroom = self.decoder.classify_pooled(
                    symbols.reshape(-1, kept), np.repeat(snr.reshape(-1, 1), kept, axis=1)
                )
                yield (
                    rows,
                    column,
                    chances.reshape(draws, count, -1),
                    headroom.reshape(draws, count),
                )
