"""Breaks a crash loop: a message that kills the process twice is set aside when it comes again."""

import faulthandler
import os
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from streamlearn.errors import StoreError

_IDLE = bytes(8)


class CrashGuard:
    """A file says which redelivered payload is in hand, and only a fatal signal writes to `crash.log`.

    So a kill or a power cut, which can come at any message, blames none.
    """

    def __init__(self, in_hand: int, crashed: bool) -> None:
        self._in_hand = in_hand
        self._culprit = os.pread(in_hand, len(_IDLE), 0) if crashed else None
        self._write(_IDLE)

    @contextmanager
    def holding(self, payload: bytes) -> Iterator[bool]:
        """Gives False for the payload that the last run died of."""
        digest = (len(payload) + 1 << 32 | zlib.crc32(payload)).to_bytes(len(_IDLE))
        self._write(digest)
        yield digest != self._culprit
        self._write(_IDLE)

    def _write(self, digest: bytes) -> None:
        with suppress(OSError):  # a full disk is the store's to report
            os.pwrite(self._in_hand, digest, 0)


@contextmanager
def guarding(directory: Path) -> Iterator[CrashGuard]:
    report, marker = directory / "crash.log", directory / "in-hand"
    try:
        crashed = report.exists() and report.stat().st_size > 0
        if crashed:
            report.replace(directory / "last-crash.log")
        marker.touch()
        log, in_hand = report.open("w"), marker.open("r+b")
    except OSError as error:
        raise StoreError(f"cannot write in {directory}: {error.strerror}") from None
    with log, in_hand:
        faulthandler.enable(log)
        try:
            yield CrashGuard(in_hand.fileno(), crashed)
        finally:
            faulthandler.disable()
