"""Figures for a two-column paper: at their printed size, legible in grey, the same on each run."""

import math
import textwrap
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import matplotlib
import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.typing import RcKeyType
from numpy.typing import ArrayLike

# The widths of a column and of a page in IEEE's journals.
COLUMN_INCHES, PAGE_INCHES = 3.5, 7.16
# Okabe and Ito's colours, which stay distinct under colour blindness.
COLOURS = ["#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000", "#999999"]
MARKERS = "os^Dv<>PXh*"
DASHES = ["-", "--", "-.", (0, (1, 1)), (0, (5, 1, 1, 1, 1, 1))]
_UNDATED = {".pdf": {"CreationDate": None}, ".svg": {"Date": None}}
_STYLE: dict[RcKeyType, Any] = {
    "font.size": 8,
    "font.family": ["STIXGeneral", "DejaVu Sans"],  # the first is like Times
    "axes.titlesize": 8,
    "axes.linewidth": 0.6,
    "pdf.fonttype": 42,
    "text.parse_math": False,
    "svg.hashsalt": "ssac",
}


@contextmanager
def figure(
    paths: list[Path], columns: int = 1, rows: int = 1, share: str = ""
) -> Iterator[list[Axes]]:
    """Yield the panels to draw on, then add one legend and save to each path.

    One column of panels is as wide as a column of text, and more are as wide as the page. If they
    `share` the axes "y" or "xy", only the outer panels have labels.
    """
    with matplotlib.rc_context(_STYLE):
        width = COLUMN_INCHES if columns == 1 else PAGE_INCHES
        height = (1.9 if columns < 3 else 1.55) * rows + 0.6
        canvas = Figure(figsize=(width, height), layout="constrained")
        grid = canvas.subplots(
            rows, columns, squeeze=False, sharex="x" in share, sharey="y" in share
        )
        panels = list(grid.ravel())
        yield panels
        entries: dict[str, Artist] = {}
        for place, panel in enumerate(panels):
            panel.grid(alpha=0.25, linewidth=0.5)
            panel.spines[["top", "right"]].set_visible(False)
            panel.set_title(textwrap.fill(panel.get_title(), int(17 * width / columns)))
            handles, labels = panel.get_legend_handles_labels()
            entries |= dict(zip(labels, handles, strict=True))
            if share:
                lowest = not any(below.get_visible() for below in panels[place + columns :])
                panel.tick_params(which="both", labelbottom=lowest or "x" not in share)
                panel.xaxis.label.set_visible(lowest)
                panel.yaxis.label.set_visible(not place % columns)
        if entries:
            _add_legend(canvas, entries)
        for path in paths:
            canvas.savefig(path, dpi=200, metadata=_UNDATED.get(path.suffix))


def _add_legend(canvas: Figure, entries: dict[str, Artist]) -> None:
    """Below the panels, in as few rows as fit. The figure grows to make room."""
    labels = [textwrap.fill(label, 55) for label in entries]
    for across in sorted({math.ceil(len(labels) / n) for n in range(1, len(labels) + 1)})[::-1]:
        legend = canvas.legend(
            entries.values(),
            labels,
            loc="outside lower center",
            ncols=across,
            frameon=False,
            columnspacing=1.2,
            handletextpad=0.2,
            handlelength=2.6,
            borderpad=0,
        )
        box = legend.get_window_extent()
        if box.width <= 0.97 * canvas.bbox.width or across == 1:
            canvas.set_figheight(canvas.get_figheight() + box.height / canvas.dpi)
            return
        legend.remove()


def style(number: int) -> dict[str, Any]:
    """The colour, marker and dashes of series `number`, as `Axes.plot` takes them."""
    choices = {"color": COLOURS, "marker": MARKERS, "linestyle": DASHES}
    chosen = {key: values[number % len(values)] for key, values in choices.items()}
    return chosen | {"markersize": 3.2, "markeredgewidth": 0.7, "linewidth": 1}


def name_series(panel: Axes, number: int, label: str, **changes: Any) -> None:
    """Put series `number` in the legend."""
    # The space keeps a label that starts with an underscore there.
    panel.plot([], [], **style(number) | changes, label=label and f" {label}")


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
    changes: dict[str, Any] = {} if joined else {"linestyle": "none"}
    (line,) = panel.plot(x, y, **style(number) | changes)
    name_series(panel, number, label, **changes)
    if band is not None:
        low, high = np.asarray(band, dtype=float)
        if joined:
            panel.fill_between(x, low, high, color=line.get_color(), alpha=0.15, linewidth=0)
        else:
            panel.vlines(x, low, high, color=line.get_color(), linewidth=0.8)


def log_axis(panel: Axes, axis: str = "x") -> None:
    """A logarithmic scale with plain numbers."""
    panel.set(**{f"{axis}scale": "log"})
    scale = panel.xaxis if axis == "x" else panel.yaxis
    scale.set_major_formatter(lambda value, _: f"{value:g}")
    scale.set_tick_params(which="minor", pad=5)  # in line with the major labels
    low, high = scale.get_view_interval()
    steps = ("2", "5") if high / low < 40 else ("3",) if high / low < 400 else ()
    scale.set_minor_formatter(lambda value, _: f"{value:g}" if f"{value:e}"[0] in steps else "")
