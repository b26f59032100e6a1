"""Finds the columns of a table of curves: the issue time, the target time, and Nixtla's intervals."""

import re
from collections.abc import Sequence
from dataclasses import replace

import polars as pl

from streamlearn.recordings.formats.cleaning import as_ids
from streamlearn.recordings.formats.grid import Grid
from streamlearn.recordings.formats.times import TimeParser
from streamlearn.recordings.layout.guesses import is_id
from streamlearn.recordings.layout.not_advice import words_of
from streamlearn.recordings.layout.time_columns import TimeColumns, find_time_columns, holds_times

Intervals = dict[str, tuple[str, float]]  # for a column, its expert and its level

_WHEN = r"( (date|time|datetime|timestamp|at|on))?( (utc|local))?"
_ISSUED = re.compile(rf"(issued?|cutoff|reference|origin|run){_WHEN}")
_PERHAPS_ISSUED = re.compile(rf"(forecast|init|created|as of){_WHEN}")  # only beside a target by name
_TARGET = re.compile(rf"(target( end)?|valid){_WHEN}|ds")
_BOUND = re.compile(r"(.+)[-_ ](?:(lo|hi)[-_ ](\d\d?(?:\.\d+)?)|median)", re.IGNORECASE)


def is_issue_time(sample: pl.DataFrame, name: str) -> bool:
    words, column = words_of(name), sample[name]
    if _ISSUED.fullmatch(words) or (
        _PERHAPS_ISSUED.fullmatch(words) and any(map(is_target_time, sample.columns))
    ):
        return holds_times(column) or (words == "cutoff" and _counts(column))
    return False


def is_target_time(name: str) -> bool:
    return bool(_TARGET.fullmatch(words_of(name)))


def issue_and_target(
    grid: Grid, sample: pl.DataFrame, issued: str, target: str | None, date_order: str | None
) -> tuple[TimeColumns, TimeColumns] | None:
    """None where no column is the target time."""
    others = [name for name in grid.names if name != issued]
    if _counts(sample[issued]):  # Nixtla allows 1, 2, 3 for times
        target = target or next(filter(is_target_time, others), None)
        if target is None or not _counts(sample[target]):
            return None
        counted = TimeColumns([issued], TimeParser(), counts=True)
        return counted, replace(counted, date=[target])
    ids = [
        name
        for name in others
        if is_id(grid, sample[name], calendar=True) and not is_issue_time(sample, name)
    ]
    dated = [name for name in ids if holds_times(sample[name])]
    named = [target] if target else list(filter(is_target_time, dated))
    candidates = [*named[:1], *(name for name in ids if name not in named)]
    when = find_time_columns(grid, sample, candidates, date_order)
    if when is None or (named and when.date != named[:1]):
        return None
    if not target and len(rivals := named or [name for name in dated if name not in when.names[1:]]) > 1:
        raise grid.source.error(
            f"{rivals[0]!r} or {rivals[1]!r} could be the target time; choose with --target"
        )
    found = find_time_columns(grid, sample, [issued], date_order)
    return None if found is None else (found, when)


def _counts(column: pl.Series) -> bool:
    """Integers too small to be 20250131 or a Unix time."""
    if column.dtype.is_nested() or column.dtype == pl.Binary:
        return False
    ids = as_ids(column.drop_nulls())
    return ids.dtype == pl.Int64 and len(ids) > 0 and (ids < 19_000_000).all()


def interval_columns(names: Sequence[str]) -> Intervals:
    """`ARIMA-lo-80` is ARIMA's level 0.1. Its level 0.5 is `ARIMA-median`, or else `ARIMA`."""
    parts = {name: found.groups() for name in names if (found := _BOUND.fullmatch(name))}
    levels: Intervals = {
        name: (model, round(0.5 + float(width) / (200 if side.lower() == "hi" else -200), 12))
        for name, (model, side, width) in parts.items()
        if side
    }
    medians = {model: name for name, (model, side, _) in parts.items() if not side}
    for model in dict.fromkeys(model for model, _ in levels.values()):
        if (middle := medians.get(model, model)) in names:
            levels[middle] = model, 0.5
    return levels
