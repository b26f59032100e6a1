"""An engine and its durable state.

The engine's changes collect in memory, and `commit` writes them in one synced transaction. A commit that
fails can be tried again, since nothing is forgotten before it succeeds. To recover, each stream's snapshot
is loaded and the entries after it are replayed; snapshots are renewed so that those stay few.
"""

import logging
import secrets
import sqlite3
import traceback
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from copy import copy
from operator import itemgetter
from pathlib import Path
from typing import Protocol, Self

import msgspec
from msgspec import Struct

from streamlearn.engine.counters import Counters
from streamlearn.engine.engine import Engine
from streamlearn.engine.plan import Plan, make_plan
from streamlearn.engine.stream import Stream
from streamlearn.learner.book import ignore
from streamlearn.settings import Limits, Settings, size_in_bytes
from streamlearn.store import database, upkeep
from streamlearn.store.database import damaged, translated, verified
from streamlearn.store.journal import Changes, Ledger, StreamJournal
from streamlearn.store.outbox import Outbox
from streamlearn.store.pages import Row, entries_of, rounds_of
from streamlearn.store.upkeep import Progress

_INDEX_EVERY = 1_000  # entries, at least; more with many streams, whose index pages lie far apart
_SAVE_EVERY = 5_000
_LONGEST_TAIL = 16 * 2**20  # bytes
_SET_ASIDE_KEPT = 100


class Identity(Struct):
    """Chosen once, or carried from one run to the next."""

    seed: int = msgspec.field(default_factory=lambda: secrets.randbelow(2**31))
    client_id: str = msgspec.field(default_factory=lambda: f"streamlearn-{secrets.token_hex(5)}")
    session: str | None = None  # the client id under which the broker holds a session for us
    subscriptions: list[str] = []
    limits: Limits = Limits()  # those that the entries since the snapshots were accepted under


class Table(Protocol):
    """State of a driver's own, which is committed together with the journal."""

    def has_changes(self) -> bool: ...

    def write(self, db: sqlite3.Connection) -> None:
        """Inside the transaction, which may yet fail and be tried again."""

    def committed(self) -> None: ...


