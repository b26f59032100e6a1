"""Reads a table of any format as batches of cleaned rows."""

from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import replace
from functools import cached_property

import numpy as np
import polars as pl

from streamlearn.recordings.formats.cleaning import Cleaner, as_ids, as_names
from streamlearn.recordings.formats.delimited import DelimitedGrid
from streamlearn.recordings.formats.grid import Expectation, Grid, Lines
from streamlearn.recordings.formats.hub import HubGrid
from streamlearn.recordings.formats.numbers import NumberStyle
from streamlearn.recordings.formats.readings import Readings
from streamlearn.recordings.formats.repeated_ids import Hashes, repeat_finder, round_hashes
from streamlearn.recordings.formats.source import Source
from streamlearn.recordings.formats.typed_files import ExcelGrid, ParquetGrid
from streamlearn.recordings.formats.units import Units
from streamlearn.recordings.layout.guesses import ends_with_totals, starts_with_units
from streamlearn.recordings.layout.long_table import widened
from streamlearn.recordings.layout.outcomes import OutcomeFile
from streamlearn.recordings.layout.roles import Purpose, find_layout
from streamlearn.recordings.layout.steps import Steps, sorted_steps
from streamlearn.recordings.options import ReadOptions
from streamlearn.recordings.tables.rows import Rows
from streamlearn.recordings.tables.timed_rows import sorted_by_time, with_ties
from streamlearn.recordings.time_order import survey


