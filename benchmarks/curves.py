"""Curves against single rounds: on arrays, through a real Mosquitto, and in memory."""

import time
from itertools import count

import numpy as np

import streamlearn
from benchmarks import made_up, mqtt
from benchmarks.pairs import take_turns, timed

STEPS = 24
_hours = count()


def on_arrays(rule, experts, cells):
    advice, outcomes = made_up.table("number", cells // experts // STEPS * STEPS, experts)
    curves = np.ascontiguousarray(advice.reshape(-1, STEPS, experts).swapaxes(1, 2))
    ours = timed(len(outcomes), lambda: streamlearn.replay(curves, outcomes.reshape(-1, STEPS), rule=rule))
    for peer, block in (("single rounds", 1), (f"single rounds, {STEPS} at a time", STEPS)):
        singles = timed(
            len(outcomes), lambda block=block: streamlearn.replay(advice, outcomes, rule=rule, block=block)
        )
        yield f"`replay`, {rule}, {experts} experts, steps of curves", peer, take_turns(ours, singles)[0]


def as_curve(rounds):
    return {name: [advice[name] for advice, _ in rounds] for name in rounds[0][0]}, [y for _, y in rounds]


def curves(total, with_targets):
    rounds = mqtt.sample("number")
    for message in mqtt.whole(total, [as_curve(rounds[t % 900 :][:STEPS]) for t in range(1_000)]):
        yield message | {"targets": [3600 * next(_hours) for _ in range(STEPS)]} if with_targets else message


def over_mqtt(total):
    with mqtt.serving() as (single, _):
        singles = mqtt.flat_out(single, lambda: mqtt.singly(mqtt.whole(total, mqtt.sample("number"))))
        for what, with_targets in (("", False), (" with targets", True)):
            with mqtt.serving() as (load, _):
                ours = mqtt.flat_out(
                    load,
                    lambda load=load, t=with_targets: mqtt.singly(curves(total // 6, t)),
                    STEPS,
                    ahead=200,
                )
                ratio, rate, theirs = take_turns(ours, singles, mqtt.TURNS)
            yield (
                f"MQTT, curves{what} ({rate:,.0f} steps a second)",
                f"single rounds ({theirs:,.0f})",
                ratio,
            )


def rolling(ticks, streams=200, steps=96):
    """At each tick, every stream gets a reading and a forecast of the steps ahead."""
    advice, outcomes = as_curve(mqtt.sample("number", 5)[:steps])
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
    yield f"{streams} streams of {steps} steps, the slowest tick ({slowest:.1f} s)", "5 s", 5 / slowest
    yield f"{streams} streams of {steps} steps, peak memory ({used / 1e6:.0f} MB)", "500 MB", 500e6 / used


def measure(quick):
    for rule in ("mlpol", "auto"):
        for experts in (10, 100):
            yield from on_arrays(rule, experts, 2_000_000 if quick else 10_000_000)
    yield from over_mqtt(10_000 if quick else 30_000)
    yield from rolling(20 if quick else 140)
