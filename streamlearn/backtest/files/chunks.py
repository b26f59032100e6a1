"""Replay a file of plain rounds: chunk by chunk, split by stream."""

import re
from collections.abc import Iterator
from dataclasses import replace
from functools import cache, partial
from typing import Any

import msgspec
import numpy as np
import polars as pl
from numpy.typing import NDArray

from streamlearn.backtest.files.chunk_output import ChunkOutput
from streamlearn.backtest.files.run import Backtest, Run
from streamlearn.backtest.table_player import TablePlayer
from streamlearn.engine.slips import unknown_round
from streamlearn.errors import InputError
from streamlearn.kinds.columns import Columns
from streamlearn.kinds.inference import Evidence
from streamlearn.kinds.kind import Certainty
from streamlearn.kinds.values import is_real_number
from streamlearn.learner.bulk.player import BulkPlayer
from streamlearn.learner.targets import MARK
from streamlearn.messages import Recorded, Rejection
from streamlearn.recordings.chunk import Chunk, Irregular
from streamlearn.settings import Limits

Rows = NDArray[np.integer]
_FEW_SPELLINGS = 64
_encode_lines = msgspec.json.Encoder().encode_lines


def play_chunks(run: Run, as_recorded: bool = False) -> Backtest:
    """Raises `Irregular` if the file must be played message by message after all.

    So it does if an export is to go `as_recorded`, and what was published is not what is predicted here.
    """
    settings = run.settings
    player = TablePlayer(
        cache(lambda name: settings.for_stream(name).learning()),
        settings.limits,
        run.schedule,
        run.history_points,
        run.weights is not None,
    )
    for _ in player.passes():
        run.start_again()
        for chunk in run.recording.chunks(run.schedule, settings.limits.waiting_outcomes):
            if not run.recording.is_table and _has_refused_names(chunk, settings.limits):
                raise Irregular
            _play_chunk(run, player, chunk, as_recorded)
            if not run.recording.is_table and _differs_from_live(run, player):
                raise Irregular
            if player.is_futile():
                break
            for line, orphan in chunk.orphans:
                _pass_over(run, player, line, orphan)
            run.report_progress()
    return Backtest(*player.finish())


def _has_refused_names(chunk: Chunk, limits: Limits) -> bool:
    """Of rounds or streams. The engine says what is wrong with them."""
    ids = chunk.rounds
    if ids.dtype != pl.String:  # the longest integer is one of these
        ids = pl.Series([str(ids.min()), str(ids.max())])
    return any(
        ((names.str.len_chars() > limits.name_length) | names.str.starts_with(MARK)).any()
        for names in (ids, chunk.streams)
        if names is not None
    )


def _differs_from_live(run: Run, player: TablePlayer) -> bool:
    """Looking ahead changes no summary, but a daemon would have published other predictions."""
    return (
        bool(player.numeric and (run.writer or run.weights))
        or player.started_late
        or any(isinstance(one, Evidence) and one.small_integers for one in player.streams.values())
    )


def _play_chunk(run: Run, player: TablePlayer, chunk: Chunk, as_recorded: bool) -> None:
    if chunk.targets is not None and (run.weights or run.history_points):  # they go by whole curves
        raise Irregular
    describes, is_apart = bool(run.writer or as_recorded), chunk.columns.arrivals is not None
    if describes and chunk.has_meta:
        raise Irregular
    output = ChunkOutput(run, chunk, describes) if describes or run.weights else None
    for name, rows, columns in _by_stream(chunk, run.stream):
        if run.keeps is not None and not run.keeps(name):
            continue
        if name not in player.streams and len(player.streams) >= run.settings.limits.streams:
            raise InputError(f"{run.recording.name} has more than limits.streams = {len(player.streams)}")
        if (is_apart or not run.recording.is_table) and player.hears_only_shadows(name, columns):
            raise Irregular  # voters may speak later in the file
        lines = chunk.lines[rows]
        if run.history_points:
            columns = replace(columns, namer=partial(_names, chunk.rounds, chunk.times, rows))
        for played in player.play(name, columns, partial(_notice, run, lines, is_apart)):
            run.outliers.watch(name, played, lines[played.row :])
            if output:
                output.take(rows[played.row :], played)
            if run.listener:
                run.listener.played(name, played)
        if is_apart and isinstance(bulk := player.streams[name], BulkPlayer) and bulk.may_differ_from_live():
            raise Irregular
    if output and as_recorded and chunk.published and _encode_lines(output.predictions()) != chunk.published:
        raise Irregular
    if output:
        output.write()


def _pass_over(run: Run, player: TablePlayer, line: int, orphan: Recorded) -> None:
    """An outcome without advice changes nothing, unless it tells something of its stream's kind."""
    name = orphan.stream or ""
    if run.keeps is not None and not run.keeps(name):
        return
    if not isinstance(bulk := player.streams.get(name), BulkPlayer):
        raise Irregular
    if is_real_number(orphan.outcome) and bulk.model.kind.certainty is Certainty.PROVISIONAL:
        raise Irregular
    run.notice(line, unknown_round(orphan.round, orphan.outcome))


def _names(
    ids: pl.Series, times: pl.Series | None, rows: Rows, wanted: Rows
) -> tuple[list[Any], list[str] | None]:
    """An id that starts with a date tells its own time."""
    own = ids.gather(rows[wanted]).to_list()
    if times is None or re.match(r"\d{4}-\d\d-\d\d", str(own[0])):
        return own, None
    return own, times.gather(rows[wanted]).dt.to_string("%FT%T").to_list()


def _notice(run: Run, lines: Rows, is_apart: bool, row: int, remark: Rejection) -> None:
    if is_apart and not remark.accepted:  # a daemon would have refused just the advice, or just the outcome
        raise Irregular
    run.notice(lines[row], remark)


def _by_stream(chunk: Chunk, default: str) -> Iterator[tuple[str, Rows, Columns]]:
    streams = chunk.streams
    if streams is None or (streams == streams[0]).all():
        yield default if streams is None else streams[0], np.arange(len(chunk)), chunk.columns
        return
    groups = streams.to_frame("stream").with_row_index().group_by("stream", maintain_order=True).all()
    order, ends = groups["index"].explode().to_numpy(), groups["index"].list.len().cum_sum().to_list()
    columns = chunk.columns.take(order)
    for name, rows in zip(groups["stream"].to_list(), map(slice, [0, *ends], ends), strict=True):
        its = columns.take(rows)
        is_crowded = len(its.spellings or ()) > _FEW_SPELLINGS and its.advice.ndim == 2  # by other streams'
        yield name, order[rows], its.spelt_out() if is_crowded else its
