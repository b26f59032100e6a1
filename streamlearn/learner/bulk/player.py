"""Plays a table's rounds at the speed of the compiled loop.

Rows are copied into a small ring and played from there. A row with anything new or odd in it (a newcomer, a
new label, an unusable value) goes through the same vetting as a live message, so the two cannot disagree.
Curves have a row for each step, and a schedule that counts those rows.
"""

from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache, lru_cache
from math import nan

import numpy as np

from streamlearn.compiled import Floats
from streamlearn.compiled.loader import loader_for
from streamlearn.compiled.loop import NEVER, NONE_DUE, Due
from streamlearn.errors import Rejected
from streamlearn.kinds.columns import Columns
from streamlearn.kinds.inference import shows_numbers
from streamlearn.kinds.kind import Certainty
from streamlearn.learner.bulk.reveals import Reveals
from streamlearn.learner.bulk.schedule import Schedule
from streamlearn.learner.curves import staging
from streamlearn.learner.curves.reading import read_curve
from streamlearn.learner.history.witness import RingWitness
from streamlearn.learner.model.memory import Window
from streamlearn.learner.model.model import Model
from streamlearn.messages import Rejection, Summary
from streamlearn.rules.rule import Rule

_RING_CELLS = 49_152  # small enough to stay in the processor's cache
_FIRST_STRIDE = 16  # after an odd row, since the rows after the next are copied in vain


class Played:
    """Consecutive rows from `row` on, or one with nobody awake. Copy what is to be kept before the next."""

    def __init__(self, model: Model, row: int, cells: Floats, remarks: list[Rejection]) -> None:
        self.model, self.row = model, row
        self.rounds = Window(cells, model.memory.shape, model.memory.rule)
        self.slots = self.rounds.slots  # each field has an entry for each row
        self.remarks = remarks  # on the first row

    def weights(self) -> Floats:
        """Rows × seated experts: those that made each prediction. Only if the player was asked for them."""
        return self.rounds.accounts.weights[:, : self.model.memory.experts]


@lru_cache(maxsize=4)
def _positions(steps: int, rows: int) -> Floats:
    return np.arange(rows + steps, dtype=np.float64) % steps


@cache
def _no_ring(rule: Rule) -> Window:
    return Window.blank((0, 0, 1), rule, 0)


