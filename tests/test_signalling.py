"""Whatever one side learns from the other is paid for, and can fail."""

import math

import numpy as np
import pytest

from sensor_node.policies import Choice, Policy
from shared import control
from shared.errors import InputError
from shared.schemes.base import Payload, Scheme, Verdict
from tests.helpers import drive_channel, one_node, simulate

FAST = {"kind": "rayleigh", "doppler_hz": 200}
FIXED = {"kind": "fixed", "symbols": 12}


class Stowaway(Scheme):
    """Carries the class in its header alone."""

    macs, length_bits, needs_pilots = 1, 0, False

    def encode(self, pixels, grant):
        return Payload(np.ones(1), bytes([self.classify(pixels)]))

    def decode(self, segments, header):
        return Verdict(header[0])


def test_a_class_carried_only_in_the_header_is_sometimes_lost_on_a_fast_link():
    scheme = {"kind": "custom", "name": "Stowaway"}
    frames, summary = simulate(one_node(5, 100, FAST, scheme=scheme), plugins=[Stowaway])
    lost = frames[frames.status == "header_lost"]
    assert 0.02 < len(lost) / len(frames) < 0.3
    assert not lost.correct.any()
    assert lost.snr_db.mean() < frames.snr_db.mean() - 5
    # The sensor cannot see the fade, so the header's length cannot follow it.
    assert abs(frames.channel_uses.corr(frames.snr_db, "spearman")) < 0.15
    assert summary["mean_channel_uses"] > 8


def test_headers_are_lost_as_the_short_code_is():
    _, frames, _ = drive_channel(one_node(0, 400), header_bits=8, header_symbols=12)
    expected = control.error_rate(8, 12, 1.0)
    assert frames.status.eq("header_lost").mean() == pytest.approx(expected, abs=0.02)
    assert expected > 0.05
    assert set(frames.channel_uses) == {13}


@pytest.mark.parametrize("more", [True, False])
def test_an_answer_is_misheard_either_way_as_two_orthogonal_words_are(more):
    document = one_node(0, 400, edge_power_dbm=-3)
    _, frames, _ = drive_channel(document, np.ones(2), [1, 2], more=more)
    (symbols,) = set(frames.channel_uses - frames.symbols)
    misheard = frames.rounds.eq(1 if more else 2).mean()
    assert misheard == pytest.approx(0.5 * math.exp(-symbols * 10**-0.3 / 2), abs=0.015)
    assert misheard > 0.03


def test_a_beacon_is_as_noisy_as_its_energy_allows_and_a_quiet_edge_needs_a_longer_one():
    for edge_power_dbm, symbols in ((20, 1), (10, 5)):
        document = one_node(0.01, 300, estimate={"error_db": 0}, edge_power_dbm=edge_power_dbm)
        _, frames, _ = drive_channel(document, outfit={"beacon_share": None})
        energy = symbols * 10 ** (edge_power_dbm / 10)
        assert set(frames.channel_uses) == {1 + symbols}
        assert frames.snr_estimate_db.std() == pytest.approx(8.686 / (2 * energy) ** 0.5, rel=0.05)


def test_no_link_gives_its_gain_away():
    segments, _, _ = drive_channel(one_node(60, 50))
    assert {(segment.gain_real, segment.gain_imag) for segment in segments} == {(0, 0)}
    received = np.frombuffer(b"".join(segment.symbols for segment in segments), np.complex64)
    assert abs(received.mean()) < 0.15


def test_a_fixed_length_pays_for_no_beacon_or_header():
    frames, _ = simulate(one_node(0, 5, "rayleigh", policy=FIXED, scheme="label"))
    assert set(frames.channel_uses) == {12}
    assert frames.snr_estimate_db.isna().all()


def test_a_plan_is_announced_until_it_is_heard():
    header = {"announcement_bits": 8, "announcement_symbols": 6, "plan": 0}
    losses = []
    for seed in range(10):
        _, frames, _ = drive_channel(one_node(0, 5, seed=seed), **header)
        losses.append(lost := frames.status.eq("header_lost").sum())
        assert frames.status[lost:].eq("delivered").all()
        assert (frames.channel_uses > 1).sum() == lost + 1
    assert max(losses) > 0


def test_a_held_plan_costs_little_and_its_lengths_owe_nothing_to_the_images():
    frames, summary = simulate(one_node(0, 200, scheme="label"))
    assert summary["mean_channel_uses"] < 1.05 * summary["mean_symbols"]
    assert summary["accuracy"] > 0.89
    assert frames.symbols[1500:1900].nunique() <= 2


def test_a_slot_that_is_not_standing_must_be_asked_for_and_granted():
    document = one_node(10, 10, node={"count": 4}, policy=FIXED, scheme="label", medium="tdma")
    periodic, _ = simulate(document)
    triggered, _ = simulate(document, {"nodes.a.capture": "poisson"})
    assert set(periodic.channel_uses) == {12}
    assert triggered.channel_uses.min() >= 12 + 2 + 2


def test_only_a_policy_that_steers_pays_for_acknowledgements():
    document = one_node(10, 5, medium="aloha", scheme="label", estimate="perfect")
    fixed, pssg = (simulate(document, {"policy": policy})[0] for policy in (FIXED, "pssg"))
    assert (pssg.channel_uses - pssg.symbols).min() >= (fixed.channel_uses - 12).max() + 2


def test_a_report_of_the_snr_is_paid_for_and_rounded():
    document = one_node(7.2, 10, estimate={"error_db": 0})
    _, frames, grants = drive_channel(document, outfit={"reports": "snr"})
    assert {snr_db for grant in grants for _, snr_db in grant.reports} == {7}
    assert frames.channel_uses.min() >= 3


def test_a_plan_that_the_edge_lacks_is_asked_for_again():
    header = {"announcement_bits": 8, "announcement_symbols": 8, "plan": 0}
    for seed in range(12):
        _, frames, _ = drive_channel(one_node(0, 10, seed=seed, edge_power_dbm=-6), **header)
        assert frames.status[50:].eq("delivered").mean() > 0.9


def test_a_loss_is_reported_only_to_a_node_that_pays_for_it():
    header = {"header_bits": 8, "header_symbols": 8}
    for wanted, uses in (("none", 9), ("losses", 11)):
        _, frames, grants = drive_channel(one_node(0, 10), outfit={"reports": wanted}, **header)
        assert set(frames.channel_uses) == {uses}
        assert any(grant.reports for grant in grants) == (wanted == "losses")


class ByLength(Stowaway):
    def encode(self, pixels, grant):
        return Payload(np.ones(1 + self.classify(pixels)))


class Twelve(Policy):
    def choose(self, grant, chances):
        return Choice(12)


def test_a_length_that_nothing_tells_cannot_carry_the_class():
    with pytest.raises(InputError, match="where the edge expects"):
        simulate(one_node(scheme={"kind": "custom", "name": "ByLength"}), plugins=[ByLength])


def test_a_users_policy_can_hold_a_plan_as_ours_do():
    policy = {"kind": "custom", "name": "Twelve", "replan": "auto", "reports": "none"}
    _, summary = simulate(one_node(0, 200, policy=policy, medium="tdma"), plugins=[Twelve])
    assert summary["mean_channel_uses"] < 1.05 * 12


def test_an_overloaded_medium_records_no_more_airtime_than_it_has():
    node = {"count": 40, "capture": "poisson"}
    _, summary = simulate(
        one_node(-5, 3, node=node, medium={"kind": "tdma", "symbol_rate_hz": 1e4})
    )
    assert 2.7 < summary["airtime_s"] < 3.05
