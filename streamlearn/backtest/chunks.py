"""Replay a file of whole rounds: chunk by chunk, split by stream."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from streamlearn.backtest.run import Backtest, Run
from streamlearn.backtest.tables import TablePlayer
from streamlearn.compiled import Floats
from streamlearn.errors import InputError
from streamlearn.kinds.columns import Columns
from streamlearn.kinds.inference import Evidence
from streamlearn.learner.bulk import Played
from streamlearn.messages import Prediction, Rejection
from streamlearn.recordings.chunk import Chunk, Irregular

Rows = NDArray[np.integer]


def play_chunks(run: Run) -> Backtest:
    """Raises `Irregular` if the file must be played message by message after all."""
    settings = run.settings
    player = TablePlayer(
        lambda name: settings.for_stream(name).learning(),
        settings.limits,
        run.schedule,
        run.history_points,
        run.weights is not None,
    )
    for _ in player.passes():
        run.start_again()
        for chunk in run.recording.chunks(run.schedule):
            _play_chunk(run, player, chunk)
            if not run.recording.is_table and _differs_from_live(run, player):
                raise Irregular
            if player.is_futile():
                break
            run.report_progress()
    return Backtest(*player.finish())


def _differs_from_live(run: Run, player: TablePlayer) -> bool:
    """Looking ahead changes no summary, but a daemon would have published other predictions."""
    return (
        bool(player.numeric and (run.writer or run.weights))
        or player.started_late
        or Evidence(small_integers=True) in player.streams.values()
    )


def _play_chunk(run: Run, player: TablePlayer, chunk: Chunk) -> None:
    output = _Output(chunk, run.stream) if run.writer or run.weights else None
    for name, rows, columns in _by_stream(chunk, run.stream):
        if run.keeps is not None and not run.keeps(name):
            continue
        if name not in player.streams and len(player.streams) >= run.settings.limits.streams:
            raise InputError(f"{run.recording.name} has more than limits.streams = {len(player.streams)}")
        lines = chunk.lines[rows]
        named = replace(columns, namer=partial(_names, chunk.rounds, chunk.times, rows))
        for played in player.play(name, named, partial(_notice, run, lines)):
            run.outliers.watch(name, played, lines[played.row :])
            if output:
                output.take(rows[played.row :], played)
            if run.listener:
                run.listener.played(name, played)
    if output:
        output.write(run)


def _names(
    ids: pl.Series, times: pl.Series | None, rows: Rows, wanted: Rows
) -> tuple[list[Any], list[str] | None]:
    """An id that starts with a date tells its own time."""
    own = ids.gather(rows[wanted]).to_list()
    if times is None or re.match(r"\d{4}-\d\d-\d\d", str(own[0])):
        return own, None
    return own, times.gather(rows[wanted]).dt.to_string("%FT%T").to_list()


def _notice(run: Run, lines: Rows, row: int, remark: Rejection) -> None:
    run.notice(lines[row], remark)


def _by_stream(chunk: Chunk, default: str) -> Iterator[tuple[str, Rows, Columns]]:
    if chunk.streams is None:
        yield default, np.arange(len(chunk)), chunk.columns
        return
    groups = chunk.streams.to_frame("stream").with_row_index().group_by("stream", maintain_order=True).all()
    for name, rows in zip(groups["stream"], groups["index"], strict=True):
        yield (
            name,
            rows.to_numpy(),
            chunk.columns if len(groups) == 1 else chunk.columns.take(rows.to_numpy()),
        )


class _Output:
    """A chunk's predictions and weights, put back in the file's order."""

    def __init__(self, chunk: Chunk, default: str) -> None:
        self._chunk = chunk
        self._streams = pl.repeat(default, len(chunk), eager=True) if chunk.streams is None else chunk.streams
        self._values = np.full(len(chunk), np.nan)
        self._described: dict[int, Prediction] = {}
        self._weights: dict[str, Floats] = defaultdict(lambda: np.zeros(len(chunk)))

    def take(self, rows: Rows, played: Played) -> None:
        slots, kind, experts = played.slots, played.model.kind, played.model.combiner.roster.names
        rows = rows[: len(slots.cells)]
        self._values[rows] = slots.prediction
        if played.weights is not None:
            for name, weights in zip(experts, played.weights.T, strict=True):
                self._weights[name][rows] = weights
        if kind.answers_with_a_number and not kind.levels:
            return
        columns = (one.tolist() for one in (rows, np.asarray(slots.prediction), np.asarray(slots.drawn)))
        for round, forecast, row, prediction, drawn in zip(
            self._chunk.rounds.gather(rows), slots.forecast, *columns, strict=True
        ):
            if prediction == prediction:
                expert = experts[int(drawn)] if drawn >= 0 else None
                self._described[row] = kind.describe(round, prediction, expert, forecast)

    def write(self, run: Run) -> None:
        rows = np.flatnonzero(~np.isnan(self._values))
        streams, rounds = self._streams.gather(rows), self._chunk.rounds.gather(rows)
        if run.weights:
            run.weights.write(streams, rounds, {name: column[rows] for name, column in self._weights.items()})
        if run.writer is None:
            return
        if not self._described:
            run.writer.write_numbers(streams, rounds, self._values[rows])
            return
        answered = zip(rows.tolist(), rounds.to_list(), self._values[rows].tolist(), strict=True)
        predictions = [self._described.get(row) or Prediction(round, value) for row, round, value in answered]
        run.writer.write(streams.to_list(), predictions)
