"""Runs under a shell's job control and redirections, over a slow link, and inside a script."""

import contextlib
import os
import re
import shlex
import signal
import socket
import subprocess
import sys
import threading
import time

import psutil
import pytest
import yaml

import ssac
import ssac_home
from sensor_node.policies import Policy
from ssac.launch.launcher import child_environment
from tests.held_clock import hold_clock
from tests.helpers import (
    command,
    finish,
    free_port,
    one_node,
    start,
    start_channel,
    summary_of,
    wait_until,
    write_yaml,
)

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="uses Linux's process controls")


@contextlib.contextmanager
def job(folder, scenario, *options):
    """A paced run in a process group of its own, as a shell starts it, once it logs a frame."""
    path = write_yaml(folder / "s.yaml", scenario)
    process = start("scenarios.run", path, "--out", folder / "out", *options, process_group=0)
    try:
        assert " sym " in process.stdout.readline()
        yield process, psutil.Process(process.pid).children()
    finally:
        process.kill()


def test_ctrl_z_pauses_every_process_and_the_run_outlasts_its_timeouts(tmp_path):
    scenario = one_node(duration_s=2, node={"fps": 200}, reply_timeout_s=2, heartbeat_timeout_s=2)
    held, go_on = hold_clock(tmp_path)
    with job(tmp_path, scenario, *held) as (process, children):
        # The worst moment: the channel awaits a frame, and a heartbeat's answer.
        next(child for child in children if "sensor_node" in child.cmdline()).suspend()
        go_on()
        time.sleep(0.4)
        os.killpg(process.pid, signal.SIGTSTP)
        wait_until(lambda: all(child.status() == psutil.STATUS_STOPPED for child in children), 10)
        time.sleep(3)
        next(child for child in children if "channel" in child.cmdline()).resume()
        time.sleep(0.1)
        os.killpg(process.pid, signal.SIGCONT)
        result = finish(process)
    assert result.returncode == 0, result.stderr
    assert summary_of(tmp_path / "out")["delivered"] == 400


def test_ctrl_c_leaves_a_report(tmp_path):
    with job(tmp_path, one_node(duration_s=600)) as (process, _):
        os.killpg(process.pid, signal.SIGINT)
        result = finish(process)
    assert (result.returncode, "Traceback" in result.stderr) == (130, False)
    assert "the run was interrupted" in (tmp_path / "out/report.html").read_text()


def test_an_interrupted_script_gets_a_report_too(tmp_path):
    class Impatient(Policy):
        def choose(self, grant, chances):
            raise KeyboardInterrupt

    scenario = one_node(policy={"kind": "custom", "name": "Impatient"})
    with pytest.raises(KeyboardInterrupt):
        ssac.run(scenario, out=tmp_path, plugins=Impatient)
    assert "the run was interrupted" in (tmp_path / "report.html").read_text()


@pytest.mark.parametrize("redirection", ["<&- >&- 2>&-", "| head -1"])
def test_a_run_finishes_without_its_standard_streams(tmp_path, redirection):
    write_yaml(tmp_path / "s.yaml", one_node(duration_s=1))
    line = f"{shlex.quote(sys.executable)} -m scenarios.run s.yaml --out out {redirection}"
    result = subprocess.run(
        ["bash", "-o", "pipefail", "-c", line],
        cwd=tmp_path,
        env=child_environment(),
        capture_output=True,
        timeout=120,
    )
    assert (result.returncode, result.stderr) == (0, b"")
    assert summary_of(tmp_path / "out")["delivered"] == 10
    assert (tmp_path / "out/report.html").exists()


