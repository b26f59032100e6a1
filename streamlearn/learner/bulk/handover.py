"""Hands a stream that was played in bulk to a `Learner`, as if that had been given every round."""

from collections import deque
from collections.abc import Callable, Iterator
from math import isnan

import numpy as np
from msgspec.structs import replace

from streamlearn.kinds.columns import Columns
from streamlearn.learner.bulk.player import Played
from streamlearn.learner.bulk.schedule import Schedule
from streamlearn.learner.events import Advice, Entry
from streamlearn.learner.learner import Learner
from streamlearn.learner.model import open_rounds
from streamlearn.learner.model.model import Model
from streamlearn.learner.shadows.hearing import split
from streamlearn.messages import RoundId

_REMEMBERED = 250_000  # values of advice, as in a learner's own journal


class Handover:
    """Keeps what bulk play does not: the rounds that wait for an outcome, and the latest ones."""

    def __init__(
        self,
        columns: Columns,
        round_id: Callable[[int], RoundId],
        most_open: int,
        schedule: Schedule,
        votes: Callable[[str], bool],
    ) -> None:
        self._votes = votes
        self._columns, self._round_id, self._schedule = columns, round_id, schedule
        self._first_recent = max(len(columns) - _REMEMBERED // len(columns.experts) - 1, 0)
        self._open: deque[tuple[Entry, bytes, int]] = deque(maxlen=most_open)
        self._recent: list[tuple[int, Entry]] = []
        self._model: Model | None = None

    def take(self, played: Played) -> None:
        if played.model is not self._model:  # the table is being played again, as another kind
            self._open.clear()
            self._recent.clear()
        self._model = model = played.model
        slots, roster = played.slots, model.combiner.roster
        is_recent = np.arange(len(slots.cells)) + played.row >= self._first_recent
        places = np.flatnonzero((is_recent | np.isnan(slots.outcome)) & ~np.isnan(slots.prediction)).tolist()
        ids = (self._round_id(played.row + place) for place in places)
        predictions = model.combiner.describe_all(played.rounds.take(places).slots, ids)
        for place, prediction in zip(places, predictions, strict=True):
            round, row, window = prediction.round, played.row + place, played.rounds.take(place)
            advice, outcome = self._columns.row(row)
            said = split(Advice(round, advice), None, self._votes)
            entry = Entry(round, said.advice, outcome, prediction, shadow=said.shadow)
            if is_recent[place]:
                self._recent.append((row, entry))
            if isnan(window.slots.outcome):
                held = open_rounds.pack(window, roster.serials, model.kind.changes, model.memory.rule)
                self._open.append((entry, held, row))

    def hand_to(self, learner: Learner) -> Learner:
        """`learner` is new, and has the settings that the rounds were played under."""
        core, model = learner._core, self._model
        if model is None:
            return learner
        core.use(model, model.kind.certainty)
        core.journal.complete = self._first_recent == 0
        for entry, held, _ in self._open:
            model.open[str(entry.round)] = held
            model.open_bytes += len(held)
            if entry.shadow:
                model.shadows.hear(str(entry.round), entry.shadow, None)
        for record in model.shadows.records.values():
            record.first_round = str(self._round_id(int(record.first_round)))
        core.set_stale(True)  # the model is ahead of these entries, so it is no checkpoint for them
        for entry in [entry for entry, _, row in self._open if row < self._first_recent] + [*self._in_turn()]:
            core.journal.record(str(entry.round), entry)
        core.set_stale(False)
        learner._journal.add_checkpoint()
        return learner

    def _in_turn(self) -> Iterator[Entry]:
        """Each outcome where the schedule revealed it, since a revision replays them in this order."""
        hidden, held_back = self._columns.hidden, deque[tuple[int, Entry]]()
        for row, entry in self._recent:
            known = min(self._schedule.revealed(row), row if hidden is None else row - int(hidden[row]))
            while held_back and held_back[0][0] < known:
                yield held_back.popleft()[1]
            yield replace(entry, outcome=None)
            if entry.outcome is not None:
                held_back.append((row, Entry(entry.round, outcome=entry.outcome)))
        yield from (entry for _, entry in held_back)