class TableReader:
    def __init__(
        self, source: Source, options: ReadOptions, purpose: Purpose, units: Units | None = None
    ) -> None:
        self._units = units or Units()
        self._source = source
        self._purpose = purpose
        if source.format == "hub" and purpose == "rounds":
            self._grid: Grid = HubGrid(source, options, _open_grid)
            options = replace(
                options, outcome=None, outcomes=None, issued=None, target=None
            )  # it has used them
        else:
            self._grid = _open_grid(source, options)
        self._options = options
        first = next((batch for batch in self._grid.batches(Expectation()) if len(batch[0])), None)
        if first is None:
            raise source.error("has no rows below its header")
        sample, lines = first
        self._units_line = int(lines[0]) if starts_with_units(sample) else None
        if self._units_line is not None:
            source.note(f"{source.at(self._units_line)} left out: it looks like units")
            sample = sample[1:]
        self.layout = find_layout(self._grid, sample, options, purpose)
        self._outcome_file = self._read_outcome_file() if options.outcomes else None
        source.progress = 0.0

    def batches(self) -> Iterator[Rows]:
        layout, source, outcomes = self.layout, self._source, self._outcome_file
        may_repeat = layout.named_by_time and layout.round_is_guessed
        if layout.expert_names:
            batches = widened(self._grid, layout, self._options, self._cleaned())
        elif layout.round and self._purpose != "examples" and not may_repeat:
            batches = self._without_repeats()
        else:
            batches = self._cleaned()
        if outcomes and not outcomes.has_rounds:
            batches = outcomes.by_position(batches, source)
        if layout.time and not layout.expert_names:
            in_order, tied = self._survey
            if not in_order:
                batches = iter(held := list(sorted_by_time(source, layout.time, batches)))
                _, tied = survey(
                    ((rows.times, rows.streams) for rows in held if rows.times is not None),
                    layout.time.parser.zoned,
                )
            if layout.round_is_guessed and tied:
                batches = with_ties(source, layout.time, batches, rename=may_repeat)
        return outcomes.by_round(batches, source) if outcomes and outcomes.has_rounds else batches

    @cached_property
    def steps(self) -> Steps:
        """In the place of `batches`, for a table of curves."""
        batches, outcomes = self._cleaned(), self._outcome_file
        if outcomes:
            batches = (outcomes.by_round if outcomes.has_rounds else outcomes.by_position)(
                batches, self._source
            )
        return sorted_steps(self._grid, self.layout, self._options, batches)

    @cached_property
    def _survey(self) -> tuple[bool, bool]:
        """A pass over the times alone, since a round once played or published cannot be taken back."""
        time = self.layout.time
        assert time is not None
        frames = self._grid.skim([*time.names, *filter(None, [self.layout.stream])])
        batches = ((time.times(frame), self._streams(frame)) for frame in frames if len(frame))
        return survey(batches, time.parser.zoned)

    @property
    def _has_real_ids(self) -> bool:
        """An unnamed index only counts the rows, unless it holds dates or names."""
        name = self.layout.round
        if name not in self._grid.unnamed:
            return name is not None
        return next(self._cleaned()).rounds.dtype != pl.Int64

    def _read_outcome_file(self) -> OutcomeFile:
        assert self._options.outcomes is not None
        options = replace(self._options, outcomes=None, experts=(), sheet=None)
        if self.layout.issued:
            options = replace(options, stream_column=self.layout.stream)
        if self.layout.time is None:
            options = replace(options, time_column="none")
        with ExitStack() as cleanup:
            source = Source(self._options.outcomes, options, cleanup)
            reader = TableReader(source, options, "outcomes", self._units)
            by_round = self._has_real_ids and reader._has_real_ids
            outcomes = OutcomeFile(
                source.name, reader.batches() if by_round else reader._cleaned(), by_round, options.stream
            )
        for note in source.notes:
            self._source.note(f"{source.name}: {note}")
        return outcomes

    def _cleaned(self) -> Iterator[Rows]:
        layout = self.layout
        features = layout.features + (layout.experts if self._purpose == "examples" else [])
        readings = Readings(self._source, self._options, self._units, features)
        cleaner = Cleaner(NumberStyle(self._source, self._options.decimal, self._grid.separator), readings)
        outcome = [layout.outcome] if layout.outcome and self._outcome_file is None else []
        counts: Counter[str] = Counter()
        is_zoned = layout.time and layout.time.parser.zoned and not layout.issued
        for frame, lines in self._frames(cleaner.expected):
            self._check_cells(frame, lines)
            values = cleaner.clean(frame[[*layout.experts, *layout.features, *outcome]], lines)
            if (streams := self._streams(frame)) is not None:
                self._source.expect_streams(streams.n_unique())
            advice = {name: values[name] for name in layout.experts}
            if layout.expert_names:
                names = self._filled(as_names(frame[layout.expert_names]), lines, "remove the row")
                advice = {"expert": names, "advice": advice[layout.experts[0]]}
            if layout.levels:
                advice["level"] = as_names(frame[layout.levels])
            if layout.round:
                fix = "remove the row, or number the rows with --round-column none"
                fix = "or remove the row" if layout.issued else fix
                ids = (
                    layout.time.ids(frame)
                    if layout.time and layout.named_by_time
                    else as_ids(frame[layout.round])
                )
                rounds = self._filled(ids, lines, fix)
            else:
                rounds = _numbered(len(frame), streams, counts)
            yield Rows(
                advice,
                values[outcome[0]] if outcome else pl.Series(dtype=pl.Int64).clear(len(frame)),
                rounds,
                streams,
                lines,
                {name: values[name] for name in layout.features},
                layout.time.times(frame) if layout.time else None,
                written_times=frame[layout.time.names].to_struct() if is_zoned and layout.time else None,
                issued=layout.issued.times(frame) if layout.issued else None,
            )

    def _frames(self, expected: Expectation) -> Iterator[tuple[pl.DataFrame, Lines]]:
        for frame, lines in self._grid.batches(expected):
            frame, lines = self._without_repeated_headers(*self._without_units_and_totals(frame, lines))
            if len(frame):
                yield frame, lines

    def _streams(self, frame: pl.DataFrame) -> pl.Series | None:
        return (
            as_names(frame[self.layout.stream]).fill_null(self._options.stream)
            if self.layout.stream
            else None
        )

    def _check_cells(self, frame: pl.DataFrame, lines: Lines) -> None:
        layout = self.layout
        used = {layout.outcome, layout.round, layout.stream, *layout.experts, *layout.features}
        for name, dtype in frame.schema.items():
            if name in used and (dtype.is_nested() or dtype == pl.Binary):
                raise self._source.error(f"column {name!r} holds {dtype}; leave it out with --experts")
            if name in self._grid.unnamed and name not in used and frame[name].null_count() < len(frame):
                self._source.note(f"column {name!r} left out: it has no name")

    def _without_units_and_totals(self, frame: pl.DataFrame, lines: Lines) -> tuple[pl.DataFrame, Lines]:
        if len(lines) and lines[0] == self._units_line:
            frame, lines = frame[1:], lines[1:]
        while self.layout.round and len(lines) and ends_with_totals(frame[self.layout.round]):
            self._source.note(f"{self._source.at(int(lines[-1]))} left out: it looks like a summary")
            frame, lines = frame[:-1], lines[:-1]
        return frame, lines

    def _without_repeated_headers(self, frame: pl.DataFrame, lines: Lines) -> tuple[pl.DataFrame, Lines]:
        """Files joined with `cat` keep their headers."""
        names = [name for name in (self.layout.outcome, *self.layout.experts[:2]) if name]
        if not names or any(frame[name].dtype != pl.String or name.isdigit() for name in names):
            return frame, lines  # a header of digits could be data
        is_header = np.logical_and.reduce([frame[name].eq_missing(name).to_numpy() for name in names])
        if not is_header.any():
            return frame, lines
        self._source.note("rows that repeat the header are left out")
        return frame.filter(~is_header), lines[~is_header]

    def _filled(self, column: pl.Series, lines: Lines, fix: str) -> pl.Series:
        if column.has_nulls():
            line = int(lines[column.is_null().arg_true()[0]])
            raise self._source.error(f"column {column.name!r} is empty; fill it in, {fix}", line)
        return column

    def _without_repeats(self) -> Iterator[Rows]:
        with repeat_finder() as finder:
            for rows in self._cleaned():
                self._raise_if_repeated(finder.add(rows.rounds, rows.streams))
                yield rows
            self._raise_if_repeated(finder.across_batches())

    def _raise_if_repeated(self, suspects: Hashes) -> None:
        """Reads again, to name the lines and to rule out two ids that merely share a hash."""
        first_lines: dict[tuple[str | None, str], int] = {}
        for rows in self._cleaned() if len(suspects) else ():
            for row in np.flatnonzero(np.isin(round_hashes(rows.rounds, rows.streams), suspects)).tolist():
                stream = None if rows.streams is None else rows.streams[row]
                line = int(rows.lines[row])
                if (first := first_lines.setdefault((stream, str(rows.rounds[row])), line)) != line:
                    where = "" if stream is None else f" of stream {stream!r}"
                    raise self._source.error(
                        f"round {rows.rounds[row]!r}{where} is also on {self._source.at(first)}; remove one, "
                        "tell them apart with --stream-column, or number the rows with --round-column none",
                        line,
                    )


