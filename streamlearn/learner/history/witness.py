"""Tells a history of each scored round: from a combiner's slot one at a time, or from a ring in bulk."""

from collections import deque
from itertools import repeat
from typing import Any

import numpy as np

from streamlearn.compiled import Floats
from streamlearn.compiled.loop import NEVER
from streamlearn.kinds.columns import Columns, Namer
from streamlearn.kinds.kind import Kind
from streamlearn.learner.history import sampling
from streamlearn.learner.history.history import History
from streamlearn.learner.history.moments import Moment
from streamlearn.learner.model.combiner import Combiner
from streamlearn.learner.model.memory import Memory, Window
from streamlearn.messages import RoundId
from streamlearn.rules.rule import RECENT_ROUNDS


class SlotWitness:
    def __init__(self, history: History, combiner: Combiner) -> None:
        self._history, self._combiner, self._keeps_advice = history, combiner, history.keeps_advice()
        self._window: Window | None = None

    def _look_again(self) -> None:
        """Plain views, since fields are too slow to look up in every round."""
        self._window, memory = self._combiner.window, self._combiner.memory
        slot, scores = self._window.slots, memory.scores
        self._weights, self._advice, self._forecast = memory.round.weights, slot.advice, slot.forecast[None]
        rings = scores.recent_loss, scores.recent_baseline_loss, scores.recent_predictions
        self._rings: list[Any] = [ring.data for ring in (*rings, scores.recent_outcomes)]

    def predicted(self, key: str) -> None:
        if self._window is not self._combiner.window:
            self._look_again()
        self._history.hold(key, self._weights.tobytes())

    def scored(
        self,
        round: RoundId,
        number: int,
        held_as: str | None = None,
        step: int | None = None,
        target: str | None = None,
    ) -> None:
        """`held_as` is the key of a round that has waited."""
        if self._window is not self._combiner.window:
            self._look_again()
        history, kind, now = self._history, self._combiner.kind, (number - 1) % RECENT_ROUNDS
        loss, baseline, prediction, outcome = self._rings
        moment = Moment(number, round, target, loss[now], baseline[now], prediction[now], outcome[now])
        moment.weights = self._weights.tobytes() if held_as is None else history.waiting.pop(held_as, b"")
        moment.step = step
        if kind.levels:
            moment.quantiles = kind.quantiles(self._forecast).tobytes()
        if self._keeps_advice:
            moment.advice, moment.width = self._advice.tobytes(), len(self._advice)
        history.moments.append(moment)
        if len(history.moments) >= history.thin_at:
            history.thin(kind)
        if number >= history.due:
            history.sample(self._combiner.memory)


class RingWitness:
    """It reads a ring's learnt rounds as late as it can, since each reading has a price of its own."""

    def __init__(self, history: History, memory: Memory, kind: Kind) -> None:
        self._history, self._memory, self._kind = history, memory, kind
        self._namers: deque[tuple[int, Namer | None]] = deque()  # each from a round on, counted as predicted
        self._latest_from = -NEVER

    def name(self, first: int, namer: Namer | None) -> None:
        self._namers.append((first, namer))

    def expect(self, columns: Columns, first: int) -> None:
        """These are the next rounds. They may be the last."""
        self.name(first, columns.namer)
        settled = np.flatnonzero(~np.isnan(columns.outcomes))
        if len(settled) > sampling.LATEST:
            self._latest_from = first + int(settled[-sampling.LATEST])
        self._history.expect(int(self._memory.scores.rounds) + len(settled))

    def read(self, ring: Window, rounds: sampling.Places, oldest_to_come: int) -> None:
        """These rounds, in the order in which they were learnt."""
        if len(rounds):
            self._read(ring, rounds)
        while len(self._namers) > 1 and self._namers[1][0] <= oldest_to_come:
            self._namers.popleft()

    def _read(self, ring: Window, rounds: sampling.Places) -> None:
        history, slots, total = self._history, rounds & (len(ring.cells) - 1), int(self._memory.scores.rounds)
        losses = ring.accounts.loss[slots]  # type: ignore[index]
        if not (scored := losses == losses).all():
            rounds, slots, losses = rounds[scored], slots[scored], losses[scored]
        if not len(rounds):
            return
        numbers, (columns, _, width) = np.arange(total - len(rounds), total) + 1, ring.shape
        heights = ring.slots.outcome[slots] if self._kind.chart == "line" else None  # type: ignore[index]
        stretch = sampling.stretch_for(
            total, history.room(total, columns * (width * history.keeps_advice() + 1))
        )
        latest = min(int(np.count_nonzero(rounds >= self._latest_from)), sampling.LATEST)
        kept = sampling.sample(numbers, heights, losses, stretch, latest)
        rows = ring.take(slots[kept])
        said, accounts = rows.slots, rows.accounts
        figures: Any = accounts.loss, accounts.baseline_loss, said.prediction, said.outcome
        arrays = (
            self._kind.quantiles(said.forecast),
            accounts.weights,
            said.advice[:, : width * history.keeps_advice()],
        )
        fields = *self._names(rounds[kept]), *(one.tolist() for one in figures), *map(_by_row, arrays)
        history.moments += map(Moment, numbers[kept].tolist(), *fields, repeat(width))
        if len(history.moments) >= history.thin_at:
            history.thin(self._kind)

    def _names(self, rounds: sampling.Places) -> tuple[list[Any], list[Any]]:
        """Ids and times. Rounds that have none go by their places."""
        ids, times = rounds.astype(object), np.full(len(rounds), None)
        parts = np.searchsorted([first for first, _ in self._namers][1:], rounds, "right")
        for part in np.unique(parts).tolist():
            first, namer = self._namers[part]
            if namer:
                ids[parts == part], times[parts == part] = (
                    np.array(names, object) for names in namer(rounds[parts == part] - first)
                )
        return ids.tolist(), times.tolist()


def _by_row(values: Floats) -> list[bytes]:
    whole = values.tobytes()
    size = len(whole) // len(values)
    return (
        [whole[start : start + size] for start in range(0, len(whole), size)] if size else [b""] * len(values)
    )
