"""One stream's rounds, from arrays or data frames, ready to be played any number of times."""

import logging
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from streamlearn.backtest.arrays.curves import are_curves, curve_columns, levels_of, overlap
from streamlearn.backtest.table_player import Notify, TablePlayer
from streamlearn.errors import InputError
from streamlearn.kinds.columns import Columns
from streamlearn.kinds.inference import names_levels, shows_numbers
from streamlearn.kinds.values import as_label, as_number, brief, numeric, plain
from streamlearn.learner.bulk.player import Played
from streamlearn.learner.bulk.schedule import Schedule, TimedOutcomes
from streamlearn.messages import RoundId
from streamlearn.recordings.arrays import columns_from_arrays, distinct
from streamlearn.recordings.formats.units import MixedUnits, Units, is_no_reading
from streamlearn.recordings.layout.not_advice import not_advice
from streamlearn.settings import Learning, Limits

if TYPE_CHECKING:
    from streamlearn.recordings.frames import Frame

_ROWS_TO_JUDGE = 200
_NEEDS_TIMES = "a delay or block that is a duration needs a frame with times; give a number of rounds"
log = logging.getLogger("streamlearn")


@dataclass(frozen=True)
class HeldRounds:
    columns: Columns  # in time order
    order: NDArray[np.integer] | None  # the caller's row for each, where that differs
    frame: "Frame | None"
    stream: str
    settings: Learning
    limits: Limits
    schedule: Schedule

    def player(self, history_points: int = 0, with_weights: bool = False) -> TablePlayer:
        return TablePlayer(lambda _: self.settings, self.limits, self.schedule, history_points, with_weights)

    def play(self, player: TablePlayer, notify: Notify = lambda row, remark: None) -> Iterator[Played]:
        """The rows come again from the first if the stream turns out to be of another kind."""
        for _ in player.passes():
            yield from player.play(self.stream, self.columns, notify)

    def given_row(self, row: int) -> int:
        return row // (self.columns.steps or 1) if self.order is None else int(self.order[row])

    def round_ids(self) -> Callable[[int], RoundId]:
        """For each row as it is played: its label in the caller's index, or else its position there."""
        ids = self.frame.round_ids() if self.frame else None
        return self.given_row if ids is None else lambda row: ids[self.given_row(row)]

    def as_given(self, values: NDArray[Any]) -> NDArray[Any]:
        """Back in the caller's order, or as rounds × steps."""
        if self.columns.steps:
            return values.reshape(-1, self.columns.steps, *values.shape[1:])
        return values if self.order is None else values[np.argsort(self.order)]

    def table(self, rows: Sequence[Mapping[str, Any]]) -> Any:
        """In the caller's library, and by `name` where that has an index."""
        from streamlearn.recordings.frames import Frame

        columns = {name: [row[name] for row in rows] for name in rows[0]}
        return (self.frame or Frame()).table(columns, index="name")


def hold(
    advice: Any,
    outcomes: Any,
    labels: Sequence[Any] | None,
    stream: str,
    settings: Learning,
    limits: Limits | None,
    schedule: Schedule,
) -> HeldRounds:
    if labels is None and are_curves(advice, outcomes):
        if schedule.is_timed:
            raise InputError(_NEEDS_TIMES)
        columns = curve_columns(advice, outcomes, settings)
        if schedule == Schedule() and (delay := overlap(columns)):
            log.warning("the curves overlap, so their outcomes are held back: delay=%d", delay)
            schedule = Schedule(delay)
        return HeldRounds(columns, None, None, stream, settings, limits or Limits(), schedule)
    frame = order = None
    given = (*(advice.values() if isinstance(advice, Mapping) else [advice]), outcomes)
    if any(type(one).__module__.startswith(("pandas", "polars")) or hasattr(one, "reindex") for one in given):
        from streamlearn.recordings.frames import taken_apart  # arrays are spared its imports

        advice, outcomes, frame = taken_apart(advice, outcomes)
    columns = _columns(advice, outcomes, labels, settings)
    if leaked := [name for name in columns.experts if name.strip().casefold() in ("outcome", "outcomes")]:
        raise InputError(f"the advice has a column {leaked[0]!r}, which would win every round; drop it")
    times = frame.clock(schedule.is_local) if frame and schedule.is_timed else None
    if schedule.is_timed and times is None:
        raise InputError(_NEEDS_TIMES)
    if frame is not None:
        _warn_of_strangers(columns)
        order, hidden = frame.in_time()
        if order is not None:
            log.warning("the rounds are not in time order, and are played by their times")
        if times is not None:
            late = TimedOutcomes(schedule).hidden(times if order is None else times[order])
            hidden = late if hidden is None else np.maximum(hidden, late)
        columns = replace(columns if order is None else columns.take(order), hidden=hidden)
    return HeldRounds(columns, order, frame, stream, settings, limits or Limits(), schedule)


