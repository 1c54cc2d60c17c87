import sys

import pytest

import ssac
from channel.exchange import BATCH_EVENTS
from shared.errors import RunError
from shared.records.frames import mend_frames
from tests.faults import FRAMES, TARGETS, inflict
from tests.helpers import one_node, simulate

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="uses Linux's process controls")


@pytest.mark.parametrize("harm", ["kill", "stall"])
def test_a_lost_sensors_frames_are_recorded_while_the_rest_go_on(tmp_path, harm):
    result, rows, summary = inflict(tmp_path, "sensor_node", harm, seed=1)
    assert (result.returncode, len(rows)) == (1, FRAMES)
    assert sorted(bool(node["dropped"]) for node in summary["nodes"].values()) == [False, True]
    assert list(summary["dropped"]) == ["sensor_lost"]
    assert "died or stalled" in result.stderr


@pytest.mark.parametrize("harm", ["kill", "stall"])
@pytest.mark.parametrize(
    ("target", "named"), [("channel", "the channel"), ("edge_receiver", "the edge")]
)
def test_losing_the_channel_or_the_edge_ends_the_run_with_the_cause(tmp_path, target, named, harm):
    result, rows, _ = inflict(tmp_path, target, harm, seed=2)
    assert result.returncode == 1
    assert f"INCOMPLETE: {named}" in result.stdout
    assert 0 < len(rows) < FRAMES


@pytest.mark.parametrize(("harm", "status"), [("interrupt", 130), ("kill", -9)])
def test_the_run_ends_with_its_launcher(tmp_path, harm, status):
    result, rows, summary = inflict(tmp_path, "launcher", harm, seed=3)
    # A sensor may notice first, and say so too.
    causes = {fault.split(": ")[-1] for fault in summary["faults"]}
    assert (result.returncode, causes) == (status, {"the run was interrupted"})
    assert 0 < len(rows) < FRAMES


@pytest.mark.parametrize("target", TARGETS)
def test_a_short_pause_changes_nothing(tmp_path, target):
    _, _, summary = inflict(tmp_path, target, "pause", seed=4)
    assert summary["complete"]
    assert ssac.open_run(tmp_path / "out").frames.equals(simulate(tmp_path / "s.yaml")[0])


def test_a_death_during_start_up_ends_the_run(tmp_path):
    result, _, _ = inflict(tmp_path, "sensor_node", "kill", seed=1, early=True)
    assert "was killed by SIGKILL" in result.stderr or "died" in result.stderr


def test_a_full_disk_ends_the_run_and_leaves_whole_rows(tmp_path):
    result, rows, _ = inflict(tmp_path, "edge_receiver", "fill_disk", seed=5)
    assert "cannot write" in result.stderr
    assert 0 < len(rows) < FRAMES


def test_a_slow_edge_drops_nothing_and_a_plugins_error_is_the_cause(tmp_path):
    plugin = tmp_path / "slow.py"
    plugin.write_text(
        "import time\nfrom shared.schemes.base import *\n"
        "class Slow(Scheme):\n"
        "    macs, calls = 1, 0\n"
        "    def encode(self, pixels, grant): return Payload([1])\n"
        "    def decode(self, segments, header):\n"
        "        self.calls += 1\n"
        "        time.sleep(2.5 * (self.calls == 1))\n"
        "        return Verdict(1 // (3000 - self.calls))\n"
    )
    document = one_node(
        duration_s=400, scheme={"kind": "custom", "name": "Slow"}, heartbeat_timeout_s=1.5
    )
    with pytest.raises(RunError, match="ZeroDivisionError"):
        ssac.run(document, out=tmp_path / "out", plugins=[plugin], processes=True, report=False)
    frames = ssac.open_run(tmp_path / "out").frames
    assert frames.frame.tolist() == list(range(len(frames)))
    assert len(frames) >= 2999 - BATCH_EVENTS  # only the batch with the error is lost


def test_a_torn_last_row_is_cut_off(tmp_path):
    (tmp_path / "frames.csv").write_text("node,frame\na,1\na,")
    mend_frames(tmp_path)
    assert (tmp_path / "frames.csv").read_text() == "node,frame\na,1\n"
