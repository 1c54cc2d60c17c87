"""Menus of byte payloads, and how policies pick from them."""

import numpy as np
import pytest

import ssac
from shared.errors import InputError
from shared.records.verdict import remarks
from shared.schemes.base import Verdict
from shared.schemes.offers import ByteScheme, Offer
from tests.helpers import command, one_node, simulate, write_yaml


class Oracle(ByteScheme):
    """Each entry has the true class for a set share of the images, and otherwise a wrong one."""

    entries, macs = ("silence", "short", "computed", "long"), 1
    CHANCES, SIZES, MACS = (0.0, 0.7, 0.95, 0.95), (0, 1, 20, 300), (0, 0, 10**10, 0)

    def offer(self, camera, images):
        def take(entries):
            return [
                bytes([(camera.workload.labels[image] + (image % 20 >= 20 * self.CHANCES[e])) % 10])
                * self.SIZES[e]
                for image, e in zip(images, entries, strict=True)
            ]

        rows = (len(images), 1)
        return Offer(np.tile(self.CHANCES, rows), np.tile(self.SIZES, rows), take, self.MACS)

    def read(self, payloads):
        return [Verdict(payload[-1]) for payload in payloads]


def run(frames=1500, fps=1e-2, snr_db=20, **changes):
    scheme, phy = {"kind": "custom", "name": "Oracle"}, {"kind": "lora", "spreading_factor": 7}
    document = one_node(snr_db, frames / fps, node={"fps": fps}, scheme=scheme, phy=phy)
    return simulate(document, changes, [Oracle])


@pytest.mark.parametrize(("cost", "size"), [("airtime", 20), ("energy", 300)])
def test_pssg_holds_its_target_with_the_entries_that_cost_least(cost, size):
    frames, summary = run(policy={"target_accuracy": 0.85, "margin": 0, "cost": cost})
    assert summary["accuracy"] == pytest.approx(0.85, abs=0.025)
    assert frames.predicted_accuracy.mean() == pytest.approx(0.85, abs=0.01)
    assert set(frames.payload_bytes[200:]) <= {0, 1, size}
    assert summary["mean_payload_bytes"] == pytest.approx(frames.payload_bytes.mean())


def test_pssg_stays_silent_where_the_target_allows():
    frames, _ = run(policy={"target_accuracy": 0.4, "margin": 0})
    assert frames.predicted_accuracy.mean() == pytest.approx(0.4, abs=0.02)
    assert (frames.status == "silent").equals(frames.payload_bytes == 0)


def test_pssg_keeps_within_the_duty_cycle_and_loses_no_frame_to_it():
    frames, summary = run(600, 0.16, policy={"target_accuracy": 0.95})
    assert frames.airtime_s.sum() * 0.16 / 600 == pytest.approx(0.009, abs=0.0005)
    assert summary["dropped"] == {}
    assert any(line.startswith("The radio's duty cycle cut") for line in remarks(summary))
    assert "budget" in summary["nodes"]["a"]["causes"]


def test_pssg_avoids_long_payloads_that_it_sees_lost():
    policy = {"target_accuracy": 0.9, "cost": "energy"}
    changes = {"phy": {"kind": "ieee802154", "retries": 0}, "nodes.a.hardware.compute_w": 1e3}
    clear, lossy = (run(600, snr_db=snr_db, policy=policy, **changes)[0] for snr_db in (20, -0.5))
    assert (clear.payload_bytes == 300).mean() > 0.6
    assert (lossy.payload_bytes == 300).mean() < 0.4


def test_a_fixed_entry_pays_for_its_operations():
    frames, _ = run(5, policy={"kind": "fixed", "entry": "computed"})
    assert set(frames.payload_bytes) == {20}
    assert frames.compute_energy_j.tolist() == pytest.approx([0.1001] * 5)


def test_an_overload_is_reported_with_the_limit():
    _, summary = run(100, 1, policy={"kind": "fixed", "entry": "long"})
    assert summary["dropped"]["duty_cycle"] > 90
    assert "1% of the run" in summary["radio_limits"][0]


@pytest.mark.parametrize("phy", ["lora", "ieee802154"])
def test_a_label_crosses_in_one_byte(phy):
    frames, summary = simulate(one_node(30, 2e5, node={"fps": 1e-3}, scheme="label", phy=phy))
    assert set(frames.payload_bytes) == {1}
    assert summary["accuracy"] > 0.85
    assert summary["frames_outside_calibration"] == 0


@pytest.mark.parametrize("scheme", ["jpeg", "webp", {"kind": "webp", "max_bytes": 100}])
def test_a_picture_is_split_rejoined_and_decoded(scheme):
    frames, summary = simulate(one_node(30, 3, scheme=scheme, phy="ieee802154"))
    small = isinstance(scheme, dict)
    assert summary["accuracy"] >= 0.7
    assert summary["mean_psnr_db"] > (18 if small else 28)
    assert (frames.payload_bytes <= 100 if small else frames.rounds > 1).all()


def test_all_three_phys_give_the_same_records_through_real_processes(tmp_path):
    link = {"kind": "constant", "snr_db": 6, "fading": "rician"}
    nodes = [
        {"name": "a", "policy": "incremental"},
        {"name": "b", "phy": {"kind": "lora", "duty_cycle": "10%"}, "scheme": "label"},
        {"name": "c", "phy": "ieee802154", "scheme": "webp"},
    ]
    document = {"duration_s": 300, "nodes": [n | {"fps": 0.1, "link": link} for n in nodes]}
    command(
        "scenarios.run",
        write_yaml(tmp_path / "s.yaml", document),
        "--fast",
        "--out",
        tmp_path / "run",
    )
    frames = ssac.open_run(tmp_path / "run").frames
    assert frames.equals(simulate(document)[0])
    assert (frames.groupby("node").correct.mean() > 0.6).all()
    assert frames.payload_bytes.isna().equals(frames.node == "a")


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"scheme": {"kind": "semantic"}}, "scheme: 'semantic' works only on analog symbols"),
        ({"policy": "incremental"}, "policy: 'incremental' works only on analog symbols"),
        ({"policy": {"kind": "fixed", "symbols": 16}}, "Choose from: silence, short"),
        ({"phy": {"kind": "analog"}}, "Oracle makes bytes, and 'analog' carries symbols"),
    ],
)
def test_a_pairing_that_cannot_work_is_refused(changes, message):
    with pytest.raises(InputError, match=message):
        run(1, **changes)
