"""The core's way with shadows' advice: it is taken out of the round before anything else looks at that.

So it has no part in the stream's kind, labels, levels or limits, and a fault in it refuses nothing else.
"""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from msgspec.structs import replace

from streamlearn.errors import Rejected
from streamlearn.kinds.values import brief, meaning, plain
from streamlearn.learner import outcomes, repeats
from streamlearn.learner.events import Advice, Entry, Outcome, Result, ShadowAdvice
from streamlearn.learner.model.roster import check_experts, check_name
from streamlearn.learner.targets import checked_key
from streamlearn.messages import Rejection

if TYPE_CHECKING:
    from streamlearn.learner.core import Core


def split(event: Advice, past: Entry | None, votes: Callable[[str], bool]) -> Advice:
    """Move the shadows' advice to `shadow`. In a round that is predicted, each expert stays what it was."""
    voted, watched = (past.advice, past.shadow or {}) if past and past.advice is not None else ({}, {})
    aside = {n: one for n, one in event.advice.items() if n not in voted and (n in watched or not votes(n))}
    if not aside:
        return event
    advice = {name: value for name, value in event.advice.items() if name not in aside}
    return replace(event, advice=advice, shadow=aside | (event.shadow or {}))


def advise(core: "Core", event: Advice, past: Entry | None, vote: Callable[[Advice], Result]) -> Result:
    """`vote` takes the rest of the round, with any shadows' advice that is to be journalled with it."""
    event = split(event, past, core.settings.votes)
    if not event.shadow:
        return vote(event)
    aside = ShadowAdvice(event.round, event.shadow, event.targets, event.outcome, event.revise)
    if not event.advice:
        return core.take(replace(aside, meta=event.meta, alone=True))
    if past is None or past.advice is None:
        fresh, remarks = _sift(core, aside, past)
        result = vote(replace(event, shadow=fresh or None))
        return replace(result, remarks=[*result.remarks, *remarks]) if remarks else result
    repeats.is_old_advice(past, event, core.settings)
    return core.take(aside).followed_by(vote(replace(event, shadow=None, outcome=None)))


def hear(core: "Core", event: ShadowAdvice) -> Result:
    key, model = str(event.round), core.model
    fresh, remarks = _sift(core, event, core.journal.recall(key))
    outcome = None if event.outcome is None else Outcome(event.round, event.outcome, None, event.revise)
    if outcome:
        outcomes.check(core, outcome)
    elif event.alone and remarks:
        raise Rejected(remarks[0].reason, remarks[0].detail)
    result = Result(remarks=remarks, repeat=not (fresh or remarks))
    if fresh:
        result.entry = entry = Entry(event.round, shadow=fresh, shadow_targets=event.targets, meta=event.meta)
        if model is not None:
            model.hear_shadows(key, entry)
            result.remarks = model.take_remarks()
        core.journal.record(key, entry)
    return result.followed_by(core.take(outcome)) if outcome else result


def _sift(core: "Core", event: ShadowAdvice, past: Entry | None) -> tuple[dict[str, Any], list[Rejection]]:
    """What is new in it, or else why it is not taken. Changes nothing."""
    try:
        return _fresh(core, event, past or Entry()), []
    except Rejected as refusal:
        expert = min(event.advice)[: core.limits.name_length]
        return {}, [Rejection(refusal.reason, refusal.detail, event.round, expert, accepted=True)]


def _fresh(core: "Core", event: ShadowAdvice, past: Entry) -> dict[str, Any]:
    model, limits, cased = core.model, core.limits, bool(core.settings.case_sensitive)
    check_experts(len(event.advice.keys() | (model.shadows.records if model else ())), limits)
    heard, fresh = past.shadow or {}, {}
    for name, given in event.advice.items():
        check_name(name, "an expert's name", limits)
        if (value := plain(given)) is None:
            continue
        if name in heard and meaning(value, cased) == meaning(heard[name], cased):
            continue
        if name in heard and not event.revise:
            raise repeats.already_advised(name, heard[name])
        fresh[name] = value
    if not fresh:
        return fresh
    for target in event.targets or ():
        checked_key(target, limits)
    key, predicted = str(event.round), past.advice is not None
    if past.outcome is not None or past.cancel or (model and model.is_decided(key, predicted)):
        detail = f"the shadow {brief(min(fresh))} spoke after the round's outcome or end, and is not scored"
        raise Rejected("late", detail)
    return fresh
