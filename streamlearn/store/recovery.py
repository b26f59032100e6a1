"""Reading back what the journals hold in memory: their tails, and where each stream's snapshot stands."""

from streamlearn.learner.events import key_of
from streamlearn.store.database import damaged, verified
from streamlearn.store.journal import StreamJournal
from streamlearn.store.ledger import Ledger, Position, digest
from streamlearn.store.pages import Page
from streamlearn.store.upkeep import Progress


def read_journals(ledger: Ledger, progress: Progress) -> None:
    db, journals = ledger.db, ledger.journals
    query = "SELECT id, name, complete, seq, highest_round FROM streams LEFT JOIN snapshots ON stream = id"
    for id, name, complete, seq, highest in db.execute(f"{query} ORDER BY id"):
        if seq is None:
            raise damaged(f"stream {name!r} has no snapshot")
        journal = journals[id] = StreamJournal(ledger, id, name)
        journal.complete, journal.saved_at, journal.highest = bool(complete), seq, (len(highest), highest)
    for id, key, crc, state in db.execute("SELECT * FROM waiting"):
        journals[id].waiting[key] = digest(verified(crc, state))
    ledger.seq, after = progress.seq, min(progress.indexed, progress.saved)
    for page in map(Page._make, db.execute("SELECT * FROM journal WHERE seq > ? ORDER BY seq", (after,))):
        journal = journals[page.stream]
        ledger.seq = max(ledger.seq, page.seq + len(page.round_ids()) - 1)
        if page.seq > (journal.saved_at or 0):
            ledger.unsaved.setdefault(journal, Position(page.seq, -progress.size))
            journal.highest = max(
                [journal.highest, *((len(key), key) for key in map(key_of, page.entries()) if key)]
            )
        if page.seq > progress.indexed:
            journal.add_to_tail(page)
