"""The live view: a line for each frame under a paced run, and progress under a fast one."""

import math
import sys
import time
from collections import deque
from dataclasses import dataclass, field
from types import SimpleNamespace
from typing import Any

from rich.console import Console
from rich.live import Live
from rich.panel import Panel
from rich.progress import Progress
from rich.table import Table
from rich.text import Text

from shared.config.schema.scenario import Scenario
from shared.errors import printable
from shared.records.columns import Frames

BARS = "▁▂▃▄▅▆▇█"
SPARK_RANGE_DB = (-15.0, 15.0)
PANEL_NODES, HISTORY = 8, 240
REDRAW_S, PROGRESS_LINE_S = 0.1, 2.0


class _Console(Console):
    def show_cursor(self, show: bool = True) -> bool:
        """Never hide it, since after Ctrl-Z or a kill the shell would be left without one."""
        return False


class View:
    def show(self, frames: Frames) -> None:
        """Called with each batch of rows once it is on disk."""

    def close(self) -> None:
        """Give the terminal back."""


@dataclass
class _Recent:
    frames: int = 0
    correct: int = 0
    psnr_db: float = 0.0  # summed
    rows: deque[Any] = field(default_factory=lambda: deque(maxlen=HISTORY))

    def score(self) -> str:
        """Its accuracy so far, or its mean PSNR if the model has no classes."""
        if math.isnan(self.correct):
            return f"{self.psnr_db / self.frames:4.1f} dB"
        return f"{self.correct / self.frames:6.1%}"


class Lines(View):
    def __init__(self, scenario: Scenario) -> None:
        self._width = min(20, max(len(node.name) for node in scenario.expand()))
        self._nodes: dict[str, _Recent] = {}
        self._scene_size = scenario.scene_size if scenario.fusion else 0
        self._ratio = "SINR" if scenario.interference else "SNR"

    def _ratio_db(self, row: Any) -> float:
        return float(getattr(row, f"{self._ratio.lower()}_db"))

    def _lines(self, rows: list[Any]) -> list[tuple[str, bool]]:
        """A line for each frame, or with fusion for each event, and whether it is right."""
        lines = [(self._line(row), row.correct) for row in rows]
        if not (size := self._scene_size):
            return lines
        events = (rows[start : start + size] for start in range(0, len(rows), size))
        return [(self._event_line(event), event[0].correct) for event in events]

    def _event_line(self, rows: list[Any]) -> str:
        """Each camera shows its pieces as `#`, or `.` if it was not asked, or `x` if lost."""
        first, marks = rows[0], {"silent": ".", "delivered": "#"}
        cameras = " ".join(
            (marks.get(row.status, "x") * (row.rounds if row.status == "delivered" else 1)).ljust(3)
            for row in rows[:PANEL_NODES]
        )
        return printable(
            f"{first.time_s:6.2f}s event {first.event:<5} [{cameras}] "
            f"{sum(row.asked for row in rows)} asked "
            f"{sum(row.channel_uses for row in rows):4} uses  "
            f"{first.prediction or '(no answer)':<11} {'right' if first.correct else 'WRONG'}  "
            f"acc {self._nodes[first.node].score()}"
        )

    def _line(self, row: Any) -> str:
        node = self._nodes.setdefault(row.node, _Recent())
        node.frames, node.correct = node.frames + 1, node.correct + row.correct
        node.psnr_db += row.psnr_db
        outcome = (
            f"{'right' if row.correct else 'WRONG'}  acc"
            if row.label
            else f"PSNR {row.psnr_db:4.1f}  mean"
        )
        snr = "    -" if math.isnan(ratio_db := self._ratio_db(row)) else f"{ratio_db:5.1f}"
        answer = row.prediction if row.status == "delivered" else f"({row.status})"
        sent = f"CR {row.cr:.3f} {row.symbols:3} sym"
        if not math.isnan(row.payload_bytes):
            sent = f"{row.payload_bytes:10,.0f} bytes"
        return printable(
            f"{row.time_s:6.2f}s {row.node:<{self._width}} {self._ratio} {snr} dB  {sent}  "
            f"{answer:<11} {outcome} {node.score()}"
        )

    def show(self, frames: Frames) -> None:
        print("\n".join(line for line, _ in self._lines(_rows(frames))), flush=True)


