"""Triggers, waking hours, mixes and replays."""

import numpy as np
import pytest

import ssac
from shared.data.source import Source
from shared.data.workload import Workload
from shared.errors import InputError
from tests.helpers import fashion_camera, one_node, simulate, write_fashion_folder
from tests.test_captures import DAY_S, times

NIGHT = [18, "6:30"]


def shown(frames, workload=None, member=0, **node):
    source = Source(ssac.load(one_node(node=node)), workload or fashion_camera().workload)
    return np.array(source.images([member] * frames, range(frames)))


def test_triggers_are_poisson_at_their_daily_count_within_the_waking_hours():
    day, second = np.divmod(times(1000 * DAY_S, triggers={"per_day": 50}, awake_hours=NIGHT), DAY_S)
    counts = np.bincount(day.astype(int))
    assert (counts.mean(), counts.var()) == pytest.approx((50, 50), rel=0.1)
    assert counts.mean() == pytest.approx(50, abs=0.7)
    hours = np.bincount((second // 1800).astype(int))
    assert not hours[13:36].any()
    assert np.delete(hours, range(13, 36)) == pytest.approx(2000, rel=0.08)


def test_bursts_are_whole_and_apart_and_a_busy_trap_keeps_its_count():
    triggers = {"per_day": 200, "burst": 5, "gap_s": 2, "pause_s": 98}
    frames = times(100 * DAY_S, triggers=triggers, awake_hours=[[1, 7], [8, 14]])
    bursts = frames.reshape(-1, 5)
    assert np.diff(bursts) == pytest.approx(2, abs=2e-6)
    assert np.diff(bursts[:, 0]).min() == pytest.approx(108, abs=0.1)
    assert len(bursts) == pytest.approx(20_000, rel=0.012)


@pytest.mark.parametrize("hours", [[22, 2], [["22:00", 24], [0, "02:00"]], [[22, 0], [23, 2]]])
def test_waking_hours_are_the_sleep_that_they_leave(hours):
    naps = [[day * DAY_S + 7200, day * DAY_S + 79_200] for day in range(3)]
    by_hours, by_naps = (
        times(3 * DAY_S, fps=0.01, join_s=100, **keys)
        for keys in ({"awake_hours": hours}, {"sleep_s": naps})
    )
    assert len(by_hours) == pytest.approx(3 * 144, abs=2)
    assert by_hours.tolist() == by_naps.tolist()


def test_a_mix_gives_its_shares_and_leaves_the_rest_to_the_others():
    labels = fashion_camera().workload.labels
    images = shown(20_000, mix={"t-shirt top": "70%", "BAG": 0.02, "Coat": 0})
    expected = np.where(np.arange(10) == 4, 0, 0.04)
    expected[[0, 8]] = 0.7, 0.02
    assert np.bincount(labels[images]) / 20_000 == pytest.approx(expected, rel=0.12)
    assert len(np.unique(images[labels[images] == 0])) == np.count_nonzero(labels == 0)


@pytest.fixture(scope="module")
def trap(tmp_path_factory):
    """One counter runs through three class folders, unpadded."""
    folder = write_fashion_folder(tmp_path_factory.mktemp("trap"), ["Trouser", "Bag"], [12, 12])
    for place, file in enumerate(sorted(folder.glob("*/*"))):
        file.rename(file.with_stem(f"IMG_{place * 7 % 24}"))
    workload = Workload("fashion", str(folder))
    return workload, np.array([int(name.split("_")[1].split(".")[0]) for name in workload.names])


def test_a_replay_follows_the_cameras_counter_across_class_folders(trap):
    workload, numbers = trap
    assert numbers[shown(30, workload, order="replay")].tolist() == [*range(24), *range(6)]
    assert numbers[shown(2, workload, 2, order="Replay", count=3)].tolist() == [16, 17]


def test_a_burst_shows_the_next_images_of_one_class(trap):
    workload, numbers = trap
    bursts = shown(72, workload, triggers={"per_day": 1, "burst": 3}).reshape(-1, 3)
    assert np.bincount(bursts.ravel()).tolist() == [3] * 24
    for burst in bursts:
        own = 2 * sorted(numbers[workload.labels == workload.labels[burst[0]]])
        start = own.index(numbers[burst[0]])
        assert numbers[burst].tolist() == own[start : start + 3]


def test_traps_give_the_same_records_in_processes_and_from_their_saved_scenario(tmp_path):
    node = {"count": 2, "triggers": {"per_day": 20, "burst": 3}, "awake_hours": NIGHT}
    node |= {"mix": {"Bag": 0.8}, "hardware": "stm32u575"}
    node |= {"battery": {"capacity_mah": 100, "voltage_v": 3}}
    apart = ssac.run(one_node(10, 2 * DAY_S, node=node), out=tmp_path / "a", processes=True)
    again = ssac.run(apart.folder / "scenario.yaml", out=tmp_path / "b", report=False)
    assert apart.frames.equals(again.frames)
    assert (apart.frames.label == "Bag").mean() == pytest.approx(0.8, abs=0.15)
    assert apart.summary["accuracy"] > 0.8


@pytest.mark.parametrize(
    ("node", "message"),
    [
        ({"triggers": {"per_day": 5}, "fps": 2}, "'triggers' takes the place of 'fps'"),
        ({"triggers": {"per_day": 61, "pause_s": 59}, "awake_hours": [1, 2]}, "room for 60 trig"),
        ({"triggers": {"perday": 5}}, "Did you mean 'per_day'"),
        ({"awake_hours": [6, 6]}, "A whole day is"),
        ({"awake_hours": ["6pm", 7]}, "'6pm' is no time of day"),
        ({"awake_hours": [1800, 600]}, "less than or equal to 24"),
        ({"mix": {"Bag": 70}}, "such as 0.7"),
        ({"mix": {"Bag": 0.7, "Coat": 0.7}}, "add up to 1.4"),
        ({"mix": {"Bags": 0.7}}, "nodes.a.mix: the model has no class 'bags'. Did you mean 'Bag'"),
        ({"mix": {"ankle_boot": 0.1, "ankle boot": 0.1}}, "'Ankle boot' is given twice"),
        ({"mix": {"Bag": 1}, "order": "replay"}, "cannot take a mix"),
    ],
)
def test_traffic_that_cannot_be_is_refused(node, message):
    with pytest.raises(InputError, match=message):
        simulate(one_node(node=node))


@pytest.mark.parametrize(
    ("mix", "message"),
    [({"Coat": 0.1}, "no image of 'Coat'"), ({"Bag": 0.5, "Trouser": 0.2}, "add up to 0.7")],
)
def test_a_mix_needs_images(trap, mix, message):
    with pytest.raises(InputError, match=message):
        shown(1, trap[0], mix=mix)
