"""The Python interfaces against River's EWARegressor (predict, then learn)."""

from functools import cache

import streamlearn
from benchmarks import made_up
from benchmarks.pairs import take_turns, timed
from benchmarks.peers import river_loop
from streamlearn.kinds import KINDS
from streamlearn.rules import RULES

MAIN = [("rwm", "label"), ("mlpol", "number"), ("auto", "number")]
HARDER = {"30% asleep": {"asleep": 0.3}, "24 rounds late": {"delay": 24}}


@cache
def river(experts):
    rounds = made_up.rounds("number", 80_000 // experts, experts)
    return timed(len(rounds), lambda: river_loop(rounds))


def replay(rule, kind, experts, cells, asleep=0.0, **options):
    if kind == "quantiles":
        cells, options = cells // len(made_up.LEVELS), options | {"quantiles": made_up.LEVELS}
    advice, outcomes = made_up.table(kind, cells // experts, experts, asleep)
    return timed(len(outcomes), lambda: streamlearn.replay(advice, outcomes, rule=rule, **options))


def one_at_a_time(rule, kind, experts, asleep=0.0):
    rounds = made_up.rounds(kind, 600_000 // max(experts, 10), experts, asleep)

    def work():
        learner = streamlearn.Learner(rule=rule)
        for round, (advice, outcome) in enumerate(rounds):
            learner.predict(round, advice)
            learner.learn(round, outcome)

    return timed(len(rounds), work)


def measure_quantiles(cells):
    for experts in (10, 100):
        ratio = take_turns(replay("auto", "quantiles", experts, cells), river(experts))[0]
        yield f"`replay`, auto, 23 levels, {experts} experts", "River, on single numbers", ratio
        for rule in ("auto", "mlpol"):
            banded = replay(rule, "number", experts, cells, quantiles=[0.1, 0.9])
            ratio = take_turns(banded, replay(rule, "number", experts, cells))[0]
            yield f"`replay`, {rule}, {experts} experts, with a band", "without that", ratio


def measure(quick):
    cells = 2_000_000 if quick else 20_000_000

    def against_river(what, ours, experts):
        return f"{what}, {experts:,} experts", "River", take_turns(ours, river(experts))[0]

    for rule, kind in MAIN:
        for experts in (3, 10, 100, 1_000):
            yield against_river(f"`Learner`, {rule}", one_at_a_time(rule, kind, experts), experts)
        yield against_river(f"`Learner`, {rule}, 30% asleep", one_at_a_time(rule, kind, 10, 0.3), 10)
        for experts in (3, 10, 100, 1_000):
            usual = replay(rule, kind, experts, cells)
            yield against_river(f"`replay`, {rule}", usual, experts)
            for how, options in HARDER.items() if experts > 3 and rule != "auto" else ():
                ratio = take_turns(replay(rule, kind, experts, cells, **options), usual, turns=3)[0]
                yield f"`replay`, {rule}, {experts:,} experts, {how}", "without that", ratio
    yield from measure_quantiles(cells)
    for rule in RULES:
        for kind in rule.kinds:
            if (rule.name, kind) not in MAIN:
                yield against_river(
                    f"`replay`, {rule.name}, {KINDS[kind].plural}",
                    replay(rule.name, kind, 10, cells // 10),
                    10,
                )
