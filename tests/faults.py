"""Harm one process of a real run at a seeded moment, and check what is left.

`python -m tests.faults 100` runs a campaign of that many faults.
"""

import csv
import random
import resource
import signal
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import psutil

from shared.config.scenario_file import load_scenario
from ssac.launch.launcher import sensor_processes
from tests.held_clock import hold_clock
from tests.helpers import finish, one_node, start, summary_of, wait_until, write_yaml

TARGETS = ("sensor_node", "channel", "edge_receiver", "launcher")
HARMS = ("kill", "terminate", "pause", "stall")
# With no plan to announce there is no header to lose, so every loss is the fault's.
SCENARIO = one_node(
    policy={"replan": "always"},
    duration_s=2.5,
    node={"count": 2, "fps": 40},
    heartbeat_timeout_s=1.5,
)
FRAMES = 200
# The campaign also strikes runs on the packet radios, and runs that fuse views.
_SCENE = one_node(
    30, 2.5, node={"count": 4, "fps": 20}, model="fashion-views", heartbeat_timeout_s=1.5
)
_RADIO = one_node(30, 2.5, node={"count": 2, "fps": 40}, scheme="label", heartbeat_timeout_s=1.5)
SCENARIOS = {
    "analog": SCENARIO,
    "csma": _RADIO | {"phy": "ieee802154", "medium": "csma"},
    "poll": _SCENE | {"fusion": "poll"},
    "lora": _RADIO | {"phy": "lora"},
    "air": _SCENE | {"fusion": "air"},
}
# A run may take this long to end after a fault, even on a busy machine.
LIMIT_S = 40


def alive(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def read_records(out):
    """The rows, once they are found to be whole, distinct and as the summary says."""
    with (out / "frames.csv").open(newline="") as file:
        assert file.read().endswith("\n")
        file.seek(0)
        header, *rows = csv.reader(file)
    assert all(len(row) == len(header) for row in rows)
    assert len({(row[0], row[1]) for row in rows}) == len(rows) == summary_of(out)["frames"]
    return [dict(zip(header, row, strict=True)) for row in rows]


def inflict(folder, target, harm, seed, early=False, scenario=SCENARIO):
    """Returns the launcher's result, the rows and the summary. `early` strikes during start-up."""
    rng, out = random.Random(seed), folder / "out"
    held, go_on = hold_clock(folder)
    process = start("scenarios.run", write_yaml(folder / "s.yaml", scenario), "--out", out, *held)
    launcher, family = psutil.Process(process.pid), []
    try:
        processes = 2 + sensor_processes(load_scenario(scenario))
        wait_until(lambda: len(launcher.children()) == processes)
        family = launcher.children()
        if not early:
            wait_until(
                lambda: (out / "frames.csv").exists() and (out / "frames.csv").stat().st_size > 600
            )
        time.sleep(rng.uniform(0.05, 1))
        victim = rng.choice([child for child in family if target in child.cmdline()] or [launcher])
        if harm in ("kill", "terminate"):
            getattr(victim, harm)()
        elif harm == "interrupt":
            victim.send_signal(signal.SIGINT)
        elif harm == "fill_disk":
            victim.rlimit(resource.RLIMIT_FSIZE, ((out / "frames.csv").stat().st_size + 4000,) * 2)
        else:
            victim.suspend()
        go_on()
        if harm in ("pause", "stall"):
            time.sleep(0.3 if harm == "pause" else 3.5)
            if alive(victim) and (
                harm == "pause" or victim is launcher or early or rng.random() < 0.5
            ):
                victim.resume()
        result = finish(process, LIMIT_S)
        wait_until(lambda: not any(map(alive, family)), 10)
    finally:
        for member in filter(alive, [launcher, *family]):
            member.kill()
    assert "Traceback" not in result.stderr, result.stderr
    if early and target == "launcher" and not (out / "summary.json").exists():
        return result, [], {"complete": False}
    rows, summary = read_records(out), summary_of(out)
    assert summary["complete"] == (result.returncode == 0), (summary["faults"], result.stderr)
    if summary["complete"]:
        statuses = {row["status"] for row in rows}
        assert len(rows) == FRAMES
        assert statuses == {"delivered"} if scenario is SCENARIO else "sensor_lost" not in statuses
    return result, rows, summary


def campaign(count):
    tally = Counter()
    for seed in range(count):
        target, harm, early = TARGETS[seed % 4], HARMS[seed // 4 % 4], seed % 7 == 6
        name = list(SCENARIOS)[seed % len(SCENARIOS)]
        with tempfile.TemporaryDirectory() as folder:
            _, rows, summary = inflict(Path(folder), target, harm, seed, early, SCENARIOS[name])
        tally["complete" if summary["complete"] else "marked incomplete"] += 1
        print(
            seed, name, target, harm, "early" * early, len(rows), summary.get("faults"), flush=True
        )
    print(f"{count} faults, no hang, stray process or bad record: {dict(tally)}")


if __name__ == "__main__":
    campaign(int(sys.argv[1]))
