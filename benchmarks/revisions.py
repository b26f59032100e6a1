"""What a revision costs in a long stream, and what it costs the other streams."""

import statistics
import time
from itertools import count

import streamlearn
from benchmarks import mqtt
from benchmarks.load import encode

BACK, TURNS = 1_000, 5
_values = count(1_000.5)


def seconds(revise, rounds):
    """Until the next prediction."""
    started = time.perf_counter()
    revise(rounds, next(_values))
    return time.perf_counter() - started


def compare(where, revise, total):
    one = statistics.median(seconds(revise, [total - BACK]) for _ in range(TURNS))
    many = statistics.median(seconds(revise, range(total - BACK, total)) for _ in range(TURNS))
    what = f"{where}, {total:,} rounds: revising one {BACK:,} back ({one:.2f} s)"
    what += f" / the last {BACK:,} ({many:.2f} s)"
    yield what, "0.2 s", 0.2 / one, 0.2 / many


def measure(quick):
    total, rounds, later = 100_000 if quick else 1_000_000, mqtt.sample("number"), count(10**7)
    advice, learner = rounds[0][0], streamlearn.Learner()
    for round in range(total):
        learner.predict(round, rounds[round % 997][0])
        learner.learn(round, rounds[round % 997][1])

    def in_memory(revised, value):
        for round in revised:
            learner.learn(round, value, revise=True)
        learner.predict(next(later), advice)

    yield from compare("`Learner`", in_memory, total)
    with mqtt.serving() as (load, daemon):
        for start in range(0, total, 50_000):
            numbered = (one | {"round": start + t} for t, one in enumerate(mqtt.whole(50_000, rounds)))
            load.flat_out(mqtt.batched(numbered), ahead=8)

        def revisions(revised, value):
            return [{"round": round, "outcome": value, "revise": True} for round in revised]

        def over_mqtt(revised, value):
            load.one_at_a_time(
                mqtt.singly([[*revisions(revised, value), {"round": next(later), "advice": advice}]])
            )

        yield from compare("MQTT", over_mqtt, total)
        waits, started = [], time.perf_counter()
        load.one_at_a_time(mqtt.singly([revisions([0], 0.5)]))
        load.socket.sendall(*mqtt.singly([{"round": next(later), "advice": advice}]))
        while daemon.metric("predictions_total", stream="s0") == total + 2 * TURNS:
            waits += load.one_at_a_time(encode(("other", one) for one in mqtt.whole(20, rounds)))
        took, worst = time.perf_counter() - started, max(waits)
    yield (
        f"MQTT, another stream's longest wait ({worst:.3f} s) while round 0 is revised ({took:.0f} s)",
        "1 s",
        1 / worst,
    )
