"""Boil `frames.csv` down to what a report draws, a part at a time, whatever the run's size."""

from collections import Counter, defaultdict
from pathlib import Path
from typing import Any

import numpy as np
import pandas

from channel.propagation.interference import Interference
from shared.config.schema.scenario import Scenario
from shared.errors import InputError
from shared.records.frames import FRAMES, read_frames
from shared.records.tally import ENERGIES
from shared.signals import Floats, to_db
from ssac.report.gallery import Gallery

MOST_POINTS, LEAST_BINS, PATH_POINTS = 24_000, 6, 200
LATENCY_RANGE_S = 1e-6, 1e8
LATENCY_EDGES_S = np.geomspace(*LATENCY_RANGE_S, 1401)
OUTCOMES = ("right", "wrong", "lost")
# These count only in frames that went on air, so that a dead node's zeros lower no mean.
_COSTS = ("channel_uses", "airtime_s", "symbols", "cr", "payload_bytes", *ENERGIES.values())
_MEANS = ("sinr_db", "snr_db", "mean_snr_db", "correct", "psnr_db", "x_m", "y_m", *_COSTS)
# These count in every frame of a node that still works, silent ones too.
_WORKING = ("working_uses", "working_j")
_OTHERS = ("node", "frame", "time_s", "image", "label", "prediction", "status", "rounds")


