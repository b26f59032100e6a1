"""The shadows of a table: their columns are kept from the bulk player, and scored on what it plays."""

from collections.abc import Callable
from math import isnan

from streamlearn.kinds.columns import Columns
from streamlearn.learner.bulk import Played
from streamlearn.messages import Rejection


def score_rows(played: Played, shadows: Columns, notify: Callable[[int, Rejection], None]) -> None:
    """Outcomes that are held back come in the order of their rows, so the records need not wait for them."""
    model, slots = played.model, played.slots
    kind, round, draws = model.kind, model.memory.round, model.memory.rule.draws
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
