"""What a learner has accepted, in order: its memory of duplicates, and what it relearns from."""

from collections import deque
from collections.abc import Iterable, Iterator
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
    """The latest entries, up to about `capacity` values of advice."""

    keeps_weights = False

    def __init__(self, capacity: int = 500_000) -> None:
        self.complete = True
        self._room = capacity
        self._order: deque[Entry] = deque()
        self._rounds: dict[str | None, Entry] = {}
        self.recall = self._rounds.get

    def record(self, key: str | None, entry: Entry) -> None:
        self._order.append(entry)
        known = self._rounds.get(key)
        if known is None:
            self._rounds[key] = entry
        elif entry.advice is None and entry.outcome is not None:  # the usual second half, merged quickly
            self._rounds[key] = Entry(known.round, known.advice, entry.outcome, known.prediction)
        else:
            self._rounds[key] = merge((known, entry))
        self._room -= 1 + len(entry.advice or ())
        while self._room < 0:
            oldest = self._order.popleft()
            self._room += 1 + len(oldest.advice or ())
            self._rounds.pop(str(oldest.round), None)
            self.complete = False

    def entries(self) -> Iterator[Entry]:
        return iter(self._order)
