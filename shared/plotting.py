"""Figures fit for a paper: one column wide, legible in grey, and the same bytes each time."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import matplotlib
import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import ArrayLike

# Okabe and Ito's colours, which stay distinct under colour blindness.
COLOURS = ["#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000", "#999999"]
MARKERS = "os^Dv<>PXh*"
_UNDATED = {".pdf": {"CreationDate": None}, ".svg": {"Date": None}}


@contextmanager
def figure(paths: list[Path], columns: int = 1, rows: int = 1) -> Iterator[list[Axes]]:
    """Yield the panels to draw on, then add one legend and save to each path."""
    with matplotlib.rc_context(
        {"font.size": 8, "pdf.fonttype": 42, "text.parse_math": False, "svg.hashsalt": "ssac"}
    ):
        canvas = Figure(figsize=(3.5 * columns, 2.4 * rows + 0.4), layout="constrained")
        panels = list(canvas.subplots(rows, columns, squeeze=False).ravel())
        yield panels
        entries: dict[str, Artist] = {}
        for panel in panels:
            panel.grid(alpha=0.25)
            panel.spines[["top", "right"]].set_visible(False)
            handles, labels = panel.get_legend_handles_labels()
            entries |= dict(zip(labels, handles, strict=True))
        if entries:
            across = max(1, 46 * columns // (max(map(len, entries)) + 8))
            canvas.legend(
                handles=entries.values(), loc="outside lower center", ncols=across, frameon=False
            )
        for path in paths:
            canvas.savefig(path, dpi=200, metadata=_UNDATED.get(path.suffix))


def curve(
    panel: Axes,
    number: int,
    label: str,
    x: ArrayLike,
    y: ArrayLike,
    band: ArrayLike | None = None,
    joined: bool = True,
) -> None:
    """Draw series `number`. `band` is the interval, as rows of lows and highs."""
    colour, marker = COLOURS[number % len(COLOURS)], MARKERS[number % len(MARKERS)]
    # The space keeps a label that starts with an underscore in the legend.
    panel.plot(
        x,
        y,
        color=colour,
        marker=marker,
        markersize=3,
        linewidth=joined,
        label=label and f" {label}",
    )
    if band is not None and joined:
        panel.fill_between(x, *np.asarray(band, dtype=float), color=colour, alpha=0.15, linewidth=0)
    elif band is not None:
        panel.vlines(x, *np.asarray(band, dtype=float), color=colour, linewidth=1)


def log_axis(panel: Axes, axis: str = "x") -> None:
    """A logarithmic scale with plain numbers."""
    panel.set(**{f"{axis}scale": "log"})
    scale = panel.xaxis if axis == "x" else panel.yaxis
    scale.set_major_formatter(lambda value, _: f"{value:g}")
    low, high = scale.get_view_interval()
    steps = ("2", "5") if high / low < 200 else ()
    scale.set_minor_formatter(lambda value, _: f"{value:g}" if f"{value:e}"[0] in steps else "")
