"""A run's verdict cannot flatter, and a miss comes with its cause."""

import numpy as np
import pytest
from PIL import ImageFilter

import ssac
from edge_receiver.live import Lines
from shared.records.verdict import describe
from tests.helpers import fashion_camera, one_node, simulate


def run_on(tmp_path, counts, alter=lambda image: image, **top):
    workload = fashion_camera().workload
    for label, count in counts.items():
        folder = tmp_path / "photos" / workload.bundle.classes[label].replace("/", "-")
        folder.mkdir(parents=True)
        for index in np.flatnonzero(workload.labels == label)[:count]:
            alter(workload.images.image(index)).save(folder / f"{index}.png")
    document = one_node(10, sum(counts.values()) / 10, data=tmp_path / "photos", **top)
    return ssac.run(document, out=tmp_path / "run", report=False)


def test_a_target_that_guessing_would_meet_says_so(tmp_path):
    run = run_on(tmp_path, {1: 196, 6: 4}, policy={"kind": "fixed", "symbols": 16})
    recall = run.frames.groupby("label").correct.mean()
    assert run.summary["recall"] == pytest.approx(recall.to_dict())
    assert run.summary["balanced_accuracy"] == pytest.approx(recall.mean())
    assert "Target met, but always guessing Trouser would score 98.0%" in repr(run)


def test_one_wrong_frame_does_not_make_a_nodes_images_unfamiliar():
    nodes = simulate(one_node(10, 0.1, node={"count": 60}))[1]["nodes"].values()
    wrong = [node for node in nodes if node["accuracy"] == 0]
    assert wrong
    assert not any("unfamiliar_images" in node["causes"] for node in wrong)


def test_blurred_images_are_named_as_the_cause(tmp_path):
    run = run_on(tmp_path, dict.fromkeys(range(10), 20), lambda i: i.filter(ImageFilter.BoxBlur(3)))
    assert list(run.summary["nodes"]["a"]["causes"]) == ["unfamiliar_images"]
    assert "Why a missed: its images are unlike" in repr(run)


@pytest.mark.parametrize(
    ("document", "cause"),
    [
        (one_node(10, policy={"target_accuracy": 0.999}), "out_of_reach"),
        (one_node(-20), "weak_link"),
        (one_node(10, node={"fail_s": 5}), "lost_frames"),
        (one_node(0, 30, policy={"kind": "fixed", "symbols": 3}), "short_frames"),
        (one_node(-3, 30, medium={"kind": "tdma", "max_load": 1e-4}), "budget"),
    ],
)
def test_a_miss_has_its_own_cause_and_no_other(document, cause, tmp_path):
    _, summary = simulate(document)
    assert list(summary["nodes"]["a"]["causes"]) == [cause]
    assert summary["nodes"]["a"]["causes"][cause] in describe(summary, tmp_path)


def test_nodes_with_no_frame_still_draw_idle_power():
    node = {"count": 100, "fps": 3.858e-7, "capture": "poisson"}
    _, summary = simulate(one_node(5, 2_592_000, node=node))
    assert min(node["frames"] for node in summary["nodes"].values()) == 0
    assert summary["energy_j"]["idle"] == pytest.approx(100 * 2_592_000 * 1e-3)


def test_intervals_count_groups_of_related_images(tmp_path):
    workload = fashion_camera().workload
    for label in (2, 6):
        for index in np.flatnonzero(workload.labels == label)[:15]:
            folder = tmp_path / "photos" / workload.bundle.classes[label] / f"object{index}"
            folder.mkdir(parents=True)
            for view in range(10):
                image = workload.images.image(index)
                image.putpixel((0, 0), view)
                image.save(folder / f"{view}.png")
    run = ssac.run(one_node(20, data=tmp_path / "photos", duration_s=30), out=tmp_path / "run")
    assert (run.summary["distinct_images"], run.frames.group.nunique()) == (300, 30)
    for totals in (run.summary, run.summary["nodes"]["a"]):
        assert np.diff(totals["accuracy_interval"]) > 0.2  # 300 independent frames would give 0.1

    # In order, each of ten nodes sees three objects, which tell far less than thirty.
    node = {"count": 10, "order": "replay"}
    document = one_node(20, 3, node=node, data=tmp_path / "photos")
    summary = ssac.run(document, out=tmp_path / "replay", report=False).summary
    assert min(np.diff(node["accuracy_interval"]) for node in summary["nodes"].values()) > 0.6


def test_the_table_says_what_it_averages_over_and_a_death_is_no_projection(tmp_path):
    frames, summary = simulate("flat_battery", {"duration_s": 20})
    mcu, text = frames.query("node == 'mcu'"), describe(summary, tmp_path)
    assert next(line for line in text.splitlines() if line.startswith("mcu")).split()[7:8] == [
        f"{mcu.symbols.mean():.1f}"
    ]
    assert "means over all frames due, sent or not" in text
    assert f"mcu ran flat after {summary['nodes']['mcu']['lived_s']:.1f} s." in text
    assert "mcu" not in next(line for line in text.splitlines() if line.startswith("Projected"))


def test_a_packet_radio_has_bytes_in_place_of_a_compression_rate(tmp_path):
    _, summary = simulate(one_node(10, 1, phy="ieee802154", scheme="label"))
    header, row = (line.split() for line in describe(summary, tmp_path).splitlines()[1:3])
    assert (header[7], row[8]) == ("bytes", "1.0")
    rare = describe(summary | {"mean_payload_bytes": 0.044}, tmp_path)
    assert "0.044 bytes" in rare


def test_part_of_a_run_meets_no_target_in_the_table_either(tmp_path):
    _, summary = simulate(one_node(20, 2, policy={"target_accuracy": 0.5}))
    assert "50% met" in describe(summary, tmp_path)
    assert "met" not in describe(summary | {"complete": False, "faults": ["cut"]}, "run").split()


def test_the_live_log_shows_what_a_jammer_leaves_of_the_link(tmp_path, capsys):
    run = ssac.run("jammer", {"duration_s": 4}, out=tmp_path / "run", report=False)
    Lines(ssac.load("jammer")).show({name: run.frames[name].to_numpy() for name in run.frames})
    lines = capsys.readouterr().out.splitlines()
    assert "SINR   8.0 dB" in lines[0]
    assert "SINR  -6.2 dB" in lines[-5]
