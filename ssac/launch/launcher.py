"""Start a run's processes, watch them, and see that none is left and the records are whole."""

import contextlib
import os
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import ssac_home
from shared.records import folder as records
from shared.records.frames import mend_frames, read_frames
from shared.records.tally import Tally
from shared.transport.liveness import awake_s
from shared.transport.process import INTERRUPTED, POLL_S
from ssac.launch.preflight import Checked, sensor_processes

START_LIMIT_S = 300
GRACE_S = 3.0
ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")


def child_environment() -> dict[str, str]:
    """One thread a process, and our own packages whether or not they are installed."""
    environment = os.environ | ONE_THREAD
    if (ssac_home.ROOT / "pyproject.toml").exists():
        environment["PYTHONPATH"] = os.pathsep.join(
            filter(None, [str(ssac_home.ROOT), os.environ.get("PYTHONPATH")])
        )
    return environment


@contextlib.contextmanager
def _deaf_to_ctrl_c() -> Iterator[int]:
    """Children started within, with these creation flags, hear of Ctrl-C only from the launcher.

    They stay in its process group, so Ctrl-Z, `fg` and `bg` act on the whole run.
    """
    if sys.platform == "win32":
        yield subprocess.CREATE_NEW_PROCESS_GROUP
    else:
        before = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
        try:
            yield 0
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, before)


class Launcher:
    def __init__(
        self, checked: Checked, out: Path, plugins: list[Path], fast: bool, quiet: bool
    ) -> None:
        self._scenario, self._out, self._fast = checked.scenario, out, fast
        self._for_edge = ["--quiet"] * quiet + ["--with-torch"] * checked.sensor.schemes.use_device
        self._common = [
            "--supervised",
            f"--wait-s={START_LIMIT_S}",
            *(f"--plugin={path}" for path in plugins),
        ]
        self._children: dict[str, subprocess.Popen[bytes]] = {}
        self._started = threading.Event()
        self._reader = threading.Thread(target=self._read_channel, daemon=True)
        self._faults: list[str] = []
        self.summary: dict[str, Any] = {}

    def run(self) -> dict[str, Any]:
        """Returns the summary. Ctrl-C ends the run as incomplete, and is raised again."""
        records.check_unused(self._out)
        records.write_scenario(self._out, self._scenario)
        try:
            self._supervise()
        except KeyboardInterrupt:
            self._faults.append(INTERRUPTED)
            raise
        finally:
            self._stop_all()
            self.summary = self._settle_records()
        return self.summary

    def _start(self, title: str, module: str, *arguments: str, **options: Any) -> None:
        # -P keeps the working folder off the path. A child stops when its input closes.
        with _deaf_to_ctrl_c() as flags:
            self._children[title] = subprocess.Popen(
                [sys.executable, "-P", "-m", module, *arguments, *self._common],
                stdin=subprocess.PIPE,
                env=child_environment(),
                creationflags=flags,
                **options,
            )

    def _supervise(self) -> None:
        scenario_file = str((self._out / records.SCENARIO).absolute())
        arguments = scenario_file, "--listen=127.0.0.1:0", *(["--fast"] if self._fast else [])
        # All load at once. The peers are told the channel's port when it has one.
        self._start("the channel", "channel", *arguments, stdout=subprocess.PIPE)
        self._start_peers()
        self._reader.start()
        waited_s = 0.0
        while True:
            time.sleep(POLL_S / 2)
            started = self._started.is_set()
            ended = {title for title, child in self._children.items() if child.poll() is not None}
            # Once the run has started, the channel carries on without a dead sensor.
            if ended & {"the channel", "the edge"} or (ended and not started):
                return self._wind_down(ended)
            waited_s += POLL_S / 2
            if not started and waited_s > START_LIMIT_S:
                return self._faults.append(f"the run did not start within {START_LIMIT_S} s")

    def _read_channel(self) -> None:
        output = self._children["the channel"].stdout
        assert output is not None
        with output:
            for raw in output:
                line = raw.decode(errors="replace").rstrip()
                if line.startswith("fault "):
                    self._faults.append(line.removeprefix("fault "))
                elif line == "started":
                    self._started.set()
                elif line.startswith("listening on "):
                    self._tell_all(line.removeprefix("listening on "))
                else:
                    print(line)  # a plugin's own output

    def _tell_all(self, address: str) -> None:
        for child in self._children.values():
            assert child.stdin is not None
            with contextlib.suppress(OSError, ValueError):  # it has ended, or been told to
                os.write(child.stdin.fileno(), address.encode())

    def _start_peers(self) -> None:
        self._start("the edge", "edge_receiver", f"--out={self._out}", *self._for_edge)
        parts = sensor_processes(self._scenario)
        for part in range(1, parts + 1):
            self._start(f"sensor process {part}", "sensor_node", f"--part={part}/{parts}")

    def _wind_down(self, ended: set[str]) -> None:
        """Give the others a moment to notice by themselves, so that they record the true cause."""
        for title in sorted(ended):
            if (status := self._children[title].returncode) < 0:
                self._faults.append(f"{title} was killed by {signal.Signals(-status).name}")
        patient = self._children["the channel"].returncode == 0
        self._wait_all(GRACE_S if patient else 1.0)

    def _wait_all(self, limit_s: float) -> None:
        deadline = awake_s() + limit_s
        for child in self._children.values():
            while child.poll() is None and awake_s() < deadline:
                time.sleep(POLL_S / 20)

    def _stop_all(self) -> None:
        try:
            for child in self._children.values():
                assert child.stdin is not None
                child.stdin.close()
                if sys.platform != "win32":
                    child.send_signal(signal.SIGCONT)
            self._wait_all(GRACE_S)
        finally:
            for child in self._children.values():
                child.kill()
                child.wait()
        if self._reader.is_alive():
            self._reader.join(1)

    def _settle_records(self) -> dict[str, Any]:
        """If the edge could not close the records, sum up whatever rows it left."""
        details: dict[str, Any] = {
            "model": self._scenario.model,
            "device": "",
            "notes": [],
            "rejected_messages": 0,
        }
        if (self._out / records.SUMMARY).exists():
            summary = records.read_summary(self._out)
            if summary["faults"] == [INTERRUPTED] and self._faults:
                # The edge was only told to stop. The launcher knows why.
                summary["faults"] = self._faults[:1]
                with contextlib.suppress(OSError):
                    records.write_summary(self._out, summary)
            if summary["faults"] != [records.UNFINISHED]:
                return summary
            details = {key: summary[key] for key in details}
        tally = Tally(self._scenario)
        with contextlib.suppress(OSError):
            mend_frames(self._out)
            for part in read_frames(self._out):
                tally.add({name: part[name].to_numpy() for name in part})
        summary = tally.summary(
            self._faults[:1] or ["a process ended before the run began"], **details
        )
        with contextlib.suppress(
            OSError
        ):  # a full disk leaves the earlier summary, which says unfinished
            records.write_summary(self._out, summary)
        return summary
