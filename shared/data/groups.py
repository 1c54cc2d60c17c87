"""Find the images that are related: bursts, frames of a video, views of an object, altered copies.

Related images fare alike, so a split keeps each group on one side, and an interval counts groups.
Subfolders and capture days are taken at their word. Other images are tested for likeness, on a
sample, and are independent unless that finds some.
"""

import math
from collections.abc import Hashable, Sequence
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from scipy.cluster.hierarchy import DisjointSet
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

from shared.data.datasets import ImageSet
from shared.data.walk import words_of
from shared.images import GLANCE_SIZE, Glance, Pixels, prepare
from shared.signals import Floats

Indices = NDArray[np.int64]

SAMPLE = 256
# How many images each is compared with: the next ones in order, or the likest.
NEIGHBOURS = 8
# Two images show one scene if they differ by under this share of what two of a class usually do.
SAME_SCENE = 0.2
# A group with more of a class than this leaves too little to train on, or to test on.
MOST_OF_A_CLASS = 0.75


class Grouping(NamedTuple):
    """`ids` is `[images]`, from 0 up. `signs` says what joined images, and is empty if nothing did.

    `cut` names the classes that are nearly all one scene, which had to be divided.
    """

    ids: Indices
    signs: list[str]
    cut: list[str]

    def joined(self, rows: Indices, sign: str) -> "Grouping":
        """With the images of each of `rows`, which is `[rows, images]`, in one group too."""
        pairs = np.unique(
            [self.ids[rows[:, :1]].repeat(rows.shape[1]), self.ids[rows].ravel()], axis=1
        )
        sets = DisjointSet(range(self.ids.max() + 1))
        if not [pair for pair in pairs.T.tolist() if sets.merge(*pair)]:
            return self
        ids = np.unique([sets[group] for group in self.ids.tolist()], return_inverse=True)[1]
        return Grouping(ids, [*self.signs, sign], self.cut)


def find_groups(images: ImageSet, digests: NDArray[np.uint64]) -> Grouping:
    """Group a set's images. Copies of a file, which share a digest, follow the first of them."""
    _, firsts, copy_of = np.unique(digests, return_index=True, return_inverse=True)
    finder = _Finder(images, np.sort(firsts))
    ids = np.unique(finder.ids[firsts[copy_of]], return_inverse=True)[1]
    return Grouping(ids, finder.signs, [images.classes[label] for label in sorted(finder.cut)])


