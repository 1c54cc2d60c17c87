"""What this machine offers, and how a run uses it."""

import gc
import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from itertools import chain
from typing import TypeVar

MOST_THREADS = 4
Job = TypeVar("Job")
Result = TypeVar("Result")


def cores() -> int:
    """How many cores this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def side_by_side(work: Callable[[Job], Result], jobs: Sequence[Job]) -> list[Result]:
    """`map` on a few threads, for calls to networks, which let other threads run meanwhile."""
    size = -(-len(jobs) // min(MOST_THREADS, cores())) or 1
    parts = (jobs[start : start + size] for start in range(0, len(jobs), size))
    pool = _pool(os.getpid())  # a forked child has none of its parent's threads
    return list(chain.from_iterable(pool.map(lambda part: list(map(work, part)), parts)))


@cache
def _pool(_: int) -> ThreadPoolExecutor:
    return ThreadPoolExecutor(MOST_THREADS)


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
