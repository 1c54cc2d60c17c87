"""Real processes and sockets, on loopback."""

import contextlib
import os
import pty
import re
import subprocess

import numpy as np
import pandas
import pytest
import zmq

import ssac
from shared import wire
from shared.columns import Columns
from shared.data.source import Shuffle
from shared.transport.keys import make_keys, secure
from shared.wire import (
    Answers,
    Deliveries,
    End,
    Frame,
    Frames,
    Grants,
    Hello,
    Outfit,
    Ready,
    Welcome,
)
from tests.helpers import (
    command,
    fashion_camera,
    finish,
    free_port,
    one_node,
    start,
    start_channel,
    summary_of,
    write_yaml,
)

NETWORK = {
    "duration_s": 2,
    "medium": {"kind": "tdma", "symbol_rate_hz": 5e4},
    "nodes": [
        {
            "name": "a",
            "count": 2,
            "fps": 40,
            "link": {"kind": "constant", "snr_db": 5, "fading": "rayleigh"},
        },
        {
            "name": "b",
            "fps": 20,
            "policy": "incremental",
            "link": {"kind": "constant", "snr_db": 0, "fading": "rician"},
        },
    ],
}
LOG_LINE = r" *[\d.]+s [\w-]+ +SNR +-?[\d.]+ dB  CR [\d.]+ +\d+ sym .*(right|WRONG)  acc +[\d.]+%"


class Impostor:
    """A peer written out by hand, to see and say things on the wire."""

    def __init__(self, address, prepare=None):
        self.socket = zmq.Context.instance().socket(zmq.DEALER)
        self.socket.linger, self.socket.rcvtimeo, self.socket.sndtimeo = 0, 60_000, 1000
        if prepare:
            prepare(self.socket)
        self.socket.connect(address)

    def send(self, message):
        self.socket.send(wire.pack(message))

    def receive(self):
        while isinstance(message := wire.unpack(self.socket.recv()), wire.Ping):
            pass
        return message

    def join(self, role, macs=(), model=None):
        workload = fashion_camera().workload
        self.send(Hello(role))
        assert isinstance(self.receive(), Welcome)
        self.send(
            Ready(
                model or workload.bundle.fingerprint, workload.fingerprint, list(map(Outfit, macs))
            )
        )
        return self

    def collect(self):
        """Play the edge to the end."""
        segments, outcomes = [], []
        while isinstance(message := self.receive(), Deliveries):
            segments += message.segments.rows()
            outcomes += message.outcomes.rows()
            self.send(Answers([]))
        self.send(message)
        return segments, outcomes, message


@pytest.fixture(scope="module")
def reference(tmp_path_factory):
    """The network's records from a run with no sockets, as sweeps make them."""
    return (
        ssac.run(NETWORK, out=tmp_path_factory.mktemp("inline"), report=False).folder / "frames.csv"
    ).read_bytes()


def test_a_paced_run_logs_every_frame_even_beside_same_named_modules(tmp_path, reference):
    (tmp_path / "shared").mkdir()
    for impostor in ("shared/__init__.py", "channel.py", "sensor_node.py"):
        (tmp_path / impostor).write_text("raise SystemExit('the wrong module')")
    write_yaml(tmp_path / "s.yaml", NETWORK)
    result = command("scenarios.run", "s.yaml", cwd=tmp_path)
    (out,) = (tmp_path / "runs").iterdir()
    assert (out / "frames.csv").read_bytes() == reference
    frames = pandas.read_csv(out / "frames.csv")
    assert frames.groupby("node").frame.apply(sorted).to_dict() == {
        "a-1": list(range(80)), "a-2": list(range(80)), "b": list(range(40)),
    }  # fmt: skip
    assert len(re.findall(f"^{LOG_LINE}$", result.stdout, re.MULTILINE)) == 200
    assert re.search(f"Target .*\nRecords: runs/{out.name}", result.stdout)
    summary = summary_of(out)
    assert summary["complete"]
    assert (summary["accuracy"], summary["mean_cr"]) == pytest.approx(
        (frames.correct.mean(), frames.cr.mean())
    )

    again = command("scenarios.run", out / "scenario.yaml", "--out", out, status=2)
    assert "never overwritten" in again.stderr
    packed = tmp_path / "packed"
    command(
        "scenarios.run",
        out / "scenario.yaml",
        "--fast",
        "--set",
        "sensor_processes=1",
        "--out",
        packed,
    )
    assert (packed / "frames.csv").read_bytes() == (out / "frames.csv").read_bytes() == reference


