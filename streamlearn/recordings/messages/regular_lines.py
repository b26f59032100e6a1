"""The columnar path through JSON Lines that hold only advice and outcomes, with each said once.

Whole rounds are passed on as they are read. From the first round without an outcome, the chunks wait on disk
until the end of the file, by when every outcome has found its round.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress
from tempfile import SpooledTemporaryFile
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from streamlearn.kinds.columns import EXACT, Columns, Row
from streamlearn.kinds.inference import shows_numbers
from streamlearn.messages import Recorded, RoundId
from streamlearn.recordings.chunk import Chunk, Irregular
from streamlearn.recordings.formats.grid import Lines
from streamlearn.recordings.formats.repeated_ids import RepeatFinder, repeat_finder, round_hashes
from streamlearn.recordings.formats.source import Source, Span
from streamlearn.recordings.formats.units import is_no_reading
from streamlearn.recordings.messages.files import MessageFile, decode
from streamlearn.recordings.messages.late_outcomes import LateOutcomes
from streamlearn.recordings.messages.line_decoder import (
    ANY_LINE,
    Decoded,
    LineDecoder,
    as_floats,
    field,
    filled,
    has_float,
    spelt,
)
from streamlearn.recordings.options import ReadOptions
from streamlearn.recordings.shelf import Shelf

PIECE_BYTES = 1 << 20
_HELD_IN_MEMORY = 32 << 20  # bytes
Objects = NDArray[np.object_]


@dataclass
class _AsWritten:
    """A line's own order and spellings decide how its new labels are coded and echoed."""

    span: Span
    places: Lines
    options: ReadOptions

    @cached_property
    def _texts(self) -> list[bytes]:
        return self.span.read().split(b"\n")

    def __call__(self, row: int) -> dict[str, Any]:
        advice = decode(ANY_LINE, self._texts[self.places[row]]).advice
        return {name: one for name, one in advice.items() if self.options.selects(name)}


@dataclass
class _Rounds:
    """A chunk whose outcomes are still as they were written, or None."""

    chunk: Chunk
    advice_of: _AsWritten
    outcomes: Objects

    def row(self, row: int) -> Row:
        return self.advice_of(row), self.outcomes[row]

    def finished(self, arrivals: Lines | None = None) -> Chunk:
        columns = _with_outcomes(self.chunk.columns, self.outcomes.tolist())
        return replace(self.chunk, columns=replace(columns, original=self.row, arrivals=arrivals))


