"""A stream's past in a bounded number of points, for charts."""

from dataclasses import dataclass

import numpy as np
from msgspec import Struct

from streamlearn.compiled import Floats
from streamlearn.learner.memory import Memory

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


def _point(memory: Memory) -> bytes:
    scores, (regret, bound) = memory.scores, memory.regret_and_bound()
    last = (int(scores.rounds) - 1) % len(scores.recent_loss)
    totals = [scores.rounds, scores.loss, scores.expected_loss, scores.baseline_loss]
    totals += [regret, np.nan if bound is None else bound]
    totals += [scores.recent_predictions[last], scores.recent_outcomes[last]]
    return np.concatenate([totals, memory.weights(), scores.expert_regret[: memory.experts]]).tobytes()


class History(Struct):
    """A point every `stride` scored rounds. When full, every other point goes and the stride doubles."""

    capacity: int = 256
    stride: int = 1
    due: int = 1
    points: list[bytes] = []

    def sample(self, memory: Memory) -> None:
        self.points.append(_point(memory))
        if len(self.points) >= max(min(self.capacity, _MOST_CELLS // max(memory.experts, 1)), 16):
            del self.points[-2::-2]
            self.stride *= 2
        self.due = int(memory.scores.rounds) + self.stride

    def keep_columns(self, kept: list[int]) -> None:
        for index, point in enumerate(self.points):
            by_expert = np.frombuffer(point)[_TOTALS:].reshape(2, -1)
            joined = [column for column in kept if column < by_expert.shape[1]]
            self.points[index] = point[: 8 * _TOTALS] + by_expert[:, joined].tobytes()

    def trace(self, memory: Memory, experts: list[str], labels: list[str]) -> Trace:
        points = [np.frombuffer(point) for point in self.points]
        if memory.scores.rounds:
            points = [point for point in points if point[0] < memory.scores.rounds]
            points.append(np.frombuffer(_point(memory)))
        totals = np.array([point[:_TOTALS] for point in points]).reshape(-1, _TOTALS).T
        by_expert = np.zeros((2, len(points), memory.experts))
        for index, point in enumerate(points):
            known = point[_TOTALS:].reshape(2, -1)
            by_expert[:, index, : known.shape[1]] = known
        rings = memory.scores.recent_predictions, memory.scores.recent_outcomes
        return Trace(list(experts), labels, *totals, *by_expert, *map(memory.round.recent, rings))
