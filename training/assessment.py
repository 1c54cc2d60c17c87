"""What `training.evaluate` finds, image by image."""

from typing import NamedTuple

import numpy as np

from shared.signals import Floats


class Assessment(NamedTuple):
    """`clean` is `[images]`: 1 where the model is right with no channel.

    `right` and `psnr_db` are means over the noise, as `[images, SNRs, lengths]`, and the others are
    `[SNRs, lengths]`. Whatever does not apply is NaN, in any shape that broadcasts.
    """

    clean: Floats
    right: Floats
    psnr_db: Floats = np.array(np.nan)
    ssim: Floats = np.array(np.nan)
    papr_db: Floats = np.array(np.nan)
