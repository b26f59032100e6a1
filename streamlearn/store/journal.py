"""One stream's part of the store."""

import sqlite3
import zlib
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import msgspec

from streamlearn.engine.archive import Stored
from streamlearn.learner.events import Entry
from streamlearn.learner.journal import merge
from streamlearn.store.database import damaged, explained, translated, verified
from streamlearn.store.pages import Page, indexable

_PAGE_VALUES = 400  # of advice, so that looking up one round decodes little
RESCUED = "SELECT seq, stream, time, rounds, crc, entries FROM rescued WHERE stream = ?"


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
    kept: dict[tuple[int, str], object | None] = field(default_factory=dict)
    deleted: list[int] = field(default_factory=list)
    set_aside: list[tuple[float, str, bytes, str]] = field(default_factory=list)


class Ledger:
    """What the streams' journals share."""

    def __init__(self, db: sqlite3.Connection) -> None:
        self.db = db
        self.now = 0.0
        self.seq = self.written = 0
        self.changes = Changes()
        self.journals: dict[int, StreamJournal] = {}
        self.unindexed: list[StreamJournal] = []  # those with a tail
        self.unsaved: dict[
            StreamJournal, Position
        ] = {}  # each one's first entry since its snapshot, in order
        self.writing: dict[StreamJournal, None] = {}  # those with an open page
        self._last_read: tuple[int, float, list[Entry]] = 0, 0.0, []

    def seal(self) -> None:
        for journal in list(self.writing):
            journal.seal()

    def entries_at(self, seq: int, page: Page | None) -> tuple[float, list[Entry]]:
        """With their time. A file sent again asks for the same page many times running."""
        if self._last_read[0] != seq:
            row = page or self.db.execute("SELECT * FROM journal WHERE seq = ?", (seq,)).fetchone()
            if row is None:
                raise damaged("an indexed round is missing from the journal")
            page = Page(*row)
            self._last_read = seq, page.time, page.entries()
        return self._last_read[1:]