def _columns(advice: Any, outcomes: Any, labels: Sequence[Any] | None, settings: Learning) -> Columns:
    is_cube = getattr(advice, "ndim", 2) == 3
    if is_cube and labels is None and names_levels(settings):
        return _quantile_columns(advice, outcomes, levels_of(advice, settings))
    if is_cube:
        labels = [plain(label) for label in (range(advice.shape[2]) if labels is None else labels)]
        if len(labels) != advice.shape[2]:
            raise InputError(f"{len(labels)} labels were given for {advice.shape[2]} probabilities")
        table = columns_from_arrays(advice, _positions(outcomes, labels))
        table = replace(table, labels=labels, spellings=labels)
    elif labels is not None or (table := columns_from_arrays(advice, outcomes)).advice.ndim == 3:
        raise InputError(
            "distributions and quantiles go with a NumPy array of rounds × experts × labels or levels"
        )
    if table.advice.dtype.char not in "?bBhHiIlLqQfd" or not table.advice.dtype.isnative:
        table = replace(table, advice=table.advice.astype(np.float64))
    return table if is_cube or settings.kind == "label" else _without_units(table)


def _quantile_columns(advice: Any, outcomes: Any, levels: Sequence[float]) -> Columns:
    rounds, experts, _ = advice.shape
    try:
        cells = np.ma.filled(advice.astype(np.float64, copy=False), np.nan)
    except (TypeError, ValueError):
        raise InputError("quantiles must be numbers, with NaN for an expert that sleeps") from None
    truth = columns_from_arrays(np.zeros((rounds, 1)), outcomes)
    return replace(truth, experts=list(map(str, range(experts))), advice=cells, levels=levels)


def _without_units(table: Columns) -> Columns:
    """Among numbers, 21.4 °C is 21.4, and `unavailable` is no value."""
    if not table.spellings:
        return table
    try:
        bare = Units().numbers(one for one in table.spellings if isinstance(one, str))
    except MixedUnits as error:
        raise InputError(f'{error}, or pass kind="label"') from None
    spellings = [bare.get(str(one), one) for one in table.spellings]
    numbers = [np.nan if is_no_reading(one) else as_number(one) for one in spellings]
    if None in numbers or not (bare or (shows_numbers(spellings) and any(map(is_no_reading, spellings)))):
        return replace(table, spellings=spellings)
    values = np.array([*numbers, np.nan])
    advice, outcomes = (
        values[np.nan_to_num(one, nan=-1).astype(int)] for one in (table.advice, table.outcomes)
    )
    return Columns(table.experts, advice, outcomes)


def _warn_of_strangers(columns: Columns) -> None:
    """The caller chose the columns, so none is left out."""
    if columns.spellings is None and columns.advice.ndim == 2:
        rows = slice(None, None, len(columns) // _ROWS_TO_JUDGE + 1)
        for name, why in not_advice(
            columns.experts, columns.advice[rows].astype(float), columns.outcomes[rows]
        ).items():
            log.warning("column %r is played as an expert, though %s", name, why)


def _positions(outcomes: Any, labels: Sequence[Any]) -> NDArray[np.float64]:
    """Outcomes are labels or, where no label is a number, their positions."""
    places = {as_label(label, False): place for place, label in enumerate(labels)}
    if len(places) < len(labels) or None in places:
        raise InputError(f"the labels must be distinct words or numbers, not {brief(labels)}")
    if all(numeric(label) is None for label in places):
        places |= {str(place): place for place in range(len(labels))}
    spellings, which = distinct(outcomes)
    names = [as_label(outcome, False) for outcome in spellings]
    if strangers := set(names) - places.keys() - {None}:
        raise InputError(f"the outcome {strangers.pop()!r} is not among the labels {brief(labels)}")
    return np.array([places.get(name, np.nan) for name in names]).take(which)
