"""Moving a stream, with its journal, from one stopped daemon's store to another's."""

from collections import deque

from streamlearn.errors import StoreError
from streamlearn.store.database import translated
from streamlearn.store.store import Store


def move_stream(name: str, source: Store, target: Store) -> None:
    """Its snapshot must be up to date. It reaches the target in one transaction, then leaves the source."""
    if any(journal.name == name for journal in target.streams()):
        raise StoreError(f"the target already has a stream {name!r}; delete one of the two first")
    old, new = next(journal for journal in source.streams() if journal.name == name), target.new_stream(name)
    with translated():
        target.db.execute("BEGIN IMMEDIATE")  # the commit below ends it
        ahead = deque(old.checkpoints())
        for page in old.pages():
            while ahead and ahead[0] < page.seq:
                new.keep_checkpoint(target.seq, old.checkpoint(ahead.popleft()))
            copy = page._replace(seq=target.seq + 1, stream=new.id)
            target.db.execute("INSERT INTO journal VALUES (?, ?, ?, ?, ?, ?)", copy)
            target.seq += len(page.round_ids())
    for position in ahead:
        new.keep_checkpoint(target.seq, old.checkpoint(position))
    new.pinned = True  # it may be stale, and its first commit here must not trim it
    stored, new.highest, new.complete = old.load(), old.highest, old.complete
    new.save(stored.snapshot, stored.rounds, afresh=True)
    for slot, value in stored.kept.items():
        new.keep(slot, value)
    target.commit(index=True)
    old.delete()
    source.commit()
