"""Send codes through the channel's own arithmetic, and see what the decoder makes of them."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from shared.codebook import Codebook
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


Encode = Callable[[Floats, Floats], Symbols]
# Images, the length's index, and chances `[draws, images, classes]`.
Decoded = Iterator[tuple[slice, int, Floats]]


@dataclass
class Trial:
    """Labelled images and a codec. `encode` maps features and SNR estimates to full codes.

    A `Codebook` meets a gain that it is not told. Any other decoder has its symbols equalised.
    """

    encode: Encode
    decoder: Decoder | Codebook
    lengths: Sequence[int]
    features: Floats
    labels: NDArray[np.int64]
    # Whether a codebook gets one draw where its energy is far from that at which errors set in.
    thrifty: bool = False

    def outcomes(
        self, snr_db: float, draws: int, seed: int, pilots: int = 0, blind: bool = False
    ) -> Floats:
        """The share of noise draws in which each image was right, as `[images, lengths]`.

        `pilots` are for a decoder that needs them. With `blind`, a codebook is not told the length.
        """
        right = np.zeros((len(self.labels), len(self.lengths)), dtype=np.float32)
        if isinstance(self.decoder, Codebook):
            decoded = self._pilotless(self.decoder, snr_db, draws, seed, blind)
        else:
            decoded = self._equalised(self.decoder, snr_db, draws, seed, pilots)
        for rows, column, chances in decoded:
            right[rows, column] = (chances.argmax(2) == self.labels[rows]).mean(0)
        return right

    def _chunks(
        self, draws: int, width: int, seed: int, *names: str | int
    ) -> Iterator[tuple[slice, Symbols]]:
        """Images, and unit noise for them, `[draws, images, width]`."""
        for start in range(0, len(self.labels), CHUNK):
            rows = slice(start, start + CHUNK)
            index = np.arange(draws * len(self.labels[rows]) * width)
            yield rows, complex_normal(stream(seed, *names, start), index).reshape(draws, -1, width)

    def _pilotless(
        self, codebook: Codebook, snr_db: float, draws: int, seed: int, blind: bool
    ) -> Decoded:
        """The encoder's SNR is some dB off, so that the result holds for any link."""
        snr, full, way = float(from_db(snr_db)), self.lengths[-1], "blind" if blind else "told"
        for rows, noise in self._chunks(draws, full + 1, seed, float(snr_db).hex(), way):
            codes = self.encode(self.features[rows], snr_db + 8 * noise[0, :, -1].real)
            # A codebook ignores the gain's phase, so none is drawn.
            arrived, heard = noise[..., :full] + snr**0.5 * codes, noise[..., :full].copy()
            for column, length in enumerate(self.lengths):
                used = 1 if self.thrifty and not 1 < length * snr < 20 + 200 / length else draws
                if blind:
                    heard[..., :length] = arrived[..., :length]
                    decision = codebook.decode(heard[:used].reshape(-1, full))
                else:
                    told = arrived[:used, :, :length].reshape(-1, length)
                    decision = codebook.decode(told, length)
                yield rows, column, decision.chances.reshape(used, len(codes), -1)

    def _equalised(
        self, decoder: Decoder, snr_db: float, draws: int, seed: int, pilots: int
    ) -> Decoded:
        """With `pilots`, the edge estimates the gain and the encoder's SNR is off."""
        pool, variance = decoder.pool, float(from_db(-snr_db))
        width = self.lengths[-1] // pool + 2
        for rows, noise in self._chunks(draws, width, seed, float(snr_db).hex(), pilots):
            count = noise.shape[1]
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
                chances, _ = decoder.classify_pooled(
                    symbols.reshape(-1, kept), np.repeat(snr.reshape(-1, 1), kept, axis=1)
                )
                yield rows, column, chances.reshape(draws, count, -1)
