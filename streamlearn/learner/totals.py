"""A stream's figures for monitoring. Its counters never fall, even when it relearns."""

from typing import Any, NamedTuple

import numpy as np
from msgspec import Struct

from streamlearn.kinds.coverage import Calibration
from streamlearn.learner.model.model import Model
from streamlearn.messages import Advantage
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
    advantage: Advantage | None = None  # of a shadow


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
    waiting_outcomes: int = 0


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
    memory, scores, weights = model.memory, model.memory.scores, model.weights()
    shadows = model.shadows.summaries(model.kind)
    columns = np.argsort(-np.abs(weights), kind="stable")[:most_experts]  # ridge's have signs
    names = [model.combiner.roster.names[column] for column in columns.tolist()]
    rows = (
        one[columns].tolist()
        for one in (weights, scores.expert_regret, scores.expert_rounds, scores.expert_loss)
    )
    shown: list[Any] = [(*row, None) for row in zip(names, *rows, strict=True) if row[0] not in shadows]
    shown += [(n, 0.0, s.regret, s.rounds, s.loss, s.advantage) for n, s in shadows.items()][:most_experts]
    heaviest = tuple(
        ExpertStanding._make((name, weight, regret, *_continue(carried.experts.get(name), now), advantage))
        for name, weight, regret, *now, advantage in shown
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
        memory.experts + sum(name not in model.combiner.roster.columns for name in shadows) - len(shown),
        model.kind.calibration(memory.round),
        len(model.early),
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
    shadows = {name: [one.rounds, one.loss] for name, one in model.shadows.records.items()}
    return dict(zip(model.combiner.roster.names, columns, strict=False)) | shadows
