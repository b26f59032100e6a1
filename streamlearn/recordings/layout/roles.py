"""Works out what each column of a table is for, from the header and the first rows."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import polars as pl

from streamlearn.recordings.formats.grid import Grid, name_key
from streamlearn.recordings.layout.guesses import best_round_column, is_counter, is_id, without_remarks
from streamlearn.recordings.options import ReadOptions, glob_matches

Purpose = Literal["rounds", "examples", "outcomes"]  # to replay, to fit, or as the second file


@dataclass(frozen=True)
class Layout:
    outcome: str | None
    round: str | None
    stream: str | None
    time: str | None
    experts: list[str]  # in a long table, the one column of advice
    features: list[str]
    expert_names: str | None = None  # the column that makes a table long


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

    wanted = {*options.experts, expert_names, advice}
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
    needs_ids = purpose != "examples" or options.outcomes is not None
    if round_ is None and needs_ids and (options.round_column or "").casefold() != "none":
        round_ = best_round_column(grid, sample, ids, [name for name in (stream, expert_names) if name])
        if round_ is not None:
            source.note(f"column {round_!r} is the round id")
    others = [name for name in others if name != round_]
    experts = [name for name in others if name not in ids and name not in grid.unnamed]
    time = next((name for name in [round_, *ids] if name and name_key(name) in ("time", "timestamp")), None)

    if purpose == "outcomes":
        return Layout(outcome or _only_column(grid, experts), round_, stream, None, [], [])
    if expert_names and advice:
        if round_ is None:
            raise source.error("a table with one row for each expert needs a round column (--round-column)")
        experts = [advice]
    elif options.experts:
        check_globs(grid, options, experts, flag)
        experts = [name for name in experts if options.selects(name)]
    elif purpose == "rounds":
        experts = without_remarks(sample, experts, outcome)
    for name in others:
        is_padding = name in grid.unnamed and sample[name].null_count() == len(sample)
        if name not in (*experts, expert_names) and not is_padding and options.selects(name):
            source.note(f"column {name!r} left out: not {role}")
    if not experts and not features:
        raise source.error(f"no column looks like {role}; name them with {flag}")
    return Layout(outcome, round_, stream, time, experts, features, expert_names)


def check_globs(grid: Grid, options: ReadOptions, experts: Sequence[str], flag: str = "--experts") -> None:
    for glob in options.experts:
        if not any(glob_matches(glob, name) for name in experts):
            raise grid.source.error(f"{flag} {glob!r} matches none of {_listed(experts)}")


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
        raise grid.source.error(f"{flag} {given!r} is not among its columns: {_listed(grid.names)}")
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
            f"The columns are {_listed(grid.names)}{hint}"
        )
    return name


def _only_column(grid: Grid, candidates: Sequence[str]) -> str:
    if len(candidates) != 1:
        raise grid.source.error(f"choose the outcome with --outcome, from {_listed(grid.names)}")
    return candidates[0]


def _listed(names: Sequence[str]) -> str:
    shown = ", ".join(repr(name[:60]) for name in names[:12])
    return shown if len(names) <= 12 else f"{shown} and {len(names) - 12} more"
