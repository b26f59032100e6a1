"""The durable state: journals, snapshots, and a few values beside them.

Changes collect in memory, and `commit` writes them in one synced transaction. A commit that fails can be
tried again, since nothing is forgotten before it succeeds. A stream is its last snapshot and the entries
after it; `snapshots_due` keeps those few.
"""

import logging
import secrets
import sqlite3
import traceback
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from copy import copy
from pathlib import Path
from typing import Any, Self, TypeVar

import msgspec
from msgspec import Struct

from streamlearn.store import database, upkeep, write_ahead
from streamlearn.store.database import damaged, translated
from streamlearn.store.journal import StreamJournal
from streamlearn.store.ledger import Changes, Ledger
from streamlearn.store.migration import migrate
from streamlearn.store.queue import Queue
from streamlearn.store.recovery import read_journals
from streamlearn.store.upkeep import Progress

T = TypeVar("T")
_INDEX_EVERY = 1_000  # entries, at least; more with many streams, whose index pages lie far apart
_SAVE_EVERY = 5_000
_LONGEST_TAIL = 16 * 2**20  # bytes
_LONGEST_REPLAY = 64 * 2**20
_SET_ASIDE_KEPT = 100
_NOTHING = Changes()


class Identity(Struct):
    """Chosen once, or carried from one run to the next."""

    seed: int = msgspec.field(default_factory=lambda: secrets.randbelow(2**31))
    client_id: str = msgspec.field(default_factory=lambda: f"streamlearn-{secrets.token_hex(5)}")
    session: str | None = None  # the client id under which the broker holds a session for us
    subscriptions: list[str] = []


