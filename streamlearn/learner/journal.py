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
        self._rounds: dict[str | None, tuple[Entry, ...]] = {}

    def record(self, key: str | None, entry: Entry) -> None:
        self._order.append(entry)
        self._rounds[key] = self._rounds.get(key, ()) + (entry,)  # noqa: RUF005 (unpacking is slower)
        self._room -= len(entry.advice) + 1 if entry.advice else 1
        while self._room < 0:
            oldest = self._order.popleft()
            self._room += len(oldest.advice) + 1 if oldest.advice else 1
            self._rounds.pop(None if oldest.round is None else str(oldest.round), None)
            self.complete = False

    def recall(self, key: str) -> Entry | None:
        return merge(self._rounds[key]) if key in self._rounds else None

    def entries(self) -> Iterator[Entry]:
        return iter(self._order)
