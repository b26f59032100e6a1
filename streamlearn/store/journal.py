"""One stream's part of the store."""

import sqlite3
import zlib
from collections.abc import Container, Iterator
from math import ceil
from operator import attrgetter
from typing import Any

import msgspec

from streamlearn.engine.archive import Stored
from streamlearn.learner.events import Entry, key_of
from streamlearn.learner.journal.journal import Placed, merge
from streamlearn.store.database import explained, translated, verified
from streamlearn.store.ledger import Ledger, Position, SnapshotRow, digest
from streamlearn.store.pages import Page, indexable

_PAGE_VALUES = 400  # of advice, so that looking up one round decodes little
_PAGES_AT_ONCE = 32  # so that no query stays open while a rebuild pauses
_CHECKPOINT_EVERY = 2**19  # bytes of a stream's journal, at least, unless the journal is small
_JOURNAL_PER_CHECKPOINT = 10  # times its size, at least
RESCUED = "SELECT seq, stream, time, rounds, crc, entries FROM rescued WHERE stream = ?"
_NEXT_PAGES = (
    "SELECT journal.* FROM pages JOIN journal USING (seq) WHERE pages.stream = ? AND pages.seq > ? "
    f"ORDER BY pages.seq LIMIT {_PAGES_AT_ONCE}"
)


