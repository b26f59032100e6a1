"""The one way to play many rounds at once, at the speed of the compiled loop.

Rows are copied into a small ring and played from there. A row with anything new or odd in it (a newcomer, a
new label, an unusable value) goes through the same vetting as a live message, so the two cannot disagree.
"""

from collections.abc import Callable, Iterator
from math import nan
from typing import NamedTuple

import numpy as np

from streamlearn.compiled import Floats
from streamlearn.compiled.loader import loader_for
from streamlearn.compiled.loop import Slot
from streamlearn.errors import Rejected
from streamlearn.kinds.columns import Columns
from streamlearn.kinds.inference import shows_numbers
from streamlearn.kinds.kind import Certainty
from streamlearn.learner.memory import Window
from streamlearn.learner.model import Model
from streamlearn.learner.schedule import Schedule
from streamlearn.messages import Rejection, Summary

_RING_CELLS = 32_768  # small enough to stay in the processor's cache
_FIRST_STRIDE = 16  # rows after an odd one are copied in vain


class Played(NamedTuple):
    """Consecutive rows, from `row` on. Copy what is to be kept before asking for the next."""

    model: Model
    row: int
    slots: Slot  # each field has an entry for each row
    remarks: list[Rejection]  # on the first row


class BulkPlayer:
    def __init__(self, model: Model, schedule: Schedule) -> None:
        self.model, self._schedule = model, schedule
        self.overturned = False  # a real number has shown that its provisional kind was wrong
        self._predicted = self._learnt = self._pending = 0
        self._stride = _FIRST_STRIDE
        self._ring = Window.blank(model.memory.shape, model.memory.rule, 1)

    def play(self, columns: Columns) -> Iterator[Played]:
        """Play the rows in order. It stops at one that overturns the kind."""
        model, prepared = self.model, self.model.kind.prepare(columns)
        row, known, load = 0, None, None
        while row < len(columns):
            if known != (known := (model.memory.experts, model.kind.changes, model.kind.settled())):
                self._make_room(len(columns))
                load = self._loader(prepared)
            while load and row < len(columns):
                slot, room = self._room()
                stop = min(row + room, row + self._stride, len(columns))
                end, pending = load(row, stop, self._ring.cells[slot:])
                self._pending += pending
                self._stride = min(2 * self._stride, 2**20) if end == stop else _FIRST_STRIDE
                if end > row:
                    yield Played(model, row, self._advance(end - row), [])
                if (row := end) < stop:
                    break
            if row < len(columns):
                advice, outcome = columns.row(row)
                if model.kind.certainty is Certainty.PROVISIONAL and shows_numbers(
                    (outcome, *advice.values())
                ):
                    self.overturned = True
                    return
                remarks = self._stage(row, advice, outcome, len(columns))
                yield Played(model, row, self._advance(1), remarks)
                row += 1

    def finish(self) -> Summary:
        """Reveal the outcomes still held back."""
        self._schedule = Schedule()
        self._advance(0)
        expired = max(self._pending - self.model.limits.open_rounds, 0)
        self.model.memory.scores.unscored += expired
        self._pending -= expired
        return self.model.summary(self._pending)

    def _loader(self, prepared: Columns) -> Callable[[int, int, Floats], tuple[int, int]] | None:
        names = self.model.combiner.roster.names
        if not names or (cells := self.model.kind.cells(prepared)) is None:
            return None
        place = {name: column for column, name in enumerate(prepared.experts)}
        seats = [place.pop(name, -1) for name in names]
        return loader_for(cells, seats, list(place.values()), self.model.memory.shape)

    def _stage(self, row: int, advice: dict[str, object], outcome: object, in_sight: int) -> list[Rejection]:
        """Put an odd row in the ring, by way of the model's own slot."""
        model = self.model
        try:
            model.stage(row, advice, outcome)
        except Rejected as refusal:
            self._ring.take(self._room()[0]).slots.advice[0] = nan
            return [Rejection(refusal.reason, refusal.detail, row)]
        if self._ring.shape != model.memory.shape:
            self._make_room(in_sight)
        model.combiner.window.slots.outcome = nan if outcome is None else model.kind.read_outcome(outcome)
        self._ring.cells[self._room()[0]] = model.combiner.window.cells
        self._pending += outcome is None
        remarks, model.remarks = model.remarks, []
        return remarks

    def _make_room(self, rows_in_sight: int) -> None:
        """Keep the ring as wide as the model, and long enough for the outcomes held back."""
        old, shape, rule = self._ring, self.model.memory.shape, self.model.memory.rule
        held = min(
            self._schedule.delay + self._schedule.block, self._predicted - self._learnt + rows_in_sight
        )
        step = max(_RING_CELLS // Window.row_length(shape, rule), 16)
        size = 1 << (held + min(step, rows_in_sight)).bit_length()
        if (len(old.cells), old.shape) != (size, shape):
            rounds = np.arange(self._learnt, self._predicted)
            self._ring, carried = Window.blank(shape, rule, size), Window.blank(shape, rule, len(rounds))
            carried.copy_from(old.take(rounds % len(old.cells)))
            self._ring.cells[rounds % size] = carried.cells

    def _room(self) -> tuple[int, int]:
        """The next free slot, and how many rounds to play at once from there."""
        size, history = len(self._ring.cells), self.model.history
        slot = self._predicted % size
        room = min(size - slot, size - (self._predicted - self._learnt))
        return slot, min(
            room, max(history.due - int(self.model.memory.scores.rounds), 1)
        ) if history else room

    def _advance(self, rounds: int) -> Slot:
        first, memory, schedule = self._predicted, self.model.memory, self._schedule
        self._predicted += rounds
        ring = self._ring.cells
        memory.loop(memory.cells, ring, first, self._predicted, self._learnt, schedule.delay, schedule.block)
        self._learnt = schedule.revealed(self._predicted)
        self.model.sample()
        return Slot(ring[first % len(ring) :][:rounds], self._ring.shape)
