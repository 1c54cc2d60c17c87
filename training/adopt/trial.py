"""Send images through adopted networks and the channel's own arithmetic, over AWGN."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from shared.adopted import Decoded, Networks, prefixes
from shared.images import Pixels
from shared.machine import cores
from shared.pictures import psnr_db, ssim
from shared.randomness import complex_normal, stream
from shared.schemes.adopted import logit_gap
from shared.signals import Floats, equalise, estimate_gain, from_db, papr_db, propagate, to_db

CHUNK_SAMPLES = 2**18


class Scores(NamedTuple):
    """Each is `[frames, SNRs, lengths]`, and NaN where it does not apply."""

    right: Floats
    logit_gap: Floats
    psnr_db: Floats
    ssim: Floats
    papr_db: Floats


def score(decoded: Decoded, pixels: Pixels, labels: NDArray[np.int64]) -> Floats:
    """`[3, frames]`: the first three of `Scores`."""
    scores = np.full((3, len(pixels)), np.nan)
    if decoded.logits is not None:
        scores[:2] = decoded.logits.argmax(1) == labels, logit_gap(decoded.logits)
    if decoded.pictures is not None:
        scores[2] = psnr_db(pixels, decoded.pictures)
    return scores


@dataclass
class Trial:
    """`pixels` is `[images, size, size, channels]`. SSIM is slow, so only `ssim_images` get it."""

    networks: Networks
    pixels: Pixels
    labels: NDArray[np.int64]
    seed: int
    ssim_images: int = 0

    def chunks(self) -> list[NDArray[np.int64]]:
        """The images' indices, in parts that are small enough to stay in the CPU's cache."""
        size = 8 * max(1, CHUNK_SAMPLES // self.pixels[0].size // 8)
        return np.split(np.arange(len(self.pixels)), range(size, len(self.pixels), size))

    def with_ssim(self, rows: NDArray[np.int64]) -> NDArray[np.bool_]:
        """Which of these images are among the `ssim_images`, which are evenly spread."""
        return np.asarray(rows * self.ssim_images % len(self.pixels) < self.ssim_images)

    def without_channel(self) -> Floats:
        """`score` for every image."""
        parts = (
            score(self.networks.without_channel(self.pixels[i]), self.pixels[i], self.labels[i])
            for i in self.chunks()
        )
        return np.hstack(list(parts))

    def send(self, snrs_db: Sequence[float], draw: int, pilots: Sequence[int] = ()) -> Scores:
        """An image meets the same noise, scaled, in every cell. `pilots` are for each length."""
        for pair in range(len(self.networks.design.pairs)):  # or each thread would load its own
            self.networks.graph(f"encoder-{pair}.onnx"), self.networks.graph(f"decoder-{pair}.onnx")
        with ThreadPoolExecutor(cores()) as pool:
            parts = pool.map(lambda rows: self._send(rows, snrs_db, draw, pilots), self.chunks())
            return Scores(*np.concatenate(list(parts), axis=1))

    def _send(
        self, rows: NDArray[np.int64], snrs_db: Sequence[float], draw: int, pilots: Sequence[int]
    ) -> Floats:
        networks, design, pixels = self.networks, self.networks.design, self.pixels[rows]
        width = design.lengths[-1] + 1
        noise = complex_normal(stream(self.seed, draw), rows[:, None] * width + np.arange(width))
        scores = np.full((5, len(rows), len(snrs_db), len(design.lengths)), np.nan, np.float32)
        sampled = self.with_ssim(rows) & (draw == 0)
        codes = {}
        for row, snr_db in enumerate(snrs_db):
            variance = np.float32(from_db(-snr_db))
            for index, pair in enumerate(design.pairs):
                if pair.encoder_takes_snr or not row:
                    codes[index] = networks.encode(index, pixels, np.full(len(rows), snr_db))
            for column, length in enumerate(design.lengths):
                sent, cell = (
                    prefixes(codes[design.pair_of(column)], length),
                    scores[..., row, column],
                )
                gain = estimate_gain(
                    float(variance), pilots[column] if pilots else 0, noise[:, -1:]
                )
                symbols, snr = equalise(
                    propagate(sent, 1, variance, noise[:, :length]), gain, variance
                )
                decoded = networks.decode(column, symbols, to_db(snr[:, 0]))
                cell[:3] = score(decoded, pixels, self.labels[rows])
                if decoded.pictures is not None and sampled.any():
                    cell[3, sampled] = ssim(pixels[sampled], decoded.pictures[sampled])
                cell[4] = papr_db(sent.ravel(), [length] * len(sent))
        return scores
