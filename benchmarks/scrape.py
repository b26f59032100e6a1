"""How long a scrape of many streams takes, and how much it delays predictions."""

import socket
import statistics
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from itertools import count
from random import Random

import paho.mqtt.client as mqtt

from tests.support.programs import Daemon, Mosquitto, wait_until

EXPERTS = 20
LONGEST_SCRAPE, LONGEST_ROUND_TRIP = 0.5, 0.02  # seconds


class Sender:
    """Hears only the predictions of one stream, so that its own work does not blur a round trip."""

    def __init__(self, port: int) -> None:
        self._rounds, self._answered = count(), threading.Event()
        self.paho = mqtt.Client(mqtt.CallbackAPIVersion.VERSION2)
        self.paho.on_message = lambda *_: self._answered.set()
        self.paho.connect("127.0.0.1", port)
        self.paho.socket().setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.paho.subscribe("streamlearn/predictions/probe", qos=1)
        self.paho.loop_start()

    def fill(self, streams: int) -> None:
        random = Random(0)
        for stream in range(streams):
            for round in range(2):
                advice = [random.gauss(100, 10) for _ in range(EXPERTS)]
                message = f'{{"round": {round}, "advice": {advice}, "outcome": {random.gauss(100, 1)}}}'
                self.paho.publish(f"streamlearn/rounds/site/{stream}", message, qos=1)

    def round_trip(self) -> float:
        self._answered.clear()
        started = time.perf_counter()
        message = f'{{"round": {next(self._rounds)}, "advice": [0.5, 1.5], "outcome": 1.5}}'
        self.paho.publish("streamlearn/rounds/probe", message, qos=1)
        assert self._answered.wait(300)
        return time.perf_counter() - started


def time_scrapes(daemon: Daemon, scrapes: int) -> list[float]:
    seconds = []
    for _ in range(scrapes):
        started = time.perf_counter()
        text = daemon.get("/metrics")[1]
        seconds.append(time.perf_counter() - started)
        assert "# TYPE streamlearn_expert_rounds_total" in text
    return seconds


def measure(quick: bool) -> list[tuple[str, str, float, float]]:
    streams, scrapes = (1_000, 5) if quick else (10_000, 20)
    with tempfile.TemporaryDirectory() as folder, ExitStack() as stack:
        broker = Mosquitto(folder)
        daemon = Daemon(folder, broker.url)
        for program in (broker, daemon):
            stack.callback(program.kill)
            program.start()
        sender = Sender(broker.port)
        stack.callback(sender.paho.disconnect)
        sender.fill(streams)
        sender.round_trip()
        wait_until(lambda: daemon.metric("streams") == streams + 1)
        round_trips = []
        with ThreadPoolExecutor(1) as pool:
            scraping = pool.submit(time_scrapes, daemon, scrapes)
            while not scraping.done():
                round_trips.append(sender.round_trip())
                time.sleep(0.002)
    scrape = statistics.median(scraping.result())
    slow = statistics.quantiles(round_trips, n=100, method="inclusive")[-1]
    what = f"{streams:,} streams: a scrape / a prediction's p99 meanwhile"
    return [
        (
            what,
            f"{LONGEST_SCRAPE:g} s / {LONGEST_ROUND_TRIP:g} s",
            LONGEST_SCRAPE / scrape,
            LONGEST_ROUND_TRIP / slow,
        )
    ]
