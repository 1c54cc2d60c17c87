"""How like its image a picture is. Both are uint8 `[frames, size, size, channels]`."""

import numpy as np

from shared.images import Pixels
from shared.signals import Floats, to_db

# What the edge shows when nothing has come.
GREY = 128
_WINDOW = 11
_SAMPLES_AT_ONCE = 2**16


def psnr_db(images: Pixels, pictures: Pixels) -> Floats:
    """`[frames]`: each one's peak signal-to-noise ratio, over all its channels."""
    errors = np.subtract(images, pictures, dtype=float).reshape(len(images), -1)
    # Rounding to 8 bits alone gives 1/12. Without a cap, one exact picture makes a mean infinite.
    return to_db(255**2 / np.maximum(np.vecdot(errors, errors) / errors.shape[1], 1 / 12))


def ssim(images: Pixels, pictures: Pixels) -> Floats:
    """`[frames]`: structural similarity (Wang et al., 2004), or NaN if its window does not fit.

    Images go to the library stacked into one, which is faster. A mean leaves out the border where
    the window overhangs, as the library's does, so no image touches another.
    """
    from skimage.metrics import structural_similarity

    count, size, _, channels = images.shape
    scores, inner = np.full(count, np.nan), slice(_WINDOW // 2, -(_WINDOW // 2))
    step = max(1, _SAMPLES_AT_ONCE // (size * size * channels))
    for start in range(0, count * (size >= _WINDOW), step):
        part = slice(start, start + step)
        _, local = structural_similarity(
            *(each[part].transpose(0, 3, 1, 2).reshape(-1, size) for each in (images, pictures)),
            data_range=255,
            gaussian_weights=True,
            use_sample_covariance=False,
            full=True,
        )
        kept = local.reshape(-1, channels, size, size)[..., inner, inner]
        scores[part] = kept.reshape(len(kept), -1).mean(1)
    return scores