def test_a_terminal_gets_the_panel(tmp_path):
    screen, terminal = pty.openpty()
    path = write_yaml(tmp_path / "s.yaml", one_node(duration_s=1, node={"name": "[red]a"}))
    process = start(
        "scenarios.run",
        path,
        "--out",
        tmp_path / "out",
        stdout=terminal,
        variables={"TERM": "xterm"},
    )
    os.close(terminal)
    shown = subprocess.run("cat", stdin=screen, capture_output=True, text=True, timeout=120).stdout
    assert finish(process).returncode == 0
    assert shown.index("CR, 1/512 to 1") < shown.rindex(" sym ")  # not only at the end
    assert re.search(r"\[red]a .*[▁-█]{5}", shown)


def test_processes_start_in_any_order_and_keys_change_nothing(tmp_path, reference):
    address = f"127.0.0.1:{free_port()}"
    command("scenarios.keys", tmp_path / "keys")
    peer = ("--channel", address, "--keys", tmp_path / "keys/peer")
    early = start("sensor_node", *peer, "--node", "b")
    assert "waiting for the channel" in early.stderr.readline()
    edge = start("edge_receiver", *peer, "--out", tmp_path / "out")
    path = write_yaml(tmp_path / "s.yaml", NETWORK)
    channel = start(
        "channel", path, "--fast", "--listen", address, "--keys", tmp_path / "keys/channel"
    )
    assert "a sensor for a-1, a-2" in channel.stderr.readline()
    late = start("sensor_node", *peer, "--node", "a")
    assert [finish(process).returncode for process in (edge, channel, early, late)] == [0] * 4
    assert (tmp_path / "out/frames.csv").read_bytes() == reference


def test_only_kept_symbols_cross_the_wire_and_they_arrive_at_the_stated_snr(tmp_path):
    policy = {"kind": "fixed", "symbols": 24}
    channel, address = start_channel(
        write_yaml(tmp_path / "s.yaml", one_node(3, 200, policy=policy, estimate="perfect")),
        "--fast",
    )
    sensor = start("sensor_node", "--channel", address)
    segments, _, end = Impostor(address).join("edge").collect()
    assert (finish(channel).returncode, finish(sensor).returncode, end.faults) == (0, 0, [])
    assert {len(segment.symbols) for segment in segments} == {24 * 8}
    camera = fashion_camera()
    features = camera.features([Shuffle(1, "a", 2000).image(s.frame) for s in segments])
    sent = camera.model.encode(features, np.full(2000, 3))[0][:, :24]
    noise = (
        np.array([np.frombuffer(s.symbols, np.complex64) / complex(*s[3:5]) for s in segments])
        - sent
    )
    assert 10 * np.log10(np.mean(np.abs(sent) ** 2) / np.mean(np.abs(noise) ** 2)) == pytest.approx(
        3, abs=0.1
    )


def test_with_noise_alone_accuracy_is_chance(tmp_path):
    # The estimate stays good while the link is dead, so pssg goes on varying the length.
    steps = [{"time_s": 0, "snr_db": -2}, {"time_s": 1e-6, "snr_db": -100}]
    node = {"count": 200, "link": {"kind": "steps", "steps": steps, "fading": "rayleigh"}}
    run = ssac.run(
        one_node(duration_s=1.5, node=node, estimate={"age_s": 100}),
        out=tmp_path,
        processes=True,
        report=False,
    )
    assert run.frames.symbols.nunique() > 8
    assert run.summary["accuracy"] == pytest.approx(0.1, abs=0.02)


