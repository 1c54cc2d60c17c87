"""Scheduled bursts of interference, as a factor on the noise."""

import math

import numpy as np

from shared.config.schema.network import Burst
from shared.signals import Floats


class Interference:
    def __init__(self, bursts: list[Burst]) -> None:
        self.present = bool(bursts)
        self._start_s = np.array([burst.start_s for burst in bursts])
        self._duration_s = np.array([burst.duration_s for burst in bursts])
        self._period_s = np.array([burst.period_s or 1e30 for burst in bursts])
        self._power = np.array([10 ** (burst.inr_db / 10) for burst in bursts])

    def noise_rise(self, time_s: Floats) -> Floats:
        """Noise plus interference over noise, at each time."""
        elapsed = time_s[:, None] - self._start_s
        active = (elapsed >= 0) & (elapsed % self._period_s < self._duration_s)
        return np.asarray(1 + (active * self._power).sum(1))

    def mean_noise_rise(self, start_s: float, end_s: float) -> float:
        """Over a span."""
        return self.worst_noise_rise(start_s, end_s, math.inf) if self.present else 1.0

    def worst_noise_rise(self, start_s: float, end_s: float, step_s: float) -> float:
        """The highest mean over any step of a span."""
        if not self.present:
            return 1.0
        steps = max(1, round((end_s - start_s) / step_s))
        time_s = np.linspace(start_s, end_s, steps + 1) if steps > 1 else np.array([start_s, end_s])
        periods, rest = np.divmod(np.maximum(time_s[:, None] - self._start_s, 0), self._period_s)
        active_s = periods * self._duration_s + np.minimum(rest, self._duration_s)
        energy = max(((active_s[1:] - active_s[:-1]) * self._power).sum(1).tolist())
        return 1 + float(energy) / max((end_s - start_s) / steps, 1e-12)
