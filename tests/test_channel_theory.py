"""Noise, fading and error rates, held to their formulas."""

import numpy as np
import pytest
from scipy import special, stats

from channel.propagation.fading import Fading
from channel.propagation.mobility import Route
from shared.config.schema.links import Rayleigh, Rician
from shared.randomness import complex_normal, mix
from tests.helpers import drive_channel, one_node

QPSK = np.exp(1j * np.pi / 4 * (2 * (np.arange(200) % 4) + 1))


def fading(spec, seed=0, route=None):
    return Fading(spec, route, 2.4e9, np.random.default_rng(seed))


def received(segments):
    return np.array([np.frombuffer(segment.symbols, np.complex64) for segment in segments])


def bit_error_rate(segments):
    equalised = received(segments) / np.array(
        [[complex(segment.gain_real, segment.gain_imag)] for segment in segments]
    )
    return np.mean([equalised.real * QPSK.real < 0, equalised.imag * QPSK.imag < 0])


def test_the_generator_is_splitmix64():
    assert [mix(0, 0), mix(0, 1)] == [0xE220A8397B1DCDAF, 0x6E789E6AA1B965F4]


def test_noise_is_white_circular_gaussian_with_half_its_variance_on_each_axis():
    noise = complex_normal(7, np.arange(200_000))
    for axis in (noise.real, noise.imag):
        assert stats.kstest(axis, stats.norm(scale=0.5**0.5).cdf).pvalue > 0.01
    assert abs(np.mean(noise**2)) < 0.01
    assert abs(np.mean(noise[1:] * noise[:-1].conj())) < 0.01


@pytest.mark.parametrize("k_factor_db", [None, 0, 6, 12])
def test_envelope_is_rayleigh_or_rician(k_factor_db):
    spec = (
        Rayleigh(doppler_hz=10)
        if k_factor_db is None
        else Rician(doppler_hz=10, k_factor_db=k_factor_db)
    )
    k = 0 if k_factor_db is None else 10 ** (k_factor_db / 10)
    envelope = np.abs(fading(spec).gain(np.arange(50_000) * 0.173))
    theory = stats.rice(np.sqrt(2 * k), scale=np.sqrt(0.5 / (k + 1)))
    assert stats.kstest(envelope, theory.cdf).statistic < 0.01
    assert np.mean(envelope**2) == pytest.approx(1, abs=0.02)


def test_autocorrelation_is_bessel():
    time_s, lags_s = np.arange(8000) * 0.0371, np.linspace(0, 0.2, 21)
    paths = [fading(Rayleigh(doppler_hz=10), seed) for seed in range(3)]
    measured = [
        np.mean([p.gain(time_s + lag) * p.gain(time_s).conj() for p in paths]).real
        for lag in lags_s
    ]
    bessel = special.j0(2 * np.pi * 10 * lags_s)
    assert measured == pytest.approx(bessel, abs=0.03)
    assert paths[0].correlation(np.zeros(21), lags_s) == pytest.approx(bessel, abs=1e-6)


@pytest.mark.parametrize("level", [0.3, 0.7, 1.2])
def test_level_crossing_rate_follows_the_nodes_speed(level):
    route = Route.through([(0, 0, 0), (100, 500, 0)])
    doppler_hz = 5 * 2.4e9 / 299_792_458
    envelope = np.abs(fading(Rayleigh(), route=route).gain(np.arange(0, 100, 5e-4)))
    crossings = np.sum((envelope[:-1] < level) & (envelope[1:] >= level)) / 100
    assert crossings == pytest.approx(
        np.sqrt(2 * np.pi) * doppler_hz * level * np.exp(-(level**2)), rel=0.06
    )


@pytest.mark.parametrize("snr_db", [0, 7])
def test_qpsk_error_rate_over_awgn(snr_db):
    segments, _, _ = drive_channel(one_node(snr_db, 100, estimate="perfect"), QPSK)
    assert bit_error_rate(segments) == pytest.approx(stats.norm.sf(10 ** (snr_db / 20)), rel=0.04)


@pytest.mark.parametrize("snr_db", [0, 10])
def test_qpsk_error_rate_over_rayleigh(snr_db):
    document = one_node(snr_db, 1000, {"kind": "rayleigh", "doppler_hz": 37}, estimate="perfect")
    per_bit = 10 ** (snr_db / 10) / 2
    theory = (1 - np.sqrt(per_bit / (1 + per_bit))) / 2
    assert bit_error_rate(drive_channel(document, QPSK)[0]) == pytest.approx(theory, rel=0.05)


def test_pilots_leave_an_error_of_the_noise_variance_over_their_number():
    def gains(estimate, **fields):
        segments, _, _ = drive_channel(one_node(3, 400, "rayleigh", estimate=estimate), **fields)
        return np.array([complex(segment.gain_real, segment.gain_imag) for segment in segments])

    error = gains("measured", pilots=[4]) - gains("perfect")
    assert np.mean(np.abs(error) ** 2) == pytest.approx(10**-0.3 / 4, rel=0.05)


def test_the_estimate_is_the_past_snr_plus_its_error():
    estimate = {"age_s": 0.1, "error_db": 2}
    _, frames, _ = drive_channel(
        one_node(
            0, 300, {"kind": "rayleigh", "doppler_hz": 3}, estimate=estimate, edge_power_dbm=80
        ),
        outfit={"beacon_share": None},
    )
    error_db = frames.snr_estimate_db[1:].to_numpy() - frames.snr_db[:-1].to_numpy()
    assert (error_db.mean(), error_db.std()) == pytest.approx((0, 2), abs=0.1)


def test_a_symbol_meets_the_same_noise_whatever_the_frames_length_or_rounds():
    short, _, _ = drive_channel(one_node(0, 1), QPSK[:4])
    rounds, _, _ = drive_channel(one_node(0, 1), QPSK[:8], ends=[2, 4, 8])
    assert [a.symbols + b.symbols for a, b in zip(rounds[::3], rounds[1::3], strict=True)] == [
        s.symbols for s in short
    ]


@pytest.mark.parametrize("steps", [1, 6, 100])
def test_a_packets_fade_is_the_same_gain_late_in_a_year(steps):
    path, start_s = fading(Rician(doppler_hz=1)), 3e7 + 0.123
    gains = path.gain(start_s + np.linspace(0, 0.4, steps + 1))
    assert path.powers(start_s, 0.4, steps) == pytest.approx(abs(gains) ** 2, abs=1e-5)
