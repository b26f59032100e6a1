"""The work on the journal table that is done in bulk: indexing, trimming, and deleting streams."""

import sqlite3
from collections.abc import Container, Mapping

from msgspec import Struct

from streamlearn.learner.events import key_of
from streamlearn.store.journal import StreamJournal
from streamlearn.store.pages import Page, indexable

# What a row takes on disk: its share of a 4 KB page, or its overflow pages, and its part of the index.
_LENGTH = "(length(entries) + length(rounds) + 30)"
_ROW_BYTES = (
    f"iif({_LENGTH} < 4000, 4096 / (4090 / {_LENGTH}), {_LENGTH} + 2048)"
    " + length(rounds) + 14 * json_array_length(rounds)"
)
_TRIMMED_AT_LEAST = 16  # one part in so many of a stream, if that much must go, before the next has its turn


class Progress(Struct):
    """How far the upkeep has come."""

    seq: int = 0  # the last entry, at least; the table may have been emptied
    indexed: int = 0  # entries up to here are in `answered`, `pages` and `sizes`
    saved: int = 0  # entries up to here are in their streams' snapshots
    size: int = 0  # bytes of the indexed entries
    last_stream: int = 0
    trimmed_time: float | None = None  # of the newest entry that any stream has lost


def index(db: sqlite3.Connection, progress: Progress) -> None:
    rounds = "SELECT stream, value, seq FROM journal, json_each(rounds) WHERE seq > ?"
    db.execute(f"INSERT OR IGNORE INTO answered {rounds}", (progress.indexed,))
    progress.size += measure(db, progress.indexed, progress.seq)
    progress.indexed = progress.seq


def measure(db: sqlite3.Connection, after: int, last: int) -> int:
    """List these pages under their streams, and return their size."""
    new = db.execute(
        f"INSERT INTO pages SELECT stream, seq, {_ROW_BYTES} FROM journal WHERE seq > ? AND seq <= ? "
        "RETURNING stream, size",
        (after, last),
    )
    sizes: dict[int, int] = {}
    for stream, size in new:
        sizes[stream] = sizes.get(stream, 0) + size
    db.executemany(
        "INSERT INTO sizes VALUES (?, ?) ON CONFLICT DO UPDATE SET size = size + excluded.size", sizes.items()
    )
    return sum(sizes.values())


def delete_stream(db: sqlite3.Connection, progress: Progress, stream: int) -> None:
    """Its entries must be indexed."""
    progress.size -= int(
        db.execute("SELECT total(size) FROM sizes WHERE stream = ?", (stream,)).fetchone()[0]
    )
    db.execute("DELETE FROM journal WHERE seq IN (SELECT seq FROM pages WHERE stream = ?)", (stream,))
    for table in ("answered", "pages", "sizes", "snapshots", "waiting", "rescued", "checkpoints", "kept"):
        db.execute(f"DELETE FROM {table} WHERE stream = ?", (stream,))
    db.execute("DELETE FROM streams WHERE id = ?", (stream,))


def trim(
    db: sqlite3.Connection, progress: Progress, capacity: int, journals: Mapping[int, StreamJournal]
) -> set[int]:
    """Drop the largest streams' oldest pages, so a noisy one costs a quiet one nothing. Returns those."""
    trimmed: set[int] = set()
    spent: set[int] = set()  # all they have left is newer than their snapshots
    while progress.size > capacity:
        largest = db.execute("SELECT stream, size FROM sizes ORDER BY size DESC LIMIT ?", (len(spent) + 2,))
        sizes = [row for row in largest if row[0] not in spent]
        if not sizes:
            break
        (stream, size), runner_up = sizes[0], sizes[1][1] if len(sizes) > 1 else 0
        wanted = min(progress.size - capacity, max(size - runner_up, size // _TRIMMED_AT_LEAST, 1))
        (trimmed if _trim_stream(db, progress, journals[stream], wanted) else spent).add(stream)
    db.executemany("UPDATE streams SET complete = 0 WHERE id = ? AND complete", [(id,) for id in trimmed])
    return trimmed


def _trim_stream(db: sqlite3.Connection, progress: Progress, journal: StreamJournal, wanted: int) -> int:
    """Only what its snapshot has learnt. The entries of rounds that waited then are rescued."""
    if journal.pinned:
        return 0
    freed, last, stream = 0, 0, journal.id
    query = "SELECT seq, size FROM pages WHERE stream = ? AND seq <= ? ORDER BY seq"
    for last, size in db.execute(query, (stream, journal.saved_at)):  # noqa: B007
        if (freed := freed + size) >= wanted:
            break
    for (seq,) in db.execute(
        "DELETE FROM pages WHERE stream = ? AND seq <= ? RETURNING seq", (stream, last)
    ).fetchall():
        page = Page(*db.execute("DELETE FROM journal WHERE seq = ? RETURNING *", (seq,)).fetchall()[0])
        rounds = page.round_ids()
        db.executemany(
            "DELETE FROM answered WHERE stream = ? AND round = ? AND seq = ?",
            [(stream, one, seq) for one in rounds],
        )
        if journal.waiting and any(one in journal.waiting or "\1" in one for one in rounds):
            _rescue(db, page, journal.waiting)
        progress.trimmed_time = max(progress.trimmed_time or page.time, page.time)
    db.execute("DELETE FROM rescued WHERE stream = ? AND closed <= ?", (stream, last))
    db.execute("DELETE FROM checkpoints WHERE stream = ? AND seq < ?", (stream, last))
    db.execute("UPDATE sizes SET size = size - ? WHERE stream = ?", (freed, stream))
    progress.size -= freed
    return freed


def _rescue(db: sqlite3.Connection, page: Page, waiting: Container[str]) -> None:
    for seq, entry in enumerate(page.entries(), page.seq):
        if (key := key_of(entry)) is not None and key in waiting:
            alone = Page.of(seq, page.stream, page.time, [indexable(key)], [entry])
            db.execute("INSERT INTO rescued VALUES (?, ?, ?, ?, ?, ?, ?, NULL)", (*alone, key))
