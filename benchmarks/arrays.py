"""The Python interfaces against River's EWARegressor (predict, then learn)."""

from functools import cache

import streamlearn
from benchmarks import made_up
from benchmarks.pairs import take_turns, timed
from benchmarks.peers import river_loop
from streamlearn.kinds import KINDS
from streamlearn.rules import RULES

MAIN = [("rwm", "label"), ("mlpol", "number"), ("auto", "number")]
WIDTHS = 3, 10, 100, 1_000


@cache
def river(experts):
    rounds = made_up.rounds("number", 80_000 // experts, experts)
    return timed(len(rounds), lambda: river_loop(rounds))


def replay(rule, kind, experts, cells, asleep=0.0, **options):
    advice, outcomes = made_up.table(kind, cells // experts, experts, asleep)
    return timed(len(outcomes), lambda: streamlearn.replay(advice, outcomes, rule=rule, **options))


def one_at_a_time(rule, kind, experts):
    rounds = made_up.rounds(kind, 600_000 // max(experts, 10), experts)

    def work():
        learner = streamlearn.Learner(rule=rule)
        for round, (advice, outcome) in enumerate(rounds):
            learner.predict(round, advice)
            learner.learn(round, outcome)

    return timed(len(rounds), work)


def measure(quick):
    cells = 2_000_000 if quick else 20_000_000

    def against_river(ours, experts=10):
        return take_turns(ours, river(experts), turns=5)[0]

    for rule, kind in (MAIN[0], MAIN[2]):
        ratios = (against_river(one_at_a_time(rule, kind, experts), experts) for experts in WIDTHS)
        yield f"`Learner`, {rule}: 3 / 10 / 100 / 1,000 experts", "River", *ratios
    for rule, kind in MAIN:
        ratios = (against_river(replay(rule, kind, experts, cells), experts) for experts in WIDTHS)
        yield f"`replay`, {rule}: the same", "River", *ratios
    harder = (replay("mlpol", "number", 10, cells, **options) for options in ({"asleep": 0.3}, {"delay": 24}))
    yield "`replay`, mlpol: 30% asleep / 24 rounds late", "River", *map(against_river, harder)
    shares = (replay(rule, "distribution", 10, cells // 3) for rule in ("mlpol", "auto"))
    yield "`replay` of distributions over 3 labels: mlpol / auto", "River", *map(against_river, shares)
    others = {
        f"{rule.name} on {KINDS[kind].plural}": against_river(replay(rule.name, kind, 10, cells // 10))
        for rule in RULES
        for kind in rule.kinds
        if kind != "quantiles"
    }
    slowest = min(others, key=others.get)
    yield f"`replay`, the slowest rule on any kind but quantiles ({slowest})", "River", others[slowest]
