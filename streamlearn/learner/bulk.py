"""The one way to play many rounds at once, at the speed of the compiled loop.

Rows are copied into a small ring and played from there. A row with anything new or odd in it (a newcomer, a
new label, an unusable value) goes through the same vetting as a live message, so the two cannot disagree.
Curves have a row for each step, and a schedule that counts those rows.
"""

from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import pairwise
from math import nan
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from streamlearn.compiled import Floats
from streamlearn.compiled.loader import loader_for
from streamlearn.compiled.loop import Slot
from streamlearn.errors import Rejected
from streamlearn.kinds.columns import Columns
from streamlearn.kinds.inference import shows_numbers
from streamlearn.kinds.kind import Certainty
from streamlearn.learner.curves import staging
from streamlearn.learner.curves.reading import read_curve
from streamlearn.learner.memory import Window
from streamlearn.learner.model import Model
from streamlearn.learner.schedule import Schedule
from streamlearn.learner.witness import RingWitness
from streamlearn.messages import Rejection, Summary

_RING_CELLS = 49_152  # small enough to stay in the processor's cache
_FIRST_STRIDE = 16  # rows after an odd one are copied in vain
_NEVER = 2**60  # as a delay


class Played(NamedTuple):
    """Consecutive rows, from `row` on. Copy what is to be kept before asking for the next."""

    model: Model
    row: int
    rounds: Window
    remarks: list[Rejection]  # on the first row
    weights: Floats | None  # rows × seated experts, if asked for: those that made each prediction

    @property
    def slots(self) -> Slot:
        """Each field has an entry for each row."""
        return self.rounds.slots


