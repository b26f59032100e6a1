"""Copies SQLite's write-ahead log into the database on a thread of its own, so that no commit waits for that.

The log can start again only once all of it is copied, which this thread never catches up with under load. So
SQLite still does the last few pages itself, after the commit that makes the log long.
"""

import sqlite3
import threading
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from streamlearn.store import database

_EVERY = 1 << 21  # bytes
_BYTES_A_COMMIT = 1 << 14  # beside its entries: a page in each table that it touches


@contextmanager
def copying(directory: Path) -> Iterator[Callable[[int], None]]:
    """Gives a function to call after each commit, with the size of its entries."""
    wake, stopping, written = threading.Event(), False, 0

    def work() -> None:
        with closing(db), closing(reader):
            while wake.wait():
                wake.clear()
                if stopping:
                    return
                with suppress(sqlite3.Error):  # the log is whole, and the commits report a failing disk
                    _copy(db, reader)

    def committed(size: int) -> None:
        nonlocal written
        if (written := written + size + _BYTES_A_COMMIT) >= _EVERY:
            written = 0
            wake.set()

    db, reader = (database.open_to_write(directory, any_thread=True) for _ in range(2))
    thread = threading.Thread(target=work, name="write-ahead log", daemon=True)
    thread.start()
    try:
        yield committed
    finally:
        stopping = True
        wake.set()
        thread.join()


def _copy(db: sqlite3.Connection, reader: sqlite3.Connection) -> None:
    """Before 3.51.3, SQLite can lose pages if a commit restarts the log just as a copy begins.

    An open reader rules that out: it stops the restart or, if all was copied before, the copy.
    """
    try:
        reader.execute("BEGIN")
        reader.execute("PRAGMA user_version").fetchall()
        db.execute("PRAGMA wal_checkpoint(PASSIVE)").fetchall()
    finally:
        reader.rollback()
