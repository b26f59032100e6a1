"""Works out what each column of a table is for, from the header and the first rows."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import polars as pl

from streamlearn.recordings.cells import as_ids, as_text
from streamlearn.recordings.grid import Grid, name_key
from streamlearn.recordings.options import ReadOptions, glob_matches

Purpose = Literal["rounds", "examples", "outcomes"]  # to replay, to fit, or as the second file

_ID_NAME = re.compile(
    r"(.* )?(id|uuid|date|datetime|timestamp)|round.?(id|no|number)|time|ts|index|idx|row|#"
)
_CALENDAR_NAME = re.compile(r"year|quarter|month|week|weekday|day|hour|minute|period|step")
_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DATE = (
    r"(?i)^([a-z]{3,9},? )?(\d{4}-(\d\d|W\d\d|Q\d)\b|\d{1,4}[-/.]\d{1,2}[-/.]\d{1,4}(\D|$)|\d{1,2}:\d\d"
    rf"|\d{{8}}T\d|\d{{1,2}}\.?[- ]{_MONTH}[- ,]+\d|{_MONTH}[- ]\d)"
)
_ROWS_TO_JUDGE = 8  # fewer values than this may count upwards by chance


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
    by_value = len(others) > 1 and not (outcome and _counts_upwards(sample[outcome]))
    ids = [name for name in others if name not in wanted and _is_id(grid, sample[name], by_value)]
    if round_ is None and (options.round_column or "").casefold() != "none":
        round_ = _best_round_column(grid, sample, ids, [name for name in (stream, expert_names) if name])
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
        check_globs(grid, options, experts)
        experts = [name for name in experts if options.selects(name)]
    elif purpose == "rounds":
        experts = _without_remarks(sample, experts, outcome)
    for name in others:
        is_padding = name in grid.unnamed and sample[name].null_count() == len(sample)
        if name not in (*experts, expert_names) and not is_padding and options.selects(name):
            source.note(
                f"column {name!r} left out: not {'an expert' if purpose == 'rounds' else 'a feature'}"
            )
    if not experts and not features:
        raise source.error("no column is left for an expert; name them with --experts")
    return Layout(outcome, round_, stream, time, experts, features, expert_names)


def check_globs(grid: Grid, options: ReadOptions, experts: Sequence[str]) -> None:
    for glob in options.experts:
        if not any(glob_matches(glob, name) for name in experts):
            raise grid.source.error(f"--experts {glob!r} matches none of {_listed(experts)}")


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


def _is_id(grid: Grid, column: pl.Series, by_value: bool) -> bool:
    key = name_key(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", column.name))
    if column.dtype.is_temporal() or _ID_NAME.fullmatch(key) or key == "round":
        return True
    if column.dtype.is_nested() or not len(filled := as_text(column.drop_nulls().head(200)).drop_nulls()):
        return False
    if column.name in grid.unnamed:
        return column.name == grid.names[0]
    if _CALENDAR_NAME.fullmatch(key) and not filled.str.contains(r"\d[.,]\d").any():
        return True
    if 2 * filled.str.contains(_DATE).sum() > len(filled):
        return True
    return by_value and _counts_upwards(column)


def _counts_upwards(column: pl.Series) -> bool:
    """Row numbers, Unix times and dates such as 20250131."""
    if len(column) < _ROWS_TO_JUDGE or column.has_nulls() or column.dtype.is_nested():
        return False
    if as_ids(column.head(_ROWS_TO_JUDGE)).dtype != pl.Int64 or (ids := as_ids(column)).dtype != pl.Int64:
        return False
    steps = ids.diff().drop_nulls()
    is_time = 19_000_000 < ids[0] < 21_000_000 or 1e9 < ids[0] < 2.2e9 or 1e12 < ids[0] < 2.2e12
    is_regular = 2 * steps.unique_counts().top_k(1)[0] > len(steps)
    return bool((steps > 0).all() and is_regular and (is_time or steps.median() == 1))


def _best_round_column(grid: Grid, sample: pl.DataFrame, ids: list[str], within: list[str]) -> str | None:
    """One that does not repeat, if there is one; a repeating date is chosen so that the user hears of it."""
    ranked = sorted(ids, key=grid.unnamed.__contains__)
    if within and name_key(within[-1]) == "expert":
        ranked = [name for name in ranked if not sample[name].is_unique().all()] or ranked
    for name in ranked:
        if not sample[name].has_nulls() and not sample.select(name, *within).is_duplicated().any():
            return name
    dates = (name for name in ranked if as_text(sample[name].head(1)).str.contains(_DATE).any())
    return next(dates, None)


def _without_remarks(sample: pl.DataFrame, experts: list[str], outcome: str | None) -> list[str]:
    """Leaves out columns of prose or names, which show by never saying anything like an outcome."""
    if outcome is None or sample[outcome].dtype.is_nested() or len(experts) < 2:
        return experts
    outcomes = _words(sample[outcome])
    numeric = r"^\W*\d|^(true|false|-?inf|na|n/a|nan|null|none|\W*)$"
    outcomes_are_numbers = outcomes.str.contains(numeric).all()

    def is_remark(column: pl.Series) -> bool:
        if column.dtype != pl.String or column.null_count() == len(column):
            return False
        if outcomes_are_numbers:
            words = _words(column)
            return not words.str.contains(r"^\W*\d").any() and not words.str.contains(numeric).all()
        if column.n_unique() < max(_ROWS_TO_JUDGE, 2 * len(outcomes)):
            return False
        return not _words(column).is_in(outcomes.implode()).any()

    return [name for name in experts if not is_remark(sample[name])] or experts


def _words(column: pl.Series) -> pl.Series:
    return as_text(column.unique()).drop_nulls().str.to_lowercase()


def _listed(names: Sequence[str]) -> str:
    shown = ", ".join(repr(name[:60]) for name in names[:12])
    return shown if len(names) <= 12 else f"{shown} and {len(names) - 12} more"
