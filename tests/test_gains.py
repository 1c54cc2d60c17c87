"""The edge's use of pilots across the rounds of a frame, against estimation theory."""

import numpy as np
import pytest

from shared.schemes.arrivals import Arrivals
from shared.signals import pilot_penalty
from tests.helpers import drive_channel, one_node, simulate

ROUNDS, PILOTS = 4, 8


def frames_of_ones(snr_db, fading, duration_s=200):
    document = one_node(snr_db, duration_s, fading, feedback={"delay_s": 0.001}, edge_power_dbm=80)
    segments, _, _ = drive_channel(
        document, [1] * ROUNDS, list(range(1, ROUNDS + 1)), pilots=[PILOTS] * ROUNDS
    )
    return [segments[start : start + ROUNDS] for start in range(0, len(segments), ROUNDS)]


def test_rounds_in_one_fade_are_worth_one_segment_with_all_their_pilots():
    frame, *_ = frames_of_ones(0, {"kind": "rayleigh", "doppler_hz": 0.01}, 1)
    (pooled,), (_, faced) = Arrivals([frame]).each(), Arrivals([frame]).padded(1, ROUNDS)
    worth = ROUNDS * PILOTS + 1  # at 0 dB, knowing the mean power is worth one pilot
    gain = PILOTS * sum(complex(segment.gain_real, segment.gain_imag) for segment in frame) / worth
    assert [part.pilots for part in pooled] == pytest.approx([worth] * ROUNDS)
    assert [part.snr for part in pooled] == pytest.approx([abs(gain) ** 2] * ROUNDS, 1e-3)
    assert [part.snr for part in pooled] / faced[0] == pytest.approx(
        [pilot_penalty(ROUNDS, worth)] * ROUNDS, 0.005
    )


@pytest.mark.parametrize("doppler_hz", [20, 150, 2000, 30_000])
@pytest.mark.parametrize("share", [1.0, 0.2])
def test_the_error_that_the_edge_expects_is_the_error_that_it_makes(doppler_hz, share):
    kind = {"kind": "rayleigh"} if share == 1 else {"kind": "rician", "k_factor_db": 6.02}
    frames = frames_of_ones(-3, kind | {"doppler_hz": doppler_hz})
    firsts = [segments[0] for segments in Arrivals(frames).each()]
    # What was sent is 1, so the rest is noise and the gain's error, each over the estimated gain.
    felt = np.mean([abs(part.symbols[0] - 1) ** 2 * part.snr for part in firsts])
    assert felt == pytest.approx(1 + np.mean([1 / part.pilots for part in firsts]), rel=0.06)
    assert all(PILOTS < part.pilots <= ROUNDS * PILOTS + 2.01 for part in firsts)


def test_in_slow_fading_incremental_needs_far_less_airtime_than_one_length():
    document = one_node(3, 100, {"kind": "rayleigh", "doppler_hz": 2})
    _, whole = simulate(document, {"policy": {"kind": "fixed", "symbols": 40}})
    _, rounds = simulate(document, {"policy": "incremental"})
    assert rounds["accuracy"] > whole["accuracy"] - 0.01
    assert rounds["mean_channel_uses"] < 0.7 * whole["mean_channel_uses"]


@pytest.mark.parametrize(("snr_db", "doppler_hz"), [(10, 2000), (0, 5)])
def test_confidence_is_accuracy_under_fading(snr_db, doppler_hz):
    fading = {"kind": "rayleigh", "doppler_hz": doppler_hz}
    policy = {"kind": "incremental", "target_accuracy": 0.85}
    frames, _ = simulate(one_node(snr_db, 200, fading, policy=policy, scheme="label"))
    assert -0.005 < frames.correct.mean() - frames.predicted_accuracy.mean() < 0.025


@pytest.mark.parametrize("scheme", ["semantic", "label"])
@pytest.mark.parametrize("snr_db", [-150, 150])
def test_extreme_links_give_finite_confidence(scheme, snr_db):
    frames, _ = simulate(one_node(snr_db, 3, "rayleigh", policy="incremental", scheme=scheme))
    assert frames.predicted_accuracy[frames.status == "delivered"].between(0, 1).all()
    assert (frames.correct.mean() > 0.6) == (snr_db > 0)