class RegularLines:
    def __init__(self, source: Source, options: ReadOptions, file: MessageFile) -> None:
        self._source, self._options, self._file = source, options, file

    def chunks(self, most_early: int) -> Iterator[Chunk]:
        with repeat_finder() as finder, SpooledTemporaryFile(_HELD_IN_MEMORY) as file:
            held, late, decoder = Shelf(file), LateOutcomes(file, most_early), LineDecoder()
            for first, count, piece in self._source.pieces(PIECE_BYTES, self._file.settings_line):
                decoded = decoder(piece, np.arange(first, first + count))
                if not decoded.messages:
                    continue
                rounds, waits = self._sort_out(decoded, first, finder, late, len(held))
                if rounds and (waits or len(held) or late.count):
                    held.append(rounds)
                elif rounds:
                    yield rounds.finished()
            orphans = self._orphans(late, finder) if late.count else []
            if len(finder.across_batches()) or (orphans and not len(held)):
                raise Irregular
            for number, rounds in enumerate(held):
                lines = np.column_stack([rounds.chunk.lines] * 2)
                for rows, outcome_lines, outcomes in late.of(number):
                    rounds.outcomes[rows] = outcomes
                    lines[rows, 1] = np.maximum(outcome_lines, lines[rows, 0])
                chunk = rounds.finished(lines if late.count else None)
                yield replace(chunk, orphans=orphans) if number == len(held) - 1 else chunk

    def _sort_out(
        self, decoded: Decoded, first: int, finder: RepeatFinder, late: LateOutcomes, number: int
    ) -> tuple[_Rounds | None, bool]:
        """The piece's rounds, and whether any waits for its outcome. The other lines go to `late`."""
        messages, lines, advises, columns = decoded
        ids = _ids(written := field(messages, "round"))
        streams = self._streams(named := field(messages, "stream"))
        outcomes, (given, settles) = np.full(len(messages), None), filled(messages, "outcome")
        outcomes[settles] = given
        if not (advises | settles).all():
            raise Irregular
        waits, alone = ~settles[advises], ~advises
        if waits.any() or alone.any():
            hashes = round_hashes(ids, streams)
            late.wait(number, np.flatnonzero(waits), hashes[~settles], lines[~settles])
            about = {"round": np.array(written, object)[alone], "stream": np.array(named, object)[alone]}
            late.hear(hashes[alone], lines[alone], outcomes[alone], **about)
        if not advises.any():
            return None, False
        ids, streams, lines = ids.filter(advises), streams.filter(advises), lines[advises]
        if self._options.experts:
            columns = columns.only(self._options.selects)
        if len(finder.add(ids, streams)) or not columns.experts:
            raise Irregular
        chunk = Chunk(
            columns, ids, streams, lines, has_meta=field(messages, "meta").count(None) < len(messages)
        )
        if self._file.settings is not None and not self._options.experts:
            published = field(compress(messages, advises.tobytes()), "prediction")
            chunk = replace(chunk, published=b"\n".join([*published, b""]) if any(published) else None)
        advice_of = _AsWritten(self._source.span, lines - first, self._options)
        return _Rounds(chunk, advice_of, outcomes[advises]), bool(waits.any())

    def _streams(self, named: list[str | None]) -> pl.Series:
        tidy = {name: self._file.stream_name(name) for name in set(named)}
        self._source.expect_streams(len(tidy))
        if len(tidy) == 1:
            return pl.repeat(tidy[named[0]], len(named), eager=True)
        return pl.Series(list(map(tidy.__getitem__, named)), dtype=pl.String)

    def _orphans(self, late: LateOutcomes, finder: RepeatFinder) -> list[tuple[int, Recorded]]:
        """The outcomes that have no advice in the file. A repeat looks like one, and is found out."""
        left = late.finish()
        if len(left["hash"]) and len(finder.add_hashes(left["hash"])):
            raise Irregular
        fields = (left[name].tolist() for name in ("line", "round", "outcome", "stream"))
        return [
            (line, Recorded(round, None, outcome, stream=self._file.stream_name(stream)))
            for line, round, outcome, stream in zip(*fields, strict=True)
        ]


def _with_outcomes(columns: Columns, outcomes: list[Any]) -> Columns:
    types = set(map(type, outcomes)) - {type(None)}
    if bool in types:  # to every kind, true is 1
        outcomes, types = [int(one) if type(one) is bool else one for one in outcomes], types - {bool} | {int}
    is_plain = columns.spellings is None and not columns.labels and types <= {int, float}
    if is_plain and not (np.abs(values := as_floats(outcomes)) >= EXACT).any():
        return replace(columns, outcomes=values, decimal=columns.decimal or has_float(outcomes))
    if columns.spellings is None and columns.advice.ndim == 2:
        columns = columns.spelt_out()
    values, own = spelt(outcomes, are_words=types == {str})
    spellings = [*(columns.spellings or ()), *own]
    if any(map(is_no_reading, spellings)) and (columns.levels or shows_numbers(spellings)):
        raise Irregular  # only its own message tells whether it is a label
    places = values + len(spellings) - len(own)
    return replace(columns, outcomes=places, spellings=spellings, decimal=has_float(spellings))


def _ids(rounds: list[RoundId]) -> pl.Series:
    """Ids are echoed as sent, which one column cannot do for a mix of integers and strings."""
    try:
        return pl.Series("round", rounds, pl.Int64 if isinstance(rounds[0], int) else pl.String)
    except (TypeError, OverflowError):
        raise Irregular from None
