"""`streamlearn.replay`: one stream, from arrays or data frames."""

import logging
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamlearn.backtest.blocks import BlockStream
from streamlearn.backtest.schedule import Schedule
from streamlearn.errors import InputError
from streamlearn.learner.block import Block
from streamlearn.learner.bulk import ShowsNumbers
from streamlearn.learner.learner import Learner, log_notice
from streamlearn.learner.values import as_label, brief, numeric, plain
from streamlearn.messages import Rejection, Summary
from streamlearn.recordings.arrays import block_from_arrays
from streamlearn.rules.layout import PREDICTION
from streamlearn.rules.rule import Floats
from streamlearn.settings import Limits

_LOGGED_PER_REASON = 3
_PIECE = 8_192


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
    schedule = Schedule(delay, block)
    if getattr(advice, "ndim", 2) == 3:
        labels = [plain(label) for label in (range(advice.shape[2]) if labels is None else labels)]
        if len(labels) != advice.shape[2]:
            raise InputError(f"{len(labels)} labels were given for {advice.shape[2]} probabilities")
        table = replace(block_from_arrays(advice, _positions(outcomes, labels)), spellings=labels)
    elif labels is not None or (table := block_from_arrays(advice, outcomes)).advice.ndim == 3:
        raise InputError(
            "distributions, and their labels, go with a NumPy array of rounds × experts × labels"
        )
    if table.advice.dtype.char not in "?bBhHiIlLqQfd" or not table.advice.dtype.isnative:
        table = replace(table, advice=table.advice.astype(np.float64))
    try:
        return _play(table, Learner(stream=stream, limits=limits, **settings), schedule, labels or ())
    except ShowsNumbers:
        learner = Learner(stream=stream, limits=limits, **{**settings, "kind": "number"})
        return _play(table, learner, schedule, ())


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


def _play(table: Block, learner: Learner, schedule: Schedule, labels: Sequence[Any]) -> ReplayResult:
    predictions = np.full(len(table), np.nan)
    probabilities = np.full((len(table), len(labels)), np.nan) if labels else None
    reasons: Counter[str] = Counter()

    def notify(row: int, notice: Rejection) -> None:
        if not notice.accepted and notice.reason != "no_advice":
            raise InputError(f"row {row}: {notice.detail}")
        reasons[notice.reason] += 1
        if reasons[notice.reason] <= _LOGGED_PER_REASON:
            log_notice(notice)

    def publish(row: int, tickets: Floats) -> None:
        predictions[row : row + len(tickets)] = tickets[:, PREDICTION]
        if probabilities is not None and learner.book and not np.isnan(predictions[row]):
            arrays, seen = learner.book.model.arrays, learner.book.model.panel.vocabulary.seen
            shares = tickets[:, arrays.first_forecast :: arrays.forecast_step]
            probabilities[row : row + len(tickets)] = shares[:, [int(seen[label]) for label in labels]]

    player = BlockStream(learner, schedule.delay, schedule.block, labels)
    player.play(table, notify, publish)
    summary = player.finish()
    for reason, count in reasons.items():
        if count > _LOGGED_PER_REASON:
            logging.getLogger("streamlearn").warning("%s: %d times in all", reason, count)
    if learner.book is None or summary.kind == "number":
        return ReplayResult(predictions, summary)
    return ReplayResult(
        _spell(predictions, learner.book.model.panel.vocabulary.spellings, not reasons["no_advice"]),
        summary,
        probabilities,
    )


def _spell(codes: Floats, spellings: Sequence[Any], all_answered: bool) -> NDArray[Any]:
    if any(isinstance(spelling, str) for spelling in spellings):
        values = np.array([*spellings, None], dtype=object)
    else:
        values = np.array(spellings if all_answered else [*spellings, np.nan])
    spelt = codes if values.dtype == codes.dtype else np.empty(len(codes), values.dtype)
    for start in range(0, len(codes), _PIECE):  # a piece at a time stays in the processor's cache
        piece = slice(start, start + _PIECE)
        values.take(np.fmin(codes[piece], len(spellings)).astype(np.intp), out=spelt[piece], mode="clip")
    return spelt
