"""A broker, a daemon behind a wire, and a client that remembers what it sent."""

import json
import random
import signal
from contextlib import ExitStack
from itertools import count

from tests.support.client import Client
from tests.support.programs import ROOMY, Daemon, Mosquitto, wait_until
from tests.support.wire import Wire

# The broker's settings, and the daemon's protocol. The strict one refuses by closing the connection.
ROOMY_BROKER = ROOMY, "5"
STRICT_BROKER = f"{ROOMY}max_packet_size 10000\nretain_available false\n", "3.1.1"
SETTINGS = '[streams."mean/#"]\nrule = "mean"\n'
STREAMS = ["a", "b", "c", "guarded"]
CURVES = "curves"
EVERYTHING_ALLOWED = "topic readwrite #\n"


class World(ExitStack):
    def __init__(self, folder, broker, seed, cache=None):
        super().__init__()
        folder.mkdir(parents=True)
        self.rng, self.sent, self.cache = random.Random(seed), [], cache or folder.parent.parent / "cache"
        self.acl, self.settings, self.saved = (
            folder / "acl",
            folder / "settings.toml",
            folder / "mosquitto.db",
        )
        self.acl.write_text(EVERYTHING_ALLOWED)
        self.settings.write_text(SETTINGS)
        self._rounds, self._hours, self._last_sent, self.loaded = count(), count(), None, []
        persistence = f"persistence true\npersistence_location {folder}/\nacl_file {self.acl}\n"
        self.broker = Mosquitto(folder, broker[0] + persistence)
        self.wire = Wire(self.broker.port)
        self.wire.closes_on = b"$SYS" if broker is STRICT_BROKER else None
        flags = "--protocol", broker[1], "--seed", seed, "--config", self.settings
        self.daemon = Daemon(folder, self.wire.url, *flags, env={"NUMBA_CACHE_DIR": str(self.cache)})

    def __enter__(self):
        with ExitStack() as starting:
            for program in (self.broker, self.wire, self.daemon):
                starting.callback(program.kill)
                program.start()
            self.client = Client(self.broker.port, client_id="soak", clean_session=False)
            starting.callback(self.client.close)
            self.push(starting.pop_all())
        return self

    def round(self, **advice):
        """A whole round, with an id of its own."""
        advice = advice or {name: self.rng.choice(["up", "down"]) for name in ("ann", "bob", "cy")}
        outcome = self.rng.choice(list(advice.values())[:2])
        outcome = next(iter(outcome)) if isinstance(outcome, dict) else outcome
        return {"round": next(self._rounds), "advice": advice, "outcome": outcome}

    def send(self, stream, message):
        payload = message if isinstance(message, str) else json.dumps(message, separators=(",", ":"))
        self.sent.append((stream, payload))
        self._last_sent = self.client.send(stream, payload)

    def load(self):
        for _ in range(self.rng.randrange(1, 200)):
            self.send(stream := self.rng.choice(STREAMS), message := self.round())
            self.loaded.append((stream, message["round"]))

    def send_curve(self, wait=False):
        """An hour's reading, perhaps the revision of an earlier one, and a forecast of the hours ahead."""
        hour, value = next(self._hours), lambda: round(self.rng.gauss(20, 3), 1)
        self.send(CURVES, {"target": hour, "outcome": value()})
        if self.rng.random() < 0.2:
            self.send(CURVES, {"target": self.rng.randrange(hour + 1), "outcome": value(), "revise": True})
        advice = {name: [value() for _ in range(4)] for name in ("ann", "bob", "cy")}
        self.send(CURVES, {"round": hour, "targets": [hour + step for step in range(1, 5)], "advice": advice})
        if wait:
            self._wait_for(CURVES, hour)

    def wait_sent(self):
        wait_until(self._last_sent.is_published, what="the broker")

    def wait_answered(self, stream, **advice):
        self.send(stream, last := self.round(**advice))
        self._wait_for(stream, last["round"])

    def _wait_for(self, stream, round):
        def is_heard():
            self.daemon.check_alive()
            return any(
                prediction["round"] == round for prediction in reversed(self.client.predictions(stream))
            )

        wait_until(is_heard, 300, f"round {round} of {stream}")

    def settle(self):
        """Until everything sent is answered. A stream that is rebuilding can lag behind the others."""
        for stream in STREAMS:
            self.wait_answered(stream)
        wait_until(lambda: self.daemon.metric("streams_refused") == 0, 300, "parked predictions")
        self.daemon.wait_ready()

    def restart(self):
        self.daemon.check_alive()
        self.daemon.kill()
        self.wire.cut()
        self.daemon.start(ready=False)

    def reload(self, settings):
        self.settings.write_text(settings)
        before = self.daemon.output().count("reloaded")
        self.daemon.process.send_signal(signal.SIGHUP)
        wait_until(lambda: self.daemon.output().count("reloaded") > before, 300, "the reload")

    def repeat(self, sent):
        """Send what another world did, and wait for the answers."""
        for stream, payload in sent:
            self.send(stream, payload)
            if len(self.sent) % 10_000 == 0:
                self.wait_sent()
        last = dict(sent)
        for stream in (*STREAMS, *(name for name in last if name.startswith(("mean/", CURVES)))):
            self._wait_for(stream, json.loads(last[stream])["round"])

    def predictions(self):
        streams = {stream for stream, _ in self.sent}
        return {(name, json.dumps(one)) for name in streams for one in self.client.predictions(name)}

    def assert_equal_to(self, other):
        ours, theirs = self.predictions(), other.predictions()
        assert ours == theirs, f"extra: {sorted(ours - theirs)[:3]}; missing: {sorted(theirs - ours)[:3]}"
        assert self.daemon.metric("rejected_total", reason="internal_error") == 0
        assert self.daemon.stop() == other.daemon.stop() == 0
        ours, theirs = self.daemon.summaries(), other.daemon.summaries()
        different = [name for name in ours.keys() | theirs.keys() if ours.get(name) != theirs.get(name)]
        assert not different, f"the summaries of {different} differ"
