"""Works out what each column of a table is for, from the header and the first rows."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import polars as pl

from streamlearn.recordings.formats.grid import Grid, name_key
from streamlearn.recordings.layout.guesses import (
    best_round_column,
    doubt_about_order,
    is_counter,
    is_id,
    numbers_in,
    without_remarks,
)
from streamlearn.recordings.layout.not_advice import not_advice
from streamlearn.recordings.layout.time_columns import TimeColumns, find_time_columns, has_second_date
from streamlearn.recordings.options import ReadOptions, glob_matches

Purpose = Literal["rounds", "examples", "outcomes"]  # to replay, to fit, or as the second file
_ROWS_TO_JUDGE = 1_000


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


def find_layout(grid: Grid, sample: pl.DataFrame, options: ReadOptions, purpose: Purpose) -> Layout:
    source = grid.source
    role, flag = ("a feature", "--features") if purpose == "examples" else ("an expert", "--experts")
    outcome = _outcome_column(grid, options, purpose)
    strict = purpose != "outcomes"
    stream = _column(grid, options.stream_column, "stream", "--stream-column", strict)
    round_ = _column(grid, options.round_column, "round", "--round-column", strict)
    features = [name for wanted in options.features if strict and (name := _named(grid, wanted))]
    taken = [name for name in (outcome, round_, stream) if name]
    if len(set(taken)) < len(taken):
        raise source.error("the outcome, the round and the stream need a column each")
    others = [name for name in grid.names if name not in taken and name not in features]
    expert_names, advice = _named(grid, "expert"), _named(grid, "advice")
    if purpose != "rounds" or advice is None:
        expert_names = None

    levels = _named(grid, "quantile") if expert_names else None
    levels = levels if levels and sample[levels].count() else None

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
    if expert_names and advice:
        if round_ is None:
            raise source.error("a table with one row for each expert needs a round column (--round-column)")
        experts = [advice]
    elif options.experts:
        check_globs(grid, options, experts, flag)
        experts = [name for name in experts if options.selects(name)]
    elif purpose == "rounds":
        experts = without_remarks(sample, experts, outcome)
    reasons = _not_advice(sample, experts, outcome) if purpose == "rounds" and not expert_names else {}
    experts = [name for name in experts if name not in reasons or name in options.experts]
    for name in others:
        is_padding = name in grid.unnamed and sample[name].null_count() == len(sample)
        if name not in (*experts, expert_names, levels) and not is_padding and options.selects(name):
            why = (
                f"{reasons[name]}; naming it with --experts brings it back"
                if name in reasons
                else f"not {role}"
            )
            source.note(f"column {name!r} left out: {why}")
    if not experts and not features:
        raise source.error(f"no column looks like {role}; name them with {flag}")
    if purpose == "rounds" and experts and not expert_names:
        source.note(f"the experts are {listed(experts)}")
    return Layout(
        outcome, round_, stream, time, experts, features, expert_names, named_by_time, guessed, levels
    )


def _time_columns(
    grid: Grid, sample: pl.DataFrame, options: ReadOptions, round_: str | None, ids: list[str], strict: bool
) -> TimeColumns | None:
    if options.time_column is None:
        ranked = sorted(ids, key=lambda name: name_key(name) not in ("time", "timestamp"))
        return find_time_columns(grid, sample, [round_, *ranked] if round_ else ranked, options.date_order)
    if (name := _column(grid, options.time_column, "time", "--time-column", strict)) is None:
        return None
    if (found := find_time_columns(grid, sample, [name], options.date_order)) is None:
        raise grid.source.error(f"--time-column {name!r} holds no times that can be read")
    return found


def _not_advice(sample: pl.DataFrame, experts: list[str], outcome: str | None) -> dict[str, str]:
    if len(experts) < (2 if outcome else 3):
        return {}
    rows = sample.gather_every(len(sample) // _ROWS_TO_JUDGE + 1)
    cells = numbers_in([rows[name] for name in experts])
    if outcome:
        return not_advice(experts, cells, numbers_in([rows[outcome]])[:, 0])
    middle = pl.DataFrame(cells, orient="row", nan_to_null=True).select(
        pl.concat_list(pl.all()).list.median()
    )
    return not_advice(
        experts, cells, middle.to_series().to_numpy()
    )  # it stands in for a second file's outcomes


def check_globs(grid: Grid, options: ReadOptions, experts: Sequence[str], flag: str = "--experts") -> None:
    for glob in options.experts:
        if not any(glob_matches(glob, name) for name in experts):
            raise grid.source.error(f"{flag} {glob!r} matches none of {listed(experts)}")


def _named(grid: Grid, wanted: str) -> str | None:
    if wanted in grid.names:
        return wanted
    alike = [name for name in grid.names if name_key(name) == name_key(wanted)]
    if len(alike) > 1:
        raise grid.source.error(f"columns {alike[0]!r} and {alike[1]!r} could both be {wanted!r}; rename one")
    return alike[0] if alike else None


def _column(grid: Grid, given: str | None, default: str, flag: str, strict: bool) -> str | None:
    if given is None:
        return _named(grid, default)
    if given.casefold() == "none":
        return None
    if (name := _named(grid, given)) is None and strict:
        raise grid.source.error(f"{flag} {given!r} is not among its columns: {listed(grid.names)}")
    return name or _named(grid, default)


def _outcome_column(grid: Grid, options: ReadOptions, purpose: Purpose) -> str | None:
    if purpose == "outcomes":
        return _column(grid, options.outcome, "outcome", "--outcome", strict=True)
    if options.outcomes is not None:
        # Left among the experts, the truth would win every round.
        if name := _named(grid, options.outcome or "outcome"):
            grid.source.note(f"column {name!r} left out: the outcomes come from {options.outcomes}")
        return name
    if (name := _column(grid, options.outcome, "outcome", "--outcome", strict=True)) is None:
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


def listed(names: Sequence[str]) -> str:
    shown = ", ".join(repr(name[:60]) for name in names[:12])
    return shown if len(names) <= 12 else f"{shown} and {len(names) - 12} more"