class Dashboard(Lines):
    """The lines scroll above a panel with each node's recent SNR and CR."""

    def __init__(self, scenario: Scenario) -> None:
        super().__init__(scenario)
        self._scenario, self._drawn_at = scenario, 0.0
        self._waiting: list[Text] = []
        self._live = Live(console=_Console(highlight=False), auto_refresh=False)

    def show(self, frames: Frames) -> None:
        lines = self._lines(rows := _rows(frames))
        self._waiting += [Text(line, style="" if right else "red") for line, right in lines]
        for row in rows:
            self._nodes[row.node].rows.append(row)
        if time.monotonic() - self._drawn_at > REDRAW_S:
            self._draw()

    def _draw(self) -> None:
        if self._waiting:
            self._live.start()
            self._live.console.print(Text("\n").join(self._waiting), no_wrap=True, overflow="crop")
            self._live.update(self._panel(), refresh=True)
            self._waiting, self._drawn_at = [], time.monotonic()

    def _panel(self) -> Panel:
        span = min(HISTORY, max(4, (self._live.console.width - self._width - 36) // 2))
        table = Table(
            "node",
            f"{self._ratio}, -15 to 15 dB",
            "dB",
            "CR, 1/512 to 1 (log)",
            "CR",
            "accuracy",
            box=None,
            padding=(0, 1, 0, 0),
        )
        low, high = SPARK_RANGE_DB
        for name, node in sorted(self._nodes.items())[:PANEL_NODES]:
            rows = list(node.rows)[-span:]
            snrs = [low if math.isnan(db) else db for db in map(self._ratio_db, rows)]
            rates = [math.log(max(512 * row.cr, 1), 512) for row in rows]
            table.add_row(
                Text(name[: self._width]),
                Text(_sparkline([(snr - low) / (high - low) for snr in snrs]).rjust(span), "cyan"),
                f"{snrs[-1]:5.1f}",
                Text(_sparkline(rates).rjust(span), "yellow"),
                f"{rows[-1].cr:.3f}",
                node.score().rjust(7),
            )
        now_s = max(node.rows[-1].time_s for node in self._nodes.values())
        hidden = len(self._nodes) - PANEL_NODES
        title = f"{now_s:.0f} of {self._scenario.duration_s:g} s" + (
            f", {hidden} more nodes" if hidden > 0 else ""
        )
        return Panel(table, title=title)

    def close(self) -> None:
        self._draw()
        self._live.stop()


def _rows(frames: Frames) -> list[Any]:
    columns = zip(*(column.tolist() for column in frames.values()), strict=True)
    return [SimpleNamespace(**dict(zip(frames, row, strict=True))) for row in columns]


def _sparkline(shares: list[float]) -> str:
    return "".join(BARS[min(max(int(share * len(BARS)), 0), len(BARS) - 1)] for share in shares)


class ProgressBar(View):
    def __init__(self, scenario: Scenario) -> None:
        self._progress = Progress(console=_Console(), transient=True)
        self._task = self._progress.add_task("Simulating", total=scenario.duration_s)

    def show(self, frames: Frames) -> None:
        self._progress.start()
        self._progress.update(self._task, completed=frames["time_s"][-1])

    def close(self) -> None:
        self._progress.stop()


class ProgressLines(View):
    def __init__(self, scenario: Scenario) -> None:
        self._duration_s, self._frames, self._shown_at = scenario.duration_s, 0, 0.0

    def show(self, frames: Frames) -> None:
        self._frames += len(frames["time_s"])
        if time.monotonic() - self._shown_at > PROGRESS_LINE_S:
            self._shown_at, share = time.monotonic(), frames["time_s"][-1] / self._duration_s
            print(
                f"[{'#' * round(30 * share):.<30}] {share:4.0%}  {self._frames:,} frames",
                flush=True,
            )


def choose_view(scenario: Scenario, paced: bool, quiet: bool) -> View:
    if quiet:
        return View()
    if sys.stdout.isatty():
        return Dashboard(scenario) if paced else ProgressBar(scenario)
    return Lines(scenario) if paced else ProgressLines(scenario)
