"""Charges every expert for every round, with the rules' own losses, and finds the cheapest paths."""

from collections.abc import Callable, Iterator
from functools import cache

import numba
import numpy as np

from streamlearn.backtest.oracles.rounds import StreamRounds
from streamlearn.compiled.cache import build, source_fingerprint
from streamlearn.compiled.fields import Floats, Shape
from streamlearn.compiled.lanes import padded
from streamlearn.compiled.loop import Slot, read_advice
from streamlearn.kinds.kind import Kind
from streamlearn.rules.losses import LOSSES, number_shape


class Scorer:
    """`paths[j, i]` is the least loss so far of following experts, with up to j switches, ending on i."""

    def __init__(self, rounds: StreamRounds, experts: int, switches: int = 0) -> None:
        self.paths = np.zeros((switches + 1, experts))
        kind = type(rounds.kind)
        self._shape, self._loop = kind.shape(padded(experts), rounds.kind.outputs()), _loop_for(kind)
        self._round = round = kind.round_type(np.zeros(kind.round_type.size(self._shape)), self._shape)
        round.loss_code, round.quantile = LOSSES[rounds.method.loss or ""], rounds.method.quantile or 0.0
        rounds.kind.furnish(round)
        self.scores = round.scores

    def score(self, advice: Floats, outcomes: Floats) -> Floats:
        """Fills in the sleepers' advice. Returns, for numbers, each round's price per unit over and under."""
        prices, experts = np.zeros((len(outcomes), 2)), advice.shape[2]
        slots = Slot(np.zeros((len(outcomes), Slot.size(self._shape))), self._shape)
        slots.outcome, slots.advice[:, 0], slots.advice[..., :experts] = outcomes, np.nan, advice  # type: ignore[assignment]
        self._loop(self._round.cells, slots.cells, self._shape, self.paths, prices)
        advice[:] = slots.advice[..., :experts]
        return prices


def filled_batches(rounds: StreamRounds) -> Iterator[tuple[Floats, Floats, Floats]]:
    """Advice with the plain mean in the sleepers' places, the outcomes, and the prices."""
    scorer = Scorer(rounds, len(rounds.experts))
    for advice, outcomes in rounds.batches():
        yield advice, outcomes, scorer.score(advice, outcomes)


@cache
def _loop_for(kind: type[Kind]) -> Callable[[Floats, Floats, Shape, Floats, Floats], None]:
    round_type, pool, scorable, judge = kind.round_type, kind.pool, kind.scorable, kind.judge
    mixes, fingerprint = not kind.drawn, source_fingerprint(judge, round_type.recent)

    def score(memory: Floats, window: Floats, shape: Shape, paths: Floats, prices: Floats) -> None:
        _ = fingerprint
        round = round_type(memory, shape)
        for now in range(len(window)):
            slot = Slot(window[now], shape)
            read_advice(round, slot.advice)
            pool(round, round.awake, round.plain)
            for i in range(len(round.awake)):
                if mixes and not round.awake[i]:
                    for k in range(len(round.plain)):
                        slot.advice[k, i] = round.plain[k]
            if not scorable(round, slot.outcome):
                continue
            _curve, prices[now, 0], prices[now, 1], _level = number_shape(round, slot.outcome)
            baseline = judge(round, slot, True)[2]
            round.scores.rounds += 1.0
            round.scores.baseline_loss += baseline
            for j in range(len(paths) - 1, -1, -1):
                switched = np.inf
                for i in range(paths.shape[1] if j else 0):
                    switched = min(switched, paths[j - 1, i])
                for i in range(paths.shape[1]):
                    paths[j, i] = min(paths[j, i], switched) + (
                        round.losses[i] if round.awake[i] else baseline
                    )

    vector, matrix = numba.float64[::1], numba.float64[:, ::1]
    signature = numba.void(vector, matrix, numba.types.UniTuple(numba.int64, 3), matrix, matrix)
    return build(score, signature, f"the oracles for {kind.name} streams")
