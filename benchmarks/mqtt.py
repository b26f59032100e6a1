"""The daemon, durable and on default settings, through a real Mosquitto at QoS 1 both ways."""

import statistics
import sys
import tempfile
import threading
import time
from contextlib import ExitStack, contextmanager
from functools import cache
from itertools import count
from pathlib import Path

import psutil

from benchmarks import made_up
from benchmarks.load import Load, encode
from streamlearn.bus import packets
from tests.support.programs import Daemon, Mosquitto, Program, wait_until

PLAIN = "the plain loop"
_ids = count()


@contextmanager
def serving(peer=None, settings=None):
    """A fresh broker, with the daemon or a peer behind it; gives the load generator and that program."""
    with tempfile.TemporaryDirectory() as name, ExitStack() as stack:
        folder = Path(name)
        broker = Mosquitto(folder)
        stack.callback(broker.kill)
        broker.start()
        if peer:
            program = Program(
                [sys.executable, "-m", "benchmarks.peers", peer, broker.port], folder / "peer.log"
            )
        else:
            (folder / "settings.toml").write_text(settings or "")
            program = Daemon(folder, broker.url, "--config", folder / "settings.toml")
        stack.callback(program.kill)
        program.start()
        wait_until(lambda: not peer or "ready" in program.output())
        load = Load(broker.port)
        stack.callback(load.socket.close)
        yield load, program


@cache
def sample(kind="label", experts=10, asleep=0.0):
    return made_up.rounds(kind, 1_000, experts, asleep)


def whole(total, rounds=None):
    rounds = rounds or sample()
    for number in range(total):
        advice, outcome = rounds[number % 997]
        yield {"round": next(_ids), "advice": advice, "outcome": outcome}


def singly(messages, streams=1):
    return list(encode((f"s{number % streams}", message) for number, message in enumerate(messages)))


def batched(messages, size=500):
    messages = list(messages)
    return singly(messages[start : start + size] for start in range(0, len(messages), size))


def resident(program):
    return psutil.Process(program.process.pid).memory_info().rss


