"""The sum over the air, against theory. Every camera sends the symbol 1."""

import numpy as np
import pytest
from scipy.special import j0

from tests.helpers import drive_channel

CAMERAS, EVENTS, SYMBOLS = 4, 1000, 4


def summed(snr_db=0, fading=None, fusion=None, nodes=None, **top):
    """What the edge gets as `[events, symbols]`, the noise that it is told of, and the outcomes."""
    link = {"kind": "constant", "snr_db": snr_db, "fading": fading}
    document = {
        "duration_s": EVENTS / 10,
        "fusion": {"kind": "air", "level_db": 10, "offset_hz": 0} | (fusion or {}),
        "nodes": nodes or [{"name": "a", "count": CAMERAS, "link": link}],
        **top,
    }
    segments, outcomes, _ = drive_channel(document, [1] * SYMBOLS, outfit={"beacon_share": None})
    received = np.array([np.frombuffer(segment.symbols, "<c8") for segment in segments])
    return received, {segment.noise_variance for segment in segments}, outcomes


def test_aligned_cameras_add_in_amplitude_under_one_noise():
    received, noise, _ = summed(-6, estimate="perfect")
    assert noise == {1.0}
    assert received.var() == pytest.approx(1, rel=0.05)
    snr = abs(received.mean()) ** 2 / received.var()
    assert snr == pytest.approx(CAMERAS**2 * 10**-0.6, rel=0.07)


@pytest.mark.parametrize(
    ("changes", "variance"),
    [
        ({"fusion": {"offset_hz": 25}}, (2 * np.pi * 25 * 0.005) ** 2),
        ({"fusion": {"offset_hz": 25}, "age_s": 0.001}, (2 * np.pi * 25 * 0.001) ** 2),
        ({"error_db": 3}, (3 * np.log(10) / 20) ** 2),
    ],
)
def test_phase_error_costs_what_theory_says(changes, variance):
    fusion, estimate = changes.get("fusion"), {"error_db": 0} | changes
    estimate.pop("fusion", None)
    received, _, _ = summed(fusion=fusion, estimate=estimate)
    kept = np.exp(-(variance + 1 / 200))  # the beacon's noise, at 20 dB, adds that much
    assert received.mean() == pytest.approx(CAMERAS * kept**0.5, abs=0.08)
    power = np.mean(np.abs(received) ** 2) - 1
    assert power == pytest.approx(CAMERAS + CAMERAS * (CAMERAS - 1) * kept, rel=0.04)


@pytest.mark.parametrize("doppler_hz", [7, 43, 76.5])
def test_an_old_estimate_keeps_the_bessel_share_of_the_gain(doppler_hz):
    received, _, _ = summed(fading={"kind": "rayleigh", "doppler_hz": doppler_hz})
    expected = CAMERAS * np.pi**0.5 / 2 * j0(2 * np.pi * doppler_hz * 0.005)
    assert received.mean() == pytest.approx(expected, abs=0.25)


def test_a_strong_camera_backs_off_and_a_weak_one_cannot_make_up():
    links = [{"kind": "constant", "snr_db": snr_db} for snr_db in (23, -10)]
    nodes = [{"name": name, "link": link} for name, link in zip("ab", links, strict=True)]
    received, _, outcomes = summed(fusion={"level_db": 3}, nodes=nodes, estimate="perfect")
    assert received.mean() == pytest.approx(10 ** (3 / 20) + 10 ** (-10 / 20), abs=0.05)
    strong, weak = outcomes.groupby("node").radio_energy_j.mean()
    assert strong < weak


@pytest.mark.parametrize(("snr_db", "beacon"), [(0, 1), (-10, 5)])
def test_the_slot_and_one_beacon_are_paid_for_once(snr_db, beacon):
    _, _, outcomes = summed(snr_db, duration_s=2)
    events = outcomes.groupby("frame")[["channel_uses", "symbols"]].sum()
    assert set(map(tuple, events.to_numpy())) == {(SYMBOLS + beacon, SYMBOLS)}
    assert outcomes.groupby("node").channel_uses.sum().nunique() == 1
