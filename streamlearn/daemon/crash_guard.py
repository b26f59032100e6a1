"""Breaks a crash loop: a message that killed the process outright is set aside when it comes again."""

import faulthandler
import mmap
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from streamlearn.errors import StoreError

_IDLE = bytes(8)


def _digest(payload: bytes) -> bytes:
    return (len(payload) << 32 | zlib.crc32(payload)).to_bytes(8)


class CrashGuard:
    """A mapped file says which payload is in hand, and only a fatal signal writes to `crash.log`.

    So a kill or a power cut, which can come at any message, blames none.
    """

    def __init__(self, in_hand: mmap.mmap, crashed: bool) -> None:
        self._in_hand = in_hand
        self._culprit = in_hand[:8] if crashed and in_hand[:8] != _IDLE else None
        self.put_down()

    def take_up(self, payload: bytes) -> bool:
        """False for the payload that the last run died of."""
        self._in_hand[:8] = digest = _digest(payload)
        return digest != self._culprit

    def put_down(self) -> None:
        self._in_hand[:8] = _IDLE


@contextmanager
def guarding(directory: Path) -> Iterator[CrashGuard]:
    report, marker = directory / "crash.log", directory / "in-hand"
    try:
        crashed = report.exists() and report.stat().st_size > 0
        if crashed:
            report.replace(directory / "last-crash.log")
        if not marker.exists() or marker.stat().st_size != len(_IDLE):
            marker.write_bytes(_IDLE)
        log, file = report.open("w"), marker.open("r+b")
    except OSError as error:
        raise StoreError(f"cannot write in {directory}: {error.strerror}") from None
    with log, file, mmap.mmap(file.fileno(), len(_IDLE)) as in_hand:
        faulthandler.enable(log)
        try:
            yield CrashGuard(in_hand, crashed)
        finally:
            faulthandler.disable()
