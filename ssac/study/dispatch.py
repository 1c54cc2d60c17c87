"""Run a sweep's outstanding points, on local cores or on Dask, and store each as it ends."""

import os
import shutil
import sys
from collections import deque
from collections.abc import Callable, Collection, Iterator
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Executor, Future, wait
from contextlib import AbstractContextManager, contextmanager
from functools import partial
from pathlib import Path

from pydantic import BaseModel

from shared.config.schema.base import Custom
from shared.errors import InputError, RunError
from shared.machine import cores
from shared.progress import steps
from shared.records import folder as records
from shared.records.frames import FRAMES
from ssac.launch.launcher import ONE_THREAD
from ssac.study.plan import (
    PLAN,
    POINTS,
    Expanded,
    Plan,
    Point,
    describe_cell,
    failure_of,
    read_plan,
)
from ssac.study.points import follow_parent, run_sent_point
from ssac.study.source_code import OtherCodeError, code_checksums

Result = dict[str, bytes] | str
# An executor, and how many points to keep in its hands.
Pool = tuple[Executor, int]


@contextmanager
def _local_pool(workers: int) -> Iterator[Pool]:
    import loky  # unlike multiprocessing, it does not run the caller's script again

    executor = loky.ProcessPoolExecutor(
        workers, initializer=follow_parent, initargs=(os.getpid(),), env=ONE_THREAD
    )
    try:
        yield executor, 2 * workers
    finally:
        executor.shutdown(kill_workers=True)


@contextmanager
def _cluster(address: str) -> Iterator[Pool]:
    try:
        from distributed import Client
    except ImportError:
        raise InputError("--scheduler needs Dask. Install the 'cluster' extra.") from None
    try:
        client = Client(address, timeout=15, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"no Dask scheduler answers at {address}: {error}") from None
    with client:
        if not client.nthreads():
            print(f"Waiting for a worker to join {address}", file=sys.stderr, flush=True)
        yield client.get_executor(pure=False), 1000


def _other_sweep(folder: Path, plan: Plan, point: Point, why: str) -> InputError:
    return InputError(
        f"{folder} holds another sweep: {describe_cell(plan.axes, point.cell)} {why}. Records are "
        "never overwritten, so choose another --out."
    )


def claim(folder: Path, plan: Plan) -> None:
    """Begin a sweep in `folder`, or resume or extend the one that is there."""
    if (folder / PLAN).exists():
        earlier, names = read_plan(folder), {point.name for point in plan.points}
        for point in (point for point in earlier.points if point.name not in names):
            raise _other_sweep(
                folder, earlier, point, "was run with another scenario, model, images or code"
            )
    else:
        records.check_unused(folder, allowed=(POINTS, f"{PLAN}.partial"))
    (folder / POINTS).mkdir(parents=True, exist_ok=True)
    (folder / f"{PLAN}.partial").write_text(plan.model_dump_json(), encoding="utf-8")
    (folder / f"{PLAN}.partial").replace(folder / PLAN)


def run_points(
    expanded: Expanded,
    folder: Path,
    plugin_files: list[Path],
    workers: int | None,
    scheduler: str | None,
) -> None:
    """Run what is missing. A plugin may read weights, or anything else, that no checksum sees.

    So each finished cell that uses one runs a seed again, and must repeat itself.
    """
    points = {point.name: point for point in expanded.plan.points}
    missing = {name: point for name, point in points.items() if failure_of(folder, point)}
    finished = {tuple(point.cell): name for name, point in points.items() if name not in missing}
    again = [name for name in finished.values() if _uses_plugin(expanded.scenarios[name])]
    code = code_checksums(plugin_files)

    def submit(executor: Executor, name: str) -> Future[Result]:
        scenario_json = expanded.scenarios[name].model_dump_json()
        return executor.submit(run_sent_point, scenario_json, plugin_files, code)

    def run(names: Collection[str]) -> Iterator[tuple[str, Result]]:
        local = partial(_local_pool, min(len(names), workers or cores()))
        return _results(deque(names), partial(_cluster, scheduler) if scheduler else local, submit)

    for name, result in run(again):
        if isinstance(result, str):
            raise _other_sweep(folder, expanded.plan, points[name], f"now fails ({result})")
        if result[FRAMES] != (folder / POINTS / name / FRAMES).read_bytes():
            why = "now gives other records. Its plugin has new weights, or draws unseeded numbers"
            raise _other_sweep(folder, expanded.plan, points[name], why)
    progress = steps("Points", len(points), len(points) - len(missing), log_every_s=5)
    next(progress, None)
    for name, result in run(missing):
        store(folder / POINTS / name, result)
        next(progress, None)


def _uses_plugin(part: object) -> bool:
    if isinstance(part, BaseModel):
        return isinstance(part, Custom) or _uses_plugin(list(vars(part).values()))
    return isinstance(part, list) and any(map(_uses_plugin, part))


def _results(
    todo: deque[str],
    open_pool: Callable[[], AbstractContextManager[Pool]],
    submit: Callable[[Executor, str], Future[Result]],
) -> Iterator[tuple[str, Result]]:
    """A dead local worker takes every point in hand with it. Those are then tried one at a time."""
    suspects = 0
    while todo:
        with open_pool() as (executor, room):
            running: dict[Future[Result], str] = {}
            try:
                while todo or running:
                    while todo and len(running) < (1 if suspects else room):
                        future = submit(executor, todo[0])
                        running[future] = todo.popleft()
                    for future in wait(running, return_when=FIRST_COMPLETED).done:
                        result = _result(future)
                        suspects = max(0, suspects - 1)
                        yield running.pop(future), result
            except BrokenExecutor:
                if suspects and len(running) == 1:
                    suspects -= 1
                    yield running.popitem()[1], "its worker process died"
                else:
                    suspects = len(running)
                    todo.extendleft(running.values())


def _result(future: Future[Result]) -> Result:
    if future.cancelled():
        raise RunError("the cluster dropped the sweep's work. Run the same command to resume.")
    if (error := future.exception()) and not isinstance(error, BrokenExecutor | OtherCodeError):
        return f"{type(error).__name__}: {error}"
    return future.result()


def store(folder: Path, result: Result) -> None:
    """A point's folder appears whole or not at all."""
    staged, error = folder.with_suffix(".partial"), folder.with_suffix(".error")
    for stale in (staged, folder):
        shutil.rmtree(stale, ignore_errors=True)
    if isinstance(result, str):
        error.write_text(result, encoding="utf-8")
        return
    staged.mkdir()
    for name in (FRAMES, records.SCENARIO, records.SUMMARY):
        (staged / name).write_bytes(result[name])
    staged.replace(folder)
    error.unlink(missing_ok=True)
