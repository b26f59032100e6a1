"""Charges every expert for every round, with the rules' own losses, and finds the cheapest paths."""

from collections.abc import Callable, Iterator
from functools import cache
from typing import Any

import numba
import numpy as np

from streamlearn.backtest.oracles.rounds import StreamRounds
from streamlearn.messages import Kind
from streamlearn.rules import layout as at
from streamlearn.rules.jit import build, source_fingerprint
from streamlearn.rules.kernel import read_advice
from streamlearn.rules.kinds import distribution, label, number
from streamlearn.rules.lanes import padded
from streamlearn.rules.losses import LOSSES, number_shape
from streamlearn.rules.rule import Floats, View


class Scorer:
    """`paths[j, i]` is the least loss so far of following experts, with up to j switches, ending on i."""

    def __init__(self, rounds: StreamRounds, experts: int, switches: int = 0) -> None:
        self.paths = np.zeros((switches + 1, experts))
        self._view = _blank_view(padded(experts), max(len(rounds.labels), 1), rounds.width)
        self._view.head[at.LOSS_CODE] = LOSSES[rounds.recipe.loss or ""][1]
        self._view.head[at.QUANTILE] = rounds.recipe.quantile or 0.0
        self._loop = _loop_for(rounds.kind)

    @property
    def scored(self) -> int:
        return int(self._view.head[at.ROUNDS])

    @property
    def baseline_loss(self) -> float:
        return float(self._view.head[at.BASELINE_LOSS])

    def score(self, advice: Floats, outcomes: Floats) -> Floats:
        """Fills in the sleepers' advice. Returns, for numbers, each round's price per unit over and under."""
        prices = np.zeros((len(outcomes), 2))
        experts = advice.shape[2]
        whole_lanes = np.pad(advice, ((0, 0), (0, 0), (0, padded(experts) - experts)), constant_values=np.nan)
        self._loop(self._view, whole_lanes, outcomes, self.paths, prices)
        advice[:] = whole_lanes[:, :, :experts]
        return prices


def filled_batches(rounds: StreamRounds) -> Iterator[tuple[Floats, Floats, Floats]]:
    """Advice with the plain mean in the sleepers' places, the outcomes, and the prices."""
    scorer = Scorer(rounds, len(rounds.experts))
    for advice, outcomes in rounds.batches():
        yield advice, outcomes, scorer.score(advice, outcomes)


def _blank_view(experts: int, labels: int, width: int) -> View:
    shapes: dict[str, Any] = dict.fromkeys(View._fields, experts)
    shapes |= dict.fromkeys(("plain", "forecast", "published"), labels)
    return View(
        **{
            name: np.zeros(shape)
            for name, shape in (shapes | {"head": at.RING, "advice": (width, experts)}).items()
        }
    )


@cache
def _loop_for(kind: Kind) -> Callable[[View, Floats, Floats, Floats, Floats], None]:
    game: Any = {"label": label, "number": number, "distribution": distribution}[kind]
    pool, scorable, judge = game.pool, game.scorable, game.judge
    mixes, fingerprint = kind != "label", source_fingerprint(judge)

    def score(view: View, advice: Floats, outcomes: Floats, paths: Floats, prices: Floats) -> None:
        _ = fingerprint
        for now in range(len(outcomes)):
            read_advice(view, advice[now])
            pool(view, view.awake, view.plain)
            for i in range(len(view.awake)):
                if mixes and not view.awake[i]:
                    for k in range(len(view.plain)):
                        advice[now, k, i] = view.plain[k]
            if not scorable(view, outcomes[now]):
                continue
            _curve, prices[now, 0], prices[now, 1], _level = number_shape(view.head, outcomes[now])
            baseline = judge(view, outcomes[now], 0.0, True, view.plain)[2]
            view.head[at.ROUNDS] += 1.0
            view.head[at.BASELINE_LOSS] += baseline
            for j in range(len(paths) - 1, -1, -1):
                switched = np.inf
                for i in range(paths.shape[1] if j else 0):
                    switched = min(switched, paths[j - 1, i])
                for i in range(paths.shape[1]):
                    paths[j, i] = min(paths[j, i], switched) + (view.losses[i] if view.awake[i] else baseline)

    examples = _blank_view(1, 1, 1), *(np.zeros((1,) * dimensions) for dimensions in (3, 1, 2, 2))
    return build(score, numba.void(*map(numba.typeof, examples)), f"the oracles for {kind} streams")
