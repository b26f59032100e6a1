"""Arrays of rounds × experts × steps, as a table with a row for each step."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import numpy as np

from streamlearn.errors import InputError, Rejected
from streamlearn.kinds.columns import Columns
from streamlearn.kinds.values import is_curve
from streamlearn.learner.bulk.schedule import Schedule
from streamlearn.learner.learner import Learner
from streamlearn.settings import Learning

_LEAST_EVIDENCE = 20  # outcomes


def are_curves(advice: Any, outcomes: Any) -> bool:
    """Curves have an outcome for each step, where distributions and quantiles have one for a round."""
    if isinstance(outcomes, list | tuple):
        return bool(outcomes) and is_curve(outcomes[0]) and len(outcomes[0]) > 1
    if getattr(outcomes, "ndim", 0) != 2:
        return False
    if isinstance(advice, np.ndarray):
        return advice.ndim > 2 and (outcomes.shape[1] > 1 or advice.shape[2] == 1)
    return outcomes.shape[1] > 1 and isinstance(advice, Mapping | list | tuple)


def levels_of(advice: Any, settings: Learning) -> tuple[float, ...]:
    """Those of its last axis."""
    if len(levels := settings.quantiles or ()) != advice.shape[-1]:
        detail = f"{len(levels)} distinct levels were given for {advice.shape[-1]} values"
        raise InputError(f"{detail}; pass those of the last axis as quantiles=[...]")
    return levels


def curve_columns(advice: Any, outcomes: Any, settings: Learning) -> Columns:
    """`advice` may also map each expert to its rounds × steps. A last axis more holds the levels."""
    names = [str(name) for name in advice] if isinstance(advice, Mapping) else None
    try:
        cells = np.stack([_floats(one) for one in advice.values()], axis=1) if names else _floats(advice)
        truth = _floats(outcomes)
    except (TypeError, ValueError):
        raise InputError("curves must be numbers, all of one length; pad the shorter ones with NaN") from None
    if cells.ndim not in (3, 4) or truth.shape != (len(cells), cells.shape[2]) or not cells.size:
        shapes = f"the shapes are {cells.shape} and {truth.shape}"
        raise InputError(f"curves are rounds × experts × steps, and their outcomes rounds × steps; {shapes}")
    levels = levels_of(cells, settings) if cells.ndim == 4 else ()
    rows = cells.swapaxes(1, 2).reshape(truth.size, cells.shape[1], *cells.shape[3:])
    experts = names or list(map(str, range(cells.shape[1])))
    return Columns(experts, rows, truth.ravel(), levels=levels, steps=truth.shape[1])


def overlap(columns: Columns) -> int:
    """How many later curves share a target with each, going by outcomes that come again."""
    truth = columns.outcomes.reshape(-1, columns.steps)
    for shift in range(1, columns.steps):
        first, again = truth[:-1, shift:], truth[1:, :-shift]
        if all(not (np.abs(first[rows] - again[rows]) > 0).any() for rows in (slice(8), slice(None))):
            same = first[first == again]
            if len(same) >= _LEAST_EVIDENCE and same.min() < same.max():  # nights of zeros tell nothing
                return (columns.steps - 1) // shift
    return 0


def _floats(values: Any) -> Any:
    return np.ma.filled(np.ma.asarray(values, np.float64), np.nan)


def feed(learner: Learner, columns: Columns, schedule: Schedule) -> Learner:
    """Give it every curve, one at a time."""
    outcomes: list[list[Any] | None] = []
    learnt, count = 0, len(columns) // columns.steps
    for round in range(count):
        advice, outcome = columns.curve(round * columns.steps)
        outcomes.append(None)
        with suppress(Rejected):  # nobody is awake
            learner.predict(round, advice)
            outcomes[round] = outcome
        for late in range(learnt, learnt := schedule.revealed(round + 1) if round + 1 < count else count):
            learner.learn(late, outcomes[late])
    return learner
