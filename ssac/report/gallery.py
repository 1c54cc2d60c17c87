"""Choose the frames that a report shows, and find the pictures of them."""

import base64
import contextlib
import io
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas
from PIL import Image

from shared.config.schema.scenario import Scenario
from shared.data.workload import open_workload
from shared.errors import InputError
from shared.records.verdict import time_unit

MOST_FRAMES = 500
# The nodes that the page leads with keep so many times more frames than the others.
FAVOUR = 8
# A picture up to the first size is shown exactly, and a larger one as a thumbnail of the second.
EXACT_PIXELS, THUMBNAIL_PIXELS = 64, 112


class Gallery:
    """Keeps wrong frames, lost ones, and those whose picture the run kept.

    If they are too many, it keeps the one of lowest SINR for each node, kind and span of time,
    and doubles the spans until the rest fit.
    """

    def __init__(self, folder: Path, scenario: Scenario, favoured: list[str]) -> None:
        self._scenario, self._favoured = scenario, favoured
        self._spans, self._arrivals = 2**20, 0
        self._rows: Any = None
        # A file is named for its place among the pictures that arrived, its node, and its frame.
        self._files = {
            int(number): path
            for path in (folder / "pictures").glob("*.png")
            if (number := path.name.partition("-")[0]).isdecimal()
        }

    def add(self, part: Any) -> None:
        """Consider some more rows, in the order of the file, as a `Digest` derives them."""
        arrived = (part["status"] == "delivered") & part["psnr_db"].notna()
        number = (self._arrivals + arrived.cumsum()) * arrived
        self._arrivals += int(arrived.sum())
        part = part.assign(number=number, kept=number.isin(self._files))
        rows = pandas.concat([self._rows, part[part["kept"] | (part["outcome"] > 0)]])
        rows = rows.sort_values("sinr_db", kind="stable")
        while len(rows) > MOST_FRAMES:
            spans = self._spans * np.where(rows["node"].isin(self._favoured), FAVOUR, 1)
            span = np.minimum(rows["time_s"] / self._scenario.duration_s, 1 - 1e-9) * spans
            rows = rows.assign(span=span.astype(int))
            rows = rows.drop_duplicates(["place", "outcome", "kept", "span"])
            if len(rows) <= MOST_FRAMES or self._spans == 1:
                break
            self._spans //= 2
        self._rows = rows

    def frames(self, order: list[str]) -> dict[str, list[dict[str, Any]]]:
        """Each node's, from the lowest SINR up. Nodes early in `order` get pictures first."""
        found: dict[str, list[Any]] = {name: [] for name in order}
        for row in () if self._rows is None else self._rows.itertuples():
            found[row.node].append(row)
        shown = [row for rows in found.values() for row in rows][:MOST_FRAMES]
        originals, unit = self._seen(shown), time_unit(self._scenario.duration_s)
        among_pictures = bool(self._arrivals or self._scenario.keep_pictures)
        arrived = {row.number: self._arrived(row) for row in shown if row.kept}
        return {
            name: [
                {
                    "bin": row.bin,
                    "outcome": row.outcome,
                    "caption": _caption(row, among_pictures, *unit),
                    "seen": originals.get(row.Index),
                    "arrived": arrived.get(row.number),
                }
                for row in rows
            ]
            for name, rows in found.items()
        }

    def _seen(self, rows: list[Any]) -> dict[int, str]:
        """What each row's camera saw, by the row's index, if the images still exist."""
        nodes, pictures = self._scenario.expand(), {}
        with contextlib.suppress(InputError):
            workload = open_workload(self._scenario)
            views = workload.bundle.viewpoints
            places = {name: place for place, name in enumerate(workload.names)}

            @cache
            def embedded(image: int, view: int | None) -> str:
                pixels = workload.pixels(image) if view is None else workload.view(image, view)
                return _embed(Image.fromarray(pixels.squeeze()))

            for row in (row for row in rows if row.image in places):
                view = nodes[row.place].view_among(views) if views else None
                pictures[row.Index] = embedded(places[row.image], view)
        return pictures

    def _arrived(self, row: Any) -> str | None:
        with contextlib.suppress(OSError), Image.open(path := self._files[row.number]) as picture:
            if path.stem.endswith(f"-{row.frame}"):
                return _embed(picture)
        return None


def _embed(picture: Image.Image) -> str:
    file = io.BytesIO()
    picture.thumbnail((THUMBNAIL_PIXELS, THUMBNAIL_PIXELS))
    picture.save(file, "WEBP", lossless=max(picture.size) <= EXACT_PIXELS, method=0)
    return f"data:image/webp;base64,{base64.b64encode(file.getvalue()).decode()}"


def _caption(row: Any, among_pictures: bool, time: str, unit_s: int) -> list[str]:
    """Lines of text: what became of the frame, then when, and on what link."""
    fate = row.label if row.outcome == 0 else f"{row.label} taken for {row.prediction}"
    if row.status != "delivered":
        fate = f"{row.label}, " * bool(row.label) + "lost: " * (row.outcome == 2) + row.status
        fate += f", and taken for {row.prediction}" * (row.prediction not in ("", row.label))
    in_bytes = not np.isnan(row.payload_bytes)
    size, unit = (row.payload_bytes, "byte") if in_bytes else (row.symbols, "symbol")
    link = [f"{row.time_s / unit_s:,.2f} {time}"] + [f"SINR {row.sinr_db:z.1f} dB"] * (
        not np.isnan(row.sinr_db)
    )
    sent = "" if np.isnan(size) else f"{size:,.0f} {unit}" + "s" * (size != 1)
    psnr = f"PSNR {row.psnr_db:.1f} dB" * bool(row.number)
    if among_pictures and row.status == "delivered" and not row.number:
        psnr = "no picture sent"
    return [fate, ", ".join(link), sent, psnr, f"image {row.image}"]
