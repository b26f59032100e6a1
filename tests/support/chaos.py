"""Kill the daemon, kill the broker and cut the connection at random moments, under load."""

import json
import random
import time
from collections import Counter

from streamlearn.simulations import simulate
from tests.support.client import Client
from tests.support.programs import Daemon, Mosquitto, cli, summaries, wait_until
from tests.support.wire import Wire

LATE, AHEAD = 3, 300


class Sender:
    """Sends advice, and each outcome a few rounds late. It resends only after the broker has died."""

    def __init__(self, seed, in_order=True):
        self._harmless = () if in_order else ("unknown_round",)  # an outcome can overtake its advice
        self._source = simulate("market", 10**7, seed=seed)
        self._rounds, self.steps = [], []
        self.answers = {}
        self._sent = self._answered = 0
        self.client = None

    def connect(self, port):
        self.client = Client(port)
        wait_until(lambda: any(t.startswith("status") and m[-1] == "online" for t, m in self._heard()), 120)
        self._sent = self._answered

    def _heard(self):
        return [(topic, messages) for topic, messages in list(self.client.heard.items()) if messages]

    def collect(self):
        heard = self.client.heard["predictions/s"]
        count = len(heard)
        for answer in heard[:count]:
            assert self.answers.setdefault(answer["round"], answer) == answer, "two different predictions"
        del heard[:count]
        while self._answered + 1 in self.answers:
            self._answered += 1
        assert not [one for one in self.client.heard["rejected/s"] if one["reason"] not in self._harmless]

    def pump(self, extend=True):
        """Returns whether everything is answered."""
        self.collect()
        while self._sent < self._answered + AHEAD and (extend or self._sent < len(self.steps)):
            if self._sent == len(self.steps):
                self._rounds.append(fresh := next(self._source))
                old = self._rounds[-1 - LATE : -LATE]
                outcomes = [{"round": line.round, "outcome": line.outcome} for line in old]
                self.steps.append([*outcomes, {"round": fresh.round, "advice": fresh.advice}])
            for message in self.steps[self._sent]:
                self.client.send("s", message)
            self._sent += 1
        return self._answered == len(self.steps)

    def load(self, seconds):
        """Keep the daemon busy: until it answers something new, and then this much longer."""
        before = self._answered
        wait_until(lambda: self.pump() or self._answered > before, 120, "an answer")
        until = time.monotonic() + seconds
        while time.monotonic() < until:
            self.pump()
            time.sleep(0.002)


def survive(folder, kills, broker_kills, cuts, seed, flags=(), broker=None, in_order=True):
    """Asserts that the result equals an undisturbed replay; returns what happened.

    Where the broker does not redeliver `in_order`, the replay is in the order that the daemon was given.
    """
    rng, sender = random.Random(seed), Sender(seed, in_order)
    faults = ["kill"] * kills + ["broker"] * broker_kills + ["cut"] * cuts
    rng.shuffle(faults)
    broker = broker or Mosquitto(folder).start()
    wire = Wire(broker.port).start()
    daemon = Daemon(folder, wire.url, "--seed", seed, *flags)
    try:
        sender.client = Client(broker.port)
        daemon.start()
        for fault in faults:
            sender.load(rng.uniform(0, 0.3))
            if fault == "kill":
                daemon.kill()
                daemon.start(ready=False)
            elif fault == "cut":
                wire.cut()
            else:
                daemon.wait_ready()
                broker.kill()
                sender.client.close()
                sender.collect()
                sender.connect(broker.start().port)
        wait_until(lambda: sender.pump(extend=False), 120, "the last answers")
        wait_until(lambda: daemon.metric("rounds_total", stream="s") == len(sender.steps) - LATE)
        daemon.wait_ready()
        counts = {name: daemon.metric(f"{name}_total") for name in ("duplicates", "broker_sessions_lost")}
        assert daemon.stop() == 0
    finally:
        daemon.kill()
        wire.kill()
        broker.kill()
        if sender.client:
            sender.client.close()

    recording, output = folder / "sent.jsonl", folder / "undisturbed.jsonl"
    recording.write_text("".join(json.dumps(message) + "\n" for step in sender.steps for message in step))
    exported = cli("export", "--state-dir", daemon.state_dir).stdout
    if in_order:
        assert len(exported.splitlines()) == 1 + sum(map(len, sender.steps))
    else:
        recording.write_text(exported)
    assert daemon.summaries() == summaries(
        "replay", recording, "--stream", "s", "--seed", seed, "--output", output
    )
    expected = [json.loads(line) for line in output.read_text().splitlines()]
    agreeing = sum({"stream": "s", **sender.answers[line["round"]]} == line for line in expected)
    assert agreeing == len(expected) == len(sender.steps)
    return {"rounds": len(expected), "agreeing": agreeing, **Counter(faults), **counts}
