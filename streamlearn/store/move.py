"""Moving a stream, with its journal, from one stopped daemon's store to another's."""

from streamlearn.engine.stream import Stream
from streamlearn.errors import StoreError
from streamlearn.store.database import translated
from streamlearn.store.journal import StreamJournal
from streamlearn.store.store import Store


def move_stream(stream: Stream, source: Store, target: Store) -> None:
    """It reaches the target in one transaction, and only then leaves the source."""
    if stream.name in target.engine.streams:
        raise StoreError(f"the target already has a stream {stream.name!r}; delete one of the two first")
    old, new = stream.archive, target.new_stream(stream.name)
    assert isinstance(old, StreamJournal)
    copy = target.engine.streams[stream.name] = target.engine.open_stream(stream.name, new)
    copy.restore(stream.snapshot())
    kept = source.db.execute(
        "SELECT ?, slot, value FROM kept WHERE stream = ? ORDER BY rowid", (new.id, old.id)
    )
    with translated():
        target.db.execute("BEGIN IMMEDIATE")  # the commit below ends it
        for _, _, *rest in old.rows():
            target.seq += 1
            target.db.execute("INSERT INTO journal VALUES (?, ?, ?, ?, ?, ?)", (target.seq, new.id, *rest))
        target.db.executemany("INSERT INTO kept VALUES (?, ?, ?)", kept)
    new.highest, new.complete = old.highest, old.complete
    copy.save()
    target.commit(index=True)
    source.engine.delete(stream.name)
    source.commit()
