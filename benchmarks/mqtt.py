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
from uuid import uuid4

import psutil

from benchmarks import made_up
from benchmarks.load import Load, encode
from benchmarks.pairs import take_turns
from streamlearn.bus import packets
from tests.support.programs import Daemon, Mosquitto, Program, wait_until

PLAIN = "the plain loop"
TURNS = 5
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


def flat_out(load, make, each=1, **options):
    """A measurement: units a second, at `each` to a message."""
    return lambda: each * load.flat_out(make(), **options)


def median_latency(load):
    return lambda: statistics.median(load.one_at_a_time(singly(whole(1_000))))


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
    total = 10_000 if quick else 40_000
    with serving("aiomqtt_and_numpy") as (peer, _), serving() as (load, daemon):
        plain = flat_out(peer, lambda: singly(whole(total // 16)))
        usual = flat_out(load, lambda: singly(whole(total)))
        ratio, ours, theirs = take_turns(usual, plain, TURNS)
        with serving("raw_echo") as (echo, _):
            to_echo, _, most = take_turns(usual, flat_out(echo, lambda: singly(whole(total))), TURNS)
        peers = f"{PLAIN} ({theirs:,.0f}) / a raw echo ({most:,.0f})"
        yield f"MQTT, one round a message ({ours:,.0f} a second)", peers, ratio, to_echo
        ratio, rate, _ = take_turns(
            flat_out(load, lambda: batched(whole(3 * total)), 500, ahead=8), plain, TURNS
        )
        yield f"MQTT, 500 rounds a message ({rate:,.0f} a second)", PLAIN, ratio
        yield _variations(plain, total // 2)
        ratio, theirs, latency = take_turns(median_latency(peer), median_latency(load), TURNS)
        yield f"MQTT, one at a time, median latency ({latency * 1e3:.2f} ms)", PLAIN, ratio
        with scraping(daemon):
            runs = [load.paced(singly(whole(total)), ours / 2) for _ in range(TURNS)]
        median = statistics.median(map(statistics.median, runs))
        slow = statistics.median(statistics.quantiles(run, n=100)[-1] for run in runs)
        what = f"MQTT, p99 latency at half load, with scrapes ({slow * 1e3:.1f} ms)"
        yield what, f"its median ({median * 1e3:.1f} ms)", median / slow
        with serving() as (other, many):
            other.flat_out(singly(whole(100)))
            first = other.flat_out(singly(whole(10_000), 10_000))
            spread = flat_out(other, lambda: singly(whole(2 * total), 10_000))
            later, one, all_of_them = (
                take_turns(spread, usual, 3)[0],
                resident(daemon) / 1e6,
                resident(many) / 1e6,
            )
        yield (
            "MQTT, 10,000 streams: the first round of each / later rounds",
            "one stream",
            first / ours,
            later,
        )
        what = f"MQTT, memory: one stream ({one:.0f} MB) / 10,000 ({all_of_them:.0f} MB)"
        yield what, "500 MB", 500 / one, 500 / all_of_them
    yield _clocks(5 if quick else 20)


def _variations(plain, total):
    makers = {
        "100 experts": (lambda: singly(whole(total, sample(experts=100))), 1, None),
        "UUIDs for ids": (lambda: singly(one | {"round": str(uuid4())} for one in whole(total)), 1, None),
        "outcomes sent alone": (lambda: singly(_late(total)), 2, None),
        "5 separate senders": (
            lambda: singly(_parts(total // 5)),
            5,
            '[defaults]\nwait_for = 5\ndeadline = "10s"',
        ),
    }
    ratios = []
    for make, messages_a_round, settings in makers.values():
        with serving(settings=settings) as (load, _):
            ours = flat_out(load, make, 1 / messages_a_round, per_answer=messages_a_round)
            ratios.append(take_turns(ours, plain, 3)[0])
    return f"MQTT, single rounds: {' / '.join(makers)}", PLAIN, *ratios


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
            ticks += [payload[:31] for _, payload, *_ in deliveries]
            time.sleep(0.005)
        counted = sorted(set(ticks))[2 : 2 + seconds]
        share, used = sum(map(ticks.count, counted)) / (seconds * streams), resident(daemon)
    return (
        f"clocks, ticks of {streams:,} streams answered in {seconds} s (in {used / 1e6:.0f} MB)",
        "all of them",
        share,
    )