class StreamJournal:
    """Entries go to the table at each commit, but into its index only now and then, in bulk.

    Until then they are also in `tail`. Most ids are higher than any before, and need no look-up at all.
    """

    explains = True

    def __init__(self, ledger: Ledger, id: int, name: str) -> None:
        self.id = id
        self.name = name
        self.complete = True
        self.saved_at: int | None = None  # the journal's position at the last snapshot
        self.waiting: dict[str, bytes] = {}  # the rounds of that snapshot
        self.patience = 0  # entries that must pass before another try at a snapshot
        self.highest = (0, "")  # the longest round id, and of those the last
        self.tail: list[Page] = []
        self._ledger = ledger
        self._tail_by_round: dict[str, list[Page]] = {}
        self._tail_looked_at = 0
        self._rounds: list[str] = []  # of the open page
        self._entries: list[Entry] = []
        self._first = self._room = 0
        self._time = 0.0

    def record(self, key: str | None, entry: Entry) -> None:
        ledger, key = self._ledger, key or ""
        ledger.seq += 1
        if self._room <= 0 or self._time != ledger.now:
            self.seal()
            self._first, self._time, self._room = ledger.seq, ledger.now, _PAGE_VALUES
            ledger.writing[self] = None
            if self not in ledger.unsaved:
                ledger.unsaved[self] = Position(ledger.seq, ledger.written)
        self._rounds.append(indexable(key) if "\0" in key else key)
        self._entries.append(entry)
        self._room -= len(entry.advice) + 2 if entry.advice else 2
        if (height := (len(key), key)) > self.highest:
            self.highest = height

    def seal(self) -> None:
        """Close the open page."""
        if self._entries:
            page = Page.of(self._first, self.id, self._time, self._rounds, self._entries)
            self._ledger.changes.pages.append(page)
            self.add_to_tail(page)
            self._rounds, self._entries, self._room = [], [], 0
            del self._ledger.writing[self]

    def add_to_tail(self, page: Page) -> None:
        if not self.tail:
            self._ledger.unindexed.append(self)
        self.tail.append(page)
        self._ledger.written += len(page.lines)

    def forget_tail(self) -> None:
        self.tail, self._tail_by_round, self._tail_looked_at = [], {}, 0

    def recall(self, key: str) -> Entry | None:
        if (len(key), key) > self.highest:
            return None
        found = [entry for _, entry in self.timeline(key)]
        return merge(found) if len(found) > 1 else found[0] if found else None

    def timeline(self, key: str) -> list[tuple[float, Entry]]:
        """A round's entries, each with its time."""
        for page in self.tail[self._tail_looked_at :]:
            for round in set(page.round_ids()):
                self._tail_by_round.setdefault(round, []).append(page)
        self._tail_looked_at, ledger, round = len(self.tail), self._ledger, indexable(key)
        try:
            rescued = () if self.complete else ledger.db.execute(f"{RESCUED} AND round = ?", (self.id, key))
            near = [(page.time, page.entries()) for page in map(Page._make, sorted(rescued))]
            query = "SELECT seq, NULL FROM answered WHERE stream = ? AND round = ? ORDER BY seq"
            pages = ledger.db.execute(query, (self.id, round)).fetchall()
            pages += ((page.seq, page) for page in self._tail_by_round.get(round, ()))
            near += [ledger.entries_at(*page) for page in pages]
        except sqlite3.Error as error:
            raise explained(error) from None
        near += [(self._time, self._entries)] if round in self._rounds else []
        return [
            (time, one)
            for time, some in near
            for one in some
            if one.round is not None and str(one.round) == key
        ]

    def pages(self, after: int = 0) -> Iterator[Page]:
        self.seal()
        indexed = "SELECT journal.* FROM pages JOIN journal USING (seq) WHERE pages.stream = ?"
        with translated():
            for query in () if self.saved_at is None else (RESCUED, indexed):
                yield from map(
                    Page._make, self._ledger.db.execute(f"{query} AND seq > ? ORDER BY seq", (self.id, after))
                )
        yield from [page for page in self.tail if page.seq > after]

    def entries(self) -> Iterator[Entry]:
        return (entry for page in self.pages() for entry in page.entries())

    def save(self, snapshot: bytes, rounds: dict[str, bytes], afresh: bool) -> None:
        ledger, before = self._ledger, self.waiting
        changes = ledger.changes
        self.seal()
        if self.saved_at is None:
            ledger.journals[self.id] = self
            changes.streams.append((self.id, self.name, self.complete))
        changes.snapshots[self.id] = SnapshotRow(
            self.id, ledger.seq, self.highest[1], zlib.crc32(snapshot), snapshot
        )
        changes.waiting |= {(self.id, key): None for key in before if key not in rounds}
        for key, state in rounds.items():
            if afresh or before.get(key) != state:
                changes.waiting.pop((self.id, key), None)  # rows are written in this order
                changes.waiting[self.id, key] = state
        self.saved_at, self.waiting, self.patience = ledger.seq, rounds, 0
        ledger.unsaved.pop(self, None)

    def load(self) -> Stored:
        db, changes = self._ledger.db, self._ledger.changes
        with translated():
            row = changes.snapshots.get(self.id)
            row = row or SnapshotRow(
                *db.execute("SELECT * FROM snapshots WHERE stream = ?", (self.id,)).fetchone()
            )
            kept = dict(
                db.execute("SELECT slot, value FROM kept WHERE stream = ? ORDER BY rowid", (self.id,))
            )
        kept |= {slot: msgspec.json.encode(one) for (id, slot), one in changes.kept.items() if id == self.id}
        values = {
            slot: value for slot, text in kept.items() if (value := msgspec.json.decode(text)) is not None
        }
        since = list(self.pages(after=row.seq)) if self in self._ledger.unsaved else []
        entries = (entry for page in since for entry in page.entries())
        return Stored(
            verified(row.crc, row.state), self.waiting, entries, since[-1].time if since else 0.0, values
        )

    def keep(self, slot: str, value: object | None) -> None:
        self._ledger.changes.kept[self.id, slot] = value

    def delete(self) -> None:
        self._ledger.changes.deleted.append(self.id)
        self._ledger.journals.pop(self.id)
        self._ledger.unsaved.pop(self, None)
