"""`streamlearn.replay`: one stream, from arrays or data frames."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np
from msgspec.structs import replace

from streamlearn.backtest.arrays.held_rounds import HeldRounds, hold, log
from streamlearn.backtest.arrays.result import ReplayResult
from streamlearn.backtest.outliers import dominant_share
from streamlearn.compiled import Floats
from streamlearn.errors import InputError
from streamlearn.learner.bulk.schedule import Schedule, Span
from streamlearn.learner.learner import learning, log_remark
from streamlearn.learner.model.method import possible_kinds
from streamlearn.messages import Rejection
from streamlearn.settings import Limits

_LOGGED_PER_REASON = 3


def replay(
    advice: Any,
    outcomes: Any,
    *,
    delay: Span = 0,
    block: Span = 1,
    labels: Sequence[Any] | None = None,
    stream: str = "default",
    limits: Limits | None = None,
    **settings: Any,
) -> ReplayResult:
    """Play rounds × experts of advice against their outcomes. NaN or None sleeps, or is no outcome.

    pandas objects are paired by their index, and rounds with times are played in time order. Outcomes are
    revealed `block` at a time and `delay` late: rounds, or durations such as "1d". Distributions are rounds
    × experts × `labels` (0, 1, ... unless given). With `quantiles`, the last axis is those levels in
    ascending order, and point forecasts get a band. Curves are rounds × experts × steps, with outcomes of
    rounds × steps. The other settings are those of `Learner`.
    """
    schedule, chosen = Schedule.given(delay, block), learning(settings)
    possible_kinds(chosen)
    return play(hold(advice, outcomes, labels, stream, chosen, limits, schedule))


def play(rounds: HeldRounds) -> ReplayResult:
    table, player = rounds.columns, rounds.player()
    predictions, labels, kind = np.full(len(table), np.nan), table.labels, None
    forecasts = np.full((len(table), len(labels)), np.nan)
    quantiles: Floats | None = None
    reasons: Counter[str] = Counter()

    def notify(row: int, remark: Rejection) -> None:
        if not remark.accepted and remark.reason != "no_advice":
            raise InputError(f"row {rounds.given_row(row)}: {remark.detail}")
        reasons[remark.reason] += 1
        if reasons[remark.reason] <= _LOGGED_PER_REASON:
            log_remark(replace(remark, round=rounds.given_row(row)))

    for _ in player.passes():
        reasons.clear()
        quantiles = None
        for played in player.play(rounds.stream, table, notify):
            slots, kind = played.slots, played.model.kind
            rows = slice(played.row, played.row + len(slots.cells))
            predictions[rows] = slots.prediction
            if labels and not np.isnan(predictions[played.row]):
                forecasts[rows] = slots.forecast[:, kind.places(labels)]
            if kind.levels:
                if quantiles is None:
                    quantiles = np.full((len(table), len(kind.levels)), np.nan, order="F")
                if not np.isnan(predictions[played.row]):
                    quantiles[rows] = kind.quantiles(slots.forecast)
    summary = player.finish()[0][rounds.stream]
    for reason, count in reasons.items():
        if count > _LOGGED_PER_REASON:
            log.warning("%s: %d times in all", reason, count)
    if share := dominant_share(summary):
        log.warning(
            "one round holds %.0f%% of the loss; make a value that stands for a missing one NaN", 100 * share
        )
    spelt = rounds.as_given(kind.spell(predictions, not reasons["no_advice"]) if kind else predictions)
    shares = rounds.as_given(forecasts) if labels else None
    if kind and quantiles is not None:
        quantiles = rounds.as_given(quantiles)
        quantiles = rounds.frame.by_level(quantiles, kind.level_names) if rounds.frame else quantiles
    return ReplayResult(
        rounds.frame.series(spelt) if rounds.frame else spelt, summary, shares, quantiles, rounds
    )