class BulkPlayer:
    def __init__(self, model: Model, schedule: Schedule, with_weights: bool = False) -> None:
        self.model, self._schedule, self._accounts = model, schedule, with_weights or bool(model.history)
        self._reveals: Reveals | None = None
        self.overturned = False  # a real number has shown that its provisional kind was wrong
        self._predicted = self._pending = 0
        self._learnt = self._witnessed = 0  # all the rounds before these are
        self._stride = 16 * _FIRST_STRIDE
        self._ring = self._no_ring = _no_ring(model.memory.rule)
        self._witness = model.history and RingWitness(model.history, model.memory, model.kind)

    def play(self, columns: Columns) -> Iterator[Played]:
        """Play the rows in order. It stops at one that overturns the kind."""
        model, fits = self.model, self.model.kind.has_axis == (columns.advice.ndim == 3)
        prepared = model.kind.prepare(columns) if fits else columns
        row, known, load = 0, None, None
        if self._witness:
            self._witness.expect(columns, self._predicted)
        if columns.hidden is not None or columns.arrivals is not None:
            if self._reveals is None:
                self._tell_witness()
                self._reveals = Reveals(self._schedule)
            self._reveals.expect(columns, self._predicted)
        debuts = [len(columns), *(prepared.debuts() if columns.steps else ())]
        while row < len(columns):
            if row == debuts[-1]:
                self._admit_curve(columns, debuts.pop())
            if known != (known := (model.memory.experts, model.kind.changes, model.kind.settled())):
                load = self._loader(prepared) if fits else None
                if load:
                    self._make_room(len(columns))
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
        if self._learnt < self._predicted:
            self._run(0, 0, 1, NEVER)
        self._tell_witness()
        self.model.sample()
        expired = max(self._pending - self.model.limits.open_rounds * (self.model.memory.steps or 1), 0)
        self.model.memory.scores.unscored += expired
        self._pending -= expired
        return self.model.summary(self._pending)

    def may_differ_from_live(self) -> bool:
        """Live, a round or a label may go before its outcome, and shadows are scored as outcomes come."""
        model, waiting = self.model, self._pending + self._longest_wait()
        if model.shadows.records and self._reveals and not self._reveals.in_order:
            return True
        return model.kind.changes > model.kind.outputs() or not model.has_room_for(waiting)

    def _longest_wait(self) -> int:
        return self._reveals.longest_wait if self._reveals else self._schedule.delay + self._schedule.block

    def _admit_curve(self, columns: Columns, row: int) -> None:
        """Its newcomers join before its first step, as they do live."""
        model = self.model
        self._catch_up()
        with suppress(Rejected):  # its rows are then refused one by one
            curve = read_curve(columns.curve(row)[0], None, model.limits)
            staging.admit(model.combiner, curve, staging.vet(model.combiner, curve))
        if columns.steps > model.memory.steps:  # the loop needs a record for each
            model.combiner.seat([], columns.steps)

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
        self._catch_up()
        try:
            model.stage(row, advice, outcome)
        except Rejected as refusal:
            self._make_room(in_sight)
            self._ring.take(self._room()[0]).slots.advice[0] = nan
            return [Rejection(refusal.reason, refusal.detail, row)] if advice or not model.curves else []
        self._make_room(in_sight)
        model.combiner.window.slots.outcome = nan if outcome is None else model.kind.read_outcome(outcome)
        self._ring.cells[self._room()[0], : len(model.combiner.window.cells)] = model.combiner.window.cells
        self._pending += outcome is None
        return model.take_remarks()

    def _make_room(self, rows_in_sight: int) -> None:
        """Keep the ring as wide as the model, and long enough for the outcomes held back."""
        shape, rule = self.model.memory.shape, self.model.memory.rule
        held = min(self._longest_wait(), self._predicted - self._learnt + rows_in_sight) + 1
        step = max(_RING_CELLS // Window.row_length(shape, rule), 16)
        self._move_to_ring(1 << (held + min(step, rows_in_sight) - 1).bit_length())

    def rest(self) -> None:
        """Free most of the ring while other streams have their turn."""
        if 4 * (held := self._predicted - self._learnt) < len(self._ring.cells):
            self._move_to_ring(held and 1 << (held - 1).bit_length())

    def _move_to_ring(self, size: int) -> None:
        old, shape, rule = self._ring, self.model.memory.shape, self.model.memory.rule
        if (len(old.cells), old.shape) == (size, shape):
            return
        self._tell_witness()
        self._ring = Window.blank(shape, rule, size, accounts=self._accounts) if size else self._no_ring
        if self._learnt < self._predicted:
            rounds = np.arange(self._learnt, self._predicted)
            carried = Window.blank(shape, rule, len(rounds), accounts=self._accounts)
            carried.copy_from(old.take(rounds % len(old.cells)))
            self._ring.cells[rounds % size] = carried.cells

    def _room(self) -> tuple[int, int]:
        """The next free slot, and how many rounds to play at once from there."""
        size, history = len(self._ring.cells), self.model.history
        slot = self._predicted % size
        if history is None:
            return slot, min(size - slot, size - (self._predicted - self._learnt))
        if self._predicted - self._witnessed == size:
            self._tell_witness()
        room = min(size - slot, size - (self._predicted - self._witnessed))
        return slot, min(room, max(history.due - int(self.model.memory.scores.rounds), 1))

    def _tell_witness(self, due: Due | None = None) -> None:
        """Of these rounds, or else of those learnt in order since it was last told."""
        if self._witness:
            rounds = np.arange(self._witnessed, self._learnt) if due is None else due[:, 0]
            self._witness.read(self._ring, rounds, self._learnt)
            self._witnessed = self._learnt

    def _advance(self, columns: Columns, row: int, end: int, remarks: list[Rejection]) -> Played:
        """Play these rows, which are in the ring."""
        slot, count = self._predicted % len(self._ring.cells), end - row
        if steps := columns.steps:
            positions = _positions(steps, len(self._ring.cells))
            self._ring.column("step")[slot : slot + count] = positions[row % steps :][:count]
        self._run(count, self._schedule.delay, self._schedule.block, self._predicted + count)
        self.model.sample()
        return Played(self.model, row, self._ring.cells[slot : slot + count], remarks)

    def _catch_up(self) -> None:
        """Learn what the next row may see, before that changes the model."""
        if self._reveals:
            self._run(0, 0, 1, self._predicted + 1)

    def _run(self, rounds: int, delay: int, block: int, seen_before: int) -> None:
        """Listed outcomes are learnt if a round before `seen_before` may see them."""
        first, memory, reveals = self._predicted, self.model.memory, self._reveals
        self._predicted = stop = first + rounds
        if reveals is None:
            memory.loop(memory.cells, self._ring.cells, first, stop, self._learnt, delay, block, NONE_DUE)
            self._learnt = max(self._learnt, (stop - delay) // block * block)
        elif len(due := reveals.take(seen_before)) or rounds:
            memory.loop(memory.cells, self._ring.cells, first, stop, 0, NEVER, 1, due)
            self._learnt = reveals.oldest(stop)
            self._tell_witness(due)
