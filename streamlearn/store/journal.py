"""One stream's part of the store."""

import sqlite3
import zlib
from collections.abc import Iterator
from dataclasses import dataclass, field

import msgspec

from streamlearn.learner.journal import Entry, merge
from streamlearn.store.database import translated, verified

Row = tuple[int, int, float, str, int, bytes]  # seq, stream, time, round, crc, entry
_encode = msgspec.json.Encoder().encode
decode_entry = msgspec.json.Decoder(Entry).decode


@dataclass
class Changes:
    """What the next commit will write."""

    rows: list[Row] = field(default_factory=list)
    streams: list[tuple[int, str, bool]] = field(default_factory=list)
    snapshots: dict[int, tuple[int, int, str, int, bytes]] = field(default_factory=dict)
    kept: dict[tuple[int, str], object | None] = field(default_factory=dict)
    deleted: list[int] = field(default_factory=list)
    set_aside: list[tuple[float, str, bytes, str]] = field(default_factory=list)
    outbox: list[tuple[int, str, bytes]] = field(default_factory=list)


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
        self._tail_by_round: dict[str, list[bytes]] = {}
        self._tail_looked_at = 0

    def record(self, key: str | None, entry: Entry) -> None:
        ledger, blob = self._ledger, _encode(entry)
        ledger.seq += 1
        row = ledger.seq, self.id, ledger.now, key or "", zlib.crc32(blob), blob
        ledger.changes.rows.append(row)
        self.track(row, indexed=False)

    def track(self, row: Row, indexed: bool) -> None:
        """Note an entry that is in the table, or will be."""
        ledger, key, highest = self._ledger, row[3], self.highest
        if len(key) > len(highest) or (key > highest and len(key) == len(highest)):
            self.highest = key
        if not indexed:
            if not self.tail:
                ledger.unindexed.append(self)
            self.tail.append(row)
        if self not in ledger.unsaved and row[0] > (self.saved_at or 0):
            ledger.unsaved[self] = row[0]

    def forget_tail(self) -> None:
        self.tail, self._tail_by_round, self._tail_looked_at = [], {}, 0

    def recall(self, key: str) -> Entry | None:
        if len(key) > len(self.highest) or (key > self.highest and len(key) == len(self.highest)):
            return None
        for row in self.tail[self._tail_looked_at :]:
            self._tail_by_round.setdefault(row[3], []).append(row[5])
        self._tail_looked_at = len(self.tail)
        with translated():
            found = self._ledger.db.execute(
                "SELECT crc, entry FROM answered JOIN journal USING (seq) "
                "WHERE answered.stream = ? AND answered.round = ? ORDER BY answered.seq",
                (self.id, key),
            ).fetchall()
        blobs = [verified(*stored) for stored in found] + self._tail_by_round.get(key, [])
        entries = [entry for entry in map(decode_entry, blobs) if entry.round is not None]
        return merge(entries) if len(entries) > 1 else entries[0] if entries else None

    def rows(self, after: int = 0) -> Iterator[Row]:
        if self.saved_at is not None:
            with translated():
                yield from self._ledger.db.execute(
                    "SELECT * FROM journal WHERE seq IN "
                    "(SELECT seq FROM answered WHERE stream = ? AND seq > ?) ORDER BY seq",
                    (self.id, after),
                )
        yield from [row for row in self.tail if row[0] > after]

    def entries(self) -> Iterator[Entry]:
        return (entry_of(row) for row in self.rows())

    def save(self, snapshot: bytes) -> None:
        ledger = self._ledger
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


def entry_of(row: Row) -> Entry:
    return decode_entry(verified(row[4], row[5]))
