"""Telling a resent input from a new one, and from one that contradicts what a round already has."""

from collections.abc import Callable
from functools import partial
from typing import Any

from msgspec.structs import replace

from streamlearn.errors import Rejected
from streamlearn.kinds.values import as_label, brief, meanings
from streamlearn.learner.events import Entry
from streamlearn.learner.model import Model
from streamlearn.settings import Learning


def past_of(
    key: str, recalled: Entry | None, model: Model | None, advice: dict[str, Any] | None = None
) -> Entry:
    """What the journal has of a round, and what the model has where an old store's journal has lost it."""
    past = recalled or Entry()
    if model is not None and key in model.early:
        return replace(past, outcome=model.early[key])
    if model is not None and advice is not None and past.advice is None and key in model.open:
        prediction = model.combiner.answer_again(key, model.open[key], advice)
        return Entry(advice=advice if prediction else {}, prediction=prediction)
    return past


def is_old_advice(past: Entry, advice: dict[str, Any], settings: Learning) -> bool:
    if past.advice is None:
        if past.cancel:
            raise closed()
        return False
    cased = bool(settings.case_sensitive)
    if advice != past.advice and meanings(advice, cased) != meanings(past.advice, cased):
        detail = "the round already has different advice; to merge separate senders, set wait_for"
        raise Rejected("conflict", detail)
    return True


def is_old_outcome(past: Entry, outcome: Any, settings: Learning, model: Model | None) -> bool:
    read: Callable[[Any], object] = partial(as_label, case_sensitive=bool(settings.case_sensitive))
    if model is not None and model.kind.answers_with_a_number:
        read = model.kind.read_outcome
    if past.outcome is not None and outcome != past.outcome and read(outcome) != read(past.outcome):
        raise Rejected("conflict", f"the round already has the outcome {brief(past.outcome)}")
    return past.outcome is not None


def closed() -> Rejected:
    return Rejected("expired", "the round is closed: it was cancelled, or passed limits.open_rounds")
