"""A stream's figures for monitoring. Its counters never fall, even when it relearns."""

from typing import NamedTuple

import numpy as np
from msgspec import Struct

from streamlearn.kinds.coverage import Calibration
from streamlearn.learner.model import Model
from streamlearn.settings import Learning


class Totals(NamedTuple):
    predictions: float
    rounds: float
    unscored: float
    unknown_outcomes: float
    loss: float
    expected_loss: float
    baseline_loss: float


class ExpertStanding(NamedTuple):
    name: str
    weight: float
    regret: float
    rounds: float
    loss: float


class Standing(NamedTuple):
    totals: Totals
    method: Learning | None = None
    counts_mistakes: bool = False
    pending: int = 0
    regret: float | None = None
    regret_bound: float | None = None
    recent_loss: float | None = None
    recent_baseline_loss: float | None = None
    heaviest: tuple[ExpertStanding, ...] = ()
    experts_left_out: int | None = None
    calibration: Calibration = Calibration()


class Carried(Struct):
    """What had been published when a stream last relearnt, and where its new model stood then."""

    totals: tuple[list[float], list[float]] | None = None
    experts: dict[str, tuple[list[float], list[float]]] = {}

    def switch(self, old: Model | None, new: Model) -> None:
        if old is None and not new.memory.scores.predictions:
            return
        before = {name: _continue(self.experts.get(name), now) for name, now in _experts(old).items()}
        self.totals = _continue(self.totals, _totals(old)), _totals(new)
        self.experts = {name: (before.get(name, [0.0, 0.0]), now) for name, now in _experts(new).items()}


def standing(model: Model | None, carried: Carried, most_experts: int) -> Standing:
    totals = Totals(*_continue(carried.totals, _totals(model)))
    if model is None:
        return Standing(totals)
    memory, scores, weights = model.memory, model.memory.scores, model.memory.weights()
    columns = np.argsort(-np.abs(weights), kind="stable")[:most_experts]  # ridge's have signs
    names = [model.combiner.roster.names[column] for column in columns.tolist()]
    rows = (
        one[columns].tolist()
        for one in (weights, scores.expert_regret, scores.expert_rounds, scores.expert_loss)
    )
    heaviest = tuple(
        ExpertStanding(name, weight, regret, *_continue(carried.experts.get(name), now))
        for name, weight, regret, *now in zip(names, *rows, strict=True)
    )
    rounds, (regret, bound) = min(scores.rounds, len(scores.recent_loss)), memory.regret_and_bound()
    return Standing(
        totals,
        model.method,
        model.kind.counts_mistakes,
        model.pending(),
        regret,
        bound,
        float(scores.recent_loss.sum()) / rounds if rounds else None,
        float(scores.recent_baseline_loss.sum()) / rounds if rounds else None,
        heaviest,
        memory.experts - len(names),
        model.kind.calibration(memory.round),
    )


def _continue(carried: tuple[list[float], list[float]] | None, now: list[float]) -> list[float]:
    if carried is None:
        return now
    return [published + (value - then) for published, then, value in zip(*carried, now, strict=True)]


def _totals(model: Model | None) -> list[float]:
    return [getattr(model.memory.scores, name) if model else 0.0 for name in Totals._fields]


def _experts(model: Model | None) -> dict[str, list[float]]:
    if model is None:
        return {}
    scores = model.memory.scores
    columns = np.column_stack([scores.expert_rounds, scores.expert_loss]).tolist()
    return dict(zip(model.combiner.roster.names, columns, strict=False))
