"""The SQLite file: its format, and opening it only when it is whole, ours, and not in use."""

import os
import sqlite3
import tempfile
import time
import zlib
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from streamlearn.errors import StoreError

FILE = "streamlearn.db"
FORMAT_VERSION = 2
_OLDEST_SQLITE = (3, 35)
APPLICATION_ID = 0x534C524E
CURE = "; put a backup in its place with `streamlearn restore`, or use another --state-dir"
_CHECKED_WHOLE_UP_TO = 32 * 2**20  # beyond it a check would make restarts grow with history; checksums remain

# `pages` and `sizes` list the journal by stream. `waiting` has the rounds that go with each snapshot, and
# `rescued` their entries once trimming has reached them, until it reaches the entry at which they `closed`.
# `checkpoints` are older states, from which a stream is rebuilt after a revision.
# The last four, like `outbox`, are the daemon's queues.
SINCE_FORMAT_2 = """
CREATE TABLE {schema}.pages (
    stream INTEGER NOT NULL, seq INTEGER NOT NULL, size INTEGER NOT NULL,
    PRIMARY KEY (stream, seq)) WITHOUT ROWID;
CREATE TABLE {schema}.sizes (stream INTEGER PRIMARY KEY, size INTEGER NOT NULL);
CREATE INDEX {schema}.sizes_in_order ON sizes (size);
CREATE TABLE {schema}.waiting (
    stream INTEGER NOT NULL, round TEXT NOT NULL, crc INTEGER NOT NULL, state BLOB NOT NULL,
    UNIQUE (stream, round));
CREATE TABLE {schema}.rescued (
    seq INTEGER NOT NULL, stream INTEGER NOT NULL, time REAL NOT NULL, rounds TEXT NOT NULL,
    crc INTEGER NOT NULL, entries BLOB NOT NULL, round TEXT NOT NULL, closed INTEGER);
CREATE INDEX {schema}.rescued_by_round ON rescued (stream, round);
CREATE INDEX {schema}.rescued_by_closing ON rescued (stream, closed);
CREATE TABLE {schema}.checkpoints (
    stream INTEGER NOT NULL, seq INTEGER NOT NULL, crc INTEGER NOT NULL, state BLOB NOT NULL,
    UNIQUE (stream, seq));
CREATE TABLE {schema}.receipts (id INTEGER PRIMARY KEY, topic TEXT NOT NULL, payload BLOB NOT NULL);
CREATE TABLE {schema}.parked (id INTEGER PRIMARY KEY, topic TEXT NOT NULL, payload BLOB NOT NULL);
CREATE TABLE {schema}.postponed (id INTEGER PRIMARY KEY, topic TEXT NOT NULL, payload BLOB NOT NULL);
CREATE TABLE {schema}.askers (id INTEGER PRIMARY KEY, topic TEXT NOT NULL, payload BLOB NOT NULL);
CREATE INDEX {schema}.parked_by_topic ON parked (topic);
CREATE INDEX {schema}.postponed_by_topic ON postponed (topic);
"""
_SCHEMA = f"""
PRAGMA application_id = {APPLICATION_ID};
PRAGMA user_version = {FORMAT_VERSION};
CREATE TABLE meta (key TEXT PRIMARY KEY, value BLOB NOT NULL) WITHOUT ROWID;
CREATE TABLE streams (id INTEGER PRIMARY KEY, name TEXT NOT NULL, complete INTEGER NOT NULL DEFAULT 1);
CREATE TABLE snapshots (
    stream INTEGER PRIMARY KEY, seq INTEGER NOT NULL, highest_round TEXT NOT NULL,
    crc INTEGER NOT NULL, state BLOB NOT NULL);
CREATE TABLE journal (
    seq INTEGER PRIMARY KEY, stream INTEGER NOT NULL, time REAL NOT NULL, rounds TEXT NOT NULL,
    crc INTEGER NOT NULL, entries BLOB NOT NULL);
CREATE TABLE answered (
    stream INTEGER NOT NULL, round TEXT NOT NULL, seq INTEGER NOT NULL,
    PRIMARY KEY (stream, round, seq)) WITHOUT ROWID;
CREATE TABLE kept (stream INTEGER NOT NULL, slot TEXT NOT NULL, value BLOB NOT NULL, UNIQUE (stream, slot));
CREATE TABLE outbox (id INTEGER PRIMARY KEY, topic TEXT NOT NULL, payload BLOB NOT NULL);
CREATE TABLE set_aside (time REAL NOT NULL, stream TEXT NOT NULL, message BLOB NOT NULL, cause TEXT NOT NULL);
{SINCE_FORMAT_2.format(schema="main")}
"""


class CannotWrite(StoreError):
    """The disk is full or failing. Nothing is lost: try the commit again."""


class InUse(StoreError):
    """Another process holds the state directory."""


def damaged(cause: object) -> StoreError:
    return StoreError(f"the store is damaged ({cause}){CURE}")


