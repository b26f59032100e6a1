"""A caller's pandas or polars frame: its rounds' ids and times going in, and its own type coming out."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import narwhals as nw
import numpy as np
import polars as pl
from numpy.typing import NDArray

from streamlearn.errors import InputError
from streamlearn.kinds.values import brief
from streamlearn.messages import RoundId
from streamlearn.recordings.formats.times import TimeParser
from streamlearn.recordings.time_order import Timeline, passes_midnight, time_order

_DATE = re.compile(r"\d{1,4}([-/.])\d\d?\1\d{2,4}\b|\d{4}-\d\d-\d\dT")


@dataclass(frozen=True)
class Frame:
    """What the caller's rows and columns are called."""

    library: str | None = None  # None for arrays and lists
    index: Any = None  # of pandas
    experts: Sequence[Any] = ()  # as the caller has them: pandas allows numbers
    name: Any = None  # of the outcomes
    times: Any = None  # the column of the advice that holds them, if one does

    @property
    def _rounds(self) -> Any:
        return self.index if self.times is None else self.times

    def series(self, values: NDArray[Any]) -> Any:
        if self.library is None:
            return values
        made = nw.new_series("prediction", self._cells(values), backend=self.library).to_native()  # type: ignore[arg-type]
        return (
            made.set_axis(self.index).rename(self.name) if self.library == "pandas" else made.alias(self.name)
        )

    def by_expert(self, values: NDArray[Any]) -> Any:
        if self.library is None:
            return values
        made = self.table({str(name): column for name, column in zip(self.experts, values.T, strict=True)})
        return made.set_axis(self.index).set_axis(self.experts, axis=1) if self.library == "pandas" else made

    def by_level(self, values: NDArray[Any], levels: Sequence[str]) -> Any:
        if self.library is None:
            return values
        made = self.table({f"q{level}": column for level, column in zip(levels, values.T, strict=True)})
        return made.set_axis(self.index) if self.library == "pandas" else made

    def table(self, columns: Mapping[str, Any], index: str | None = None) -> Any:
        """For arrays, a polars frame."""
        cells = {name: self._cells(column) for name, column in columns.items()}
        made = nw.from_dict(cells, backend=self.library or "polars").to_native()  # type: ignore[arg-type]
        return made.set_index(index) if index and self.library == "pandas" else made

    def _cells(self, values: Any) -> Any:
        if self.library == "pandas" or not isinstance(values, np.ndarray):
            return values
        return pl.Series(
            values.tolist() if values.dtype == object else values, nan_to_null=True, strict=False
        )

    def round_ids(self) -> list[RoundId] | None:
        """As `Learner` spells them. The second round of one id gets `#2`."""
        if self._rounds is None:
            return None
        seen: Counter[RoundId] = Counter()
        ids = []
        for round in map(_round_id, self._rounds.to_list()):
            seen[round] += 1
            ids.append(round if seen[round] == 1 else f"{round}#{seen[round]}")
        return ids

    def in_time(self) -> tuple[NDArray[np.integer] | None, NDArray[np.int64] | None]:
        """The rows in time order, if they are not, and then `Columns.hidden`, if some share a time."""
        parser = TimeParser()
        if (times := self._parsed(parser, local=False)) is None:
            return None, None
        try:
            order = time_order(times, None, parser.zoned)
        except ValueError as error:
            raise InputError(
                f"the rounds are not in time order, and row {error.args[0]} has no time"
            ) from None
        hidden = Timeline(parser.zoned).follow(times if order is None else times.gather(order), None).hidden
        return order, hidden if hidden.any() else None

    def clock(self, local: bool) -> NDArray[np.int64] | None:
        """Unix microseconds, in the caller's order; None unless every round has a time."""
        times = self._parsed(TimeParser(), local)
        return None if times is None or times.has_nulls() else times.dt.epoch("us").to_numpy()

    def _parsed(self, parser: TimeParser, local: bool) -> pl.Series | None:
        if (written := _times_of(self._rounds, local)) is None:
            return None
        try:
            parser.settle([written])
        except ValueError as doubt:
            raise InputError(f"the index: {doubt}; convert it to timestamps") from None
        times = parser.parse(written, local)
        return None if 2 * times.count() <= len(times) or passes_midnight(times) else times