class Store(Ledger):
    def __init__(self, db: sqlite3.Connection, on_commit: Callable[[int], None] | None = None) -> None:
        super().__init__(db)
        self._on_commit = on_commit
        self._indexed_bytes = 0  # of `written`
        self._remembered: dict[str, Any] = {}
        with _reading():
            self._meta = dict(db.execute("SELECT key, value FROM meta").fetchall())
            self._progress = msgspec.json.decode(self._meta.get("progress", b"{}"), type=Progress)
            self._last_stream = self._progress.last_stream
            read_journals(self, self._progress)
        self.identity = self.remembered("identity", Identity)
        self._queues: list[Queue] = []

    @classmethod
    @contextmanager
    def open(cls, directory: Path, lock: sqlite3.Connection | None = None) -> Iterator[Self]:
        """For the one process that may write, and so holds the `lock`. A refused store is not touched."""
        with ExitStack() as stack:
            stack.callback((lock or database.lock(directory)).close)
            if not (directory / database.FILE).exists():
                database.create(directory)
            database.open_to_read(directory).close()
            db = stack.enter_context(closing(database.open_to_write(directory)))
            with _reading():
                migrate(db, in_place=True)
            yield cls(db, stack.enter_context(write_ahead.copying(directory)))

    @classmethod
    @contextmanager
    def read(cls, directory: Path) -> Iterator[Self]:
        with closing(database.open_to_read(directory)) as db:
            with _reading():
                migrate(db, in_place=False)
            yield cls(db)

    @classmethod
    @contextmanager
    def scratch(cls) -> Iterator[Self]:
        with closing(database.open_scratch()) as db:
            yield cls(db)

    def remembered(self, key: str, type: type[T]) -> T:
        with _reading():
            value = self._remembered[key] = msgspec.json.decode(self._meta.get(key, b"{}"), type=type)
        return value

    def queue(self, table: str) -> Queue:
        """One of the daemon's queues, which is committed together with the journal from now on."""
        self._queues.append(Queue(self.db, table))
        return self._queues[-1]

    def streams(self) -> Iterable[StreamJournal]:
        return list(self.journals.values())

    def new_stream(self, name: str) -> StreamJournal:
        self._last_stream += 1
        return StreamJournal(self, self._last_stream, name, is_new=True)

    def set_aside(self, stream: str, message: bytes, error: Exception) -> None:
        cause = "".join(traceback.format_exception(error))
        self.changes.set_aside.append((self.now, stream, message, cause.encode(errors="replace").decode()))
        logging.getLogger("streamlearn").debug("stream %r tripped a bug: %s", stream, cause)
        self.seal()
        changes, known = self.changes, {*self.journals, *self.changes.deleted}
        self.unsaved = {journal: first for journal, first in self.unsaved.items() if journal.id in known}
        changes.pages = [page for page in changes.pages if page.stream in known]
        changes.kept = {key: value for key, value in changes.kept.items() if key[0] in known}

    def size(self) -> int:
        """About how many bytes the journal takes."""
        return self._progress.size + self.written - self._indexed_bytes

    def reach(self) -> float | None:
        """The time since which every stream's journal is whole."""
        with translated():
            row = self.db.execute("SELECT time FROM journal ORDER BY seq LIMIT 1").fetchone()
        return self._progress.trimmed_time or (row[0] if row else None)

    def snapshots_due(self, everything: bool) -> Iterator[str]:
        """Only what is saved can be trimmed, so bytes count too. A stream with many open rounds lags more."""
        self.seal()
        entries, size = max(_SAVE_EVERY, 8 * len(self.journals)), min(self.capacity // 4, _LONGEST_REPLAY)
        due = []
        for journal, first in self.unsaved.items():
            lag, urgent = self.seq - first.seq, everything or self.written - first.written > size
            if lag < entries and not urgent:
                break
            if everything or lag >= max(0 if urgent else len(journal.waiting) // 4, journal.patience):
                due.append((journal, lag))
        for journal, lag in due:
            journal.patience = 2 * lag + 1  # for when it cannot be saved
            yield journal.name

    def commit(self, index: bool = False) -> None:
        self.seal()
        changes, queues = self.changes, [queue for queue in self._queues if queue.has_changes()]
        indexing = (
            self.seq - self._progress.indexed >= max(_INDEX_EVERY, 4 * len(self.unindexed))
            or self.written - self._indexed_bytes > min(_LONGEST_TAIL, self.capacity // 32)
            or (self._progress.size > self.capacity and bool(changes.snapshots))
            or bool(index or changes.deleted)
        )
        meta = {key: msgspec.json.encode(value) for key, value in self._remembered.items()}
        meta = {key: value for key, value in meta.items() if value != self._meta.get(key)}
        if not (meta or indexing or queues or changes != _NOTHING):
            return
        progress, trimmed = copy(self._progress), set[int]()
        with translated():
            try:
                if not self.db.in_transaction:
                    self.db.execute("BEGIN IMMEDIATE")
                self._write(changes)
                for queue in queues:
                    queue.write()
                if indexing or changes.snapshots:
                    progress.seq, progress.last_stream = self.seq, self._last_stream
                    progress.saved = next((first.seq - 1 for first in self.unsaved.values()), self.seq)
                    trimmed = self._keep_up(progress) if indexing else trimmed
                    meta["progress"] = msgspec.json.encode(progress)
                if meta:
                    self.db.executemany("REPLACE INTO meta VALUES (?, ?)", meta.items())
                self.db.execute("COMMIT")
            except BaseException:
                with suppress(sqlite3.Error):
                    self.db.execute("ROLLBACK")
                raise
        self.changes, self._progress = Changes(), progress
        if self._on_commit:
            self._on_commit(sum(len(page.lines) for page in changes.pages))
        self._meta.update(meta)
        for queue in queues:
            queue.committed()
        for stream in trimmed:
            self.journals[stream].trimmed()
        if indexing:
            for journal in self.unindexed:
                journal.forget_tail()
            self.unindexed, self._indexed_bytes = [], self.written

    def _write(self, changes: Changes) -> None:
        kept = [(*key, msgspec.json.encode(one)) for key, one in changes.kept.items() if one is not None]
        opened = [(*key, zlib.crc32(one), one) for key, one in changes.waiting.items() if one is not None]
        closed = [key for key, one in changes.waiting.items() if one is None]
        amended = [(zlib.crc32(one), one, *key) for key, one in changes.amended.items()]
        checkpoints = [(*key, zlib.crc32(one), one) for key, one in changes.checkpoints.items()]
        for statement, rows in (
            ("INSERT INTO journal VALUES (?, ?, ?, ?, ?, ?)", changes.pages),
            ("INSERT INTO streams VALUES (?, ?, ?)", changes.streams),
            ("REPLACE INTO snapshots VALUES (?, ?, ?, ?, ?)", changes.snapshots.values()),
            ("REPLACE INTO waiting VALUES (?, ?, ?, ?)", opened),
            ("UPDATE waiting SET crc = ?, state = ? WHERE stream = ? AND round = ?", amended),
            ("REPLACE INTO checkpoints VALUES (?, ?, ?, ?)", checkpoints),
            ("DELETE FROM waiting WHERE stream = ? AND round = ?", closed),
            (f"UPDATE rescued SET closed = {self.seq} WHERE stream = ? AND round = ?", closed),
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

    def _keep_up(self, progress: Progress) -> set[int]:
        """Index, delete and trim; return the streams whose oldest entries went."""
        upkeep.index(self.db, progress)
        for stream in self.changes.deleted:
            upkeep.delete_stream(self.db, progress, stream)
        return upkeep.trim(self.db, progress, self.capacity, self.journals)


@contextmanager
def _reading() -> Iterator[None]:
    try:
        with translated():
            yield
    except (msgspec.DecodeError, KeyError) as error:
        raise damaged(repr(error)) from None
