"""`streamlearn.replay`: one stream, from arrays or data frames."""

import logging
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamlearn.backtest.tables import TablePlayer
from streamlearn.compiled import Floats
from streamlearn.errors import InputError
from streamlearn.kinds.columns import Columns
from streamlearn.kinds.values import as_label, brief, numeric, plain
from streamlearn.learner.learner import learning, log_remark
from streamlearn.learner.method import possible_kinds
from streamlearn.learner.schedule import Schedule
from streamlearn.messages import Rejection, Summary
from streamlearn.recordings.formats.in_memory import columns_from_arrays
from streamlearn.settings import Limits

_LOGGED_PER_REASON = 3


@dataclass(frozen=True)
class ReplayResult:
    predictions: NDArray[Any]  # one a round; NaN or None where nobody was awake
    summary: Summary
    probabilities: Floats | None = None  # for distributions: rounds × labels


def replay(
    advice: Any,
    outcomes: Any,
    *,
    delay: int = 0,
    block: int = 1,
    labels: Sequence[Any] | None = None,
    stream: str = "default",
    limits: Limits | None = None,
    **settings: Any,
) -> ReplayResult:
    """Play rounds × experts of advice against their outcomes. NaN or None sleeps, or is no outcome.

    Outcomes are revealed `delay` rounds late, or `block` at a time. Distributions are rounds × experts ×
    `labels` (0, 1, ... unless given). The other settings are those of `Learner`.
    """
    schedule, chosen = Schedule(delay, block), learning(settings)
    possible_kinds(chosen)
    if getattr(advice, "ndim", 2) == 3:
        labels = [plain(label) for label in (range(advice.shape[2]) if labels is None else labels)]
        if len(labels) != advice.shape[2]:
            raise InputError(f"{len(labels)} labels were given for {advice.shape[2]} probabilities")
        table = replace(columns_from_arrays(advice, _positions(outcomes, labels)), labels=labels)
    elif labels is not None or (table := columns_from_arrays(advice, outcomes)).advice.ndim == 3:
        raise InputError(
            "distributions, and their labels, go with a NumPy array of rounds × experts × labels"
        )
    if table.advice.dtype.char not in "?bBhHiIlLqQfd" or not table.advice.dtype.isnative:
        table = replace(table, advice=table.advice.astype(np.float64))
    return _play(table, stream, TablePlayer(lambda _: chosen, limits or Limits(), schedule))


def _positions(outcomes: Any, labels: Sequence[Any]) -> list[int | None]:
    """Outcomes are labels or, where no label is a number, their positions."""
    places = {as_label(label, False): place for place, label in enumerate(labels)}
    if len(places) < len(labels) or None in places:
        raise InputError(f"the labels must be distinct words or numbers, not {brief(labels)}")
    if all(numeric(label) is None for label in places):
        places |= {str(place): place for place in range(len(labels))}
    read = cache(lambda outcome: as_label(outcome, False))
    names = list(map(read, np.asarray(outcomes, object).ravel().tolist()))
    if strangers := set(names) - places.keys() - {None}:
        raise InputError(f"the outcome {strangers.pop()!r} is not among the labels {brief(labels)}")
    return [places.get(name) for name in names]


def _play(table: Columns, stream: str, player: TablePlayer) -> ReplayResult:
    predictions, labels, kind = np.full(len(table), np.nan), table.labels, None
    forecasts = np.full((len(table), len(labels)), np.nan)
    reasons: Counter[str] = Counter()

    def notify(row: int, remark: Rejection) -> None:
        if not remark.accepted and remark.reason != "no_advice":
            raise InputError(f"row {row}: {remark.detail}")
        reasons[remark.reason] += 1
        if reasons[remark.reason] <= _LOGGED_PER_REASON:
            log_remark(remark)

    for _ in player.passes():
        reasons.clear()
        for model, row, slots, _remarks in player.play(stream, table, notify):
            rows, kind = slice(row, row + len(slots.cells)), model.kind
            predictions[rows] = slots.prediction
            if labels and not np.isnan(predictions[row]):
                forecasts[rows] = slots.forecast[:, kind.places(labels)]
    summary = player.finish()[0][stream]
    for reason, count in reasons.items():
        if count > _LOGGED_PER_REASON:
            logging.getLogger("streamlearn").warning("%s: %d times in all", reason, count)
    spelt = kind.spell(predictions, not reasons["no_advice"]) if kind else predictions
    return ReplayResult(spelt, summary, forecasts if labels else None)
