"""What this machine offers, and how a run uses it."""

import gc
import os
from collections.abc import Iterator
from contextlib import contextmanager


def cores() -> int:
    """How many cores this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@contextmanager
def collecting_rarely() -> Iterator[None]:
    """Batches are many small tuples, each of which counts towards a garbage collection.

    They hold no cycles, and at Python's usual pace looking for some takes a fifth of a run.
    """
    # Once glibc has freed a block this large, it stops handing each batch's arrays back to the
    # system, only to fault them in again. The block is never touched, and costs no memory.
    bytes(2**24)
    usual = gc.get_threshold()
    gc.set_threshold(100_000)
    try:
        yield
    finally:
        gc.set_threshold(*usual)
