"""What a learner has accepted, in order: its memory of duplicates, and what it relearns from."""

from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Any, Protocol

from msgspec import Struct

from streamlearn.messages import Prediction, RoundId, Value


class Entry(Struct, omit_defaults=True, gc=False):
    """One accepted input, as it was sent, with the answer that it got."""

    round: RoundId | None = None
    advice: dict[str, Any] | None = None
    outcome: Value | None = None
    prediction: Prediction | None = None
    weights: bytes | None = None  # float64, one for each name in `advice`, sorted; NaN for a sleeper
    retire: list[str] | None = None
    cancel: bool = False


def merge(entries: Iterable[Entry]) -> Entry:
    """All that is known of one round."""
    whole = Entry()
    for entry in entries:
        for field in Entry.__struct_fields__:
            value = getattr(entry, field)
            if value is not None and (field != "cancel" or value):
                setattr(whole, field, value)
    return whole


class Journal(Protocol):
    complete: bool  # whether it reaches back to the stream's first input
    keeps_weights: bool

    def record(self, key: str | None, entry: Entry) -> None: ...

    def recall(self, key: str) -> Entry | None:
        """The round's entries, merged."""

    def entries(self) -> Iterator[Entry]: ...


class MemoryJournal:
    """The latest entries: at least `capacity` values of advice, and at most twice that."""

    keeps_weights = False

    def __init__(self, capacity: int = 250_000) -> None:
        self.complete = True
        self._capacity = self._room = capacity
        self._newer: list[Entry] = []
        self._older: list[Entry] = []
        self._newer_rounds: dict[str | None, tuple[Entry, ...]] = {}
        self._older_rounds: dict[str | None, tuple[Entry, ...]] = {}

    def record(self, key: str | None, entry: Entry) -> None:
        self._newer.append(entry)
        rounds = self._newer_rounds
        rounds[key] = rounds[key] + (entry,) if key in rounds else (entry,)
        self._room -= len(entry.advice) + 1 if entry.advice else 1
        if self._room < 0:
            self.complete = self.complete and not self._older
            self._older, self._older_rounds = self._newer, rounds
            self._newer, self._newer_rounds, self._room = [], {}, self._capacity

    def recall(self, key: str) -> Entry | None:
        if key in self._newer_rounds or key in self._older_rounds:
            return merge(self._older_rounds.get(key, ()) + self._newer_rounds.get(key, ()))
        return None

    def entries(self) -> Iterator[Entry]:
        return chain(self._older, self._newer)