class _Finder:
    """Tries each sign in turn, on the images that no earlier one has grouped."""

    def __init__(self, images: ImageSet, rest: Indices) -> None:
        self._images, self._labels = images, images.labels
        self._counts = np.bincount(images.labels[rest], minlength=len(images.classes))
        self._glances: dict[int, Glance] = {}
        # Groups of about the root of the count are both many and long, as in batch means.
        self._least = math.sqrt(len(rest)) / 2
        self.ids = np.arange(len(images))
        self.signs: list[str] = []
        self.cut: set[int] = set()
        if not images.may_be_related:
            return
        places = [images.place(index).split("/") for index in range(len(images))]
        for depth in range(1, max(map(len, places))):
            keys = [tuple(places[i][:depth]) if places[i][depth:] else None for i in rest]
            rest = self._join_by_key("subfolder", rest, keys)
        # Names that no two classes share come from one counter, which runs across the classes.
        shared = len({tuple(places[index]) for index in rest}) < len(rest)
        self._words = {i: words_of(images.names[i] if shared else images.place(i)) for i in rest}
        rest = np.array(sorted(rest, key=self._words.__getitem__), dtype=np.int64)
        if any(glance.taken for glance in self._glance(_sample(rest, 32))):
            rest = self._join_by_key("capture day", rest, self._days(rest))
        if len(rest) > 2 * NEIGHBOURS:
            self._join_by_likeness(rest)

    def _glance(self, indices: Indices) -> list[Glance]:
        new = [index for index in indices.tolist() if index not in self._glances]
        with ThreadPoolExecutor(4) as pool:
            self._glances |= zip(new, pool.map(self._images.glance, new), strict=True)
        return [self._glances[index] for index in indices.tolist()]

    def _looks(self, indices: Indices) -> Floats:
        """Thumbnails as vectors `[images, values]`, which are the same for a mirror image."""
        pixels = np.array([glance.pixels for glance in self._glance(indices)], dtype=np.float32)
        left, right = np.split(pixels, 2, axis=2)
        folded = [left + right[:, :, ::-1], np.abs(left - right[:, :, ::-1])]
        return np.stack(folded, axis=1).reshape(len(indices), -1)

    def _days(self, rest: Indices) -> list[Hashable]:
        """Each image's capture day. A visit that runs past midnight stays with its first day."""
        times = [glance.taken for glance in self._glance(rest)]
        known = sorted(filter(None, times))
        days = {time: time.date() for time in known}
        for last, time in pairwise(known):
            if time - last < timedelta(minutes=10) and time.hour == 0:
                days[time] = days[last]
        return [days[time] if time else None for time in times]

    def _crowded(self, counts: Indices) -> NDArray[np.bool_]:
        """For a group's count of each class, whether it is too much of that class."""
        return np.asarray((counts > MOST_OF_A_CLASS * self._counts) & (counts > 4 * self._least))

    def _join_by_key(self, sign: str, rest: Indices, keys: Sequence[Hashable]) -> Indices:
        """Join images with equal keys, if a usual class has three keys. Return the other images."""
        members: dict[Hashable, list[int]] = {}
        for index, key in zip(rest.tolist(), keys, strict=True):
            if key is not None:
                members.setdefault(key, []).append(index)
        groups = [group for group in members.values() if len(group) > 1]
        counts = [np.bincount(self._labels[g], minlength=len(self._counts)) for g in groups]
        spread = sum(np.sign(count) for count in counts)
        if not groups or np.median(np.extract(spread, spread)) < 3:
            return rest
        self.signs += [sign] if sign not in self.signs else []
        kept = [
            g for g, count in zip(groups, counts, strict=True) if not self._crowded(count).any()
        ]
        for group in kept:
            self.ids[group] = group[0]
        return rest[~np.isin(rest, [index for group in kept for index in group])]

    def _join_by_likeness(self, rest: Indices) -> None:
        """Join neighbours in the order of names, or else near copies, if a sample shows either."""
        by_class = rest[np.argsort(self._labels[rest], kind="stable")]
        pairs = np.flatnonzero(np.diff(self._labels[by_class]) == 0)
        if not len(pairs := _sample(pairs, SAMPLE)):
            return
        first, second = by_class[pairs], by_class[pairs + 1]
        distances = cdist(self._looks(first), self._looks(second))
        peers = (self._labels[first, None] == self._labels[second]) & (first[:, None] != second)
        usual = float(np.median(distances[peers]))
        # By chance, the next image of a class is among the likest tenth of it a tenth of the time.
        ranks = (peers & (distances <= distances.diagonal()[:, None])).sum(1) / peers.sum(1)
        if np.mean(ranks <= 0.1) > 0.1 + max(0.15, 4 * math.sqrt(0.09 / len(ranks))):
            self.signs.append("runs of consecutive names that look alike")
            self._join(rest, *self._next_in_order(rest), SAME_SCENE * usual)
        elif _has_near_copies(self._looks(np.union1d(first, second)), len(rest)):
            self.signs.append("likeness")
            self._join(rest, *_likest(self._looks(rest)), 0.0)

    def _next_in_order(self, rest: Indices) -> tuple[Indices, Floats]:
        """Pairs `[pairs, 2]` of places that are close in `rest`, and how far apart they look."""
        looks, stems = self._looks(rest), _stems([self._words[index] for index in rest])
        pairs, distances = [], []
        for lag in range(1, NEIGHBOURS + 1):
            pairs.append(np.arange(len(rest) - lag)[:, None] + [0, lag])
            apart = np.linalg.norm(looks[lag:] - looks[:-lag], axis=1)
            distances.append(apart * (stems[lag:] != stems[:-lag]))
        return np.concatenate(pairs), np.concatenate(distances)

    def _join(self, rest: Indices, pairs: Indices, distances: Floats, same_scene: float) -> None:
        """Single linkage. It joins all that is within `same_scene`, and then only small groups."""
        sets = DisjointSet(range(len(rest)))
        counts = list(np.eye(len(self._counts), dtype=np.int32)[self._labels[rest]])
        order = np.argsort(distances, kind="stable")
        for pair, close in zip(pairs[order].tolist(), distances[order] <= same_scene, strict=True):
            a, b = sets[pair[0]], sets[pair[1]]
            if a == b or not (close or min(map(sets.subset_size, pair)) < self._least):
                continue
            joint = counts[a] + counts[b]
            if close and (crowded := self._crowded(joint)).any():
                self.cut.update(np.flatnonzero(crowded).tolist())
            elif close or not self._swamps(counts[a], counts[b]):
                sets.merge(a, b)
                counts[sets[a]] = joint
        self.ids[rest] = rest[[sets[place] for place in range(len(rest))]]

    def _swamps(self, one: Indices, other: Indices) -> bool:
        """Whether a join would gather over a third of a class, which then could not be split."""
        return bool(np.any((one > 0) & (other > 0) & (3 * (one + other) > self._counts)))


