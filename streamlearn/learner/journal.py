"""What a stream has accepted, in order: its memory of duplicates, and what it relearns from."""

from collections.abc import Callable, Iterable, Iterator
from itertools import chain
from typing import Protocol

from streamlearn.learner.events import Entry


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
    """It may forget its oldest entries, but not those of a round that still waits."""

    complete: bool  # whether it reaches back to the stream's first input
    explains: bool  # whether its entries say how each prediction came about

    def record(self, key: str | None, entry: Entry) -> None: ...

    def recall(self, key: str) -> Entry | None:
        """The round's entries, merged."""

    def entries(self) -> Iterator[Entry]: ...


class MemoryJournal:
    """At least the latest `capacity` values of advice, and at most twice that beside the rounds that wait."""

    explains = False

    def __init__(self, waits: Callable[[str], bool], capacity: int = 250_000) -> None:
        self.complete = True
        self._waits, self._capacity = waits, capacity
        self._room = capacity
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
            self._forget_older()

    def _forget_older(self) -> None:
        rounds, kept = self._newer_rounds, list[Entry]()
        for key in [key for key in self._older_rounds if key is not None and self._waits(key)]:
            kept += self._older_rounds[key]
            rounds[key] = self._older_rounds[key] + rounds.get(key, ())
        self.complete = self.complete and len(kept) == len(self._older)
        self._older, self._older_rounds = kept + self._newer, rounds
        self._newer, self._newer_rounds, self._room = [], {}, self._capacity

    def recall(self, key: str) -> Entry | None:
        if key in self._newer_rounds or key in self._older_rounds:
            return merge(self._older_rounds.get(key, ()) + self._newer_rounds.get(key, ()))
        return None

    def entries(self) -> Iterator[Entry]:
        return chain(self._older, self._newer)

    def save(self) -> tuple[list[Entry], list[Entry], bool]:
        return self._older, self._newer, self.complete

    def restore(self, older: list[Entry], newer: list[Entry], complete: bool) -> None:
        for key, entry in zip(keys_of(older), older, strict=True):
            self._older_rounds[key] = (*self._older_rounds.get(key, ()), entry)
        self._older, self.complete = older, complete
        for key, entry in zip(keys_of(newer), newer, strict=True):
            self.record(key, entry)


def keys_of(entries: Iterable[Entry]) -> Iterator[str | None]:
    return (None if entry.round is None else str(entry.round) for entry in entries)
