"""Progress for long steps: a bar on a terminal, and a line now and then in a log."""

import sys
import time
from collections.abc import Iterator

from rich.console import Console
from rich.progress import track


def steps(title: str, total: int, start: int = 0, log_every_s: float = 30) -> Iterator[int]:
    """Count from `start` to `total`, and show how far that has come."""
    if sys.stderr.isatty():
        console = Console(stderr=True)
        yield from track(range(start, total), title, total, completed=start, console=console)
        return
    print(f"{title}: {start}/{total}", file=sys.stderr, flush=True)
    began = logged = time.monotonic()
    for step in range(start, total):
        yield step
        if (now := time.monotonic()) - logged > log_every_s:
            logged = now
            left_min = (now - began) / (step + 1 - start) * (total - step - 1) / 60
            print(
                f"{title}: {step + 1}/{total}, {left_min:.0f} min left", file=sys.stderr, flush=True
            )