class BulkPlayer:
    def __init__(self, model: Model, schedule: Schedule, with_weights: bool = False) -> None:
        self.model, self._schedule, self._with_weights = model, schedule, with_weights
        self._most_hidden, self._positions = 0, np.zeros(0)
        self.overturned = False  # a real number has shown that its provisional kind was wrong
        self._predicted = self._learnt = self._pending = 0
        self._stride = _FIRST_STRIDE
        self._ring = Window.blank(model.memory.shape, model.memory.rule, 1)
        self._witness = model.history and RingWitness(model.history, model.memory, model.kind)

    def play(self, columns: Columns) -> Iterator[Played]:
        """Play the rows in order. It stops at one that overturns the kind."""
        model, prepared = self.model, self.model.kind.prepare(columns)
        row, known, load = 0, None, None
        if self._witness:
            self._witness.expect(columns, self._predicted)
        if columns.hidden is not None:
            self._most_hidden = max(self._most_hidden, int(columns.hidden.max(initial=0)))
        debuts = [len(columns), *(prepared.debuts() if columns.steps else ())]
        while row < len(columns):
            if row == debuts[-1]:
                self._admit_curve(columns, debuts.pop())
            if known != (known := (model.memory.experts, model.kind.changes, model.kind.settled())):
                self._make_room(len(columns))
                load = self._loader(prepared)
            while load and row < debuts[-1]:
                slot, room = self._room()
                stop = min(row + room, row + self._stride, debuts[-1])
                end, pending = load(row, stop, self._ring.cells[slot:])
                self._pending += pending
                self._stride = min(2 * self._stride, 2**20) if end == stop else _FIRST_STRIDE
                if end > row:
                    yield self._advance(columns, row, end, [])
                if (row := end) < stop:
                    break
            if row < debuts[-1]:
                advice, outcome = columns.row(row)
                if model.kind.certainty is Certainty.PROVISIONAL and shows_numbers(
                    (outcome, *advice.values())
                ):
                    self.overturned = True
                    return
                remarks = self._stage(row, advice, outcome, len(columns))
                yield self._advance(columns, row, row + 1, remarks)
                row += 1

    def finish(self) -> Summary:
        """Reveal the outcomes still held back."""
        self._run(0, 0)
        self._tell_witness()
        self.model.sample()
        expired = max(self._pending - self.model.limits.open_rounds * (self.model.memory.steps or 1), 0)
        self.model.memory.scores.unscored += expired
        self._pending -= expired
        return self.model.summary(self._pending)

    def _admit_curve(self, columns: Columns, row: int) -> None:
        """Its newcomers join before its first step, as they do live."""
        model = self.model
        with suppress(Rejected):  # its rows are then refused one by one
            curve = read_curve(columns.curve(row)[0], None, model.limits)
            staging.admit(model.combiner, curve, staging.vet(model.combiner, curve))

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
            return [Rejection(refusal.reason, refusal.detail, row)] if advice or not model.curves else []
        if self._ring.shape != model.memory.shape:
            self._make_room(in_sight)
        model.combiner.window.slots.outcome = nan if outcome is None else model.kind.read_outcome(outcome)
        self._ring.cells[self._room()[0], : len(model.combiner.window.cells)] = model.combiner.window.cells
        self._pending += outcome is None
        remarks, model.remarks = model.remarks, []
        return remarks

    def _make_room(self, rows_in_sight: int) -> None:
        """Keep the ring as wide as the model, and long enough for the outcomes held back."""
        old, shape, rule = self._ring, self.model.memory.shape, self.model.memory.rule
        held = min(
            self._schedule.delay + self._schedule.block + self._most_hidden,
            self._predicted - self._learnt + rows_in_sight,
        )
        step = max(_RING_CELLS // Window.row_length(shape, rule), 16)
        size = 1 << (held + min(step, rows_in_sight)).bit_length()
        if (len(old.cells), old.shape) != (size, shape):
            rounds = np.arange(self._learnt, self._predicted)
            self._tell_witness()
            self._ring, carried = (
                Window.blank(shape, rule, rows, accounts=bool(self._witness)) for rows in (size, len(rounds))
            )
            carried.copy_from(old.take(rounds % len(old.cells)))
            self._ring.cells[rounds % size] = carried.cells

    def _room(self) -> tuple[int, int]:
        """The next free slot, and how many rounds to play at once from there."""
        size, history = len(self._ring.cells), self.model.history
        slot = self._predicted % size
        if not (history and self._witness):
            return slot, min(size - slot, size - (self._predicted - self._learnt))
        if self._predicted - self._witness.read_up_to == size:
            self._tell_witness()
        room = min(size - slot, size - (self._predicted - self._witness.read_up_to))
        return slot, min(room, max(history.due - int(self.model.memory.scores.rounds), 1))

    def _tell_witness(self) -> None:
        if self._witness and self._witness.read_up_to < self._learnt:
            self._witness.read(self._ring, self._learnt)

    def _advance(self, columns: Columns, row: int, end: int, remarks: list[Rejection]) -> Played:
        """Play these rows, which are in the ring."""
        slot, count, weights = self._predicted % len(self._ring.cells), end - row, None
        if steps := columns.steps:
            if len(self._positions) < count + steps:
                self._positions = np.arange(count + steps, dtype=np.float64) % steps
            self._ring.column("step")[slot : slot + count] = self._positions[row % steps :][:count]
        if self._with_weights:
            weights = self._run_weighing(self._known(columns, row, end)[0])
        elif columns.hidden is not None:
            self._run_holding_back(*self._known(columns, row, end))
        else:
            self._run(count, self._schedule.delay, self._schedule.block)
        self.model.sample()
        return Played(self.model, row, self._ring.take(slice(slot, slot + count)), remarks, weights)

    def _known(self, columns: Columns, row: int, end: int) -> tuple[NDArray[np.int64], NDArray[np.bool_]]:
        """How many outcomes each of these rows may see, and whether that is all that the schedule reveals."""
        rounds = np.arange(self._predicted, self._predicted + end - row)
        due = self._schedule.revealed_before(rounds)
        known = due if columns.hidden is None else np.clip(rounds - columns.hidden[row:end], 0, due)
        return known, known == due

    def _run_holding_back(self, known: NDArray[np.int64], usual: NDArray[np.bool_]) -> None:
        # The loop learns as soon as it has predicted, so it runs freely only where the next row is usual too.
        free = usual & np.append(usual[1:], False)
        cuts = np.flatnonzero(np.diff(np.where(free, -1, known))) + 1
        for start, stop in pairwise([0, *cuts.tolist(), len(known)]):
            if free[start]:
                self._run(stop - start, self._schedule.delay, self._schedule.block)
            else:
                self._run_knowing(stop - start, int(known[start]))

    def _run_weighing(self, known: NDArray[np.int64]) -> Floats:
        memory = self.model.memory
        weights, current = np.empty((len(known), memory.experts)), memory.round.weights[: memory.experts]
        for row, outcomes in enumerate(known.tolist()):
            self._run_knowing(1, outcomes)
            weights[row] = current
        return weights

    def _run_knowing(self, rounds: int, outcomes: int) -> None:
        self._run(0, self._predicted - outcomes)
        self._run(rounds, _NEVER)

    def _run(self, rounds: int, delay: int, block: int = 1) -> None:
        first, memory = self._predicted, self.model.memory
        self._predicted += rounds
        memory.loop(memory.cells, self._ring.cells, first, self._predicted, self._learnt, delay, block)
        self._learnt = max(self._learnt, (self._predicted - delay) // block * block)