class Digest:
    """Sums, counts and extremes, each `[nodes, bins of time]`, and counts over the whole run."""

    def __init__(self, folder: Path, scenario: Scenario, gallery: Gallery) -> None:
        self.names = [node.name for node in scenario.expand()]
        self.bins = max(LEAST_BINS, MOST_POINTS // len(self.names))
        self.bin_s, self._edge_m = scenario.duration_s / self.bins, scenario.edge_position_m
        self._interference, self.gallery = Interference(scenario.interference), gallery
        self._scene_size = scenario.scene_size
        shape = len(self.names), self.bins
        self._sums: dict[str, Floats] = defaultdict(lambda: np.zeros(shape))
        self._counts: dict[str, Floats] = defaultdict(lambda: np.zeros(shape))
        self._least: dict[str, Floats] = defaultdict(lambda: np.full(shape, np.nan))
        self._most: dict[str, Floats] = defaultdict(lambda: np.full(shape, np.nan))
        self.frames, self.reached_s = 0, 0.0
        self.latencies = np.zeros(len(LATENCY_EDGES_S) - 1, dtype=int)
        self.latency_sums_s = np.zeros(len(self.latencies))
        self.confusion: Counter[tuple[str, str]] = Counter()
        for part in read_frames(folder, [*_MEANS, *_OTHERS, "latency_s"]):
            nodes = pandas.Index(self.names).get_indexer(part["node"])
            if (nodes < 0).any():
                raise InputError(f"{folder / FRAMES} has a node that its scenario lacks.")
            if len(part):
                self._add(self._derive(part.assign(place=nodes)))

    def _derive(self, part: Any) -> Any:
        """The rows, with the columns that follow from the others."""
        lost = ~part["status"].isin(["delivered", "silent"])
        sinr_db = part["sinr_db"].to_numpy(copy=True)
        # An unsent frame records no SINR, so it gets the link's as it fell due.
        unsent = np.flatnonzero(part["rounds"] == 0)
        for rows in np.array_split(unsent, len(unsent) // 2000 + 1):
            rise = self._interference.noise_rise(part["time_s"].to_numpy()[rows])
            sinr_db[rows] = part["snr_db"].to_numpy()[rows] - to_db(rise)
        sent = (part["rounds"] > 0) & (part["status"] != "battery")
        working = ~part["status"].isin(["battery", "failed"])
        return part.assign(
            working_uses=part["channel_uses"].where(working),
            working_j=part[list(ENERGIES.values())].sum(axis=1).where(working),
            **{name: part[name].where(sent) for name in _COSTS},
            sinr_db=sinr_db,
            outcome=np.where(lost, 2, part["correct"] == 0),  # a place in `OUTCOMES`
            bin=np.minimum(part["time_s"] // self.bin_s, self.bins - 1).astype(int),
            distance_m=np.hypot(part["x_m"] - self._edge_m[0], part["y_m"] - self._edge_m[1]),
            flat_s=part["time_s"].where(part["status"] == "battery"),
        )

    def _add(self, part: Any) -> None:
        places = (part["place"] * self.bins + part["bin"]).to_numpy()
        for name in (*_MEANS, *_WORKING):
            values = part[name].to_numpy(dtype=float)
            np.add.at(self._sums[name].ravel(), places, np.nan_to_num(values))
            np.add.at(self._counts[name].ravel(), places[~np.isnan(values)], 1.0)
        for number, name in enumerate(OUTCOMES):
            np.add.at(self._counts[name].ravel(), places[part["outcome"] == number], 1.0)
        for name in ("sinr_db", "distance_m", "flat_s"):
            np.fmin.at(self._least[name].ravel(), places, part[name].to_numpy())
            np.fmax.at(self._most[name].ravel(), places, part[name].to_numpy())
        self.frames += len(part)
        self.reached_s = max(self.reached_s, part["time_s"].max())
        waits_s = part["latency_s"].dropna().clip(*LATENCY_RANGE_S).to_numpy()
        self.latencies += np.histogram(waits_s, LATENCY_EDGES_S)[0]
        self.latency_sums_s += np.histogram(waits_s, LATENCY_EDGES_S, weights=waits_s)[0]
        once = part[part["place"] % self._scene_size == 0]  # each camera has its event's answer
        self.confusion.update(once.groupby(["label", "prediction"]).size().to_dict())
        self.gallery.add(part)

    def mean(self, name: str, node: int | slice = slice(None)) -> float | None:
        """Of a column, over a node's frames or all. A cost is that of a frame that was sent."""
        count = self._counts[name][node].sum()
        return float(self._sums[name][node].sum() / count) if count else None

    def span(self, name: str, node: int | slice = slice(None)) -> tuple[float, float] | None:
        """The least and most of `sinr_db`, `distance_m`, or `flat_s`: times with a flat battery."""
        least = float(np.fmin.reduce(self._least[name][node], axis=None))
        most = float(np.fmax.reduce(self._most[name][node], axis=None))
        return None if np.isnan(least) else (least, most)

    def series(self, node: int) -> dict[str, Any]:
        """The bins that hold frames. Sums come with counts, so that the page can pool them."""
        used = np.flatnonzero(sum(self._counts[name][node] for name in OUTCOMES))
        drawn = ("sinr_db", "snr_db", "channel_uses", "symbols", "correct", "psnr_db")
        return {
            "bin": used.tolist(),
            "least": _short(self._least["sinr_db"][node, used]),
            "most": _short(self._most["sinr_db"][node, used]),
            "sums": {name: _short(self._sums[name][node, used]) for name in drawn},
            "counts": {n: _short(self._counts[n][node, used]) for n in (*drawn, *OUTCOMES)},
        }

    def path(self, node: int) -> list[list[float]]:
        """Some of the `[x, y]` that a node passed, in metres. A node at rest has one."""
        used = np.flatnonzero(self._counts["x_m"][node])
        used = used[np.linspace(0, len(used) - 1, min(len(used), PATH_POINTS)).astype(int)]
        sums = np.stack([self._sums[name][node, used] for name in ("x_m", "y_m")], 1)
        points = (sums / self._counts["x_m"][node, used, None]).round(2)
        return points[np.diff(points, axis=0, prepend=np.inf).any(1)].tolist()  # type: ignore[no-any-return]


def _short(values: Floats) -> list[float | None]:
    """For JSON, in few characters."""
    return [None if v != v else v if v % 1 else int(v) for v in values.round(2).tolist()]
