"""Boil `frames.csv` down to what a report draws, a part at a time, whatever the run's size."""

from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np
import pandas

from shared.config.schema.scenario import Scenario
from shared.records.frames import read_frames

MOST_POINTS, MOST_BINS, LEAST_BINS = 60_000, 600, 12
MISTAKES = 12
LATENCY_EDGES_S = np.geomspace(1e-6, 1e5, 1101)
_SERIES = ("time_s", "snr_db", "cr", "symbols", "correct", "psnr_db", "x_m", "y_m")


class Digest:
    """Each node's series as means over bins of time, and counts over the whole run."""

    def __init__(self, folder: Path, scenario: Scenario) -> None:
        self.names = [node.name for node in scenario.expand()]
        self._bins = min(MOST_BINS, max(LEAST_BINS, MOST_POINTS // len(self.names)))
        self.bin_s = scenario.duration_s / self._bins
        self._sums = np.zeros((len(_SERIES), len(self.names) * self._bins))
        self._counts = np.zeros_like(self._sums)
        self.latencies = np.zeros(len(LATENCY_EDGES_S) - 1, dtype=int)
        self.confusion: Counter[tuple[str, str]] = Counter()
        self.mistakes: dict[str, Any] = {}
        for part in read_frames(
            folder, [*_SERIES, "node", "image", "label", "prediction", "latency_s"]
        ):
            self._add(part)

    def _add(self, part: Any) -> None:
        nodes = pandas.Index(self.names).get_indexer(part["node"])
        bins = np.minimum(part["time_s"].to_numpy() // self.bin_s, self._bins - 1).astype(int)
        for row, name in enumerate(_SERIES):
            values = part[name].to_numpy(dtype=float)
            known = ~np.isnan(values)
            places = (nodes * self._bins + bins)[known]
            self._sums[row] += np.bincount(places, values[known], self._sums.shape[1])
            self._counts[row] += np.bincount(places, minlength=self._sums.shape[1])
        self.latencies += np.histogram(part["latency_s"].dropna(), LATENCY_EDGES_S)[0]
        answered = part[part["prediction"] != ""]
        self.confusion.update(answered.groupby(["label", "prediction"]).size().to_dict())
        for row in answered[answered["correct"] == 0].head(5 * MISTAKES).itertuples():
            if len(self.mistakes) < MISTAKES:
                self.mistakes.setdefault(row.image, row)

    def series(self, node: int) -> dict[str, list[float | None]]:
        """The bins that hold frames. `correct`, in percent, and `psnr_db` are running means."""
        own = slice(node * self._bins, (node + 1) * self._bins)
        used = self._counts[0, own] > 0
        sums, counts = self._sums[:, own][:, used], self._counts[:, own][:, used]
        for row, factor in ((_SERIES.index("correct"), 100), (_SERIES.index("psnr_db"), 1)):
            sums[row], counts[row] = factor * sums[row].cumsum(), counts[row].cumsum()
        means = np.where(counts > 0, (sums / np.maximum(counts, 1)).round(3), None)  # type: ignore[call-overload]
        return dict(zip(_SERIES, means.tolist(), strict=True))
