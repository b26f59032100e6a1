"""Answers that no redelivery would bring back, kept until the broker has them."""

import sqlite3
from typing import NamedTuple


class Promise(NamedTuple):
    id: int
    topic: str
    payload: bytes


class Outbox:
    def __init__(self, db: sqlite3.Connection) -> None:
        self.unpublished = [Promise(*row) for row in db.execute("SELECT * FROM outbox ORDER BY id")]
        self._last = self.unpublished[-1].id if self.unpublished else 0
        self._made: list[Promise] = []
        self._fulfilled: list[tuple[int]] = []

    def promise(self, topic: str, payload: bytes) -> int:
        self._last += 1
        self._made.append(Promise(self._last, topic, payload))
        return self._last

    def fulfil(self, promise: int) -> None:
        self._fulfilled.append((promise,))

    def has_changes(self) -> bool:
        return bool(self._made or self._fulfilled)

    def write(self, db: sqlite3.Connection) -> None:
        db.executemany("INSERT INTO outbox VALUES (?, ?, ?)", self._made)
        db.executemany("DELETE FROM outbox WHERE id = ?", self._fulfilled)

    def committed(self) -> None:
        self._made, self._fulfilled = [], []
