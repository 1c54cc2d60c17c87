"""A link of your own. plugins.yaml uses it."""

import numpy as np

from channel.links import Link, Site
from shared.signals import Floats


class Swell(Link):
    """A buoy whose SNR rises and falls with the waves."""

    def __init__(self, site: Site, depth_db: float, period_s: float) -> None:
        super().__init__(site)
        self.depth_db, self.period_s = depth_db, period_s

    def mean_snr_db(self, time_s: Floats) -> Floats:
        return self.depth_db * np.sin(2 * np.pi * time_s / self.period_s)
