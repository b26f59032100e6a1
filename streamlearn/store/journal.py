"""One stream's part of the store."""

import sqlite3
import zlib
from collections.abc import Iterator
from dataclasses import dataclass, field

from streamlearn.learner.journal import Entry, merge
from streamlearn.store.database import damaged, explained, translated
from streamlearn.store.pages import Row, entries_of, indexable, make_row, rounds_of

_PAGE_VALUES = 400  # of advice, so that looking up one round decodes little


@dataclass
class Changes:
    """What the next commit will write."""

    rows: list[Row] = field(default_factory=list)
    streams: list[tuple[int, str, bool]] = field(default_factory=list)
    snapshots: dict[int, tuple[int, int, str, int, bytes]] = field(default_factory=dict)
    kept: dict[tuple[int, str], object | None] = field(default_factory=dict)
    deleted: list[int] = field(default_factory=list)
    set_aside: list[tuple[float, str, bytes, str]] = field(default_factory=list)


class Ledger:
    """What the streams' journals share."""

    def __init__(self, db: sqlite3.Connection) -> None:
        self.db = db
        self.now = 0.0
        self.seq = 0
        self.changes = Changes()
        self.journals: dict[int, StreamJournal] = {}
        self.unindexed: list[StreamJournal] = []  # those with a tail
        self.unsaved: dict[StreamJournal, int] = {}  # each one's first entry since its snapshot, oldest first
        self.writing: dict[StreamJournal, None] = {}  # those with an open page
        self._last_read: tuple[int, list[Entry]] = 0, []

    def seal(self) -> None:
        for journal in list(self.writing):
            journal.seal()

    def page(self, seq: int, row: Row | None) -> list[Entry]:
        """A page's entries. A file sent again asks for the same page many times running."""
        if self._last_read[0] != seq:
            row = row or self.db.execute("SELECT * FROM journal WHERE seq = ?", (seq,)).fetchone()
            if row is None:
                raise damaged("an indexed round is missing from the journal")
            self._last_read = seq, entries_of(row)
        return self._last_read[1]


class StreamJournal:
    """Entries go to the table at each commit, but into its index only now and then, in bulk.

    Until then they are also in `tail`. Most ids are higher than any before, and need no look-up at all.
    """

    keeps_weights = True

    def __init__(self, ledger: Ledger, id: int, name: str) -> None:
        self.id = id
        self.name = name
        self.complete = True
        self.saved_at: int | None = None  # the journal's position at the last snapshot
        self.highest = ""  # the longest round id, and of those the last
        self.tail: list[Row] = []
        self._ledger = ledger
        self._tail_by_round: dict[str, list[Row]] = {}
        self._tail_looked_at = 0
        self._rounds: list[str] = []  # of the open page
        self._entries: list[Entry] = []
        self._first = self._room = 0
        self._time = 0.0

    def record(self, key: str | None, entry: Entry) -> None:
        ledger, key, highest = self._ledger, key or "", self.highest
        ledger.seq += 1
        if self._room <= 0 or self._time != ledger.now:
            self.seal()
            self._first, self._time, self._room = ledger.seq, ledger.now, _PAGE_VALUES
            ledger.writing[self] = None
            ledger.unsaved.setdefault(self, ledger.seq)
        self._rounds.append(indexable(key) if "\0" in key else key)
        self._entries.append(entry)
        self._room -= len(entry.advice) + 2 if entry.advice else 2
        if len(key) > len(highest) or (key > highest and len(key) == len(highest)):
            self.highest = key

    def seal(self) -> None:
        """Close the open page."""
        if self._entries:
            row = make_row(self._first, self.id, self._time, self._rounds, self._entries)
            self._ledger.changes.rows.append(row)
            self._add_to_tail(row)
            self._rounds, self._entries, self._room = [], [], 0
            del self._ledger.writing[self]

    def recover(self, row: Row, indexed: bool) -> None:
        """Take note of a page that is in the table."""
        if not indexed:
            self._add_to_tail(row)
        if row[0] > (self.saved_at or 0):
            self._ledger.unsaved.setdefault(self, row[0])
            keys = (str(entry.round) for entry in entries_of(row) if entry.round is not None)
            self.highest = max([self.highest, *keys], key=lambda key: (len(key), key))

    def _add_to_tail(self, row: Row) -> None:
        if not self.tail:
            self._ledger.unindexed.append(self)
        self.tail.append(row)

    def forget_tail(self) -> None:
        self.tail, self._tail_by_round, self._tail_looked_at = [], {}, 0

    def recall(self, key: str) -> Entry | None:
        if len(key) > len(self.highest) or (key > self.highest and len(key) == len(self.highest)):
            return None
        for row in self.tail[self._tail_looked_at :]:
            for round in set(rounds_of(row)):
                self._tail_by_round.setdefault(round, []).append(row)
        self._tail_looked_at, ledger, round = len(self.tail), self._ledger, indexable(key)
        try:
            query = "SELECT seq, NULL FROM answered WHERE stream = ? AND round = ? ORDER BY seq"
            pages = ledger.db.execute(query, (self.id, round)).fetchall()
            pages += ((row[0], row) for row in self._tail_by_round.get(round, ()))
            near = [entry for page in pages for entry in ledger.page(*page)]
        except sqlite3.Error as error:
            raise explained(error) from None
        near += self._entries if round in self._rounds else ()
        found = [entry for entry in near if entry.round is not None and str(entry.round) == key]
        return merge(found) if len(found) > 1 else found[0] if found else None

    def rows(self, after: int = 0) -> Iterator[Row]:
        self.seal()
        if self.saved_at is not None:
            with translated():
                yield from self._ledger.db.execute(
                    "SELECT * FROM journal WHERE seq IN "
                    "(SELECT seq FROM answered WHERE stream = ? AND seq > ?) ORDER BY seq",
                    (self.id, after),
                )
        yield from [row for row in self.tail if row[0] > after]

    def entries(self) -> Iterator[Entry]:
        return (entry for row in self.rows() for entry in entries_of(row))

    def save(self, snapshot: bytes) -> None:
        ledger = self._ledger
        self.seal()
        if self.saved_at is None:
            ledger.journals[self.id] = self
            ledger.changes.streams.append((self.id, self.name, self.complete))
        self.saved_at = ledger.seq
        ledger.changes.snapshots[self.id] = self.id, ledger.seq, self.highest, zlib.crc32(snapshot), snapshot
        ledger.unsaved.pop(self, None)

    def keep(self, slot: str, value: object | None) -> None:
        self._ledger.changes.kept[self.id, slot] = value

    def delete(self) -> None:
        self._ledger.changes.deleted.append(self.id)
        self._ledger.journals.pop(self.id)
        self._ledger.unsaved.pop(self, None)
