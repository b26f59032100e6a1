"""Each way of forecasting through each interface, in values of advice a second, against its peer."""

import json
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path

import streamlearn
from benchmarks import arrays, made_up, mqtt, processes
from benchmarks import made_up_files as files
from benchmarks.load import encode
from benchmarks.pairs import take_turns, timed

EXPERTS, STEPS = 10, 24
_streams = count()


@dataclass
class Feature:
    kind: str = "number"
    width: int = 1  # values in each expert's advice
    settings: dict = field(default_factory=dict)
    steps: int = 0
    targets: bool = False
    revised: bool = False  # every 500th round corrects the outcome of the 100th before it
    table: Callable | None = None  # what the command line reads, in the place of the messages

    def messages(self, values):
        """With string ids."""
        rounds, steps = (
            made_up.rounds(self.kind, max(values // EXPERTS // self.width, STEPS), EXPERTS),
            self.steps,
        )
        if steps:
            rounds = [
                made_up.as_curve(rounds[t : t + steps]) for t in range(0, len(rounds) - steps + 1, steps)
            ]
        for t, (advice, outcome) in enumerate(rounds):
            message = {"round": f"r{t}", "advice": advice, "outcome": outcome}
            if self.targets:
                message["targets"] = [3600 * (t * steps + step) for step in range(steps)]
            revises = self.revised and t % 500 == 499
            yield [{"round": f"r{t - 100}", "outcome": 0.5, "revise": True}, message] if revises else message

    def toml(self):
        return "[defaults]\n" + "".join(
            f"{name} = {json.dumps(one)}\n" for name, one in self.settings.items()
        )


FEATURES = {
    "numbers": Feature(),
    "with a band": Feature(settings={"quantiles": [0.1, 0.9]}),
    "with a shadow": Feature(settings={"shadow": ["expert0"]}),
    "with revisions": Feature(revised=True),
    "distributions": Feature("distribution", 3),
    "quantiles at 23 levels": Feature("quantiles", len(made_up.LEVELS)),
    "curves of 24 steps": Feature(steps=STEPS),
    "curves with targets": Feature(steps=STEPS, targets=True, table=files.curves),
}


def play(learner, payloads):
    for payload in payloads:
        *revisions, message = payload if isinstance(payload, list) else [payload]
        for one in revisions:
            learner.learn(one["round"], one["outcome"], revise=True)
        learner.predict(message["round"], message["advice"], message.get("targets"))
        learner.learn(message["round"], message["outcome"])
    return learner


def against_river(values, work):
    return take_turns(timed(values / EXPERTS, work), arrays.river(EXPERTS), 3)[0]


def one_at_a_time(feature, values):
    payloads = list(feature.messages(values))
    return against_river(values, lambda: play(streamlearn.Learner(**feature.settings), payloads))


def on_arrays(feature, values):
    if feature.revised or feature.targets:
        return None
    advice, outcomes = made_up.table(feature.kind, values // EXPERTS // feature.width, EXPERTS)
    if feature.steps:
        advice, outcomes = (
            advice.reshape(-1, STEPS, EXPERTS).swapaxes(1, 2).copy(),
            outcomes.reshape(-1, STEPS),
        )
    settings = feature.settings | ({"quantiles": made_up.LEVELS} if feature.kind == "quantiles" else {})
    settings |= {"shadow": ["0"]} if "shadow" in settings else {}
    return against_river(values, lambda: streamlearn.replay(advice, outcomes, **settings))


def command(feature, values, folder):
    """In seconds."""
    (config := folder / "settings.toml").write_text(feature.toml())
    if feature.table:
        path = feature.table(folder / "in.csv", values // EXPERTS)
    else:
        (path := folder / "in.jsonl").write_text(
            "".join(json.dumps(one) + "\n" for one in feature.messages(values))
        )
    return processes.ours("replay", path, "--config", config).seconds


def over_mqtt(feature, values, load, plain):
    payloads = [json.dumps(one).encode() for one in feature.messages(values)]

    def rate():
        stream, each = f"s{next(_streams)}", values / EXPERTS / len(payloads)
        return each * load.flat_out(list(encode((stream, one) for one in payloads)), ahead=400)

    return take_turns(rate, plain, 3)[0]


def measure(quick):
    large, small, slowest = 240_000 if quick else 2_400_000, 5_520 * 4, []
    with tempfile.TemporaryDirectory() as name, mqtt.serving("aiomqtt_and_numpy") as (peer, _):
        folder, plain = Path(name), mqtt.flat_out(peer, lambda: mqtt.singly(mqtt.whole(2_000)))
        theirs = {
            values: processes.peer(files.whole(folder / "peer.jsonl", "number", values // EXPERTS)).seconds
            for values in (large, small)
        }
        for what, feature in FEATURES.items():
            with mqtt.serving(settings=feature.toml()) as (load, _):
                ratios = [
                    (
                        one_at_a_time(feature, live),
                        on_arrays(feature, values),
                        theirs[values] / command(feature, values, folder),
                        over_mqtt(feature, live, load, plain),
                    )
                    for values, live in ((large, large // 10), (small, small))
                ]
            slowest.append(ratios[1])
            doors, peers = (
                (": `Learner` / `replay` / CLI / MQTT", "each one's peer")
                if what == "numbers"
                else ("", "the same")
            )
            yield what + doors, peers, *ratios[0]
        worst = (min(filter(None, door)) for door in zip(*slowest, strict=True))
        yield f"the slowest of those on {small:,} values", "the same", *worst
        yield from extras(large, theirs[large], folder)
    yield rolling(20 if quick else 140)


def extras(values, peer_seconds, folder):
    advice, outcomes = made_up.table("number", rounds := values // EXPERTS, EXPERTS)
    table, output = files.whole(folder / "in.csv", "number", rounds), folder / "weights.csv"
    in_python = against_river(values, lambda: streamlearn.replay(advice, outcomes).weights)

    def replayed(*arguments):
        return peer_seconds / processes.ours("replay", *arguments).seconds

    yield "with `weights`", "the same", None, in_python, replayed(table, "--weights", output), None
    intervals = files.curves(table, rounds // 3, intervals=True)
    yield "curves with intervals", "the same", None, None, replayed(intervals), None
    recording, config = files.feeds(folder / "in.jsonl", ticks=rounds // STEPS)
    yield "forecast feeds", "the same", None, None, replayed(recording, "--config", config), None
    payloads, saved = list(Feature().messages(values // 5)), folder / "saved"
    learner, playing = (
        play(streamlearn.Learner(), payloads),
        timed(1, lambda: play(streamlearn.Learner(), payloads)),
    )
    works = lambda: learner.save(saved), lambda: streamlearn.Learner.load(saved)
    ratios = [take_turns(timed(1, work), playing, 3)[0] for work in works]
    yield f"a `Learner` after {len(payloads):,} rounds: `save` / `load`", "playing those", *ratios


def rolling(ticks, streams=200, steps=96):
    """At each tick, every stream gets a reading and a forecast of the steps ahead."""
    advice, outcomes = made_up.as_curve(mqtt.sample("number", 5)[:steps])
    with mqtt.serving() as (load, daemon):
        seconds = []
        for tick in range(ticks):
            reading = {"target": 900 * tick, "outcome": outcomes[tick % steps]}
            curve = {
                "round": tick,
                "targets": [900 * (tick + 1 + step) for step in range(steps)],
                "advice": advice,
            }
            payloads, started = mqtt.singly([[reading, curve]] * streams, streams), time.perf_counter()
            load.flat_out(payloads)
            seconds.append(time.perf_counter() - started)
        slowest, used = max(seconds[1:]), daemon.peak_memory()
    what = f"MQTT, {streams} streams that each forecast {steps} steps ahead at every tick"
    return (
        f"{what}: the slowest tick ({slowest:.1f} s) / memory ({used / 1e6:.0f} MB)",
        "5 s / 500 MB",
        5 / slowest,
        500e6 / used,
    )
