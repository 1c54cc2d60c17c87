"""The limit for three processes: pass a message for each frame along, and do nothing else."""

import sys
import time

import msgpack
import zmq

from benchmarks.speed.watch import output, python

MESSAGES = 200_000


def messages_per_s(symbols: int) -> float:
    sink = python("-m", __name__, "sink")
    assert sink.stdout is not None
    middle = python("-m", __name__, "middle", sink.stdout.readline().decode().strip())
    assert middle.stdout is not None
    source = python("-m", __name__, "source", middle.stdout.readline().decode().strip(), symbols)
    return float([output(process) for process in (source, middle, sink)][-1])


def _play(role: str, address: str = "", symbols: str = "0") -> None:
    with (
        zmq.Context() as context,
        context.socket(zmq.PULL) as inbox,
        context.socket(zmq.PUSH) as outbox,
    ):
        if address:
            outbox.connect(address)
        if role == "source":
            for frame in range(MESSAGES):
                outbox.send(msgpack.packb((1, frame, bytes(8 * int(symbols)), [symbols], b"", 0.9)))
            return
        print(f"tcp://127.0.0.1:{inbox.bind_to_random_port('tcp://127.0.0.1')}", flush=True)
        inbox.poll()
        began = time.perf_counter()
        for _ in range(MESSAGES):
            message = msgpack.unpackb(inbox.recv())
            if address:
                outbox.send(msgpack.packb(message))
        print(MESSAGES / (time.perf_counter() - began))


if __name__ == "__main__":
    _play(*sys.argv[1:])
