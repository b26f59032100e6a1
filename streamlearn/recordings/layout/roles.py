"""Works out what each column of a table is for, from the header and the first rows."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

import polars as pl

from streamlearn.recordings.formats.grid import Grid, name_key
from streamlearn.recordings.layout.curve_columns import (
    Intervals,
    is_issue_time,
    issue_and_target,
)
from streamlearn.recordings.layout.experts import choose_experts
from streamlearn.recordings.layout.guesses import (
    best_round_column,
    doubt_about_order,
    is_counter,
    is_id,
)
from streamlearn.recordings.layout.names import chosen, listed, named
from streamlearn.recordings.layout.not_advice import TRUTH, words_of
from streamlearn.recordings.layout.time_columns import TimeColumns, find_time_columns, has_second_date
from streamlearn.recordings.options import ReadOptions

Purpose = Literal["rounds", "examples", "outcomes"]  # to replay, to fit, or as the second file


@dataclass(frozen=True)
class Layout:
    outcome: str | None
    round: str | None
    stream: str | None
    time: TimeColumns | None
    experts: list[str]  # in a long table, the one column of advice
    features: list[str]
    expert_names: str | None = None  # the column that makes a table long
    named_by_time: bool = False  # the round ids are the times
    round_is_guessed: bool = False  # then it is ours to cope when they repeat
    levels: str | None = None  # the column that gives each expert several rows a round
    issued: TimeColumns | None = None  # makes it a table of curves; `time` and `round` are then the target's
    intervals: Intervals = field(default_factory=dict)


def find_layout(grid: Grid, sample: pl.DataFrame, options: ReadOptions, purpose: Purpose) -> Layout:
    source = grid.source
    if purpose == "rounds" and (times := _curve_times(grid, sample, options)):
        return _curve_layout(grid, sample, options, *times)
    outcome = _outcome_column(grid, options, purpose)
    strict = purpose != "outcomes"
    stream = chosen(grid, options.stream_column, "stream", "--stream-column", strict)
    round_ = chosen(grid, options.round_column, "round", "--round-column", strict)
    features = [name for wanted in options.features if strict and (name := named(grid, wanted))]
    taken = [name for name in (outcome, round_, stream) if name]
    if len(set(taken)) < len(taken):
        raise source.error("the outcome, the round and the stream need a column each")
    others = [name for name in grid.names if name not in taken and name not in features]
    expert_names, advice, levels = _long_columns(grid, sample, options) if purpose == "rounds" else [None] * 3
    wanted = {*options.experts, expert_names, advice, levels}
    one_stream = sample.filter(sample[stream].eq_missing(sample[stream][0])) if stream else sample
    truth = one_stream[outcome] if outcome else None
    ids = [
        name
        for name in others
        if name not in wanted
        and (
            is_id(grid, sample[name], calendar=purpose != "examples")
            or (len(others) > 1 and is_counter(one_stream[name], truth))
        )
    ]
    time = None if purpose == "examples" else _time_columns(grid, sample, options, round_, ids, strict)
    needs_ids = purpose != "examples" or options.outcomes is not None
    guessed = round_ is None and needs_ids and (options.round_column or "").casefold() != "none"
    named_by_time = time is not None and time.names == [round_]
    if guessed:
        round_ = best_round_column(
            grid, sample, ids, [name for name in (stream, expert_names, levels) if name]
        )
        if time and (round_ is None or round_ in time.names or round_ in grid.unnamed or len(time.names) > 1):
            round_, named_by_time = time.names[0], True
        if time and named_by_time and len(time.names) > 1:
            source.note(f"columns {listed(time.names)} together are the round id")
        elif round_ is not None:
            source.note(f"column {round_!r} is the round id")
    if time and named_by_time and has_second_date(sample, [name for name in ids if name not in time.names]):
        guessed = False  # an issue time and a target time: rows that share either are not simply one moment
    for name in (
        filter(None, (round_, *ids)) if not time and not options.time_column and purpose == "rounds" else ()
    ):
        if doubt := doubt_about_order(sample[name]):
            source.note(
                f"column {name!r} {doubt}; the rows are played as they stand, so put the oldest first"
            )
    if time and not named_by_time:
        source.note(f"the times are in {listed(time.names)}")
    others = [name for name in others if name != round_ and name not in (time.names if time else ())]
    experts = [name for name in others if name not in ids and name not in grid.unnamed]

    if purpose == "outcomes":
        outcome = outcome or _only_column(grid, experts)
        return Layout(outcome, round_, stream, time, [], [], None, named_by_time, guessed)
    if advice and round_ is None:
        raise source.error("a table with one row for each expert needs a round column (--round-column)")
    others = [name for name in others if name not in (expert_names, levels)]
    experts, _ = choose_experts(grid, sample, options, purpose, others, experts, outcome, advice, features)
    return Layout(
        outcome, round_, stream, time, experts, features, expert_names, named_by_time, guessed, levels
    )


def _curve_times(
    grid: Grid, sample: pl.DataFrame, options: ReadOptions
) -> tuple[TimeColumns, TimeColumns] | None:
    if (options.issued or "").casefold() == "none":
        return None
    target = options.target and chosen(grid, options.target, "target", "--target")
    is_asked = bool(options.issued or options.target)
    if options.issued:
        issued = chosen(grid, options.issued, "issued", "--issued")
    elif is_asked or not (options.round_column or options.time_column or options.features):
        issued = next((name for name in grid.names if name != target and is_issue_time(sample, name)), None)
    else:
        return None
    times = issue_and_target(grid, sample, issued, target, options.date_order) if issued else None
    if is_asked and not times:
        raise grid.source.error(
            f"curves need columns of times for both --issued and --target, from {listed(grid.names)}"
        )
    return times


def _curve_layout(
    grid: Grid, sample: pl.DataFrame, options: ReadOptions, issued: TimeColumns, target: TimeColumns
) -> Layout:
    source = grid.source
    if source.format != "hub":
        source.note(f"the rounds are curves, issued at {listed(issued.names)} for {listed(target.names)}")
    stream = chosen(grid, options.stream_column, "stream", "--stream-column")
    stream = stream if stream or options.stream_column else named(grid, "unique_id")
    expert_names, advice, levels = _long_columns(grid, sample, options)
    others = [n for n in grid.names if n not in (*issued.names, *target.names, stream, expert_names, levels)]
    truths = [name for name in others if name != advice and TRUTH.fullmatch(words_of(name))]
    if len(truths) == 1 and not (options.outcome or named(grid, "outcome")):
        options = replace(options, outcome=truths[0])
        if not options.outcomes:
            source.note(f"column {truths[0]!r} is the outcome")
    outcome = _outcome_column(grid, options, "rounds")
    others = [name for name in others if name != outcome]
    likely = [
        name
        for name in others
        if name in options.experts or not (name in grid.unnamed or is_id(grid, sample[name], calendar=True))
    ]
    experts, intervals = choose_experts(grid, sample, options, "curves", others, likely, outcome, advice, [])
    round_ = target.names[0]
    return Layout(
        outcome, round_, stream, target, experts, [], expert_names, True, False, levels, issued, intervals
    )


def _long_columns(grid: Grid, sample: pl.DataFrame, options: ReadOptions) -> Sequence[str | None]:
    """Those of the experts' names, the advice and the levels; all None in a wide table."""
    expert = chosen(grid, options.expert_column, "expert", "--expert-column")
    advice = chosen(grid, options.advice_column, "advice", "--advice-column")
    if expert and advice and expert != advice:
        levels = named(grid, "quantile")
        return expert, advice, levels if levels and sample[levels].count() else None
    if {(one or "none").casefold() for one in (options.expert_column, options.advice_column)} != {"none"}:
        raise grid.source.error(
            f"a long table needs both --expert-column and --advice-column, from {listed(grid.names)}"
        )
    return None, None, None


