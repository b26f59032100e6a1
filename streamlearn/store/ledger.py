"""What the streams' journals share: the database, the count of entries, and the changes to commit."""

import sqlite3
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple

from streamlearn.learner.events import Entry, key_of
from streamlearn.store.database import damaged
from streamlearn.store.pages import Page

if TYPE_CHECKING:
    from streamlearn.store.journal import StreamJournal

_PAGES_REMEMBERED = 8


def digest(state: bytes) -> int:
    """Of a waiting round. The lowest byte is the state's first, which tells what it waits for."""
    return hash(state) & ~0xFF | state[0]


class SnapshotRow(NamedTuple):
    stream: int
    seq: int  # the journal's position then
    highest_round: str
    crc: int
    state: bytes


class Position(NamedTuple):
    seq: int
    written: int  # bytes, since the store was opened


@dataclass
class Changes:
    """What the next commit will write. None removes."""

    pages: list[Page] = field(default_factory=list)
    streams: list[tuple[int, str, bool]] = field(default_factory=list)
    snapshots: dict[int, SnapshotRow] = field(default_factory=dict)
    waiting: dict[tuple[int, str], bytes | None] = field(default_factory=dict)
    amended: dict[tuple[int, str], bytes] = field(default_factory=dict)  # waiting rounds that stay in place
    checkpoints: dict[tuple[int, int], bytes] = field(default_factory=dict)
    kept: dict[tuple[int, str], object | None] = field(default_factory=dict)
    deleted: list[int] = field(default_factory=list)
    set_aside: list[tuple[float, str, bytes, str]] = field(default_factory=list)


class Ledger:
    """What the streams' journals share."""

    def __init__(self, db: sqlite3.Connection) -> None:
        self.db = db
        self.now, self.capacity = 0.0, 2**62
        self.seq = self.written = 0
        self.keeps_times = True  # else entries of different times share a page, and its time
        self.changes = Changes()
        self.journals: dict[int, StreamJournal] = {}
        self.unindexed: list[StreamJournal] = []  # those with a tail
        self.unsaved: dict[StreamJournal, Position] = {}  # the first entry since each snapshot, in order
        self.writing: dict[StreamJournal, None] = {}  # those with an open page
        self._last_read: dict[int, tuple[float, dict[str | None, list[Entry]]]] = {}

    def seal(self) -> None:
        for journal in list(self.writing):
            journal.seal()

    def entries_at(self, seq: int, page: Page | None, key: str) -> tuple[float, list[Entry]]:
        """One round's, with their time. A file sent again asks for the same few pages many times running."""
        if (read := self._last_read.pop(seq, None)) is None:
            row = page or self.db.execute("SELECT * FROM journal WHERE seq = ?", (seq,)).fetchone()
            if row is None:
                raise damaged("an indexed round is missing from the journal")
            read = (page := Page(*row)).time, {}
            for entry in page.entries():
                read[1].setdefault(key_of(entry), []).append(entry)
            if len(self._last_read) >= _PAGES_REMEMBERED:
                del self._last_read[next(iter(self._last_read))]
        self._last_read[seq] = read
        return read[0], read[1].get(key, [])
