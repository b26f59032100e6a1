"""A learner's state as plain data. Stores hold this, so a change to it or to the arrays needs a migration."""

from collections import OrderedDict

import numpy as np
from msgspec import Struct

from streamlearn.learner.book import Book
from streamlearn.learner.history import History
from streamlearn.learner.inference import Clues
from streamlearn.learner.model import OpenRound
from streamlearn.messages import Kind, Value
from streamlearn.rules import layout as at
from streamlearn.settings import Learning


class BookState(Struct, gc=False):
    kind: Kind
    provisional: bool
    experts: list[str]
    labels: list[Value]
    totals: bytes  # `head` up to the last of the ring that is in use
    cells: bytes
    columns: bytes
    open: list[tuple[str, OpenRound]]
    waiting: list[tuple[str, Value]]
    history: History | None


class LearnerState(Struct, gc=False):
    stream: str
    settings: Learning
    told_kind: Kind | None
    clues: Clues
    book: BookState | None


def save_book(book: Book) -> BookState:
    model, head = book.model, book.model.arrays.head
    used = at.RING + min(int(model.head[at.ROUNDS]), at.RING_ROUNDS) * at.RING_WIDTH
    return BookState(
        model.kind,
        model.provisional,
        model.panel.names,
        model.panel.vocabulary.spellings,
        head[:used].tobytes(),
        head[at.CELLS :].tobytes(),
        model.arrays.experts.tobytes(),
        list(book.open.items()),
        list(book.waiting.items()),
        book.history,
    )


def restore_book(book: Book, state: BookState) -> None:
    """Fill a fresh book of the same recipe."""
    model, totals = book.model, np.frombuffer(state.totals)
    model.arrays.head[: len(totals)] = totals
    model.arrays.head[at.CELLS :] = np.frombuffer(state.cells)
    if state.experts:
        model.arrays.seat(np.frombuffer(state.columns).reshape(-1, len(state.experts)))
    model.panel.seat(state.experts)
    model.panel.vocabulary.restore(state.labels)
    model.refit()
    book.open, book.waiting, book.history = OrderedDict(state.open), OrderedDict(state.waiting), state.history
