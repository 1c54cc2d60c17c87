"""Derive each frame's image and truth from the seed, so that neither crosses the wire."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edge_receiver.server import Server
from shared.columns import Columns
from shared.config.schema.scenario import Scenario
from shared.data.datasets import find_class
from shared.data.source import Source
from shared.data.workload import Workload
from shared.records.columns import COLUMNS, Frames
from shared.schemes.base import Verdict
from shared.schemes.catalogue import Schemes
from shared.schemes.framing import Framing
from shared.signals import SNR_GRID_DB
from shared.tasks import TASKS
from shared.wire import Outcome

# No class, but nothing was lost either: no picture was due, so none scores as plain grey.
_SILENT = Verdict(-1)


class Scorer:
    """Joins what the channel says of a frame, what the edge made of it, and the truth."""

    def __init__(self, scenario: Scenario, workload: Workload, schemes: Schemes) -> None:
        self._workload, self._schemes, nodes = workload, schemes, scenario.expand()
        pages = [Framing(node, schemes[node.index], scenario).page for node in nodes]
        # Nodes that are alike in scheme and framing share a page, and are looked up together.
        _, firsts, self._page_of = np.unique(list(map(id, pages)), True, True)
        self._pages = [(pages[first], schemes[first].lengths) for first in firsts.tolist()]
        self._source, self._full_length = Source(scenario, workload), workload.bundle.full_length
        self._nodes = np.array([node.name for node in scenario.expand()], dtype=object)
        self._images = np.array(workload.names, dtype=object)
        classes, silences = workload.bundle.classes, [node.group.silence for node in nodes]
        defaults = ["" if name is None else classes[find_class(name, classes)] for name in silences]
        self._defaults = np.array(defaults, dtype=object) if any(defaults) else None
        self._in_db = np.array(
            [workload.bundle.table_for(n.policy).in_db for n in scenario.expand()]
        )
        self._tasks = [task(workload) for task in TASKS]
        self._server = Server(scenario)
        self._scene_size = scenario.scene_size if scenario.fusion else 0

    def score(
        self, outcomes: Columns[Outcome], closed: Sequence[tuple[Verdict, float | None]]
    ) -> Frames:
        """Rows of the records. `closed` has each outcome's verdict, and the edge's forecast."""
        frames = {
            name: outcomes.array(name, object if column.kind is str else column.kind)
            for name, column in COLUMNS.items()
            if not column.by_edge
        }
        nodes = outcomes.array("node", int)
        answers, forecasts = zip(*closed, strict=True)
        verdicts = list(self._server.serve(frames, answers))
        for place in np.flatnonzero(frames["status"] == "silent").tolist():
            if verdicts[place].prediction is None:  # an unasked camera has its event's answer
                verdicts[place] = _SILENT
        images = self._source.images(outcomes["node"], outcomes["frame"])
        schemes = list(map(self._schemes.__getitem__, outcomes["node"]))
        for task in self._tasks:
            frames |= task.score(images, verdicts, schemes)
        empty = [verdict.prediction is None and verdict.picture is None for verdict in verdicts]
        undecoded = np.array(empty) & (frames["status"] == "delivered")
        frames["status"][undecoded], frames["latency_s"][undecoded] = "decode_failed", np.nan
        if self._defaults is not None:  # the edge cannot tell a lost packet from silence
            unheard = frames["prediction"] == ""
            frames["prediction"][unheard] = self._defaults[nodes[unheard]]
            frames["correct"] = (frames["prediction"] == frames["label"]).astype(int)
        if self._scene_size:
            scenes = len(self._nodes) // self._scene_size
            frames["event"] = frames["frame"] * scenes + nodes // self._scene_size
        else:
            frames["event"], frames["asked"] = np.full((2, len(images)), np.nan)
        own = np.array(forecasts, dtype=float)
        np.copyto(frames["predicted_accuracy"], own, where=~np.isnan(own))
        frames["predicted_accuracy"][self._in_db[nodes]] = np.nan
        return (
            frames
            | self._calibrated(nodes, frames)
            | {
                "group": self._groups[images],
                "node": self._nodes[nodes],
                "image": self._images[images],
                "cr": frames["symbols"] / self._full_length,
            }
        )

    @cached_property
    def _groups(self) -> NDArray[Any]:
        """Each image's group of related images, which goes by the name of its first."""
        _, firsts, groups = np.unique(self._workload.groups, return_index=True, return_inverse=True)
        return self._images[firsts[groups]]

    def _calibrated(self, nodes: NDArray[np.int64], frames: Frames) -> Frames:
        """What the calibration images would have scored in place of each delivered frame."""
        delivered, (best, expected) = (
            frames["status"] == "delivered",
            np.full((2, len(nodes)), np.nan),
        )
        rows = np.nan_to_num(frames["sinr_db"] - SNR_GRID_DB[0]).round().astype(int)
        rows, pages = rows.clip(0, len(SNR_GRID_DB) - 1), self._page_of[nodes]
        for index in np.unique(pages).tolist():
            page, lengths = self._pages[index]
            if lengths:
                places = np.flatnonzero(pages == index)
                columns = np.searchsorted(lengths[:-1], frames["symbols"][places])
                best[places], expected[places] = page[rows[places], -1], page[rows[places], columns]
        return {
            "clean_accuracy": delivered * self._workload.bundle.table.clean_accuracy,
            "best_accuracy": np.where(delivered, best, 0),
            "expected_accuracy": np.where(delivered, expected, 0),
        }