def test_misfits_are_refused_with_the_reason_and_rubbish_is_counted(tmp_path):
    channel, address = start_channel(
        write_yaml(tmp_path / "s.yaml", one_node(duration_s=1)), "--fast"
    )
    stranger = Impostor(address)
    stranger.socket.send(b"\x93\x63\xa5Hello\x90")
    assert "protocol version 99" in stranger.receive().faults[0]
    unknown = command("sensor_node", "--channel", address, "--node", "aa", status=1)
    assert "Did you mean 'a'" in unknown.stderr
    other_model = Impostor(address).join("sensor", [1], model="0123")
    assert "already runs a" in command("sensor_node", "--channel", address, status=1).stderr
    edge = Impostor(address).join("edge")
    assert "its model is 0123" in other_model.receive().faults[0]

    sensor = Impostor(address).join("sensor", [1])
    sensor.socket.send(b"rubbish")
    grants = sensor.receive()
    symbols = [
        np.complex64(np.nan if grant.frame == 3 else 1).tobytes() for grant in grants.grants.rows()
    ]
    sensor.send(
        Frames(
            Columns.of(Frame, [Frame(0, n, sent, [1], b"", None) for n, sent in enumerate(symbols)])
        )
    )
    _, outcomes, end = edge.collect()
    assert [outcome.status for outcome in outcomes] == ["delivered"] * 3 + ["rejected"] + [
        "delivered"
    ] * 6
    assert (end.rejected_messages, "1 frames were rejected" in end.faults[0]) == (2, True)
    assert finish(channel).returncode == 1


def test_a_sensor_that_lives_but_never_answers_is_given_up(tmp_path):
    channel, address = start_channel(
        write_yaml(tmp_path / "s.yaml", one_node(reply_timeout_s=1)), "--fast"
    )
    mute = Impostor(address).join("sensor", [1])
    _, outcomes, end = Impostor(address).join("edge").collect()
    assert [outcome.status for outcome in outcomes] == ["sensor_lost"] * 100
    assert end == End(["the sensor for a sent no frame for 1 s"])
    assert (finish(channel).returncode, type(mute.receive())) == (1, Grants)


def test_a_peer_without_the_key_gets_nothing_in_or_out(tmp_path):
    for name in ("ours", "theirs"):
        make_keys(tmp_path / name)
    assert (tmp_path / "ours/peer/own.key_secret").stat().st_mode & 0o077 == 0
    path = write_yaml(tmp_path / "s.yaml", one_node())
    channel, address = start_channel(path, "--keys", tmp_path / "ours/channel")
    try:
        server_key = secure(zmq.Context.instance().socket(zmq.DEALER), tmp_path / "ours/peer")[0]

        def holding(name):
            def prepare(socket):
                secure(socket, tmp_path / name / "peer")
                socket.curve_serverkey = server_key

            return prepare

        for stranger in (Impostor(address), Impostor(address, holding("theirs"))):
            with contextlib.suppress(zmq.Again):  # it may have been turned away already
                stranger.send(Hello("edge"))
            assert not stranger.socket.poll(500)
        assert "keys" in command("sensor_node", "--channel", address, status=1).stderr
        friend = Impostor(address, holding("ours"))
        friend.send(Hello("edge"))  # refused if a stranger had got in first
        assert isinstance(friend.receive(), Welcome)
    finally:
        channel.kill()


def test_listening_beyond_loopback_needs_keys():
    assert (
        "needs --keys"
        in command("channel", "fading_walk", "--listen", "0.0.0.0:0", status=2).stderr
    )


@pytest.mark.parametrize(
    "module",
    [
        *("channel", "sensor_node", "edge_receiver", "training.train", "training.evaluate"),
        *("scenarios.run", "scenarios.sweep", "scenarios.report", "scenarios.keys"),
    ],
)
def test_help_imports_nothing_heavy(module):
    result = command(module, "--help", variables={"PYTHONPROFILEIMPORTTIME": "1"})
    assert f"usage: python -m {module}" in result.stdout
    assert not re.search(r"\| +(torch|pandas|matplotlib|scipy)$", result.stderr, re.MULTILINE)
