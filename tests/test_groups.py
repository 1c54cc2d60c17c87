import hashlib
from datetime import datetime, timedelta
from types import SimpleNamespace

import numpy as np
import pytest
from PIL import ExifTags, Image

import ssac
from shared.data.datasets import open_images
from shared.data.groups import find_groups
from shared.data.workload import Workload
from shared.statistics import (
    class_figures,
    describe_classes,
    independent_trials,
    mean_interval,
    wilson_interval,
)
from ssac.study.plan import POINTS
from ssac.study.tables import estimate, sum_frames
from tests.helpers import one_node

CLASSES = ("Bag", "Coat", "Dress")
NAMES = {
    "one counter": lambda scene, frame: f"IMG_{5 * scene + frame}.png",
    "a counter for each class": lambda scene, frame: f"{5 * (scene // 3) + frame}.png",
    "clips": lambda scene, frame: f"clip{scene}_frame{frame}.png",
    "subfolders": lambda scene, frame: f"object {scene}/{frame}.png",
    "nested subfolders": lambda scene, frame: f"2024/object {scene}/{frame}.png",
    "hashes": lambda *both: hashlib.md5(repr(both).encode()).hexdigest() + ".png",
}


def write_scenes(root, name, scenes=45, frames=5, change=2, times=False):
    """Random scenes, each in `frames` drifting frames, some mirrored. Returns each file's scene."""
    rng, found = np.random.default_rng(0), {}
    for scene in range(scenes):
        base, drift = rng.random((2, 6, 6, 3)).repeat(4, 1).repeat(4, 2)
        base = 40 + 170 * base
        for frame in range(frames):
            pixels = (base + change * (frame * drift + rng.normal(size=base.shape))).clip(0, 255)
            exif = Image.Exif()
            if times:
                taken = datetime(2024, 5, 1, 23, 59, 58) + timedelta(2 * scene, frame)
                exif[ExifTags.IFD.Exif] = {0x9003: f"{taken:%Y:%m:%d %H:%M:%S}"}
            path = root / CLASSES[scene % 3] / name(scene, frame)
            path.parent.mkdir(parents=True, exist_ok=True)
            Image.fromarray(pixels[:, :: (-1) ** frame].astype(np.uint8)).save(path, exif=exif)
            found[path.relative_to(root).as_posix()] = scene
    return found


def grouping_of(root):
    images = open_images(str(root), "train")
    return images.names, find_groups(images, images.digests())


@pytest.mark.parametrize("name", NAMES)
def test_the_frames_of_a_scene_share_a_group(tmp_path, name):
    scenes = write_scenes(tmp_path, NAMES[name])
    names, grouping = grouping_of(tmp_path)
    assert len({(scenes[n], group) for n, group in zip(names, grouping.ids, strict=True)}) == 45
    assert grouping.ids.max() >= 7
    assert not grouping.cut


def test_capture_times_join_frames_that_look_unrelated_even_past_midnight(tmp_path):
    scenes = write_scenes(tmp_path, NAMES["hashes"], change=900, times=True)
    names, grouping = grouping_of(tmp_path)
    assert grouping.signs == ["capture day"]
    assert len({(scenes[n], group) for n, group in zip(names, grouping.ids, strict=True)}) == 45
    assert grouping.ids.max() == 44


def test_long_videos_stay_whole(tmp_path):
    write_scenes(tmp_path, lambda scene, frame: f"{40 * scene + frame}.png", scenes=9, frames=40)
    assert np.bincount(grouping_of(tmp_path)[1].ids).tolist() == [40] * 9


def test_a_class_that_is_one_video_is_cut_and_named(tmp_path):
    write_scenes(tmp_path, NAMES["clips"], scenes=3, frames=60)
    assert grouping_of(tmp_path)[1].cut == list(CLASSES)


@pytest.mark.parametrize("folder", ["{}.png", "all/{}.png", "{1}/{0}.png"])
def test_independent_images_are_not_grouped(tmp_path, folder):
    write_scenes(tmp_path, lambda n, _: folder.format(n, ("day", "night")[n % 2]), 200, frames=1)
    grouping = grouping_of(tmp_path)[1]
    assert (grouping.signs, grouping.ids.max()) == ([], 199)


def test_a_workload_gives_each_image_its_group(tmp_path):
    write_scenes(tmp_path, NAMES["subfolders"])
    assert np.bincount(Workload("fashion", str(tmp_path)).groups).tolist() == [5] * 45
    assert Workload("fashion", None).groups.tolist() == list(range(2000))


@pytest.mark.parametrize(("groups", "accuracy"), [(8, 0.8), (35, 0.87), (35, 0.98), (200, 0.7)])
def test_an_interval_over_groups_covers_the_truth_where_one_over_frames_does_not(groups, accuracy):
    rng, covered = np.random.default_rng(0), []
    for _ in range(400):
        frames = rng.integers(10, 70, groups)
        hits = rng.binomial(frames, rng.beta(2 * accuracy, 2 * (1 - accuracy), groups))
        counts = (independent_trials(hits, frames), frames.sum())
        bounds = [wilson_interval(hits.sum() / frames.sum(), count) for count in counts]
        covered.append([low <= accuracy <= high for low, high in bounds])
    over_groups, over_frames = np.mean(covered, axis=0)
    assert 0.93 <= over_groups < 0.995
    assert over_frames < 0.6


@pytest.mark.parametrize(("groups", "accuracy"), [(20, 0.85), (20, 0.97), (100, 0.7)])
def test_only_a_batchs_interval_allows_for_the_luck_of_new_groups(groups, accuracy):
    rng, covered = np.random.default_rng(0), []
    for _ in range(400):
        ids = np.repeat(np.arange(groups + groups // 4), rng.integers(10, 70, groups + groups // 4))
        chances = rng.beta(2 * accuracy, 2 * (1 - accuracy), ids.max() + 1)
        right, old = (rng.random(len(ids)) < chances[ids]).astype(float), ids < groups
        bounds = [mean_interval(right[old], 1, ids[old], n)[1:] for n in (np.inf, np.sum(~old))]
        covered.append([low <= right[~old].mean() <= high for low, high in bounds])
    long_run, batch = np.mean(covered, axis=0)
    assert long_run < 0.8
    assert 0.93 <= batch < 0.995


def test_groups_of_one_leave_an_interval_as_it_was():
    right = np.random.default_rng(0).binomial(4, 0.8, 300) / 4
    assert mean_interval(right, 4, np.arange(300)) == mean_interval(right, 4)


def test_figures_by_class_expose_a_model_that_always_guesses_the_commonest():
    figures = class_figures(["empty", "lynx", "wolf"], [600, 0, 0], [600, 12, 0])
    assert figures == {
        "recall": {"empty": 1, "lynx": 0, "wolf": None},
        "balanced_accuracy": 0.5,
        "commonest_class": "empty",
        "commonest_class_accuracy": 600 / 612,
    }
    assert "empty scores 98.0%.\nRecall by class: lynx 0%, empty 100%." in describe_classes(figures)


def test_a_study_counts_groups(tmp_path):
    write_scenes(tmp_path / "set", NAMES["subfolders"], scenes=12, frames=20)
    scenario = one_node(20, 24, data=str(tmp_path / "set"), policy={"kind": "fixed", "symbols": 8})
    run = ssac.run(scenario, out=tmp_path / POINTS / "one", report=False)
    sums = sum_frames(tmp_path, [SimpleNamespace(name="one", seed=1)])
    assert len(estimate(sums, "accuracy").by_group) == 12 < run.summary["distinct_images"]
