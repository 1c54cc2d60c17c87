"""Start a run's processes, watch them, and see that none is left and the records are whole."""

import contextlib
import os
import signal
import socket
import subprocess
import sys
import threading
import time
from pathlib import Path
from typing import Any

import ssac_home
from shared.config.schema.scenario import Scenario
from shared.records import folder as records
from shared.records.tally import Tally
from shared.transport.process import INTERRUPTED, POLL_S
from ssac.launch.preflight import sensor_processes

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


class Launcher:
    def __init__(
        self, scenario: Scenario, out: Path, plugins: list[Path], fast: bool, quiet: bool
    ) -> None:
        self._scenario, self._out, self._fast, self._quiet = scenario, out, fast, quiet
        self._common = [
            "--supervised",
            f"--wait-s={START_LIMIT_S}",
            *(f"--plugin={path}" for path in plugins),
        ]
        self._children: dict[str, subprocess.Popen[bytes]] = {}
        self._started = threading.Event()
        self._reader = threading.Thread(target=self._read_channel, daemon=True)
        self._faults: list[str] = []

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
        # -P keeps the working folder off the path. A child stops when its input closes, and has a
        # process group of its own so that Ctrl-C reaches it only through the launcher.
        self._children[title] = subprocess.Popen(
            [sys.executable, "-P", "-m", module, *arguments, *self._common],
            stdin=subprocess.PIPE,
            env=child_environment(),
            process_group=0,
            **options,
        )

    def _supervise(self) -> None:
        scenario_file = str((self._out / records.SCENARIO).absolute())
        pace = ["--fast"] if self._fast else []
        # The channel inherits a port that is already open, so that all can start at once.
        with socket.create_server(("127.0.0.1", 0), backlog=socket.SOMAXCONN) as port:
            address, descriptor = "{}:{}".format(*port.getsockname()), port.fileno()
            arguments = scenario_file, f"--listen={address}", f"--descriptor={descriptor}", *pace
            self._start(
                "the channel", "channel", *arguments, stdout=subprocess.PIPE, pass_fds=[descriptor]
            )
        self._reader.start()
        self._start_peers(address)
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
                elif not line.startswith("listening on "):
                    print(line)  # a plugin's own output

    def _start_peers(self, address: str) -> None:
        view = ["--quiet"] if self._quiet else []
        self._start(
            "the edge", "edge_receiver", f"--channel={address}", f"--out={self._out}", *view
        )
        parts = sensor_processes(self._scenario)
        for part in range(1, parts + 1):
            self._start(
                f"sensor process {part}",
                "sensor_node",
                f"--channel={address}",
                f"--part={part}/{parts}",
            )

    def _wind_down(self, ended: set[str]) -> None:
        """Give the others a moment to notice by themselves, so that they record the true cause."""
        for title in sorted(ended):
            if (status := self._children[title].returncode) < 0:
                self._faults.append(f"{title} was killed by {signal.Signals(-status).name}")
        patient = self._children["the channel"].returncode == 0
        self._wait_all(GRACE_S if patient else 1.0)

    def _wait_all(self, limit_s: float) -> None:
        deadline = time.monotonic() + limit_s
        for child in self._children.values():
            with contextlib.suppress(subprocess.TimeoutExpired):
                child.wait(max(0.0, deadline - time.monotonic()))

    def _stop_all(self) -> None:
        try:
            for child in self._children.values():
                assert child.stdin is not None
                child.stdin.close()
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
            records.mend_frames(self._out)
            for row in records.read_rows(self._out):
                tally.add(row)
        summary = tally.summary(
            self._faults[:1] or ["a process ended before the run began"], **details
        )
        with contextlib.suppress(
            OSError
        ):  # a full disk leaves the earlier summary, which says unfinished
            records.write_summary(self._out, summary)
        return summary
