"""A table of named payloads, oldest first, that changes only together with the journal."""

import sqlite3
from contextlib import closing
from typing import NamedTuple

from streamlearn.store.database import translated


class Item(NamedTuple):
    id: int
    topic: str
    payload: bytes


class Queue:
    """Reading sees what is committed, less what has been removed since."""

    def __init__(self, db: sqlite3.Connection, table: str) -> None:
        self._db, self._table = db, table
        self._changes: dict[int, Item | None] = {}
        with translated():
            self.last_id: int = db.execute(f"SELECT coalesce(max(id), 0) FROM {table}").fetchone()[0]

    def put(self, topic: str, payload: bytes) -> int:
        self.last_id += 1
        self.replace(self.last_id, topic, payload)
        return self.last_id

    def replace(self, id: int, topic: str, payload: bytes) -> None:
        self._changes[id] = Item(id, topic, payload)

    def remove(self, id: int) -> None:
        self._changes[id] = None

    def topics(self) -> list[str]:
        with translated():
            return [topic for (topic,) in self._db.execute(f"SELECT DISTINCT topic FROM {self._table}")]

    def read(self, size: float, topic: str | None = None, after: int = -1) -> list[Item]:
        """The oldest items, until they come to `size` bytes."""
        query = f"SELECT * FROM {self._table} WHERE id > ? AND topic {'IS NOT' if topic is None else '='} ?"
        items = []
        with translated(), closing(self._db.execute(f"{query} ORDER BY id", (after, topic))) as rows:
            for row in rows:
                if item := self._changes.get(row[0], Item(*row)):
                    items.append(item)
                    size -= len(item.payload)
                    if size <= 0:
                        break
        return items

    def has_changes(self) -> bool:
        return bool(self._changes)

    def write(self) -> None:
        if removed := [(id,) for id, item in self._changes.items() if item is None]:
            self._db.executemany(f"DELETE FROM {self._table} WHERE id = ?", removed)
        self._db.executemany(
            f"REPLACE INTO {self._table} VALUES (?, ?, ?)", filter(None, self._changes.values())
        )

    def committed(self) -> None:
        self._changes = {}
