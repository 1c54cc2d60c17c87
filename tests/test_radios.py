"""The packet radios, against their specifications, theory and ns-3."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import ssac
from benchmarks import csma
from shared import radios
from shared.config.scenario_file import load_scenario
from shared.errors import InputError
from tests.helpers import drive_channel, one_node

SF7 = {"kind": "lora", "spreading_factor": 7}


def send(document, size=10):
    """The outcomes, when every frame has `size` bytes."""
    return drive_channel(document, bytes(size))[1]


def slow(snr_db, frames, phy, fps=1e-3, **more):
    return one_node(snr_db, frames / fps, node={"fps": fps, "battery_j": 1e9}, phy=phy, **more)


def delivered(frames):
    return (frames.status == "delivered").mean()


@pytest.mark.parametrize(
    ("size", "factor", "khz", "coded", "preamble", "implicit", "low_rate", "ms"),
    [
        (10, 7, 125, 5, 8, False, False, 41.216),
        (10, 8, 125, 6, 8, True, False, 78.336),
        (10, 10, 125, 6, 10, True, True, 280.576),
        (10, 12, 500, 6, 8, False, True, 264.192),
        (50, 12, 125, 5, 8, False, None, 2301.952),
    ],
)
def test_loras_time_on_air(size, factor, khz, coded, preamble, implicit, low_rate, ms):
    found_s = radios.lora_airtime_s(
        size, factor, khz * 1e3, coded, preamble, True, implicit, low_rate
    )
    assert found_s == pytest.approx(ms / 1e3, abs=1e-9)


@pytest.mark.parametrize(("snr_db", "rate"), [(-2, 5.197e-3), (0, 1.615267e-4), (2, 5.131392e-7)])
def test_the_bit_error_rate_of_802154(snr_db, rate):
    assert radios.oqpsk_bit_error_rate(10 ** (snr_db / 10)) == pytest.approx(rate, rel=1e-6)


@given(st.integers(0, 5000), st.sampled_from([51, 116, 222]))
def test_a_split_payload_keeps_every_byte_in_the_fewest_packets(size, room):
    parts = radios.split(size, room)
    assert all(0 < part <= room for part in parts)
    assert sum(parts) == size + 2 * len(parts) * (size > room)
    assert len(parts) == (math.ceil(size / (room - 2)) if size > room else size > 0)


def test_a_lora_frame_worked_by_hand():
    document = slow(0, 3, {"kind": "lora", "spreading_factor": 12, "chip": "sx1261"})
    document["nodes"][0]["link"]["tx_power_dbm"] = 14
    segments, frames, grants = drive_channel(document, payload := bytes(range(37)))
    assert {segment.packet for segment in segments} == {payload}
    # 37 bytes and LoRaWAN's 13. Then waking, and two windows of six symbols.
    assert frames.airtime_s.tolist() == pytest.approx([2.301952] * 3)
    energy_j = 3.3 * (0.0255 * 2.301952 + 0.0046 * (0.0005 + 12 * 0.032768))
    assert frames.radio_energy_j.tolist() == pytest.approx([energy_j] * 3)
    assert set(frames.payload_bytes) == {37}
    assert frames.snr_estimate_db.isna().all()
    assert not any(grant.readings for grant in grants)


def test_an_802154_frame_worked_by_hand():
    frames = send(slow(20, 3, {"kind": "ieee802154", "chip": "cc2420"}), 50)
    assert frames.airtime_s.tolist() == pytest.approx([2144e-6 + 352e-6] * 3)
    assert frames.latency_s.tolist() == pytest.approx([192e-6 + 2144e-6 + 1e-3] * 3)
    energy_j = 3.3e-6 * (0.0174 * 2144 + 0.0188 * (500 + 192 + 192 + 352))
    assert frames.radio_energy_j.tolist() == pytest.approx([energy_j] * 3)


@pytest.mark.parametrize(("factor", "least_db"), [(7, -7.5), (9, -12.5), (12, -20)])
def test_each_spreading_factor_needs_its_snr(factor, least_db):
    phy = {"kind": "lora", "spreading_factor": factor}
    assert set(send(slow(least_db + 0.1, 3, phy)).status) == {"delivered"}
    assert set(send(slow(least_db - 0.1, 3, phy)).status) == {"too_weak"}


@pytest.mark.parametrize("doppler_hz", [0.01, 2])
def test_a_lora_packet_is_lost_in_any_fade_that_it_meets(doppler_hz):
    frames = send(slow(2.5, 3000, SF7, fading={"kind": "rayleigh", "doppler_hz": doppler_hz}), 37)
    # With a margin of 10 dB it must start outside a fade, and none may begin (Rice's rate).
    fades = math.sqrt(2 * math.pi * 0.1) * doppler_hz * 0.097536
    assert delivered(frames) == pytest.approx(math.exp(-0.1 - fades), abs=0.025)


def test_a_short_burst_of_interference_destroys_a_packet():
    bursts = [{"start_s": 0, "duration_s": 0.002, "period_s": 0.04, "inr_db": 15}]
    assert delivered(send(slow(0, 20, SF7, interference=bursts))) == 0


def test_a_link_has_its_radios_carrier_and_power_unless_it_names_its_own():
    def settings(scenario):
        return [(node.link.frequency_hz, node.link.tx_power_dbm) for node in scenario.nodes]

    link = {"kind": "constant", "snr_db": 0}
    nodes = [{"name": "a", "link": link}, {"name": "b", "link": link | {"tx_power_dbm": 0}}]
    analog = load_scenario({"nodes": nodes})
    lora = load_scenario(analog.model_dump(mode="json"), [("phy", "lora")])
    assert settings(lora) == [(868e6, 14), (868e6, 0)]
    assert settings(load_scenario({"nodes": nodes, "phy": "lora"})) == settings(lora)
    back = load_scenario(lora.model_dump(mode="json"), [("phy", "ieee802154")])
    assert settings(back) == settings(analog) == [(2.4e9, 0)] * 2


@pytest.mark.parametrize(("phy", "bandwidth_hz"), [("lora", 125e3), ("ieee802154", 2e6)])
def test_a_radio_link_has_the_noise_of_the_radios_own_bandwidth(phy, bandwidth_hz):
    node = {"name": "a", "fps": 1e-3, "mobility": {"position_m": [100, 0]}}
    node["link"] = {"kind": "radio", "bandwidth_hz": 1e4, "frequency_hz": 2.4e9, "tx_power_dbm": 0}
    frames = send({"duration_s": 1000, "phy": phy, "nodes": [node]})
    noise_dbm = -173.975 + 10 * math.log10(bandwidth_hz) + 7
    assert frames.snr_db.item() == pytest.approx(-80.052 - noise_dbm, abs=0.01)


def lora_field(load, capture_db=None, channels=1, packets=6000):
    rate_hz, link = load / 0.061696, {"kind": "constant", "snr_db": 20}
    group = {"name": "n", "count": 200, "fps": rate_hz / 200, "capture": "poisson", "link": link}
    return {
        "duration_s": packets / rate_hz,
        "phy": SF7 | {"channels": channels, "duty_cycle": 1},
        "medium": {"kind": "aloha", "capture_db": capture_db},
        "nodes": [group],
    }


def test_pure_aloha_peaks_at_one_over_2e():
    carried = {load: load * delivered(send(lora_field(load))) for load in (0.25, 0.5, 1)}
    assert max(carried, key=carried.get) == 0.5
    assert carried == pytest.approx(
        {load: load * math.exp(-2 * load) for load in carried}, abs=0.01
    )


def test_channels_share_the_load():
    frames = send(lora_field(1, channels=4, packets=3000))
    assert delivered(frames) == pytest.approx(math.exp(-0.5), abs=0.03)


@pytest.mark.parametrize(
    ("louder_db", "factor", "loud", "quiet"),
    [(6.5, 7, True, False), (5, 7, False, False), (0, 8, True, True), (25, 8, True, False)],
)
def test_capture_and_other_spreading_factors(louder_db, factor, loud, quiet):
    document = lora_field(0.3, "auto", packets=400)
    group = document["nodes"][0] | {"count": 50}
    other = {
        "name": "loud",
        "count": 1,
        "fps": 0.3,
        "phy": document["phy"] | {"spreading_factor": factor},
    }
    document["nodes"] = [
        group | other | {"link": group["link"] | {"snr_db": 20 + louder_db}},
        group,
    ]
    frames = send(document | {"duration_s": 600})
    starts, ends = frames.sent_s.to_numpy(), (frames.sent_s + frames.airtime_s).to_numpy()
    overlaps = (starts[:, None] < ends) & (starts < ends[:, None])
    is_loud, pair = (frames.node == 0).to_numpy(), overlaps.sum(1) == 2
    mixed = pair & (overlaps @ is_loud.astype(int) == 1)
    arrived = frames.status == "delivered"
    assert set(arrived[mixed & is_loud]) == {loud}
    assert set(arrived[mixed & ~is_loud]) == {quiet}


@pytest.mark.parametrize(("size", "factor"), [(1, 7), (400, 9), (1, "adr")])
def test_a_node_keeps_its_duty_cycle(size, factor):
    frames = send(slow(10, 2000, {"kind": "lora", "spreading_factor": factor}, fps=1), size)
    assert 0.008 < frames.airtime_s.sum() / 2000 <= 0.01
    assert set(frames.status) <= {"delivered", "duty_cycle", "backlog"}
    sent = frames.dropna(subset="sent_s").sort_values("sent_s")
    assert np.diff(sent.sent_s).min() >= 100 * sent.airtime_s.min()


@pytest.mark.parametrize(("snr_db", "factor"), [(10, 7), (-2, 9), (-18, 12)])
def test_adr_starts_slow_and_pays_for_the_gateways_command(snr_db, factor):
    frames = send(slow(snr_db, 40, "lora")).sort_values("frame")
    command_s = radios.lora_airtime_s(17, 12, crc=False) * (factor != 12)
    assert frames.airtime_s.iloc[0] == pytest.approx(radios.lora_airtime_s(23, 12) + command_s)
    assert frames.airtime_s.iloc[-1] == pytest.approx(radios.lora_airtime_s(23, factor))


def test_a_node_that_cannot_hear_the_gateway_stays_slow():
    _, frames, grants = drive_channel(slow(10, 40, "lora", edge_power_dbm=-40), b"x")
    assert {grant.mode for grant in grants} == {12}
    assert delivered(frames) == 1


def test_a_node_whose_link_has_worsened_slows_down_by_itself():
    document = slow(0, 300, "lora")
    steps = [{"time_s": 0, "snr_db": 10}, {"time_s": 10e3, "snr_db": -9}]
    document["nodes"][0]["link"] = {"kind": "steps", "steps": steps}
    frames = send(document)
    # It last heard the gateway after frame 0, and waits for 64 and 32 more.
    assert frames.frame[frames.status == "too_weak"].tolist() == list(range(10, 97))


@pytest.mark.parametrize(("phy", "packets", "most"), [(SF7, 2, 56_100), ("ieee802154", 3, 29_070)])
def test_a_long_payload_is_split_up_to_a_limit(phy, packets, most):
    segments, frames, _ = drive_channel(
        slow(20, 1, phy), payload := np.random.default_rng(0).bytes(300)
    )
    assert (segments[0].packet, frames.rounds.item()) == (payload, packets)
    assert send(slow(20, 1, phy, fps=1e-5), most).status.item() == "delivered"
    refused = send(slow(20, 1, phy, fps=1e-5), most + 1)
    assert (refused.status.item(), refused.airtime_s.item()) == ("too_long", 0)


@pytest.mark.parametrize("retries", [0, 3])
def test_802154_retries_until_it_is_acknowledged(retries):
    _, frames, grants = drive_channel(
        slow(-1, 3000, {"kind": "ieee802154", "retries": retries}, fps=1), bytes(50)
    )
    lost = 1 - (1 - radios.oqpsk_bit_error_rate(10**-0.1)) ** 536
    assert delivered(frames) == pytest.approx(1 - lost ** (retries + 1), abs=0.025)
    assert frames.rounds.mean() == pytest.approx(sum(lost**n for n in range(retries + 1)), abs=0.05)
    reported = {frame for grant in grants for frame, _ in grant.reports}
    assert reported == {n for n in frames.frame[frames.status == "too_weak"] if n < 3000 - 17}


def test_a_lost_acknowledgement_costs_retries_but_not_the_frame():
    segments, frames, _ = drive_channel(slow(20, 5, "ieee802154", edge_power_dbm=-40), b"x")
    assert (len(segments), set(frames.rounds), delivered(frames)) == (5, {4}, 1)


def test_csma_delivers_the_share_that_ns3_does():
    frames = send(csma.scenario(20, 500, 5000), 50)
    assert delivered(frames) == pytest.approx(0.446, abs=0.03)


def test_nodes_that_are_hidden_from_each_other_collide():
    def share(sensing_snr_db):
        document = csma.scenario(2, 200, 1000)
        group = document["nodes"][0] | {"link": {"kind": "radio"}}
        document["nodes"] = [
            group | {"name": x, "mobility": {"position_m": [x, 0]}} for x in (-300, 300)
        ]
        document["medium"]["sensing_snr_db"] = sensing_snr_db
        return send(document, 50).rounds.mean()

    # Each has 14 dB at the edge, and 8 dB at the other.
    assert share(10) > share(5) + 0.15


def test_silence_costs_the_radio_nothing():
    segments, frames, grants = drive_channel(slow(20, 30, SF7), b"")
    assert (segments, set(frames.status), frames.radio_energy_j.sum()) == ([], {"silent"}, 0)
    assert not any(grant.reports for grant in grants)


def test_a_frame_of_the_wrong_kind_is_rejected():
    assert set(send(slow(20, 3, "analog")).status) == {"rejected"}
    assert set(drive_channel(slow(20, 3, SF7))[1].status) == {"rejected"}


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"medium": "tdma"}, "cannot use the medium 'tdma'. Use dedicated or aloha"),
        ({"phy": "analog", "medium": "csma"}, "cannot use the medium 'csma'"),
        ({"phy.chip": "sx1261", "nodes.a.link.tx_power_dbm": 20}, "known up to 14 dBm"),
        ({"phy.spreading_factor": 13}, "spreading_factor"),
        ({"medium": "aloha", "nodes.b.phy": "analog"}, "one kind of phy"),
    ],
)
def test_what_cannot_work_is_refused(changes, message):
    document = slow(0, 1, "lora")
    document["nodes"].append(document["nodes"][0] | {"name": "b"})
    with pytest.raises(InputError, match=message):
        ssac.load(document, changes)