def _time_columns(
    grid: Grid, sample: pl.DataFrame, options: ReadOptions, round_: str | None, ids: list[str], strict: bool
) -> TimeColumns | None:
    if options.time_column is None:
        ranked = sorted(ids, key=lambda name: name_key(name) not in ("time", "timestamp"))
        return find_time_columns(grid, sample, [round_, *ranked] if round_ else ranked, options.date_order)
    if (name := chosen(grid, options.time_column, "time", "--time-column", strict)) is None:
        return None
    if (found := find_time_columns(grid, sample, [name], options.date_order)) is None:
        raise grid.source.error(f"--time-column {name!r} holds no times that can be read")
    return found


def _outcome_column(grid: Grid, options: ReadOptions, purpose: Purpose) -> str | None:
    if purpose == "outcomes":
        return chosen(grid, options.outcome, "outcome", "--outcome", strict=True)
    if options.outcomes is not None:
        # Left among the experts, the truth would win every round.
        if name := named(grid, options.outcome or "outcome"):
            grid.source.note(f"column {name!r} left out: the outcomes come from {options.outcomes}")
        return name
    if (name := chosen(grid, options.outcome, "outcome", "--outcome", strict=True)) is None:
        hint = "; if these are several columns, pass --separator" if len(grid.names) == 1 else ""
        raise grid.source.error(
            f"no column is named 'outcome'; choose one with --outcome, or a second file with --outcomes. "
            f"The columns are {listed(grid.names)}{hint}"
        )
    return name


def _only_column(grid: Grid, candidates: Sequence[str]) -> str:
    if len(candidates) != 1:
        raise grid.source.error(f"choose the outcome with --outcome, from {listed(grid.names)}")
    return candidates[0]
