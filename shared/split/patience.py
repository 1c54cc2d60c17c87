"""When the edge has had enough attempts at a picture, and what the sensor can expect of that."""

from functools import lru_cache

import numpy as np

from shared.signals import SNR_GRID_DB, Floats, from_db, to_db
from shared.split.calibration import (
    DOUBT_KNOTS,
    USUAL_CONFIDENCE,
    Calibration,
    Courses,
    PreNet,
    doubt_hats,
)
from shared.split.pace import PATHS, Pace

AT_SNR_DB = 0.0, 10.0
# How stiff a forecast is across the sensor's doubt, as a count of frames that it takes to bend it.
STIFFNESS = 6.0


class Patience:
    """The edge's rule for stopping, and what the sensor can expect of it.

    It asks again while an attempt can expect to mend the `least` share of an error, which is given
    at each of `AT_SNR_DB`. So a longer prefix stands for a lower price of airtime, and the sensor
    sets both by its one choice. The edge's doubt moves by chance as attempts add up, so the
    forecast replays `courses`.
    """

    def __init__(
        self, prenet: PreNet, fitted: Calibration, courses: Courses, least: tuple[float, float]
    ) -> None:
        self._psnr_db, self._courses, self._least = fitted.psnr_db, courses, least
        usual = prenet(np.array([USUAL_CONFIDENCE]))[0]
        self._errors = 1.001 - usual[:, -fitted.psnr_db.shape[1] :]
        places = doubt_hats(courses.confidence.astype(float))
        self._gain_of = _smoother(places, DOUBT_KNOTS**2 + 0.01)
        self._count_of = _smoother(places, np.ones(len(DOUBT_KNOTS)))
        self.forecast = lru_cache(1024)(self._forecast)

    def wants_more(self, doubt: Floats, snr: Floats, mean_snr: float, prefix: int) -> Floats:
        """Given the linear `snr` so far. A faint picture may gain only from several attempts."""
        more = np.arange(4)
        ahead_db = to_db(snr[..., None] + more * mean_snr)
        errors = np.interp(ahead_db, SNR_GRID_DB, self._errors[:, prefix])
        mended = ((1 - errors[..., 1:] / errors[..., :1]) / more[1:]).max(-1)
        return np.asarray(doubt * mended > np.interp(to_db(mean_snr), AT_SNR_DB, self._least))

    def _forecast(self, pace: Pace, mean_db: float) -> tuple[Floats, Floats]:
        """What each prefix adds to accuracy, and its mean attempts: `[DOUBT_KNOTS, prefixes]`."""
        quality, _, doubts, added = self._courses
        rows, mean_snr = np.arange(len(doubts))[:, None], float(from_db(mean_db))
        snrs = (mean_snr * np.abs(pace.gains()) ** 2).cumsum(1)[rows[:, 0] % PATHS]
        dither, gains, counts = rows * 0.618034 % 1, [], []
        for prefix, column in enumerate(self._psnr_db.T):
            reached = np.interp(to_db(snrs), SNR_GRID_DB, column)
            steps = (np.interp(reached, quality, range(len(quality))) + dither).astype(int)
            going = self.wants_more(doubts[rows, steps], snrs, mean_snr, prefix)
            last = going[:, :-1].cumprod(1).sum(1, keepdims=True)
            gains.append(added[rows, steps[rows, last]])
            counts.append(last + 1)
        return self._gain_of @ np.hstack(gains), (self._count_of @ np.hstack(counts)).clip(1)


def _smoother(places: Floats, scales: Floats) -> Floats:
    """`[knots, frames]`: least squares, with a cost on steps in value over scale.

    A value's variance is taken to grow with its scale too.
    """
    design, steps = places * scales, np.diff(np.eye(len(scales)), axis=0)
    weighted = design.T / (places @ scales)
    normal = weighted @ design + STIFFNESS * steps.T @ steps + 1e-3 * np.eye(len(scales))
    return np.asarray(scales[:, None] * np.linalg.solve(normal, weighted))