class StreamJournal:
    """Entries go to the table at each commit, but into its index only now and then, in bulk.

    Until then they are also in `tail`. Most ids are higher than any before, and need no look-up at all.
    """

    explains = True

    def __init__(self, ledger: Ledger, id: int, name: str, is_new: bool = False) -> None:
        self.id = id
        self.name = name
        self.complete, self.pinned = True, False
        self.saved_at: int | None = None  # the journal's position at the last snapshot
        self.waiting: dict[str, int] = {}  # the rounds of that snapshot, each with its `digest`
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
        self._checkpoints: dict[int, bool] | None = {} if is_new else None  # None until they are read
        self._since_checkpoint: int | None = 0 if is_new else None  # bytes

    def record(self, key: str | None, entry: Entry) -> None:
        ledger, key = self._ledger, key or ""
        ledger.seq += 1
        if self._room <= 0 or (self._time != ledger.now and ledger.keeps_times):
            self._open_page(ledger.seq)
        self._rounds.append(indexable(key) if "\0" in key else key)
        self._entries.append(entry)
        self._room -= len(entry.advice) * entry.steps + 2 if entry.advice else 2
        if (height := (len(key), key)) > self.highest:
            self.highest = height

    def record_all(self, keys: list[str], entries: list[Entry]) -> None:
        ledger, rounds = self._ledger, list(map(indexable, keys)) if "\0" in "".join(keys) else keys
        values = sum(map(len, filter(None, map(attrgetter("advice"), entries)))) + 2 * len(entries)
        step = ceil(_PAGE_VALUES * len(entries) / values)
        for start in range(0, len(entries), step):
            self._open_page(ledger.seq + 1)
            self._rounds, self._entries = rounds[start : start + step], entries[start : start + step]
            ledger.seq += len(self._entries)
        self.seal()
        self.highest = max(self.highest, *zip(map(len, keys), keys, strict=True))

    def _open_page(self, seq: int) -> None:
        self.seal()
        ledger = self._ledger
        self._first, self._time, self._room = seq, ledger.now, _PAGE_VALUES
        ledger.writing[self] = None
        if self not in ledger.unsaved:
            ledger.unsaved[self] = Position(seq, ledger.written)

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
        if self._since_checkpoint is not None:
            self._since_checkpoint += len(page.lines)

    def forget_tail(self) -> None:
        self.tail, self._tail_by_round, self._tail_looked_at = [], {}, 0

    def recall(self, key: str) -> Entry | None:
        if (len(key), key) > self.highest:
            return None
        found = [entry for _, _, entry in self.timeline(key)]
        return merge(found) if len(found) > 1 else found[0] if found else None

    def entries_of(self, key: str) -> list[Placed]:
        return [] if (len(key), key) > self.highest else [(seq, one) for seq, _, one in self.timeline(key)]

    def might_know(self, keys: list[str]) -> Container[str]:
        """Those of them that are worth recalling."""
        if not (old := [key for key in keys if (len(key), key) <= self.highest]):
            return ()
        if "\0" in "".join(old):
            return set(old)
        self._look_at_tail()
        query = "SELECT round FROM {} WHERE stream = ? AND round IN (SELECT value FROM json_each(?))"
        listed, tables = msgspec.json.encode(old).decode(), ["answered", *["rescued"] * (not self.complete)]
        indexed = [key for table in tables for (key,) in self._read(query.format(table), listed)]
        return {*indexed, *self._rounds, *filter(self._tail_by_round.__contains__, old)}

    def _look_at_tail(self) -> None:
        for page in self.tail[self._tail_looked_at :]:
            for round in set(page.round_ids()):
                self._tail_by_round.setdefault(round, []).append(page)
        self._tail_looked_at = len(self.tail)

    def timeline(self, key: str) -> list[tuple[int, float, Entry]]:
        """A round's entries, each with the position and time of its page."""
        self._look_at_tail()
        ledger, round = self._ledger, indexable(key)
        try:
            rescued = () if self.complete else ledger.db.execute(f"{RESCUED} AND round = ?", (self.id, key))
            near = [(page.seq, page.time, page.entries()) for page in map(Page._make, sorted(rescued))]
            query = "SELECT seq, NULL FROM answered WHERE stream = ? AND round = ? ORDER BY seq"
            pages = ledger.db.execute(query, (self.id, round)).fetchall()
            pages += ((page.seq, page) for page in self._tail_by_round.get(round, ()))
            near += [(seq, *ledger.entries_at(seq, page, key)) for seq, page in pages]
        except sqlite3.Error as error:
            raise explained(error) from None
        if round in self._rounds:
            near.append((self._first, self._time, [one for one in self._entries if key_of(one) == key]))
        return [(seq, time, one) for seq, time, some in near for one in some]

    def pages(self, after: int = 0) -> Iterator[Page]:
        self.seal()
        if self.saved_at is not None:
            rows = [] if self.complete else self._read(f"{RESCUED} AND seq > ? ORDER BY seq", after)
            while rows := rows or self._read(_NEXT_PAGES, after):
                yield from map(Page._make, rows)
                after, rows = rows[-1][0], []
        yield from [page for page in self.tail if page.seq > after]

    def _read(self, query: str, *values: int | str) -> list[Any]:
        with translated():
            return self._ledger.db.execute(query, (self.id, *values)).fetchall()

    def entries(self, after: int = 0) -> Iterator[Placed]:
        return ((page.seq, entry) for page in self.pages(after) for entry in page.entries())

    def checkpoints(self) -> dict[int, bool]:
        if self._checkpoints is None:
            query = "SELECT seq, length(state) > 0 FROM checkpoints WHERE stream = ? ORDER BY seq"
            self._checkpoints = {seq: bool(has_state) for seq, has_state in self._read(query)}
        return self._checkpoints

    def checkpoint(self, position: int) -> bytes:
        query = "SELECT crc, state FROM checkpoints WHERE stream = ? AND seq = ?"
        return self._ledger.changes.checkpoints.get((self.id, position)) or verified(
            *self._read(query, position)[0]
        )

    def keep_checkpoint(self, position: int, state: bytes) -> None:
        self.checkpoints()[position] = bool(state)
        self._ledger.changes.checkpoints[self.id, position] = state

    def checkpoint_due(self, size: int) -> int | None:
        ledger = self._ledger
        last, has_state = next(reversed(self.checkpoints().items()), (0, True))
        if self._since_checkpoint is None:
            indexed = self._read("SELECT total(size) FROM pages WHERE stream = ? AND seq > ?", last)[0][0]
            self._since_checkpoint = int(indexed) + sum(len(one.lines) for one in self.tail if one.seq > last)
        spacing = max(min(_CHECKPOINT_EVERY, ledger.capacity // 16), _JOURNAL_PER_CHECKPOINT * size)
        if self._since_checkpoint < spacing and (has_state or self.pinned):  # after relearning, none has
            return None
        self._since_checkpoint = 0
        return ledger.seq

    def trimmed(self) -> None:
        self.complete, self._checkpoints = False, None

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
        digests = {key: digest(state) for key, state in rounds.items()}
        for key, state in rounds.items():
            if afresh or before.get(key, 0) & 0xFF != state[0]:
                changes.amended.pop((self.id, key), None)
                changes.waiting.pop((self.id, key), None)  # rows are written in this order
                changes.waiting[self.id, key] = state
            elif before[key] != digests[key]:
                changes.amended[self.id, key] = state
        self.saved_at, self.waiting, self.patience = ledger.seq, digests, 0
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
        entries = ((page.time, entry) for page in since for entry in page.entries())
        return Stored(
            verified(row.crc, row.state),
            self._waiting_rounds(),
            entries,
            since[-1].time if since else 0.0,
            values,
        )

    def _waiting_rounds(self) -> dict[str, bytes]:
        changes = self._ledger.changes
        query = "SELECT round, crc, state FROM waiting WHERE stream = ? ORDER BY rowid"
        rounds = {
            key: verified(crc, state) for key, crc, state in (self._read(query) if self.waiting else ())
        }
        for (id, key), state in changes.waiting.items():
            if id == self.id:
                rounds.pop(key, None)
                rounds |= {key: state} if state else {}
        return rounds | {
            key: one for (id, key), one in changes.amended.items() if id == self.id and key in rounds
        }

    def keep(self, slot: str, value: object | None) -> None:
        self._ledger.changes.kept[self.id, slot] = value

    def delete(self) -> None:
        self._ledger.changes.deleted.append(self.id)
        self._ledger.journals.pop(self.id)
        self._ledger.unsaved.pop(self, None)
