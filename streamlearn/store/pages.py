"""A row of the journal table: consecutive entries of one stream, which share the cost of a row."""

import zlib
from typing import NamedTuple, Self

import msgspec

from streamlearn.learner.events import Entry
from streamlearn.store.database import verified

_encoder = msgspec.json.Encoder()
_decoder = msgspec.json.Decoder(Entry)


class Page(NamedTuple):
    seq: int  # the number of its first entry
    stream: int
    time: float
    rounds: str  # each entry's round id, as a JSON array
    crc: int
    lines: bytes  # the entries, as JSON Lines

    @classmethod
    def of(cls, seq: int, stream: int, time: float, rounds: list[str], entries: list[Entry]) -> Self:
        lines = _encoder.encode_lines(entries)
        return cls(seq, stream, time, _encoder.encode(rounds).decode(), zlib.crc32(lines), lines)

    def round_ids(self) -> list[str]:
        return msgspec.json.decode(self.rounds, type=list[str])

    def entries(self) -> list[Entry]:
        return _decoder.decode_lines(verified(self.crc, self.lines))


def indexable(key: str) -> str:
    """SQLite's JSON functions cut a string at its first NUL."""
    return key.replace("\0", "\1")