class Store(Ledger):
    def __init__(self, db: sqlite3.Connection, history_points: int = 0) -> None:
        super().__init__(db)
        self.capacity = 2**62
        self._tail_bytes = 0
        try:
            with translated():
                self._meta = dict(db.execute("SELECT key, value FROM meta").fetchall())
                self.identity = msgspec.json.decode(self._meta.get("identity", b"{}"), type=Identity)
                self._progress = msgspec.json.decode(self._meta.get("progress", b"{}"), type=Progress)
                self._last_stream = self._progress.last_stream
                self.engine = Engine(
                    make_plan(Settings(limits=self.identity.limits)), self, self.identity.seed
                )
                self.engine.counters = msgspec.json.decode(self._meta.get("counters", b"{}"), type=Counters)
                self.engine.history_points = history_points
                self._recover()
        except (msgspec.DecodeError, KeyError) as error:
            raise damaged(repr(error)) from None

    @classmethod
    @contextmanager
    def open(cls, directory: Path, history_points: int = 0) -> Iterator[Self]:
        """For the one process that may write. A store that is refused is not touched."""
        with ExitStack() as stack:
            stack.callback(database.lock(directory).close)
            if not (directory / database.FILE).exists():
                database.create(directory)
            with cls.read(directory, history_points) as store:
                store.db = database.open_to_write(directory)
            stack.callback(store.db.close)
            yield store

    @classmethod
    @contextmanager
    def read(cls, directory: Path, history_points: int = 0) -> Iterator[Self]:
        db = database.open_to_read(directory)
        try:
            yield cls(db, history_points)
        finally:
            db.close()

    @classmethod
    @contextmanager
    def scratch(cls, history_points: int = 0) -> Iterator[Self]:
        db = database.open_scratch()
        try:
            yield cls(db, history_points)
        finally:
            db.close()

    def _recover(self) -> None:
        db, progress = self.db, self._progress
        for id, name, complete, seq, highest, crc, state in db.execute(
            "SELECT id, name, complete, seq, highest_round, crc, state "
            "FROM streams LEFT JOIN snapshots ON stream = id ORDER BY id"
        ):
            journal = self.journals[id] = StreamJournal(self, id, name)
            journal.complete, journal.saved_at, journal.highest = bool(complete), seq, highest
            self.engine.streams[name] = stream = self.engine.open_stream(name, journal)
            stream.restore(verified(crc, state))
        self.seq = progress.seq
        after = min(progress.indexed, progress.saved)
        for row in db.execute("SELECT * FROM journal WHERE seq > ? ORDER BY seq", (after,)):
            journal = self.journals[row[1]]
            journal.recover(row, indexed=row[0] <= progress.indexed)
            self.seq = max(self.seq, row[0] + len(rounds_of(row)) - 1)
            self._tail_bytes += len(row[5]) * (row[0] > progress.indexed)
            if row[0] > (journal.saved_at or 0):
                _replay(self.engine.streams[journal.name], row)
        for id, slot, value in db.execute("SELECT * FROM kept ORDER BY rowid"):
            self.engine.streams[self.journals[id].name].restore_slot(slot, msgspec.json.decode(value))
        self.outbox = Outbox(db)
        self.tables: list[Table] = [self.outbox]

    def configure(self, plan: Plan, now: float) -> None:
        self.now = now
        self.engine.configure(plan, now)
        self.capacity = size_in_bytes(plan.settings.journal_size)
        if plan.settings.limits != self.identity.limits:
            self.identity.limits = plan.settings.limits
            self.save_all()

    def new_stream(self, name: str) -> StreamJournal:
        self._last_stream += 1
        return StreamJournal(self, self._last_stream, name)

    def set_aside(self, stream: str, message: bytes, error: Exception) -> None:
        cause = "".join(traceback.format_exception(error))
        self.changes.set_aside.append((self.now, stream, message, cause))
        logging.getLogger("streamlearn").debug("stream %r tripped a bug: %s", stream, cause)
        journal = next((journal for journal in self.journals.values() if journal.name == stream), None)
        self.seal()
        for unborn in [journal for journal in self.unsaved if journal.saved_at is None]:
            del self.unsaved[unborn]
            self.changes.rows = [row for row in self.changes.rows if row[1] != unborn.id]
        if journal is not None:
            with translated():
                stored = self.db.execute("SELECT * FROM snapshots WHERE stream = ?", (journal.id,)).fetchone()
            _, seq, _, crc, state = self.changes.snapshots.get(journal.id, stored)
            self.engine.streams[stream].restore(verified(crc, state))
            for row in journal.rows(after=seq):
                _replay(self.engine.streams[stream], row)

    def save_all(self) -> None:
        for journal in list(self.unsaved):
            self.engine.streams[journal.name].save()

    def size(self) -> int:
        """About how many bytes the journal takes."""
        return self._progress.size + self._tail_bytes

    def oldest_time(self) -> float | None:
        with translated():
            row = self.db.execute("SELECT time FROM journal ORDER BY seq LIMIT 1").fetchone()
        return row[0] if row else None

    def commit(self, index: bool = False) -> None:
        """Make all changes durable, or raise `CannotWrite` and keep them for another try."""
        self.seal()
        changes, tail_bytes = self.changes, self._tail_bytes
        tail_bytes += sum(map(len, map(itemgetter(5), changes.rows)))
        self._renew_snapshots()
        indexing = (
            self.seq - self._progress.indexed >= max(_INDEX_EVERY, 4 * len(self.unindexed))
            or tail_bytes > min(_LONGEST_TAIL, self.capacity // 32)
            or self._progress.size > self.capacity
            or bool(index or changes.deleted)
        )
        meta = {
            "identity": msgspec.json.encode(self.identity),
            "counters": msgspec.json.encode(self.engine.counters),
        }
        meta = {key: value for key, value in meta.items() if value != self._meta.get(key)}
        tables = [table for table in self.tables if table.has_changes()]
        if not (meta or indexing or tables or changes != _NOTHING):
            return
        progress, trimmed = copy(self._progress), []
        with translated():
            try:
                if not self.db.in_transaction:
                    self.db.execute("BEGIN IMMEDIATE")
                self._write_inputs(changes)
                for table in tables:
                    table.write(self.db)
                if indexing:
                    trimmed = self._keep_up(progress)
                if indexing or changes.snapshots:
                    self._write_snapshots(progress)
                    meta["progress"] = msgspec.json.encode(progress)
                if meta:
                    self.db.executemany("REPLACE INTO meta VALUES (?, ?)", meta.items())
                self.db.execute("COMMIT")
            except BaseException:
                with suppress(sqlite3.Error):
                    self.db.execute("ROLLBACK")
                raise
        self.changes, self._progress, self._tail_bytes = Changes(), progress, tail_bytes
        for table in tables:
            table.committed()
        self._meta.update(meta)
        for stream in trimmed:
            self.journals[stream].complete = False
        if indexing:
            for journal in self.unindexed:
                journal.forget_tail()
            self.unindexed, self._tail_bytes = [], 0

    def _renew_snapshots(self) -> None:
        """A snapshot costs more as its open rounds grow, so such a stream may lag further."""
        while self.unsaved:
            journal, first = next(iter(self.unsaved.items()))
            stream = self.engine.streams[journal.name]
            book = stream.learner.book
            waiting = len(book.open) + len(book.waiting) if book else 0
            if self.seq - first < max(_SAVE_EVERY, 8 * len(self.journals), waiting // 4):
                return
            stream.save()

    def _write_inputs(self, changes: Changes) -> None:
        kept = [
            (*key, msgspec.json.encode(value)) for key, value in changes.kept.items() if value is not None
        ]
        for statement, rows in (
            ("INSERT INTO journal VALUES (?, ?, ?, ?, ?, ?)", changes.rows),
            ("INSERT INTO streams VALUES (?, ?, ?)", changes.streams),
            ("INSERT INTO kept VALUES (?, ?, ?) ON CONFLICT DO UPDATE SET value = excluded.value", kept),
            (
                "DELETE FROM kept WHERE stream = ? AND slot = ?",
                [k for k, v in changes.kept.items() if v is None],
            ),
            ("INSERT INTO set_aside VALUES (?, ?, ?, ?)", changes.set_aside),
        ):
            if rows:
                self.db.executemany(statement, rows)
        if changes.set_aside:
            self.db.execute(
                "DELETE FROM set_aside WHERE rowid <= last_insert_rowid() - ?", (_SET_ASIDE_KEPT,)
            )

    def _keep_up(self, progress: Progress) -> list[int]:
        """Index, delete and trim; return the streams whose oldest entries went."""
        progress.seq = self.seq
        upkeep.index(self.db, progress)
        for stream in self.changes.deleted:
            upkeep.delete_stream(self.db, progress, stream)
            self.changes.snapshots.pop(stream, None)
        if progress.size <= self.capacity:
            return []
        last = upkeep.last_to_trim(self.db, progress.size - self.capacity)
        for journal in [journal for journal, first in self.unsaved.items() if first <= last]:
            self.engine.streams[journal.name].save()  # learnt state is never dropped
        return upkeep.trim(self.db, progress, last)

    def _write_snapshots(self, progress: Progress) -> None:
        self.db.executemany("REPLACE INTO snapshots VALUES (?, ?, ?, ?, ?)", self.changes.snapshots.values())
        progress.seq, progress.last_stream = self.seq, self._last_stream
        progress.saved = next(iter(self.unsaved.values()), self.seq + 1) - 1


_NOTHING = Changes()


def _replay(stream: Stream, row: Row) -> None:
    book = stream.learner.book
    stream.last_input = row[2]
    if book is not None:
        notify, book.notify = book.notify, ignore
        for entry in entries_of(row):
            book.replay(entry)
        book.notify = notify
