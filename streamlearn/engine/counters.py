"""Counts that never fall: the engine's own, and each stream's across relearning."""

from typing import NamedTuple

from msgspec import Struct

from streamlearn.learner.book import Book
from streamlearn.rules import layout as at

REASONS = (
    "bad_json",
    "bad_message",
    "bad_stream",
    "no_advice",
    "unusable_value",
    "unusable_outcome",
    "conflict",
    "late",
    "ambiguous_kind",
    "wrong_kind",
    "cannot_relearn",
    "unknown_expert",
    "unscored",
    "expired",
    "retained",
    "not_served",
    "too_large",
    "too_deep",
    "too_many_experts",
    "too_many_labels",
    "too_many_streams",
    "name_too_long",
    "internal_error",
)


class Counters(Struct):
    rejected: dict[str, int] = {}  # by reason, notices about accepted messages included
    duplicates: int = 0
    sessions_lost: int = 0


class Totals(NamedTuple):
    predictions: float
    rounds: float
    unscored: float
    unknown_outcomes: float
    loss: float
    expected_loss: float
    baseline_loss: float


class Carried(Struct):
    """What had been published when a stream last relearnt, and where its new book stood then."""

    totals: tuple[list[float], list[float]] | None = None
    experts: dict[str, tuple[list[float], list[float]]] = {}

    def stream_totals(self, book: Book | None) -> Totals:
        return Totals(*_continue(self.totals, _totals(book)))

    def expert_totals(self, name: str, rounds: float, loss: float) -> list[float]:
        """An expert's rounds and loss, given those in the book."""
        return _continue(self.experts.get(name), [rounds, loss])

    def switch(self, old: Book | None, new: Book) -> None:
        if old is None and not new.model.head[at.PREDICTIONS]:
            return
        before = {name: self.expert_totals(name, *now) for name, now in _experts(old).items()}
        self.totals = list(self.stream_totals(old)), _totals(new)
        self.experts = {name: (before.get(name, [0.0, 0.0]), now) for name, now in _experts(new).items()}


def _continue(carried: tuple[list[float], list[float]] | None, now: list[float]) -> list[float]:
    if carried is None:
        return now
    return [published + (value - then) for published, then, value in zip(*carried, now, strict=True)]


def _totals(book: Book | None) -> list[float]:
    if book is None:
        return [0.0] * len(Totals._fields)
    return list(book.model.head[at.PREDICTIONS : at.BASELINE_LOSS + 1])


def _experts(book: Book | None) -> dict[str, list[float]]:
    if book is None:
        return {}
    columns = book.model.arrays.experts[at.EXPERT_ROUNDS : at.EXPERT_LOSS + 1].T.tolist()
    return dict(zip(book.model.panel.names, columns, strict=True))
