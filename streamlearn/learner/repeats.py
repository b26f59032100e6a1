"""Telling a resent input from a new one, and from one that contradicts what a round already has."""

from collections.abc import Callable
from functools import partial
from typing import Any

from msgspec.structs import replace

from streamlearn.errors import Rejected
from streamlearn.kinds.values import as_label, brief, is_curve, meanings, plain
from streamlearn.learner.events import Advice, Entry
from streamlearn.learner.model.model import Model
from streamlearn.learner.targets import target_key
from streamlearn.messages import Target
from streamlearn.settings import Learning


def past_of(key: str, recalled: Entry | None, model: Model | None, advice: dict[str, Any]) -> Entry:
    """What the journal has of a round, and what the model has where an old store's journal has lost it."""
    past = recalled or Entry()
    if model is not None and past.outcome is None and key in model.early:
        return replace(past, outcome=model.early[key])
    if model is not None and not model.curves and past.advice is None and key in model.open:
        prediction = model.combiner.answer_again(key, model.open[key], advice)
        return Entry(advice=advice if prediction else {}, prediction=prediction)
    return past


def same_targets(given: list[Target] | None, known: list[Target] | None) -> bool:
    """A resend may leave them out."""
    return given is None or given == known or [*map(target_key, given)] == [*map(target_key, known or ())]


def is_old_advice(past: Entry, event: Advice, settings: Learning) -> bool:
    if past.advice is None:
        if past.cancel:
            raise closed()
        return False
    cased = bool(settings.case_sensitive)
    if not same_targets(event.targets, past.targets):
        raise Rejected("conflict", "the round already has other targets; a new forecast needs a new round")
    advice = event.advice
    if any(map(is_curve, advice.values())):
        advice = {name: plain(value) for name, value in advice.items()}
    if advice != past.advice and meanings(advice, cased) != meanings(past.advice, cased):
        detail = "the round already has different advice; to merge separate senders, set wait_for"
        raise Rejected("conflict", detail)
    return True


def is_revision(
    outcome: Any, revise: bool, known: list[tuple[Any, bool]], settings: Learning, model: Model | None
) -> bool:
    """Else it is a repeat, or is refused. `known`: the earlier outcomes, and whether each was a revision."""
    read: Callable[[Any], object] = partial(as_label, case_sensitive=bool(settings.case_sensitive))
    if model is not None and model.kind.answers_with_a_number:
        read = model.kind.read_outcome
    matches = [outcome == old or read(outcome) == read(old) for old, _ in known]
    if revise:
        return not matches[-1]
    if not any(matches) and not all(revised for _, revised in known):  # a revision may overtake the first
        detail = f"the round already has the outcome {brief(known[-1][0])}"
        raise Rejected("conflict", f'{detail}; to replace it, add "revise": true')
    return False


def already_advised(expert: str, said: Any) -> Rejected:
    return Rejected("conflict", f"{brief(expert)} already advised {brief(said)} for this round")


def closed() -> Rejected:
    return Rejected("expired", "the round is closed: it was cancelled, or passed limits.open_rounds")