def _open_grid(source: Source, options: ReadOptions) -> Grid:
    known_names = [options.outcome] if options.outcome else ["outcome", "cutoff"]
    known_names += filter(None, [options.advice_column])
    if options.outcomes:
        known_names += [options.round_column or "round"]
    if source.format == "parquet":
        return ParquetGrid(source)
    if source.format == "excel":
        return ExcelGrid(source, options.sheet, known_names)
    if source.format == "delimited":
        return DelimitedGrid(source, options.separator, known_names)
    found = "is a folder" if source.format == "hub" else "holds messages"
    raise source.error(f"{found}, and a table is needed: CSV, TSV, Parquet or Excel")


def _numbered(height: int, streams: pl.Series | None, counts: Counter[str]) -> pl.Series:
    """Round ids from 1 within each stream, carrying on from `counts`."""
    if streams is None:
        counts[""] += height
        return pl.Series("round", np.arange(counts[""] - height, counts[""]) + 1)
    sizes = dict(streams.alias("stream").value_counts().iter_rows())
    before = streams.replace_strict({name: counts[name] for name in sizes}, return_dtype=pl.Int64)
    counts.update(sizes)
    within = streams.to_frame("stream").select(pl.int_range(1, pl.len() + 1).over("stream")).to_series()
    return (within + before).alias("round")