def verified(crc: int, blob: bytes) -> bytes:
    if not isinstance(blob, bytes) or zlib.crc32(blob) != crc:
        raise damaged("a checksum does not match")
    return blob


def explained(error: sqlite3.Error) -> StoreError:
    passing = (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR, sqlite3.SQLITE_BUSY, sqlite3.SQLITE_CANTOPEN)
    if getattr(error, "sqlite_errorcode", 0) & 0xFF in (*passing, sqlite3.SQLITE_READONLY):
        return CannotWrite(f"cannot use the store: {error}")
    return damaged(error)


@contextmanager
def translated() -> Iterator[None]:
    try:
        yield
    except sqlite3.Error as error:
        raise explained(error) from None


def _require_sqlite() -> None:
    if sqlite3.sqlite_version_info < _OLDEST_SQLITE:
        needed = "SQLite {}.{} or later is needed".format(*_OLDEST_SQLITE)
        raise StoreError(f"this Python has SQLite {sqlite3.sqlite_version}, which is too old; {needed}")


def lock(directory: Path) -> sqlite3.Connection:
    """Claim the directory until the connection closes or the process ends."""
    _require_sqlite()
    try:
        directory.mkdir(mode=0o700, parents=True, exist_ok=True)
        claim = sqlite3.connect(directory / "lock", timeout=0, isolation_level=None)
        claim.execute("PRAGMA journal_mode = OFF")
        claim.execute("BEGIN EXCLUSIVE")
    except (OSError, sqlite3.Error) as error:
        if getattr(error, "sqlite_errorcode", 0) == sqlite3.SQLITE_BUSY:
            cure = "give each its own, or wait for it with `run --standby`"
            raise InUse(f"{directory} is in use by another streamlearn; {cure}") from None
        raise StoreError(f"cannot use {directory} as the state directory: {error}") from None
    return claim


def create(directory: Path) -> None:
    """Built aside and renamed, so a store that exists was once whole."""
    draft = directory / f"{FILE}.new"
    draft.unlink(missing_ok=True)
    with translated(), closing(sqlite3.connect(draft)) as db:
        db.executescript(f"PRAGMA journal_mode = OFF; {_SCHEMA} PRAGMA journal_mode = WAL;")
    move_aside(directory)
    os.replace(draft, directory / FILE)


def move_aside(directory: Path) -> Path | None:
    """Into a new folder, with its log: SQLite would play a log that stayed into the next store."""
    files = [path for end in ("-shm", "-wal", "") if (path := directory / f"{FILE}{end}").exists()]
    if not files:
        return None
    folder = Path(
        tempfile.mkdtemp(prefix=time.strftime("replaced-%Y%m%dT%H%M%SZ-", time.gmtime()), dir=directory)
    )
    for path in files:
        path.rename(folder / path.name)
    return folder


def require(directory: Path) -> Path:
    if not (directory / FILE).is_file():
        raise StoreError(f"there is no store in {directory}; check --state-dir")
    return directory / FILE


def open_to_read(directory: Path) -> sqlite3.Connection:
    """A consistent view of a running or stopped daemon's store. Refuses one that is newer or damaged."""
    _require_sqlite()
    path = require(directory)
    # SQLite cannot share a read-only folder with a writer, and there can be none.
    frozen = not os.access(directory, os.W_OK) and not path.with_name(f"{FILE}-wal").exists()
    with translated():
        uri = f"{path.resolve().as_uri()}?{'immutable=1' if frozen else 'mode=ro'}"
        db = sqlite3.connect(uri, uri=True, isolation_level=None)
        db.execute("BEGIN")
        if db.execute("PRAGMA application_id").fetchone()[0] != APPLICATION_ID:
            raise damaged(f"{path} is not a streamlearn store")
        version = db.execute("PRAGMA user_version").fetchone()[0]
        if version > FORMAT_VERSION:
            formats = f"format {version}; this one reads up to {FORMAT_VERSION}"
            raise StoreError(f"{path} was written by a newer streamlearn ({formats}); upgrade")
        if path.stat().st_size <= _CHECKED_WHOLE_UP_TO:
            verdict = db.execute("PRAGMA quick_check(1)").fetchone()[0]
            if verdict != "ok":
                raise damaged(verdict.splitlines()[-1])
    return db


def open_to_write(directory: Path, any_thread: bool = False) -> sqlite3.Connection:
    with translated():
        db = sqlite3.connect(directory / FILE, isolation_level=None, check_same_thread=not any_thread)
        db.executescript(
            "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA fullfsync = ON;"
            "PRAGMA wal_autocheckpoint = 4000;"  # 16 MB; `write_ahead.py` has copied nearly all by then
            "PRAGMA journal_size_limit = 33554432; PRAGMA cache_size = -16384;"
        )
    return db


def open_scratch() -> sqlite3.Connection:
    """A store in a temporary file that goes when it is closed."""
    _require_sqlite()
    db = sqlite3.connect("", isolation_level=None)
    db.executescript(f"PRAGMA journal_mode = MEMORY; PRAGMA cache_size = -65536; {_SCHEMA}")
    return db
