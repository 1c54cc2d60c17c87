"""Derive each frame's image and truth from the seed, so that neither crosses the wire."""

from collections.abc import Sequence

import numpy as np

from shared.columns import Columns
from shared.config.schema.scenario import Scenario
from shared.data.source import Source
from shared.data.workload import Workload
from shared.records.columns import COLUMNS, Frames
from shared.schemes.base import Verdict
from shared.tasks import TASKS
from shared.wire import Outcome


class Scorer:
    """Joins what the channel says of a frame, what the edge made of it, and the truth."""

    def __init__(self, scenario: Scenario, workload: Workload) -> None:
        self._source, self._full_length = Source(scenario, workload), workload.bundle.full_length
        self._nodes = np.array([node.name for node in scenario.expand()], dtype=object)
        self._images = np.array(workload.names, dtype=object)
        self._tasks = [task(workload) for task in TASKS]

    def score(
        self, outcomes: Columns[Outcome], closed: Sequence[tuple[Verdict, float | None]]
    ) -> Frames:
        """Rows of the records. `closed` has each outcome's verdict, and the edge's forecast."""
        frames = {
            name: outcomes.array(name, object if column.kind is str else column.kind)
            for name, column in COLUMNS.items()
            if not column.by_edge
        }
        verdicts, forecasts = zip(*closed, strict=True)
        images = self._source.images(outcomes["node"], outcomes["frame"])
        for task in self._tasks:
            frames |= task.score(images, verdicts)
        undecoded = (frames["prediction"] == "") & (frames["status"] == "delivered")
        frames["status"][undecoded], frames["latency_s"][undecoded] = "decode_failed", np.nan
        own = np.array(forecasts, dtype=float)
        np.copyto(frames["predicted_accuracy"], own, where=~np.isnan(own))
        return frames | {
            "node": self._nodes[outcomes.array("node", int)],
            "image": self._images[images],
            "cr": frames["symbols"] / self._full_length,
        }
