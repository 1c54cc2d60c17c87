"""Rayleigh and Rician fading by Clarke's model: a sum of waves arriving from all directions."""

from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from channel.propagation.mobility import Route
from shared.config.schema.links import FadingSpec
from shared.signals import Floats, fade_correlation

SPEED_OF_LIGHT_MPS = 299_792_458.0
WAVES = 64
MOST_KEPT_STEPS = 32


class Fading:
    """A gain with mean power 1 and autocorrelation `J0(2 pi f_D tau)`, as a function of time."""

    def __init__(
        self, spec: FadingSpec, route: Route | None, frequency_hz: float, rng: np.random.Generator
    ) -> None:
        self._shifts = np.cos(np.pi * (np.arange(WAVES) + rng.random(WAVES)) / WAVES)
        self._phases = rng.random(WAVES)
        self._direct = float(np.sqrt(1 - spec.scattered_share))
        self._amplitude = np.sqrt(spec.scattered_share / WAVES)
        self._steady_hz = spec.doppler_hz or spec.min_doppler_hz
        self.fastest_hz = self._steady_hz  # the highest Doppler shift on the route
        self._rates = 2j * np.pi * self._steady_hz * self._shifts
        self._openings = 2j * np.pi * self._phases
        self._route_s: Floats = np.zeros(1)
        self._extra_cycles = np.zeros(1)
        if route and spec.doppler_hz is None:
            wavelengths = route.legs_m() * frequency_hz / SPEED_OF_LIGHT_MPS
            extra = np.maximum(0, wavelengths - self._steady_hz * np.diff(route.time_s))
            self._route_s, self._extra_cycles = route.time_s, np.concatenate([[0], extra.cumsum()])
            self.fastest_hz += float(
                (extra / np.maximum(np.diff(route.time_s), 1e-9)).max(initial=0)
            )

    def cycles(self, time_s: Floats) -> Floats:
        """The maximum Doppler shift integrated over time, so that a change of speed is seamless."""
        return self._steady_hz * time_s + np.interp(time_s, self._route_s, self._extra_cycles)

    def gain(self, time_s: Floats) -> NDArray[np.complex128]:
        turns = self.cycles(time_s)[:, None] * self._shifts + self._phases
        angles = ((turns - np.floor(turns)) * (2 * np.pi)).astype(np.float32)
        scattered = np.cos(angles).sum(1) + 1j * np.sin(angles).sum(1)
        return np.asarray(self._direct + self._amplitude * scattered, dtype=np.complex128)

    def powers(self, start_s: float, span_s: float, steps: int) -> list[float]:
        """The gain's power at both ends of a span, and between its `steps` equal parts."""
        if len(self._route_s) > 1 or steps > MOST_KEPT_STEPS:
            gains = self.gain(start_s + span_s / steps * np.arange(steps + 1)).tolist()
            return [abs(gain) ** 2 for gain in gains]
        # At a steady Doppler shift, every span of one length turns the waves alike.
        waves = np.exp(self._rates * start_s + self._openings)
        scattered = _turns(self, round(span_s, 6), steps).dot(waves).tolist()
        return [abs(self._direct + part) ** 2 for part in scattered]

    def correlation(self, earlier_s: Floats, time_s: Floats) -> Floats:
        """Of the scattered part at two times."""
        return fade_correlation(self.cycles(time_s) - self.cycles(earlier_s))


@lru_cache(maxsize=2048)
def _turns(fading: Fading, span_s: float, steps: int) -> NDArray[np.complex128]:
    """`[steps + 1, WAVES]`: how far each wave has turned since the span began, with its size."""
    times_s = np.linspace(0, span_s, steps + 1)[:, None]
    return np.asarray(fading._amplitude * np.exp(times_s * fading._rates))
