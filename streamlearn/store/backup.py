"""Copying a store while its daemon runs, and putting a copy back."""

import os
import sqlite3
import tempfile
import time
from contextlib import closing, suppress
from pathlib import Path
from typing import NamedTuple

from streamlearn.errors import StoreError
from streamlearn.store import database
from streamlearn.store.database import FILE, damaged, translated, verified
from streamlearn.store.store import Store

_PAGES_AT_ONCE = 1_024  # 4 MB
_CHECKSUMMED = {"snapshots": "state", "waiting": "state", "journal": "entries", "rescued": "entries"}


class Contents(NamedTuple):
    streams: int
    last_input: float | None  # when the newest entry of the journal was taken


def back_up(directory: Path, file: Path) -> Contents:
    """`file` appears only once it is whole and checked. An earlier backup is replaced; nothing else is."""
    if not file.parent.is_dir():
        raise StoreError(f"there is no folder {file.parent} to put the backup in")
    if file.name.startswith(FILE) and (file.parent / "lock").exists():
        raise StoreError(f"{file} belongs to a state directory; choose another name")
    if file.exists() and not _stands_alone(file):
        raise StoreError(f"{file} exists and is not a backup; choose another name")
    with tempfile.TemporaryDirectory(prefix=".backing-up-", dir=file.parent) as scratch:
        draft = Path(scratch) / FILE
        with closing(database.open_to_read(directory)) as source:
            _copy(source, draft)
        contents = _check(draft.parent)
        _put_in_place(draft, file)
    return contents


def restore(file: Path, directory: Path) -> tuple[Contents, Path | None]:
    """Also returns where the store that was there has gone. A copy that is refused changes nothing."""
    if not file.is_file():
        raise StoreError(f"there is no file {file}")
    with (
        closing(database.lock(directory)),
        tempfile.TemporaryDirectory(prefix=".restoring-", dir=directory) as scratch,
    ):
        draft = Path(scratch) / FILE
        # Only a store that was copied as files has a log of its own; any other beside it is stale.
        has_log = not _stands_alone(file) and Path(f"{file}-wal").exists()
        uri = f"{file.resolve().as_uri()}?{'mode=ro' if has_log else 'immutable=1'}"
        try:
            with translated(), closing(sqlite3.connect(uri, uri=True)) as source:
                _copy(source, draft)
            contents = _check(draft.parent)
        except StoreError as error:
            cause = str(error).replace(str(draft), "it").removesuffix(database.CURE)
            raise StoreError(f"{file} was not restored, and nothing has changed: {cause}") from None
        database.open_to_write(draft.parent).close()  # which turns the log on, as readers expect
        if os.geteuid() == 0:  # the daemon seldom runs as root
            for path in (draft, directory / "lock"):
                os.chown(path, directory.stat().st_uid, directory.stat().st_gid)
        replaced = database.move_aside(directory)
        _put_in_place(draft, directory / FILE)
    return contents, replaced


def _stands_alone(file: Path) -> bool:
    """Whether it is a store that keeps no write-ahead log, as a backup or a `VACUUM INTO` copy."""
    if not file.is_file():
        return False
    with file.open("rb") as opened:
        header = opened.read(100)
    return header[18:19] == b"\1" and int.from_bytes(header[68:72]) == database.APPLICATION_ID


def _copy(source: sqlite3.Connection, draft: Path) -> None:
    """A source in a transaction is copied as of one instant, however much is written meanwhile."""
    draft.touch(0o600)
    with draft.open("rb") as file, translated(), closing(sqlite3.connect(draft)) as copy:
        resumed = time.monotonic()

        def give_way(*_: int) -> None:
            """The daemon's commits queue behind ours: flush little at a time, and leave it half the time."""
            nonlocal resumed
            os.fsync(file.fileno())
            time.sleep(time.monotonic() - resumed)
            resumed = time.monotonic()

        copy.execute("PRAGMA journal_mode = OFF")
        source.backup(copy, pages=_PAGES_AT_ONCE, progress=give_way)
        with suppress(sqlite3.Error):  # a damaged copy is for the check to report
            copy.execute("PRAGMA journal_mode = DELETE")


def _check(directory: Path) -> Contents:
    """Every page, index and checksum, whatever the size."""
    with Store.read(directory) as store, translated():
        verdict = store.db.execute("PRAGMA integrity_check(1)").fetchone()[0]
        if verdict != "ok":
            raise damaged(verdict.splitlines()[-1])
        for table, column in _CHECKSUMMED.items():
            for crc, blob in store.db.execute(f"SELECT crc, {column} FROM {table}"):
                verified(crc, blob)
        newest = store.db.execute("SELECT time FROM journal ORDER BY seq DESC LIMIT 1").fetchone()
        return Contents(len(store.journals), newest[0] if newest else None)


def _put_in_place(draft: Path, file: Path) -> None:
    _flush(draft)
    draft.replace(file)
    _flush(file.parent)


def _flush(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
