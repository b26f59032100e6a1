"""Replay in bulk: chunks of a table, split by stream."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import polars as pl
from msgspec.structs import asdict
from numpy.typing import NDArray

from streamlearn.backtest.blocks import BlockStream
from streamlearn.backtest.run import Backtest, Run
from streamlearn.errors import InputError
from streamlearn.learner.block import Block
from streamlearn.learner.bulk import ShowsNumbers
from streamlearn.learner.learner import Learner
from streamlearn.messages import Prediction
from streamlearn.recordings.chunk import Chunk
from streamlearn.rules.layout import PREDICTION
from streamlearn.rules.rule import Floats

Rows = NDArray[np.integer]


def play_chunks(run: Run) -> Backtest:
    """A stream that shows its first real number late is a number stream from the start, in a second pass."""
    numeric: set[str] = set()
    while True:
        table = _Pass(run, numeric)
        for chunk in run.recording.chunks():
            table.play(chunk)
            run.report_progress()
        if not table.misjudged:
            return table.finish()
        numeric |= table.misjudged
        run.start_again()


def split_by_stream(chunk: Chunk, default: str) -> Iterator[tuple[str, Rows, Block]]:
    if chunk.streams is None:
        yield default, np.arange(len(chunk)), chunk.block
        return
    groups = chunk.streams.to_frame("stream").with_row_index().group_by("stream", maintain_order=True).all()
    for name, rows in zip(groups["stream"], groups["index"], strict=True):
        yield name, rows.to_numpy(), chunk.block if len(groups) == 1 else chunk.block.take(rows.to_numpy())


class _Pass:
    def __init__(self, run: Run, numeric: set[str]) -> None:
        self._run = run
        self._numeric = numeric
        self._streams: dict[str, BlockStream] = {}
        self.misjudged: set[str] = set()

    def play(self, chunk: Chunk) -> None:
        run = self._run
        output = _Output(chunk, run.stream) if run.writer else None
        for name, rows, block in split_by_stream(chunk, run.stream):
            if name not in self.misjudged and (run.keeps is None or run.keeps(name)):
                self._play_stream(name, chunk.lines[rows], rows, block, output)
        if output:
            output.write(run)

    def _play_stream(
        self, name: str, lines: Rows, rows: Rows, block: Block, output: "_Output | None"
    ) -> None:
        stream = self._stream(name)

        def publish(row: int, tickets: Floats) -> None:
            assert output is not None
            output.take(stream.learner, rows[row : row + len(tickets)], tickets)

        try:
            stream.play(
                block, lambda row, what: self._run.notice(lines[row], what), publish if output else None
            )
        except ShowsNumbers:
            del self._streams[name]
            self._numeric.add(name)
            if stream.blocks > 1:
                self.misjudged.add(name)
            else:  # nothing of it has been written yet
                self._play_stream(name, lines, rows, block, output)

    def _stream(self, name: str) -> BlockStream:
        run = self._run
        if name not in self._streams:
            if len(self._streams) >= run.settings.limits.streams:
                raise InputError(f"{run.recording.name} has more than limits.streams = {len(self._streams)}")
            settings: dict[str, Any] = asdict(run.settings.for_stream(name).learning())
            if name in self._numeric:
                settings["kind"] = "number"
            learner = Learner(stream=name, limits=run.settings.limits, **settings)
            learner.history_capacity = run.history_points
            self._streams[name] = BlockStream(learner, run.schedule.delay, run.schedule.block)
        return self._streams[name]

    def finish(self) -> Backtest:
        summaries = {name: stream.finish() for name, stream in self._streams.items()}
        books = {name: stream.learner.book for name, stream in self._streams.items()}
        traces = {
            name: book.history.trace(book.model) for name, book in books.items() if book and book.history
        }
        return Backtest(summaries, traces)


class _Output:
    """A chunk's predictions, put back in the file's order."""

    def __init__(self, chunk: Chunk, default: str) -> None:
        self._chunk = chunk
        self._streams = pl.repeat(default, len(chunk), eager=True) if chunk.streams is None else chunk.streams
        self._values = np.full(len(chunk), np.nan)
        self._described: dict[int, Prediction] = {}

    def take(self, learner: Learner, rows: Rows, tickets: Floats) -> None:
        assert learner.book is not None
        model = learner.book.model
        self._values[rows] = tickets[:, PREDICTION]
        if model.kind == "number":
            for row in rows.tolist() if self._described else ():
                self._described.pop(row, None)  # left by a first try as labels
            return
        rounds = self._chunk.rounds.gather(rows).to_list()
        for row, round, ticket in zip(rows.tolist(), rounds, tickets.tolist(), strict=True):
            if ticket[PREDICTION] == ticket[PREDICTION]:
                self._described[row] = model.describe(round, ticket)

    def write(self, run: Run) -> None:
        assert run.writer is not None
        rows = np.flatnonzero(~np.isnan(self._values))
        streams, rounds = self._streams.gather(rows), self._chunk.rounds.gather(rows)
        if not self._described:
            run.writer.write_numbers(streams, rounds, self._values[rows])
            return
        answered = zip(rows.tolist(), rounds.to_list(), self._values[rows].tolist(), strict=True)
        predictions = [self._described.get(row) or Prediction(round, value) for row, round, value in answered]
        run.writer.write(streams.to_list(), predictions)
