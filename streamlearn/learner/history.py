"""A stream's past in a bounded number of points, for charts."""

from dataclasses import dataclass

import numpy as np
from msgspec import Struct

from streamlearn.learner.model import Model
from streamlearn.rules import layout as at
from streamlearn.rules.rule import Floats

_TOTALS = 8
_MOST_CELLS = 100_000


@dataclass(frozen=True)
class Trace:
    """Cumulative figures at evenly spaced scored rounds, ending with the latest. NaN where there is none."""

    experts: list[str]
    labels: list[str]  # what the codes in `predictions`, `outcomes` and `recent_*` stand for; -1 is unknown
    rounds: Floats
    loss: Floats
    expected_loss: Floats
    baseline_loss: Floats
    regret: Floats
    regret_bound: Floats
    predictions: Floats  # of that one round
    outcomes: Floats
    weights: Floats  # points × experts; 0 before an expert joined
    regrets: Floats  # points × experts
    recent_predictions: Floats  # the last scored rounds, every one of them, oldest first
    recent_outcomes: Floats


def _point(model: Model) -> bytes:
    arrays, head = model.arrays, model.head
    regret, bound = arrays.regret_and_bound()
    last = at.RING + (int(head[at.ROUNDS]) - 1) % at.RING_ROUNDS * at.RING_WIDTH
    totals = [head[cell] for cell in (at.ROUNDS, at.LOSS, at.EXPECTED_LOSS, at.BASELINE_LOSS)]
    totals += [regret, np.nan if bound is None else bound]
    totals += [head[last + at.RING_PREDICTION], head[last + at.RING_OUTCOME]]
    return np.concatenate([totals, arrays.weights(), arrays.experts[at.EXPERT_REGRET]]).tobytes()


class History(Struct):
    """A point every `stride` scored rounds. When full, every other point goes and the stride doubles."""

    capacity: int = 256
    stride: int = 1
    due: int = 1
    points: list[bytes] = []

    def sample(self, model: Model) -> None:
        self.points.append(_point(model))
        if len(self.points) >= max(min(self.capacity, _MOST_CELLS // max(len(model.panel.names), 1)), 16):
            del self.points[-2::-2]
            self.stride *= 2
        self.due = int(model.head[at.ROUNDS]) + self.stride

    def keep_columns(self, kept: list[int]) -> None:
        for index, point in enumerate(self.points):
            by_expert = np.frombuffer(point)[_TOTALS:].reshape(2, -1)
            joined = [column for column in kept if column < by_expert.shape[1]]
            self.points[index] = point[: 8 * _TOTALS] + by_expert[:, joined].tobytes()

    def trace(self, model: Model) -> Trace:
        points = [np.frombuffer(point) for point in self.points]
        if model.head[at.ROUNDS]:
            points = [point for point in points if point[0] < model.head[at.ROUNDS]]
            points.append(np.frombuffer(_point(model)))
        totals = np.array([point[:_TOTALS] for point in points]).reshape(-1, _TOTALS).T
        by_expert = np.zeros((2, len(points), len(model.panel.names)))
        for index, point in enumerate(points):
            known = point[_TOTALS:].reshape(2, -1)
            by_expert[:, index, : known.shape[1]] = known
        recent = model.arrays.recent().T.copy()
        columns = (*totals, *by_expert, recent[at.RING_PREDICTION], recent[at.RING_OUTCOME])
        return Trace(list(model.panel.names), list(model.panel.vocabulary.texts), *columns)
