"""Plays blocks of rounds on a model, at the speed of the compiled loop.

Rows are copied into a small ring and played from there. A row with anything new or odd in it (a newcomer, a
new label, an unusable value) goes through the same vetting as a live message, so the two cannot disagree.
"""

from collections.abc import Callable, Sequence
from math import nan
from typing import Any

import numpy as np

from streamlearn.errors import Rejected
from streamlearn.learner.block import Block
from streamlearn.learner.book import Book
from streamlearn.learner.cells import holds_class_ids, lookup_for, normalised, row_as_message, with_spellings
from streamlearn.learner.values import is_real_number
from streamlearn.messages import Rejection, Summary
from streamlearn.rules import layout as at
from streamlearn.rules.loader import Lookup, loader_for
from streamlearn.rules.rule import Floats

_RING_CELLS = 32_768  # small enough to stay in the processor's cache
RowNotice = Callable[[int, Rejection], None]
Publish = Callable[[int, Floats], None]  # a row, and the tickets from there on; copy what is kept


class ShowsNumbers(Exception):
    """A stream taken for labels has shown a real number; play it again as numbers."""


class BulkPlayer:
    def __init__(self, book: Book, delay: int = 0, block: int = 1, labels: Sequence[Any] = ()) -> None:
        self.book = book
        self._model = book.model
        self._delay, self._block = delay, block
        self._labels = labels  # of the last axis, for distributions
        self._predicted = self._learnt = self._pending = 0
        self._stride = 16
        self._window = self._model.arrays.window(1)

    def play(self, block: Block, notify: RowNotice, publish: Publish | None = None) -> None:
        """Play the rows in order, handing `publish` their tickets (NaN where nobody was awake)."""
        if self._model.kind == "label" and block.spellings is None and not holds_class_ids(block):
            block = with_spellings(block)
        cells = block.advice if block.advice.ndim == 2 else normalised(block.advice)
        row, shape = 0, None
        while row < len(block):
            if shape != (shape := self._shape()):
                self._make_room(len(block))
                lookup = lookup_for(block, self._model, self._labels)
            if self._model.panel.names:
                row = self._play_usual(cells, block, row, lookup, publish)
            if row < len(block):
                self._play_odd(block, row, notify, publish)
                row += 1

    def finish(self) -> Summary:
        """Reveal the outcomes still held back."""
        self._delay, self._block = 0, 1
        self._advance(0, 0, None)
        expired = max(self._pending - self.book.limits.open_rounds, 0)
        self._model.head[at.UNSCORED] += expired
        self._pending -= expired
        return self._model.summary(self._pending)

    def _shape(self) -> tuple[int, int]:
        return len(self._model.panel.names), len(self._model.panel.vocabulary)

    def _play_usual(self, cells: Any, block: Block, row: int, lookup: Lookup, publish: Publish | None) -> int:
        """Play from `row` up to the first odd one, and return that."""
        load, window = loader_for(cells), self._window
        rows = window.advice.reshape(len(window.advice), -1)
        while row < len(block):
            slot, room = self._room()
            stop = min(row + room, row + self._stride, len(block))
            end, pending = load(cells, block.outcomes, row, stop, lookup, rows[slot:], window.outcomes[slot:])
            self._pending += pending
            self._advance(row, end - row, publish)
            self._stride = (
                min(2 * self._stride, 2**20) if end == stop else 16
            )  # rows after an odd one are copied in vain
            if end < stop:
                return end
            row = end
        return row

    def _play_odd(self, block: Block, row: int, notify: RowNotice, publish: Publish | None) -> None:
        model = self._model
        advice, outcome = row_as_message(block, row, self._labels)
        if model.provisional and any(map(is_real_number, (outcome, *advice.values()))):
            raise ShowsNumbers
        code, awake, shape = nan, True, self._shape()
        try:
            self.book.notify = lambda notice: notify(row, notice)
            self.book.stage(row, advice, outcome)
            code = nan if outcome is None else model.read_outcome(outcome)
            self._pending += outcome is None
        except Rejected as refusal:
            notify(row, Rejection(refusal.reason, refusal.detail, row))
            awake = False
        if shape != self._shape():
            self._make_room(len(block))
        slot, _ = self._room()
        self._window.advice[slot] = model.window.advice[0] if awake else nan
        self._window.outcomes[slot] = code
        self._advance(row, 1, publish)

    def _make_room(self, rows_in_sight: int) -> None:
        """Keep the ring as wide as the model, and long enough for the outcomes held back."""
        arrays, old = self._model.arrays, self._window
        shape = arrays.window(0)
        held = min(self._delay + self._block, self._predicted - self._learnt + rows_in_sight)
        step = max(_RING_CELLS // max(shape.advice.shape[2] * arrays.width + shape.tickets.shape[1], 1), 16)
        size = 1 << (held + min(step, rows_in_sight)).bit_length()
        if (
            old.advice.shape == (size, *shape.advice.shape[1:])
            and old.tickets.shape[1] == shape.tickets.shape[1]
        ):
            return
        self._window = arrays.window(size)
        rounds = np.arange(self._learnt, self._predicted)
        carried = arrays.window(len(rounds))
        carried.copy_from(old.take(rounds % len(old.outcomes)))
        self._window.put(rounds % size, carried)

    def _room(self) -> tuple[int, int]:
        """The next free slot, and how many rounds to play at once from there."""
        size, history = len(self._window.outcomes), self.book.history
        slot = self._predicted % size
        room = min(size - slot, size - (self._predicted - self._learnt))
        return slot, min(room, max(history.due - int(self._model.head[at.ROUNDS]), 1)) if history else room

    def _advance(self, row: int, rounds: int, publish: Publish | None) -> None:
        first, model = self._predicted, self._model
        self._predicted += rounds
        slot = first % len(self._window.outcomes)
        self._learnt = model.arrays.play(
            self._window, first, self._predicted, self._learnt, self._delay, self._block
        )
        if publish is not None and rounds:
            publish(row, self._window.tickets[slot : slot + rounds])
        if self.book.history and model.head[at.ROUNDS] >= self.book.history.due:
            self.book.history.sample(model)
