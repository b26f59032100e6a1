"""The Python interfaces against River's EWARegressor (predict, then learn)."""

import time
from functools import cache

import streamlearn
from benchmarks import made_up
from benchmarks.peers import river_loop
from streamlearn.rules import RULES

RIVER = "River"


def per_second(count, work, repeats=3):
    seconds = []
    for _ in range(repeats):
        started = time.perf_counter()
        work()
        seconds.append(time.perf_counter() - started)
    return count / min(seconds)


@cache
def river(experts):
    rounds = made_up.rounds("number", 200_000 // experts, experts)
    return per_second(len(rounds), lambda: river_loop(rounds))


def replay(rule, kind, experts, cells, asleep=0.0, **schedule):
    advice, outcomes = made_up.table(kind, cells // experts, experts, asleep)
    return per_second(len(outcomes), lambda: streamlearn.replay(advice, outcomes, rule=rule, **schedule))


def one_at_a_time(rule, kind, experts, asleep=0.0):
    rounds = made_up.rounds(kind, 1_000_000 // max(experts, 10), experts, asleep)

    def work():
        learner = streamlearn.Learner(rule=rule)
        for round, (advice, outcome) in enumerate(rounds):
            learner.predict(round, advice)
            learner.learn(round, outcome)

    return per_second(len(rounds), work)


def measure(quick):
    cells = 2_000_000 if quick else 20_000_000
    main = {("rwm", "label"): 150, ("mlpol", "number"): 150, ("auto", "number"): 20}
    for (rule, kind), target in main.items():
        targets = {10: 2, 100: 5} if rule != "auto" else {}
        for experts in (3, 10, 100, 1_000):
            rate = one_at_a_time(rule, kind, experts)
            yield (
                f"`Learner`, {rule}, {experts:,} experts",
                RIVER,
                rate / river(experts),
                targets.get(experts),
            )
        rate = one_at_a_time(rule, kind, 10, asleep=0.3)
        yield f"`Learner`, {rule}, 10 experts, 30% asleep", RIVER, rate / river(10), None
        for experts in (3, 10, 100, 1_000):
            rate, what = replay(rule, kind, experts, cells), f"`replay`, {rule}, {experts:,} experts"
            yield what, RIVER, rate / river(experts), target if experts > 3 else None
            if experts > 3 and rule != "auto":
                for how, options in (("30% asleep", {"asleep": 0.3}), ("24 rounds late", {"delay": 24})):
                    yield (
                        f"{what}, {how}",
                        "the row above them",
                        replay(rule, kind, experts, cells, **options) / rate,
                        0.5,
                    )
    for rule in RULES:
        for kind in rule.kinds:
            if (rule.name, kind) not in main:
                rate = replay(rule.name, kind, 10, cells // 10)
                yield f"`replay`, {rule.name}, {kind}s, 10 experts", RIVER, rate / river(10), None