def _sample(values: Indices, most: int) -> Indices:
    return np.random.default_rng(0).permutation(values)[:most]


def _stems(names: list[list[str]]) -> Indices:
    """Number the sorted names by their shortest start that tells ten or more apart.

    That is the clip in `clip07_frame123.jpg`, and the original in `IMG_42_rotated.jpg`.
    """
    for length in range(2, max(map(len, names)), 2):
        changes = [a[:length] != b[:length] for a, b in pairwise(names)]
        if sum(changes) >= 9:
            return np.cumsum([0, *changes])
    return np.arange(len(names))


def _has_near_copies(looks: Floats, count: int) -> bool:
    """Whether a sample of `count` images implies that a fifth of them have a near copy."""
    if len(looks) <= 2 * NEIGHBOURS:
        return False
    nearest = np.sort(cdist(looks, looks), axis=1)
    found = np.count_nonzero(nearest[:, 1] < nearest[:, NEIGHBOURS] / 4)
    return bool(found >= max(8, 0.2 * len(looks) ** 2 / count))


def share_of_near_copies(known: Pixels, others: Pixels) -> float:
    """The share of `others` that have a near copy, but no exact one, among the `known` images.

    Both are uint8 `[images, size, size, channels]`. It goes by a sample of `others`.
    """
    if len(known) <= 2 * NEIGHBOURS:
        return 0.0
    sample = others[_sample(np.arange(len(others)), SAMPLE)]
    ours, theirs = (
        [prepare(Image.fromarray(image.squeeze()), GLANCE_SIZE, 1).ravel() for image in part]
        for part in (known, sample)
    )
    nearest = np.sort(cdist(theirs, ours), axis=1)
    return float(np.mean((nearest[:, 0] > 0) & (nearest[:, 0] < nearest[:, NEIGHBOURS - 1] / 4)))


def _likest(looks: Floats) -> tuple[Indices, Floats]:
    """Pairs `[pairs, 2]` of each image and those likest to it, and how far apart they look."""
    centred = looks - looks.mean(0)
    points = centred @ np.linalg.eigh(centred.T @ centred)[1][:, -16:]
    distances, others = KDTree(points).query(points, NEIGHBOURS + 1, eps=1)
    own = np.repeat(np.arange(len(looks)), NEIGHBOURS + 1)
    return np.column_stack([own, others.ravel()]), distances.ravel()
