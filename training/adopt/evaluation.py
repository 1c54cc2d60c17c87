"""`training.evaluate` for an adopted model."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np

from shared.adopted import AdoptedModel
from shared.data.workload import Workload
from shared.progress import steps
from training.adopt.trial import Trial
from training.assessment import Assessment

SSIM_IMAGES = 500


def assess(workload: Workload, snrs_db: list[float], draws: int, seed: int) -> Assessment:
    """SSIM takes longer than most decoders, so it is of one draw, on evenly spread images."""
    with ThreadPoolExecutor(4) as pool:
        pixels = np.array(list(pool.map(workload.pixels, range(len(workload)))))
    networks = AdoptedModel(workload.bundle).networks
    trial = Trial(networks, pixels, workload.labels, seed, SSIM_IMAGES)
    passes = (trial.send(snrs_db, draw) for draw in steps("Sending", draws))
    first = next(passes)
    right, psnr_db = first.right / draws, first.psnr_db / draws
    for scores in passes:
        right, psnr_db = right + scores.right / draws, psnr_db + scores.psnr_db / draws
    ssim = first.ssim[trial.with_ssim(np.arange(len(pixels)))].mean(0)
    return Assessment(trial.without_channel()[0], right, psnr_db, ssim, first.papr_db.mean(0))
