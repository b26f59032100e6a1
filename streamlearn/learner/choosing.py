"""Which model a stream has: its kind, as its input or settings show it, and whether its rounds are curves."""

import logging
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from streamlearn.errors import Rejected, SettingsError
from streamlearn.kinds import KINDS
from streamlearn.kinds.inference import (
    NUMBERS,
    Evidence,
    Finding,
    kind_of_curves,
    likeliest,
    shows_numbers,
    widest,
)
from streamlearn.kinds.kind import Certainty, Kind
from streamlearn.kinds.values import as_label, brief, meaning
from streamlearn.learner.curves.model import CurveModel
from streamlearn.learner.events import Entry
from streamlearn.learner.history.history import History
from streamlearn.learner.journal.journal import void_checkpoints
from streamlearn.learner.journal.relearning import Relearnt, differ_in_extras, relearn, with_other_extras
from streamlearn.learner.model.method import method_for, possible_kinds
from streamlearn.learner.model.model import Model
from streamlearn.learner.model.roster import Roster
from streamlearn.messages import KindName
from streamlearn.settings import Learning, Limits

if TYPE_CHECKING:
    from streamlearn.learner.core import Core


def find_kind(
    core: "Core", advice: dict[str, Any] | None, outcome: Any, told: KindName | None
) -> Model | None:
    """Give the stream its kind, or a new one, where this input shows it."""
    model, possible = core.model, possible_kinds(core.settings)
    if outcome is not None and model is None and as_label(outcome, True) is None:
        raise Rejected("unusable_outcome", f"the outcome {brief(outcome)} is no label or usable number")
    found: Finding | Evidence
    if model is not None and not core.provisional:
        _check_told(model, told)
        return model
    if told is not None:
        found = _allowed(told, possible), Certainty.TOLD
    elif model is None:
        found = core.evidence.weigh(None if advice is None else advice.values(), outcome, possible)
    elif shows_numbers((outcome, *(advice or {}).values())):
        found = NUMBERS
    else:
        return model
    if isinstance(found, Evidence):
        Roster().vet([name for name, value in (advice or {}).items() if meaning(value, True)], core.limits)
        core.changes += found != core.evidence
        core.evidence = found
        return None
    fresh = _new_model(core, core.settings, core.limits, *found)
    if advice is not None:
        fresh.combiner.vet(advice)
    if outcome is not None:
        fresh.kind.read_outcome(outcome)
    take_on(core, fresh, told)
    return core.model


def _new_model(
    core: "Core",
    settings: Learning,
    limits: Limits,
    kind: type[Kind],
    certainty: Certainty,
    curves: bool = False,
) -> Model:
    certainty = Certainty.TOLD if settings.kind or core.told else certainty
    method = method_for(settings, kind)
    if (curves := curves or core.curves) and not kind.has_curves:
        raise Rejected("wrong_kind", f"its rounds are curves, which cannot hold {kind.plural}")
    model = (CurveModel if curves else Model)(core.stream, method, certainty, limits, core.journal.explains)
    model.keep_history(History(core.history_points) if core.history_points else None)
    return model


def prepare(core: "Core", settings: Learning, limits: Limits) -> Relearnt:
    """The stream as it would be under other settings, for `adopt`. Changes nothing."""
    core.rebuild()
    kinds, old = widest(possible_kinds(settings)), core.model
    try:
        if old is not None and (kind := KINDS[old.kind.name]) in possible_kinds(settings):
            certainty = Certainty.PROVISIONAL if core.provisional and len(kinds) > 1 else Certainty.INFERRED
            fresh = _new_model(core, settings, limits, kind, certainty)
        elif old is not None or len(kinds) == 1:
            fresh = _new_model(core, settings, limits, likeliest(kinds, False), Certainty.INFERRED)
        else:
            return Relearnt(settings, None, Certainty.INFERRED, [])
        if old is not None and differ_in_extras(old, fresh):
            return with_other_extras(settings, old, fresh, core.journal)
        if old is not None and old.method != fresh.method and not core.journal.complete:
            detail = "the journal no longer reaches back to the stream's start, so it cannot relearn"
            raise Rejected("cannot_relearn", f"{detail}; keep its old kind and settings, or delete it")
        return relearn(settings, old, fresh, core.journal)
    except Rejected as refusal:
        raise SettingsError(f"stream {core.stream!r}: {refusal.detail}") from None


def adopt(core: "Core", change: Relearnt, told: KindName | None = None) -> None:
    """Predictions already published stand."""
    old, before = core.model, core.learning()
    core.settings, core.told, model = change.settings, told or core.told, change.model
    core.changes += 1
    if model is None:
        return
    if model is not old:
        core.carried.switch(old, model)
        void_checkpoints(core.journal)
        core.set_stale(False)
    core.use(model, change.certainty)
    if old is not None and (old.method != model.method or before != core.learning()):
        core.began_with = core.began_with or before
        core.journal.record(None, Entry(settings=core.learning(), relearnt=change.backtested))
    if old is not None and old.method != model.method:
        message = "stream %r relearnt from its journal, as %s with the rule %s and the loss %s"
        about = core.stream, model.kind.plural, model.method.rule, model.method.loss
        logging.getLogger("streamlearn").info(message, *about)
    for prediction in change.unanswered:  # held while the kind was unknown; a resend now gets this
        core.journal.record(str(prediction.round), Entry(prediction.round, prediction=prediction))


def is_blank(core: "Core") -> bool:
    """Whether it has taken no advice yet."""
    return not (core.model.memory.scores.predictions if core.model else core.evidence.small_integers)


def curve_model(core: "Core", values: Iterable[Any], told: KindName | None) -> CurveModel:
    """The stream's own, or a fresh one for `take_on`. Changes nothing."""
    model, possible = core.model, possible_kinds(core.settings)
    if model is not None and told:
        _check_told(model, told)
    if isinstance(model, CurveModel):
        return model
    if not is_blank(core):
        raise Rejected(
            "wrong_kind", "this stream has single rounds; send curves and targets to another, or delete it"
        )
    if model is not None:
        possible = [KINDS[model.kind.name]]
    elif told:
        possible = [_allowed(told, possible)]
    certainty = Certainty.TOLD if told else Certainty.INFERRED
    fresh = _new_model(core, core.settings, core.limits, kind_of_curves(values, possible), certainty, True)
    assert isinstance(fresh, CurveModel)
    return fresh


def take_on(core: "Core", model: Model, told: KindName | None) -> None:
    if model is not core.model:
        adopt(core, relearn(core.settings, core.model, model, core.journal), told)


def _check_told(model: Model, told: KindName | None) -> None:
    if told != model.kind.name:
        detail = f"this is a {model.kind.name} stream; to relearn it, change kind in the settings"
        raise Rejected("wrong_kind", detail)


def _allowed(told: KindName, possible: list[type[Kind]]) -> type[Kind]:
    if KINDS[told] not in possible:
        raise Rejected("wrong_kind", f"the stream's settings do not allow the kind {told}")
    return KINDS[told]
