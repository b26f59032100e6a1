"""A row of the journal table: consecutive entries of one stream, which share the cost of a row."""

import zlib

import msgspec

from streamlearn.learner.journal import Entry
from streamlearn.store.database import verified

# The number of its first entry, stream, time, the round ids as a JSON array, checksum, entries as JSON Lines.
Row = tuple[int, int, float, str, int, bytes]
_encoder = msgspec.json.Encoder()
_decoder = msgspec.json.Decoder(Entry)


def make_row(seq: int, stream: int, time: float, rounds: list[str], entries: list[Entry]) -> Row:
    lines = _encoder.encode_lines(entries)
    return seq, stream, time, _encoder.encode(rounds).decode(), zlib.crc32(lines), lines


def rounds_of(row: Row) -> list[str]:
    return msgspec.json.decode(row[3], type=list[str])


def entries_of(row: Row) -> list[Entry]:
    return _decoder.decode_lines(verified(row[4], row[5]))


def indexable(key: str) -> str:
    """SQLite's JSON functions cut a string at its first NUL."""
    return key.replace("\0", "\1")
