"""A stream's past in bounded room, for charts: its totals at even steps, and a sample of its rounds."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from streamlearn.compiled import Floats
from streamlearn.kinds.kind import Kind
from streamlearn.learner.history import sampling
from streamlearn.learner.history.moments import Moment, Moments, column
from streamlearn.learner.model.memory import Memory

LIVE_POINTS, REPORT_POINTS = 128, 512
WHOLE_RUN = 30_000  # the most rounds of which a report keeps every one
_TOTALS, _FEW_STEPS = 6, 300
_MOST_CELLS, _CELLS_A_ROUND = 100_000, 40


@dataclass(frozen=True)
class Trace:
    """Cumulative figures at evenly spaced scored rounds, ending with the latest. NaN where there is none."""

    experts: list[str]
    labels: list[str]  # what the codes of predictions and outcomes stand for; -1 is unknown
    levels: list[str]
    moments: Moments
    recent_loss: Floats  # of each of the last scored rounds, oldest first
    recent_baseline_loss: Floats
    regrets: Floats  # points × experts
    rounds: Floats
    loss: Floats
    expected_loss: Floats
    baseline_loss: Floats
    regret: Floats
    regret_bound: Floats


def _point(memory: Memory) -> bytes:
    scores, (regret, bound) = memory.scores, memory.regret_and_bound()
    totals = [scores.rounds, scores.loss, scores.expected_loss, scores.baseline_loss]
    totals += [regret, np.nan if bound is None else bound]
    return np.array(totals).tobytes() + scores.expert_regret[: memory.experts].tobytes()


def step_key(key: str, position: int) -> str:
    return f"{key}/{position}"


class History(Struct):
    """A point in every `stride` scored rounds. When full, the stride doubles."""

    capacity: int = REPORT_POINTS
    whole: int = 0  # up to so many rounds, every one is kept
    stride: int = 1
    due: int = 1
    points: list[bytes] = []
    moments: list[Moment] = []
    thin_at: int = 16  # moments
    waiting: dict[str, bytes] = {}  # the weights that made each open round's prediction

    def keeps_advice(self) -> bool:
        """A daemon has its journal for that, and saves its histories often."""
        return self.capacity > LIVE_POINTS

    def expect(self, rounds: int) -> None:
        """Take no points that would only be dropped."""
        self.stride = max(self.stride, 1 << (rounds // self.capacity).bit_length())

    def sample(self, memory: Memory) -> None:
        self.points.append(_point(memory))
        while len(self.points) > max(min(self.capacity, _MOST_CELLS // max(memory.experts, 1)), 16):
            self.stride *= 2
            # By their rounds and not their places: outcomes that come in blocks leave gaps of their own.
            firsts = {np.frombuffer(one, count=1).item() // self.stride: one for one in self.points[::-1]}
            self.points = list(firsts.values())[::-1]
        self.due = (int(memory.scores.rounds) // self.stride + 1) * self.stride

    def hold(self, key: str, weights: bytes) -> None:
        if len(self.waiting) * len(weights) < 8 * _MOST_CELLS:
            self.waiting[key] = weights

    def hold_steps(self, key: str, positions: list[int], weights: Floats) -> None:
        """Where a daemon's stream has many steps open, only each curve's first."""
        is_crowded = not self.keeps_advice() and len(self.waiting) > _FEW_STEPS
        for position in [one for one in positions if one >= 0][: 1 if is_crowded else None]:
            self.hold(step_key(key, position), weights[position].tobytes())

    def room(self, rounds: int, cells: int) -> int:
        """For a sample of so many rounds, of so many values each."""
        most = max(self.whole if rounds <= self.whole else self.whole // 8, self.capacity)
        return max(min(most, max(_MOST_CELLS, _CELLS_A_ROUND * self.whole) // max(cells, 1)), 16)

    def thin(self, kind: Kind) -> None:
        self.moments, room = self._thinned(kind)
        self.thin_at = len(self.moments) + 2 * room

    def _thinned(self, kind: Kind) -> tuple[list[Moment], int]:
        if not (moments := self.moments):
            return [], 0
        rounds = moments[-1].number - moments[0].number + 1
        room = self.room(rounds, (len(moments[-1].weights) + len(moments[-1].advice)) // 8)
        if rounds <= room:
            return moments, room
        heights = column(moments, "outcome") if kind.chart == "line" else None
        numbers, losses = column(moments, "number", int), np.fmax(column(moments, "loss"), 0)
        stretch, latest = sampling.stretch_for(rounds, room), min(sampling.LATEST, room)
        return [moments[i] for i in sampling.sample(numbers, heights, losses, stretch, latest).tolist()], room

    def keep_columns(self, kept: list[int]) -> None:
        def narrowed(values: bytes, width: int = 1) -> bytes:
            by_expert = np.frombuffer(values).reshape(width, len(values) // (8 * width))
            return by_expert[:, [one for one in kept if one < by_expert.shape[1]]].tobytes()

        self.points = [point[: 8 * _TOTALS] + narrowed(point[8 * _TOTALS :]) for point in self.points]
        self.waiting = {key: narrowed(weights) for key, weights in self.waiting.items()}
        for one in self.moments:
            one.weights, one.advice = narrowed(one.weights), narrowed(one.advice, one.width)

    def without_quantiles(self) -> Self:
        return replace(self, moments=[replace(one, quantiles=b"") for one in self.moments])

    def trace(self, memory: Memory, experts: list[str], kind: Kind) -> Trace:
        points, scores = [np.frombuffer(point) for point in self.points], memory.scores
        if rounds := scores.rounds:
            points = [point for point in points if point[0] < rounds]
            points.append(np.frombuffer(_point(memory)))
        table = np.zeros((len(points), _TOTALS + memory.experts))
        for row, point in zip(table, points, strict=True):
            row[: len(point)] = point
        moments = Moments.of(self._thinned(kind)[0], len(kind.levels), memory.experts)
        recent, baseline = map(memory.round.recent, (scores.recent_loss, scores.recent_baseline_loss))
        names = list(experts), kind.names(), kind.level_names
        return Trace(*names, moments, recent, baseline, table[:, _TOTALS:], *table[:, :_TOTALS].T)
