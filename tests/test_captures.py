"""When frames are due."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import ssac
from channel import captures
from shared.errors import InputError
from shared.randomness import stream, uniform
from tests.helpers import one_node

DAY_S = 86_400


def times(duration_s, **node):
    scenario = ssac.load(one_node(duration_s=duration_s, node=node))
    return np.concatenate([[], *captures.capture_times(scenario, scenario.expand()[0])])


def daily(days):
    """Awake for the first 10 s of each day."""
    return [[day * DAY_S + 10, (day + 1) * DAY_S] for day in range(days)]


moments = st.floats(0, 120).map(lambda time_s: round(time_s, 9))
naps = st.lists(st.tuples(moments, st.floats(1e-3, 40)), max_size=6)


@given(naps, moments, st.floats(0.05, 300))
def test_a_periodic_node_keeps_the_ticks_that_fall_while_it_is_awake(naps, join_s, fps):
    sleep_s = [[begin_s, begin_s + length_s] for begin_s, length_s in naps]
    ticks = np.arange(30_002) + uniform(stream(1, "a", "timing"), 0)
    expected = np.floor((join_s + ticks / fps) * 1e6) / 1e6
    for begin_s, end_s in [*sleep_s, [100, np.inf]]:
        expected = expected[(expected < begin_s) | (expected >= end_s)]
    assert times(100, sleep_s=sleep_s, join_s=join_s, fps=fps).tolist() == expected.tolist()


def test_a_sleeping_poisson_node_is_poisson_in_each_spell():
    day, second = np.divmod(times(1000 * DAY_S, sleep_s=daily(1000), capture="poisson"), DAY_S)
    counts = np.bincount(day.astype(int))
    assert len(counts) == 1000
    assert counts.mean() == pytest.approx(100, abs=1)
    assert counts.var() == pytest.approx(100, abs=14)
    assert np.bincount(second.astype(int)) == pytest.approx([10_000] * 10, abs=350)


@pytest.mark.parametrize("capture", ["periodic", "poisson"])
def test_sleep_costs_no_work(monkeypatch, capture):
    name, blocks = f"_{capture}", []
    source = getattr(captures, name)
    monkeypatch.setattr(captures, name, lambda *a: (blocks.append(b) or b for b in source(*a)))
    frames = len(times(365 * DAY_S, sleep_s=daily(365), capture=capture))
    assert frames == pytest.approx(36_500, rel=0.02)
    assert len(blocks) <= 2 * 365


def test_only_frames_that_are_due_count_towards_the_limit(tmp_path):
    year = one_node(duration_s=365 * DAY_S, node={"sleep_s": daily(365), "fps": 0.2})
    frames = ssac.run(year, out=tmp_path, processes=True, report=False).frames
    assert (frames.time_s // DAY_S).tolist() == np.arange(365).repeat(2).tolist()
    assert ssac.load(year, {"nodes.a.fps": 20_000})
    with pytest.raises(InputError, match="109,500,000 frames"):
        ssac.load(year, {"nodes.a.fps": 30_000})
