"""The journal of a `Learner`: in memory, in two generations of which the older is dropped whole."""

from collections.abc import Callable, Iterator
from itertools import chain, count

from msgspec import Struct

from streamlearn.learner.events import Entry, key_of
from streamlearn.learner.journal.journal import Placed, merge

_STRETCHES = 8  # of a generation; a checkpoint may follow each
_CHECKPOINT_ENTRIES = 10_000  # at least, between two within a generation
_BYTES_PER_ENTRY = 16  # of a checkpoint, at most, for each entry before the next


class SavedJournal(Struct):
    older: list[Entry]
    newer: list[Entry]
    complete: bool
    forgotten: int
    checkpoints: list[tuple[int, bytes]]
    room: int
    stretches: int


class MemoryJournal:
    """At least the latest `capacity` values of advice, and at most twice that beside the rounds that wait."""

    explains = False

    def __init__(
        self, waits: Callable[[str], bool], state: Callable[[], bytes], capacity: int = 250_000
    ) -> None:
        """`state` gives the stream's checkpoint as of the last entry."""
        self.complete, self.pinned = True, False
        self._waits, self._state, self._stretch = waits, state, capacity // _STRETCHES
        self._room, self._stretches = self._stretch, 0
        self._newer: list[Entry] = []
        self._older: list[Entry] = []
        self._newer_rounds: dict[str | None, tuple[Entry, ...]] = {}
        self._older_rounds: dict[str | None, tuple[Entry, ...]] = {}
        self._forgotten = 0  # entries
        self._checkpoints: dict[int, bytes] = {}
        self._positions: dict[int, int] = {}  # by the entries' identities; filled when one is asked for

    def record(self, key: str | None, entry: Entry) -> None:
        self._newer.append(entry)
        rounds = self._newer_rounds
        rounds[key] = rounds[key] + (entry,) if key in rounds else (entry,)
        self._room -= len(entry.advice) * entry.steps + 1 if entry.advice else 1
        if self._room < 0:
            self._end_stretch()

    def _end_stretch(self) -> None:
        self._room, self._stretches = self._stretch, self._stretches + 1
        last, state = next(reversed(self._checkpoints.items()), (0, b""))
        is_full = self._stretches >= _STRETCHES and not self.pinned
        if is_full or self._position() - last >= max(_CHECKPOINT_ENTRIES, len(state) // _BYTES_PER_ENTRY):
            self.add_checkpoint()
        if is_full:
            self._forget_older()

    def _position(self) -> int:
        return self._forgotten + len(self._older) + len(self._newer)

    def add_checkpoint(self) -> None:
        self._checkpoints[self._position()] = self._state()

    def _forget_older(self) -> None:
        rounds, kept = self._newer_rounds, list[Entry]()
        for key in [key for key in self._older_rounds if key is not None and self._waits(key)]:
            kept += self._older_rounds[key]
            rounds[key] = self._older_rounds[key] + rounds.get(key, ())
        self.complete = self.complete and len(kept) == len(self._older)
        whole_after = self._forgotten + len(self._older)
        self._checkpoints = {at: state for at, state in self._checkpoints.items() if at >= whole_after}
        self._forgotten = whole_after - len(kept)
        self._older, self._older_rounds = kept + self._newer, rounds
        self._newer, self._newer_rounds, self._stretches, self._positions = [], {}, 0, {}

    def _of(self, key: str) -> tuple[Entry, ...]:
        return self._older_rounds.get(key, ()) + self._newer_rounds.get(key, ())

    def recall(self, key: str) -> Entry | None:
        return merge(self._of(key)) if key in self._newer_rounds or key in self._older_rounds else None

    def entries_of(self, key: str) -> list[Placed]:
        found, positions = self._of(key), self._positions
        if found and id(found[-1]) not in positions:
            positions.update((id(one), at) for at, one in self.entries(self._forgotten + len(positions)))
        return [(positions[id(entry)], entry) for entry in found]

    def entries(self, after: int = 0) -> Iterator[Placed]:
        skipped, older = max(after - self._forgotten, 0), self._older
        rest = chain(older[skipped:], self._newer[max(skipped - len(older), 0) :])
        return zip(count(self._forgotten + skipped + 1), rest, strict=False)

    def checkpoints(self) -> dict[int, bool]:
        return {position: bool(state) for position, state in self._checkpoints.items()}

    def checkpoint(self, position: int) -> bytes:
        return self._checkpoints[position]

    def keep_checkpoint(self, position: int, state: bytes) -> None:
        self._checkpoints[position] = state

    def save(self) -> SavedJournal:
        checkpoints = list(self._checkpoints.items())
        return SavedJournal(
            self._older, self._newer, self.complete, self._forgotten, checkpoints, self._room, self._stretches
        )

    def restore(self, saved: SavedJournal) -> None:
        self._older, self._newer, self.complete = saved.older, saved.newer, saved.complete
        self._forgotten, self._checkpoints = saved.forgotten, dict(saved.checkpoints)
        self._room, self._stretches = saved.room, saved.stretches
        for rounds, entries in ((self._older_rounds, saved.older), (self._newer_rounds, saved.newer)):
            for entry in entries:
                key = key_of(entry)
                rounds[key] = (*rounds.get(key, ()), entry)
