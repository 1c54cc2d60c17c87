import numpy as np
import pytest

from channel.deployment import Deployment
from channel.links import Shadowing
from channel.propagation.ns2 import read_movements
from shared.config.scenario_file import load_scenario
from shared.errors import InputError
from shared.plugins import Plugins
from tests.helpers import drive_channel, one_node


def paths(**node):
    return Deployment(load_scenario(one_node(duration_s=1000, node=node)), Plugins()).paths


def radio_snr_db(distance_m, **link):
    link = {
        "kind": "radio",
        "frequency_hz": 2.4e9,
        "bandwidth_hz": 2e6,
        "noise_figure_db": 5,
        **link,
    }
    (path,) = paths(link=link, mobility={"position_m": [0, distance_m]})
    return path.link.mean_snr_db(np.zeros(1))[0]


def test_free_space_loss_is_friis():
    loss_db = 32.45 + 20 * np.log10(0.1) + 20 * np.log10(2400)  # in km and MHz
    noise_dbm = -173.98 + 63.01 + 5
    assert radio_snr_db(100, tx_power_dbm=10) == pytest.approx(10 - loss_db - noise_dbm, abs=0.02)


def test_log_distance_loss_starts_at_the_reference():
    link = {"path_loss_exponent": 3.5, "reference_m": 10}
    assert radio_snr_db(100, **link) == pytest.approx(radio_snr_db(10) - 35)
    assert radio_snr_db(0, **link) == pytest.approx(radio_snr_db(10))


def test_shadowing_has_unit_variance_and_exponential_correlation():
    x, y = np.random.default_rng(0).uniform(0, 1e4, (2, 500))
    fields = [Shadowing(20, np.random.default_rng(seed)) for seed in range(30)]
    for distance in (0, 10, 20, 60):
        product = np.mean([field.at(x, y) * field.at(x + distance, y) for field in fields])
        assert product == pytest.approx(np.exp(-distance / 20), abs=0.04)


def test_steps_change_at_their_times():
    steps = [{"time_s": 1, "snr_db": 5}, {"time_s": 2, "snr_db": -3}]
    (path,) = paths(link={"kind": "steps", "steps": steps})
    assert path.link.mean_snr_db(np.array([0, 1.99, 2, 9])).tolist() == [5, 5, -3, -3]


def test_waypoints_are_walked_at_their_speed():
    (path,) = paths(
        mobility={"kind": "waypoints", "points_m": [[0, 0], [6, 8], [6, 0]], "speed_mps": 2}
    )
    assert np.transpose(path.route.at(np.array([2.5, 7, 99]))).tolist() == [[3, 4], [6, 4], [6, 0]]


def test_random_waypoint_keeps_to_its_area_and_speeds():
    mobility = {"kind": "random_waypoint", "corners_m": [[50, 0], [0, 20]], "speed_mps": [1, 2]}
    first, second = (path.route for path in paths(mobility=mobility, count=2))
    x, y = first.at(np.arange(1000.0))
    assert (x.min(), x.max(), y.min(), y.max()) == pytest.approx((2, 48, 1, 19), abs=2.5)
    assert 1 < np.median(np.hypot(np.diff(x), np.diff(y))) < 2
    assert first.x_m[0] != second.x_m[0]


def test_an_ns2_destination_replaces_the_last_from_where_the_node_is(tmp_path):
    file = tmp_path / "moves"
    file.write_text(
        "# comment\r\n$node_(3) set X_ 0\n$node_(3) set Y_ 0.0\n$node_(3) set Z_ 0\n"
        "$god_ set-dist 0 1 2\n"
        '$ns_ at 6.0 "$node_(3) setdest 10 30 3"\n$ns_ at 1.0 "$node_(3) setdest 100 0 2.0"\n'
    )
    route = read_movements(str(file))[3]
    assert np.transpose(route.at(np.array([1, 6, 11, 50]))).tolist() == [
        [0, 0],
        [10, 0],
        [10, 15],
        [10, 30],
    ]
    with pytest.raises(InputError, match=r"no node 0. It has \[3\]"):
        paths(mobility={"kind": "ns2", "path": str(file)})
    file.write_text("$node_(0) set X_ ten")
    with pytest.raises(InputError, match="line 1"):
        read_movements(str(file))


def test_an_ns2_node_jumps_and_stops_there(tmp_path):
    (file := tmp_path / "moves").write_text(
        '$ns_ at 0 "$node_(0) set X_ 0"\n$node_(0) set Y_ 0\n$ns_ at 0 "$node_(0) setdest 0 99 1"\n'
        '$ns_ at 5 "$node_(0) set X_ 3"\n$ns_ at 5 "$node_(0) set Z_ 1"\n'
        '$ns_ at 8 "$node_(0) setdest 7 5 2"\n',
        encoding="utf-16",
    )
    route = read_movements(str(file))[0]
    places = np.transpose(route.at(np.array([4, 5, 8, 9])))
    assert places.tolist() == [[0, 4], [3, 5], [3, 5], [5, 5]]
    assert route.legs_m().sum() == 5 + 4  # the jump gives no Doppler shift


def test_bursts_lower_the_sinr_and_the_estimate_but_not_the_snr():
    burst = {"start_s": 1, "duration_s": 1, "period_s": 4, "inr_db": 10 * np.log10(9)}
    segments, frames, _ = drive_channel(
        one_node(5, 8, interference=[burst], estimate="perfect"), outfit={"beacon_share": None}
    )
    jammed = (frames.time_s % 4).between(1, 2)
    assert jammed.sum() == 20
    assert frames.snr_db.eq(5).all()
    assert frames.sinr_db.to_numpy() == pytest.approx(5 - 10 * jammed)
    assert frames.snr_estimate_db.to_numpy() == pytest.approx(frames.sinr_db)
    assert [-10 * np.log10(s.noise_variance) for s in segments] == pytest.approx(frames.sinr_db)
