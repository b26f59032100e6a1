"""The rate and memory at which the daemon drains what a stock Mosquitto queued while it was down."""

import json
import tempfile
import threading
import time
from contextlib import ExitStack, contextmanager
from itertools import islice
from pathlib import Path

from benchmarks.load import Load, encode
from tests.support.programs import Daemon, Mosquitto

NUMBERS = {"a": 1.5, "b": 2.5, "c": 3.5}
# What is queued, its messages, the rounds in each, their advice, the protocol, and the broker's settings.
CASES = [
    ("batches of 5,000", 800, 5_000, NUMBERS, "5", ""),
    ("batches of 5,000 on MQTT 3.1.1", 800, 5_000, NUMBERS, "3.1.1", ""),
    ("batches of 1,000 with a dead expert", 500, 1_000, NUMBERS | {"d": "n/a"}, "5", ""),
    ("messages of 7 MB", 80, 95_000, NUMBERS, "5", ""),
    ("batches of 1, in a longer queue", 300_000, 1, NUMBERS, "5", "max_queued_messages 1000000\n"),
]


def batches(stream, count, size, advice):
    tail = json.dumps({"advice": advice, "outcome": 2.0}, separators=(",", ":"))[1:]
    for start in range(0, count * size, size):
        rounds = (f'{{"round":{round},{tail}' for round in range(start, start + size))
        yield stream, f"[{','.join(rounds)}]".encode()


@contextmanager
def slowest_health_check(daemon):
    done, seconds = threading.Event(), [0.0]

    def check():
        while not done.wait(0.2):
            started = time.perf_counter()
            daemon.get("/healthz")
            seconds.append(time.perf_counter() - started)

    threading.Thread(target=check, daemon=True).start()
    yield lambda: max(seconds)
    done.set()


def drain(count, size, advice, protocol, settings):
    """Rounds a second live and from the queue, the peak of memory, and the slowest health check."""
    with tempfile.TemporaryDirectory() as folder, ExitStack() as stack:
        broker = Mosquitto(Path(folder), settings)
        daemon = Daemon(folder, broker.url, "--protocol", protocol, "--kind", "number")
        for program in (broker, daemon):
            stack.callback(program.kill)
            program.start()
        load = Load(broker.port)
        stack.callback(load.socket.close)
        sample = list(encode(batches("live", max(count // 8, 4), size, advice)))
        live = size * load.flat_out(sample, ahead=max(500 // size, 4))
        daemon.stop()
        queued = encode(batches("queued", count, size, advice))
        while some := list(islice(queued, max(2_000 // size, 10))):
            load.send_confirmed(some)
        daemon.start(ready=False)
        while "started" not in daemon.output().rpartition("stopped")[2]:
            time.sleep(0.01)
        with slowest_health_check(daemon) as slowest:
            started, answered = time.perf_counter(), 0
            while answered < count:
                answered += load.answers()
            rate = count * size / (time.perf_counter() - started)
        assert daemon.metric("rounds_total", stream="queued") == count * size
        return live, rate, daemon.peak_memory(), slowest()


def measure(quick):
    for what, count, *case in CASES:
        count //= 8 if quick else 1
        live, rate, memory, slowest = drain(count, *case)
        seen = f"{rate:,.0f} rounds a second, {memory / 1e6:.0f} MB, /healthz within {slowest:.2f} s"
        yield f"a backlog of {count:,} {what} ({seen})", f"live ({live:,.0f})", rate / live