def taken_apart(advice: Any, outcomes: Any) -> tuple[Any, Any, Frame]:
    """The advice less its column of times, and the outcomes in the same order as the advice."""
    if isinstance(advice, Mapping) and (
        indexed := [one for one in advice.values() if _index(one) is not None]
    ):
        index = indexed[0].index
        advice = {name: _aligned(one, index, f"the advice of {name!r}") for name, one in advice.items()}
    else:
        index = _index(advice)
    frame = (
        nw.from_native(advice, eager_only=True, pass_through=True) if _has_distinct_columns(advice) else None
    )
    if isinstance(outcomes, str):
        if frame is None or outcomes not in frame.columns:
            raise InputError(f"the advice has no column {outcomes!r} to take the outcomes from")
        outcomes, frame = advice[outcomes], frame.drop(outcomes)
    if index is None:
        index = _index(outcomes)
    outcomes = _aligned(outcomes, index, "the outcomes")
    name = getattr(outcomes, "name", None) or "prediction"
    if not isinstance(frame, nw.DataFrame) or (library := frame.implementation.value) not in (
        "pandas",
        "polars",
    ):
        return advice, outcomes, Frame(None, index, [], name)
    timed = [one for one in frame.columns if any(_DATE.match(str(cell)) for cell in advice[one].head(1))]
    times = None
    if len(timed) == 1:
        times, frame = frame.to_native()[timed[0]], frame.drop(timed)
    return frame.to_native(), outcomes, Frame(library, index, frame.columns, name, times)


def _has_distinct_columns(advice: Any) -> bool:
    return hasattr(advice, "columns") and len(set(advice.columns)) == len(advice.columns)


def _index(values: Any) -> Any:
    return values.index if hasattr(values, "reindex") else None


def _aligned(values: Any, index: Any, what: str) -> Any:
    own = _index(values)
    if own is None or own.equals(index):
        return values
    fix = "give them the same index, or pass .to_numpy() to pair them by position"
    if not (own.is_unique and index.is_unique):
        raise InputError(f"{what} and the advice have different indexes, in which some labels repeat; {fix}")
    places = own.get_indexer(index)
    if (places < 0).any():
        raise InputError(f"the index of {what} lacks {brief(index[(places < 0).argmax()])}; {fix}")
    if len(own) > len(index):
        raise InputError(
            f"the index of {what} has {brief(own.difference(index)[0])}, which the advice lacks; {fix}"
        )
    return values.iloc[places]


def _times_of(rounds: Any, local: bool) -> pl.Series | None:
    """Whatever in an index might be times."""
    if rounds is None or isinstance(rounds, pl.Series):
        return rounds
    if hasattr(rounds, "levels"):
        levels = (_times_of(rounds.get_level_values(level), local) for level in range(rounds.nlevels))
        return next((times for times in levels if times is not None and times.dtype.is_temporal()), None)
    rounds = rounds.array
    if hasattr(rounds, "to_timestamp"):
        rounds = rounds.to_timestamp()
    if local and getattr(rounds, "tz", None):
        rounds = rounds.tz_localize(None)
    if getattr(rounds, "tz", None):
        return pl.Series(rounds.tz_convert(None).to_numpy("datetime64[us]")).dt.replace_time_zone("UTC")
    if rounds.dtype.kind == "M":
        return pl.Series(rounds.to_numpy("datetime64[us]"))
    text = pl.Series([str(one) for one in rounds] if rounds.dtype.kind == "O" else [], dtype=pl.String)
    return text if text.head(64).cast(pl.Float64, strict=False).has_nulls() else None


def _round_id(label: Any) -> RoundId:
    if isinstance(label, float) and label.is_integer():
        return int(label)
    return label if type(label) is int else label.isoformat() if hasattr(label, "isoformat") else str(label)
