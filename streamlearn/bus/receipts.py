"""Tells a delivery that comes again from a new message that only looks the same.

Each delivery's packet id and digest are committed with its effects, and forgotten once the broker is known to
have read the acknowledgement. A delivery is a repeat if it is marked as redelivered and a receipt fits. Most
brokers redeliver under the same id. Others number each connection from 1; there the digest must do, with the
order of delivery.
"""

import time
from collections import defaultdict
from collections.abc import Callable
from typing import Protocol
from zlib import adler32, crc32

import msgspec

Receipt = tuple[int, int]  # packet id, digest
_decode = msgspec.msgpack.Decoder(list[Receipt]).decode
_EARLIER = 0  # the row that holds the receipts of all earlier connections
_MOST = 2**16  # no more can be unacknowledged, for lack of ids
_PATIENCE = 300.0  # seconds, connected, for a late redelivery; NATS takes 30


class Rows(Protocol):
    """Storage that is committed with the deliveries' effects."""

    def put(self, topic: str, payload: bytes) -> int: ...

    def replace(self, id: int, topic: str, payload: bytes) -> None: ...

    def remove(self, id: int) -> None: ...


class Receipts:
    def __init__(self, rows: Rows, stored: dict[int, bytes]) -> None:
        self._rows = rows
        self._earlier = dict(enumerate(_decode(stored.pop(_EARLIER, b"\x90"))))  # by place in their order
        self._sealed = stored  # this connection's, by row
        self._fresh: list[Receipt] = []
        self._start_connection()

    def _start_connection(self) -> None:
        self._digests: dict[int, int] = {}  # of this connection's deliveries, by packet id
        self._places: dict[int, list[int]] = defaultdict(list)  # of the earlier receipts, by digest
        for place, (_, digest) in self._earlier.items():
            self._places[digest].append(place)
        self._matched: list[int] = []
        self._last_match = -1
        self._patient_until = time.monotonic() + _PATIENCE

    def connected(self, session_present: bool) -> None:
        receipts = list(self._earlier.values())
        for row, sealed in self._sealed.items():
            receipts += _decode(sealed)
            self._rows.remove(row)
        self._sealed, self._earlier = {}, dict(enumerate(receipts[-_MOST:] if session_present else []))
        self._save_earlier()
        self._start_connection()

    def is_new(self, topic: bytes, payload: bytes, packet_id: int, redelivered: int) -> bool:
        """If it is, it gets a receipt."""
        digest = crc32(payload, crc32(topic)) << 32 | adler32(payload)
        known, self._digests[packet_id] = self._digests.get(packet_id), digest
        if redelivered and (known == digest or self._match(packet_id, digest)):
            return False
        self._fresh.append((packet_id, digest))
        return True

    def _match(self, packet_id: int, digest: int) -> bool:
        self._patient_until = time.monotonic() + _PATIENCE
        places = self._places.get(digest, [])
        renumbered = next(iter(self._digests)) == 1
        place = next((place for place in places if self._earlier[place][0] == packet_id), None)
        if place is None and renumbered:
            place = next((place for place in places if place > self._last_match), None)
        if place is None:
            return False
        places.remove(place)
        self._matched.append(place)
        self._last_match = place
        return True

    def seal(self) -> None:
        """Call before each commit."""
        if self._fresh:
            sealed, self._fresh = msgspec.msgpack.encode(self._fresh), []
            self._sealed[self._rows.put("", sealed)] = sealed

    def forgetter(self) -> Callable[[], None] | None:
        """What to call once the broker has read all acknowledgements so far, if anything."""
        if self._places and time.monotonic() > self._patient_until:
            self._matched, self._places = list(self._earlier), {}
        rows, places, self._matched = list(self._sealed), self._matched, []

        def forget() -> None:
            for row in rows:
                del self._sealed[row]
                self._rows.remove(row)
            for place in places:
                del self._earlier[place]
            if places:
                self._save_earlier()

        return forget if rows or places else None

    def _save_earlier(self) -> None:
        self._rows.replace(_EARLIER, "", msgspec.msgpack.encode(list(self._earlier.values())))
