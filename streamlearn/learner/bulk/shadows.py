"""The shadows of a table: their columns are kept from the bulk player, and scored on what it plays."""

from collections.abc import Callable
from math import isnan

import numpy as np

from streamlearn.kinds.columns import Columns
from streamlearn.kinds.number import Number, scorable
from streamlearn.learner.bulk.player import Played
from streamlearn.messages import LARGEST, Rejection


def score_rows(played: Played, shadows: Columns, notify: Callable[[int, Rejection], None]) -> None:
    """Outcomes that are held back come in the order of their rows, so the records need not wait for them."""
    model, slots = played.model, played.slots
    kind, round, draws = model.kind, model.memory.round, model.memory.rule.draws
    if isinstance(kind, Number) and kind.scores_arrays(round) and _score_numbers(played, kind, shadows):
        return
    rows = zip(slots.prediction.tolist(), slots.forecast, slots.outcome.tolist(), strict=True)  # type: ignore[attr-defined]
    for row, (prediction, forecast, code) in enumerate(rows, played.row):
        said, outcome = shadows.row(row)
        advice = {name: value for name, value in said.items() if value is not None}
        for name, value in advice.items():
            model.shadows.enrol(name, str(row))
            if detail := kind.shadow_complaint(value):
                notify(row, Rejection("unusable_value", detail, row, name, accepted=True))
        if not (isnan(prediction) or isnan(code)):
            model.shadows.score(kind, round, (prediction, forecast, code, draws), advice, outcome)


def _score_numbers(played: Played, kind: Number, shadows: Columns) -> bool:
    """All at once, unless some value is unusable."""
    records, round = played.model.shadows, played.model.memory.round
    ours, outcomes = np.asarray(played.slots.prediction), np.asarray(played.slots.outcome)
    if shadows.spellings is not None or shadows.advice.ndim != 2 or shadows.advice.dtype.kind == "b":
        return False
    advice = kind.prepare(shadows.take(slice(played.row, played.row + len(ours)))).advice.astype(np.float64)
    if (np.abs(advice) > LARGEST).any():
        return False
    scored = ~np.isnan(ours + outcomes) & scorable(round, outcomes)  # type: ignore[arg-type]
    for name, said in zip(shadows.experts, advice.T, strict=True):
        if (speaks := ~np.isnan(said)).any():
            records.enrol(name, str(played.row + speaks.argmax()))
        if (rows := speaks & scored).any():
            scores = kind.shadow_scores(round, said[rows], outcomes[rows])
            records.records[name].add_all(kind.shadow_scores(round, ours[rows], outcomes[rows])[0], scores)
    return True