@contextlib.contextmanager
def slow_link(address, bytes_a_second):
    """The address of a relay to `address`, on loopback."""

    def carry(source, sink):
        with contextlib.suppress(OSError):
            while content := source.recv(1024):
                time.sleep(len(content) / bytes_a_second)
                sink.sendall(content)
        with contextlib.suppress(OSError):
            sink.shutdown(socket.SHUT_WR)

    def accept(server):
        with contextlib.suppress(OSError):
            while True:
                near = stack.enter_context(server.accept()[0])
                far = stack.enter_context(socket.create_connection(("127.0.0.1", port)))
                for ends in ((near, far), (far, near)):
                    threading.Thread(target=carry, args=ends, daemon=True).start()

    port = int(address.rsplit(":", 1)[1])
    with contextlib.ExitStack() as stack:
        server = stack.enter_context(socket.create_server(("127.0.0.1", 0)))
        threading.Thread(target=accept, args=[server], daemon=True).start()
        yield f"127.0.0.1:{server.getsockname()[1]}"


def test_a_message_may_take_longer_than_the_heartbeat_timeout_to_cross(tmp_path):
    (tmp_path / "long.py").write_text(
        "from shared.schemes.base import *\n"
        "class Long(Scheme):\n"
        "    macs = 1\n"
        "    def encode(self, pixels, grant): return Payload([1] * 40_000)\n"
        "    def decode(self, segments, header): return Verdict(0)\n"
    )
    scheme = {"kind": "custom", "name": "Long"}
    scenario = one_node(duration_s=0.1, scheme=scheme, heartbeat_timeout_s=1.5)
    channel, address = start_channel(write_yaml(tmp_path / "s.yaml", scenario), "--fast")
    with slow_link(address, 128_000) as relay:  # 2.5 s for the frame, up and then down
        peer = ("--channel", relay, "--plugin", tmp_path / "long.py")
        peers = start("sensor_node", *peer), start("edge_receiver", *peer, "--out", tmp_path / "o")
        results = [finish(process) for process in (channel, *peers)]
    assert [result.returncode for result in results] == [0] * 3, results
    assert summary_of(tmp_path / "o")["delivered"] == 1


def test_composes_commands_give_plugins_to_every_service(tmp_path):
    services, gpu = (
        yaml.safe_load((ssac_home.ROOT / name).read_text())["services"]
        for name in ("docker-compose.yml", "docker-compose.gpu.yml")
    )
    assert gpu["check"] == gpu["edge"]
    command("scenarios.keys", tmp_path)
    plugins = "--plugin my_link.py --plugin=my_policy.py --plugin my_scheme.py"
    here = {
        r"\$\{SCENARIO.*?}": "plugins.yaml",
        r"\$\{ARGS.*?}": f"--fast {plugins} --set duration_s=1 --set heartbeat_timeout_s=1.5",
        r"\S+:5560": f"127.0.0.1:{free_port()}",
        "/state": str(tmp_path),
    }
    processes = []
    for name in ("channel", "edge", "sensor-1", "sensor-2", "sensor-3"):
        line = services[name]["command"]
        for inside, outside in here.items():
            line = re.sub(inside, outside, line)
        processes.append(start(*shlex.split(line)[3:], cwd=ssac_home.ROOT / "examples"))
    results = list(map(finish, processes))
    assert [result.returncode for result in results] == [0] * 5, results
    assert summary_of(tmp_path / "run")["delivered"] == 30


def test_a_run_leaves_its_callers_generators_and_threads_alone(tmp_path):
    (tmp_path / "careless.py").write_text(
        "import random, numpy, torch\nrandom.seed(0), numpy.random.seed(0), torch.manual_seed(0)\n"
    )
    script = f"""
import random, numpy, torch, ssac
def state():
    return (random.getstate(), numpy.random.get_state()[1].tolist(),
            torch.get_rng_state().tolist(), torch.get_num_threads())
torch.set_num_threads(3)
before = state()
import shared.networks.ldpc
assert state() == before
ssac.run({one_node(10, duration_s=0.2, scheme="jpeg")}, plugins="careless.py", report=False)
assert state() == before
"""
    subprocess.run(
        [sys.executable, "-c", script], cwd=tmp_path, env=child_environment(), check=True
    )
