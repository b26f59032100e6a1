"""Outcomes from a second file, which is held whole."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np
import polars as pl

from streamlearn.recordings.formats.source import Source
from streamlearn.recordings.tables.rows import Rows, joined


class OutcomeFile:
    def __init__(self, name: str, batches: Iterable[Rows], by_round: bool, default_stream: str) -> None:
        self._name = name
        self.has_rounds = by_round
        self._default_stream = default_stream
        outcomes, rounds, streams = [], [], []
        for rows in batches:
            outcomes.append(rows.outcomes)
            if by_round:
                rounds.append(rows.rounds)
            if rows.streams is not None:
                streams.append(rows.streams)
        self._outcomes = joined(outcomes).rechunk()
        self._rounds = joined(rounds) if rounds else None
        self._streams = joined(streams) if streams else None

    def by_position(self, batches: Iterable[Rows], source: Source) -> Iterator[Rows]:
        count = 0
        for rows in batches:
            start, count = count, count + len(rows)
            if count > len(self._outcomes):
                continue  # only to count them for the message
            if self._streams is not None and rows.streams is not None:
                for row in (self._streams[start:count] != rows.streams).arg_true().head(1):
                    cause = f"the same row of {self._name} is of another stream; give both a round column"
                    raise source.error(cause, int(rows.lines[row]))
            yield replace(rows, outcomes=self._outcomes[start:count])
        if count != len(self._outcomes):
            raise source.error(
                f"has {count} rounds, and --outcomes {self._name} has {len(self._outcomes)} below its "
                "header; make them agree, or give both a round column"
            )

    def by_round(self, batches: Iterable[Rows], source: Source) -> Iterator[Rows]:
        used = np.zeros(len(self._outcomes), bool)
        count = unmatched = 0
        for rows in batches:
            positions = self._positions(rows, count)
            used[positions.drop_nulls().to_numpy()] = True
            count += len(rows)
            unmatched += positions.null_count()
            yield replace(rows, outcomes=self._outcomes.gather(positions))
        if unmatched == count:
            raise source.error(
                f"none of its rounds is in --outcomes {self._name}; spell the ids alike, "
                "or match by position with --round-column none"
            )
        if unmatched:
            source.note(f"rounds without an outcome in {self._name}: {unmatched}")
        if not used.all():
            source.note(f"outcomes in {self._name} that match no round: {len(used) - used.sum()}")

    def _positions(self, rows: Rows, start: int) -> pl.Series:
        assert self._rounds is not None
        ours, theirs = rows.rounds.to_frame("round"), self._rounds.to_frame("round")
        if self._streams is not None:
            streams = pl.lit(self._default_stream) if rows.streams is None else rows.streams
            ours, theirs = ours.with_columns(stream=streams), theirs.with_columns(stream=self._streams)
        if ours.schema != theirs.schema:
            ours, theirs = ours.cast(pl.String), theirs.cast(pl.String)
        if ours.equals(theirs.slice(start, len(ours))):
            return pl.Series(np.arange(start, start + len(ours)))
        return ours.join(theirs.with_row_index(), on=ours.columns, how="left", maintain_order="left")["index"]
