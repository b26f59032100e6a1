"""Holds outcomes back as a schedule says: by marking a table's rows, or by moving messages."""

from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from datetime import datetime
from zoneinfo import ZoneInfo

import numpy as np
import polars as pl
from msgspec import structs

from streamlearn.learner.bulk.schedule import Schedule, TimedOutcomes
from streamlearn.messages import Recorded
from streamlearn.recordings.formats.source import Source
from streamlearn.recordings.layout.time_columns import TimeColumns
from streamlearn.recordings.messages.times import MessageAtLine
from streamlearn.recordings.tables.rows import Rows
from streamlearn.recordings.time_order import are_undated
from streamlearn.settings import Learning

Hidden = Callable[[int, Recorded], int]  # as in `Columns`, for the round that starts on this line
SettingsOf = Callable[[str], Learning]  # a stream
NEEDS_TIMES = "a --delay or --block that is a duration needs a time for each round"


def with_hidden(
    source: Source, columns: TimeColumns, batches: Iterable[Rows], schedule: Schedule, zone: str | None
) -> Iterator[Rows]:
    streams: dict[str, TimedOutcomes] = defaultdict(lambda: TimedOutcomes(schedule))
    for rows in batches:
        times = rows.times
        assert times is not None
        if times.has_nulls():
            raise source.error(f"{NEEDS_TIMES}; correct this one", int(rows.lines[times.is_null().arg_max()]))
        if not streams and are_undated(times):
            source.note(
                f"column {columns.names[0]!r} holds no dates; any numbers there are taken for seconds"
            )
        if schedule.is_local and rows.written_times is not None:
            times = columns.wall_times(rows.written_times.struct.unnest(), zone)
        clock, hidden = times.dt.epoch("us").to_numpy(), np.empty(len(rows), np.int64)
        names = pl.repeat("", len(rows), eager=True) if rows.streams is None else rows.streams
        groups = names.to_frame("stream").with_row_index().group_by("stream").all()
        for name, places in zip(groups["stream"], map(np.asarray, groups["index"]), strict=True):
            hidden[places] = streams[name].hidden(clock[places])
        yield replace(rows, hidden=hidden if rows.hidden is None else np.maximum(hidden, rows.hidden))


def hidden_by_time(source: Source, schedule: Schedule, zone: str | None) -> Hidden:
    """For messages, whose times are instants."""
    streams: dict[str | None, TimedOutcomes] = defaultdict(lambda: TimedOutcomes(schedule))
    if schedule.is_local and not zone:
        source.note("days start at midnight UTC; --timezone names another zone")

    def hidden(line: int, message: Recorded) -> int:
        if not isinstance(time := message.time, float):
            raise source.error(f'{NEEDS_TIMES}; add a "time", or give a number of rounds', line)
        if zone and schedule.is_local and (ahead := datetime.fromtimestamp(time, ZoneInfo(zone)).utcoffset()):
            time += ahead.total_seconds()
        return int(streams[message.stream].hidden(np.array([round(time * 1e6)]))[0])

    return hidden


def held_back(
    lines: Iterable[MessageAtLine],
    schedule: Schedule,
    hidden: Hidden | None,
    settings: SettingsOf | None = None,
) -> Iterator[MessageAtLine]:
    """The same lines, with each outcome put off until just before the first round that may see it."""
    predicted: dict[str | None, int] = defaultdict(int)
    waiting: dict[str | None, deque[str]] = defaultdict(deque)
    outcomes: dict[tuple[str | None, str], list[MessageAtLine]] = {}
    for line, message in lines:
        stream, round = message.stream, str(message.round)
        rounds, advises = waiting[stream], message.advice is not None or message.features is not None
        shadows_only = settings is not None and message.only_shadows(settings(stream or "").votes)
        if shadows_only and outcomes.get((stream, round)):  # they spoke after the outcome, and still do
            outcomes[stream, round].append((line, message))
            continue
        if advises and not shadows_only and (stream, round) not in outcomes:
            unknown = predicted[stream] - schedule.revealed(predicted[stream])
            for _ in range(len(rounds) - max(unknown, hidden(line, message) if hidden else 0)):
                yield from outcomes.pop((stream, rounds.popleft()))
            predicted[stream] += 1
            rounds.append(round)
            outcomes[stream, round] = []
        # A target's outcome waits as long as that of the round before it.
        held = outcomes.get((stream, rounds[-1] if message.target is not None and rounds else round))
        if message.outcome is None or held is None or (message.advice == {} and not message.features):
            yield line, message
            continue
        outcome = Recorded(message.round, None, message.outcome, target=message.target, revise=message.revise)
        held.append((line, structs.replace(outcome, stream=stream)))
        if advises or shadows_only:
            yield line, structs.replace(message, outcome=None)
    for held in outcomes.values():
        yield from held