def rate(load, make, total, **options):
    """The best of three, after a warm-up."""
    load.flat_out(make(total // 5), **options)
    return max(load.flat_out(make(total), **options) for _ in range(3))


def median_latency(load):
    load.one_at_a_time(singly(whole(1_500)))
    return statistics.median(load.one_at_a_time(singly(whole(5_000))))


@contextmanager
def scraping(daemon):
    done = threading.Event()

    def scrape():
        while not done.wait(1):
            daemon.get("/metrics")

    threading.Thread(target=scrape, daemon=True).start()
    yield
    done.set()


def measure(quick):
    total = 20_000 if quick else 100_000

    def usual(total):
        return singly(whole(total))

    with serving("aiomqtt_and_numpy") as (load, _):
        plain, plain_latency = rate(load, usual, total // 10), median_latency(load)
    with serving("raw_echo") as (load, _):
        ceiling = rate(load, usual, total)
    with serving() as (load, daemon):
        ours = rate(load, usual, total)
        yield f"MQTT, one round a message ({ours:,.0f} a second)", f"{PLAIN} ({plain:,.0f})", ours / plain, 4
        yield "MQTT, one round a message", f"a raw-socket echo ({ceiling:,.0f})", ours / ceiling, None
        batches = 500 * rate(load, lambda n: batched(whole(n)), 2 * total, ahead=8)
        yield f"MQTT, 500 rounds a message ({batches:,.0f} a second)", PLAIN, batches / plain, 40
        latency = median_latency(load)
        what = f"MQTT, one at a time, median latency ({latency * 1e3:.2f} ms)"
        yield what, f"{PLAIN} ({plain_latency * 1e3:.2f} ms)", plain_latency / latency, 0.67
        with scraping(daemon):
            latencies = load.paced(usual(2 * total), ours / 2)
        median, slow = statistics.median(latencies), statistics.quantiles(latencies, n=100)[-1]
        what = f"MQTT, p99 latency at half load, with scrapes ({slow * 1e3:.1f} ms)"
        yield what, f"its median ({median * 1e3:.1f} ms)", median / slow, 0.1
        yield (
            f"MQTT, resident memory ({resident(daemon) / 1e6:.0f} MB)",
            "250 MB",
            250e6 / resident(daemon),
            1,
        )
    with serving() as (load, daemon):
        first = load.flat_out(singly(whole(total), 10_000))
        spread = rate(load, lambda n: singly(whole(n), 10_000), total)
        yield "MQTT, over 10,000 streams", "one stream", spread / ours, 0.6
        yield f"MQTT, the first {total:,} rounds, which create them", "one stream", first / ours, None
        used = resident(daemon)
        yield f"MQTT, resident memory with 10,000 streams ({used / 1e6:.0f} MB)", "500 MB", 500e6 / used, 1
    for what, rounds in {
        "numbers": sample("number"),
        "distributions": sample("distribution"),
        "30% asleep": sample(asleep=0.3),
        "3 experts": sample(experts=3),
    }.items():
        with serving() as (load, _):
            other = rate(load, lambda n, rounds=rounds: singly(whole(n, rounds)), total // 2)
            yield f"MQTT, one round a message, {what}", f"{PLAIN} on 10 labels", other / plain, None
    with serving() as (load, _):
        late = rate(load, lambda n: singly(_late(n)), total // 2, per_answer=2) / 2
        yield "MQTT, each outcome in a message of its own, 24 rounds late", PLAIN, late / plain, None
    with serving(settings='[defaults]\nwait_for = 5\ndeadline = "10s"\n') as (load, _):
        joined = rate(load, lambda n: singly(_parts(n // 5)), total, per_answer=5)
        yield "MQTT, messages from 5 separate senders", "whole rounds", joined / ours, 0.8
    yield from _clocks(5 if quick else 20)


def _late(total):
    messages = list(whole(total))
    for number, message in enumerate(messages):
        old = messages[number - 24]
        yield {"round": old["round"], "outcome": old["outcome"]}
        yield {"round": message["round"], "advice": message["advice"]}


def _parts(total):
    for message in whole(total, sample(experts=5)):
        for name, value in message["advice"].items():
            yield {"round": message["round"], "advice": {name: value}}


def _clocks(seconds, streams=1_000):
    """Every expert and meter of every stream publishes once a second."""
    section = (
        '[streams.s{0}]\nevery = "1s"\noutcome.topic = "site/{0}/meter"\nexperts.m.topic = "site/{0}/m/+"\n'
    )
    sources = ["meter", *(f"m/{expert}" for expert in range(5))]
    values = [
        b"".join(
            packets.publish(f"site/{s}/{source}".encode(), b"%d.5" % i, 1 + 6 * s + i, False, True)
            for i, source in enumerate(sources)
        )
        for s in range(streams)
    ]
    with serving(settings="".join(map(section.format, range(streams)))) as (load, daemon):
        started, sent, ticks = time.time(), 0, []
        while (elapsed := time.time() - started) < seconds + 4:
            due = int(elapsed * streams)
            load.socket.sendall(b"".join(values[number % streams] for number in range(sent, due + 1)))
            sent, deliveries = due + 1, load.read()
            load.socket.sendall(packets.acknowledgements(delivery[2] for delivery in deliveries))
            ticks += [payload[:31] for _, payload, _, _ in deliveries]
            time.sleep(0.005)
        counted = sorted(set(ticks))[2 : 2 + seconds]
        share, used = sum(map(ticks.count, counted)) / (seconds * streams), resident(daemon)
    yield f"clocks, ticks of {streams:,} streams answered in {seconds} s", "all of them", share, 1
    yield f"clocks, resident memory ({used / 1e6:.0f} MB)", "400 MB", 400e6 / used, 1
