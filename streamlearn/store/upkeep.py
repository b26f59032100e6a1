"""The work on the journal table that is done in bulk: indexing, trimming, and deleting streams."""

import sqlite3

from msgspec import Struct

# What a row takes on disk: its share of a 4 KB page, or its overflow pages, and its part of the index.
_LENGTH = "(length(entries) + length(rounds) + 30)"
_ROW_BYTES = (
    f"iif({_LENGTH} < 4000, 4096 / (4090 / {_LENGTH}), {_LENGTH} + 2048)"
    " + length(rounds) + 14 * json_array_length(rounds)"
)
_ROUNDS = "SELECT stream, value, seq FROM journal, json_each(rounds)"


class Progress(Struct):
    """How far the upkeep has come."""

    seq: int = 0  # the last entry, at least; the table may have been emptied
    indexed: int = 0  # entries up to here are in `answered`
    saved: int = 0  # entries up to here are in their streams' snapshots
    size: int = 0  # bytes of the indexed entries
    last_stream: int = 0


def index(db: sqlite3.Connection, progress: Progress) -> None:
    after = (progress.indexed,)
    db.execute(f"INSERT OR IGNORE INTO answered {_ROUNDS} WHERE seq > ?", after)
    progress.size += _size(db, "seq > ?", after)
    progress.indexed = progress.seq


def delete_stream(db: sqlite3.Connection, progress: Progress, stream: int) -> None:
    """Its entries must be indexed."""
    its_entries = "seq IN (SELECT seq FROM answered WHERE stream = ?)"
    progress.size -= _size(db, its_entries, (stream,))
    db.execute(f"DELETE FROM journal WHERE {its_entries}", (stream,))
    for table in ("answered", "snapshots", "kept"):
        db.execute(f"DELETE FROM {table} WHERE stream = ?", (stream,))
    db.execute("DELETE FROM streams WHERE id = ?", (stream,))


def last_to_trim(db: sqlite3.Connection, excess: int) -> int:
    """The entry up to which the oldest must go to free `excess` bytes."""
    last = 0
    for seq, size in db.execute(f"SELECT seq, {_ROW_BYTES} FROM journal ORDER BY seq"):
        last, excess = seq, excess - size
        if excess <= 0:
            break
    return last


def trim(db: sqlite3.Connection, progress: Progress, last: int) -> list[int]:
    """Drop the entries up to `last`; return the streams that lost some."""
    oldest = "FROM journal WHERE seq <= ?"
    streams = db.execute(f"SELECT DISTINCT stream {oldest}", (last,)).fetchall()
    progress.size -= _size(db, "seq <= ?", (last,))
    db.executemany("UPDATE streams SET complete = 0 WHERE id = ? AND complete", streams)
    # One by one: with the three columns in an IN clause, SQLite scans the stream's whole index.
    rounds = db.execute(f"{_ROUNDS} WHERE seq <= ?", (last,))
    db.executemany("DELETE FROM answered WHERE stream = ? AND round = ? AND seq = ?", rounds)
    db.execute(f"DELETE {oldest}", (last,))
    return [stream for (stream,) in streams]


def _size(db: sqlite3.Connection, where: str, values: tuple[int]) -> int:
    return int(db.execute(f"SELECT total({_ROW_BYTES}) FROM journal WHERE {where}", values).fetchone()[0])
