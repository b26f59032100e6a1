"""Answers, committed with the inputs that caused them and kept until the broker has them."""

import sqlite3

from streamlearn.store.queue import Queue


class Outbox(Queue):
    def __init__(self, db: sqlite3.Connection) -> None:
        super().__init__(db, "outbox")
