"""The core's way with any outcome that is not simply the first of an open round.

Each value is new, a repeat, a conflict or a revision; a curve's are told apart step by step. A revision is
only journalled, and leaves the model stale: a thousand then cost one rebuild.
"""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

from msgspec.structs import replace

from streamlearn.errors import Rejected
from streamlearn.kinds.values import as_label, brief, is_real_number
from streamlearn.learner import choosing, repeats
from streamlearn.learner.curves.reading import check_length
from streamlearn.learner.events import Advice, Entry, Outcome, Result, key_of
from streamlearn.learner.journal.journal import Placed, merge, void_checkpoints
from streamlearn.learner.model.model import Model
from streamlearn.learner.model.roster import check_name
from streamlearn.learner.targets import checked_key
from streamlearn.messages import KindName, Rejection

if TYPE_CHECKING:
    from streamlearn.learner.core import Core

News = list[tuple[Entry, int]]  # to record; a revision has the position of the outcome that it replaces


def settle(core: "Core", event: Outcome) -> Result:
    given = Entry(event.round, None, event.outcome, target=event.target, revise=event.revise, meta=event.meta)
    if event.target is None:
        check_name(str(event.round), "the round's id", core.limits)
    else:
        checked_key(event.target, core.limits)
    of_curves = core.curves or event.target is not None or type(event.outcome) is list
    if not (news := (_news_of_curves if of_curves else _news_of_a_round)(core, given, event.kind)):
        return Result(repeat=True)
    remarks, (first, *more) = _record(core, news), [entry for entry, _ in news]
    if core.model is None:
        return Result(None, first, remarks, more=more)
    key = key_of(given) or ""
    # A curve that has closed keeps the outcomes of its unpredicted steps among the early ones too.
    early = key in core.model.early and not (of_curves and (core.journal.recall(key) or given).advice)
    return Result(None, first, core.model.take_remarks(), more=more, early=early)


def _news_of_a_round(core: "Core", given: Entry, told: KindName | None) -> News:
    """It may also show the stream's kind."""
    news = _news(core, given)
    if told or (news and (core.model is None or (core.provisional and is_real_number(given.outcome)))):
        choosing.find_kind(core, None, given.outcome if news else None, told)
    if news:
        _check(core, core.model, given)
    return news


def _news_of_curves(core: "Core", given: Entry, told: KindName | None) -> News:
    """It also shows that the stream's rounds are curves, though not of which kind."""
    model = choosing.curve_model(core, (), told) if core.model or told else None
    _check(core, model, given)
    news = _news(core, given)
    if model is not None:
        choosing.take_on(core, model, told)
    return news


def check(core: "Core", event: Outcome) -> None:
    """Refuse now what `settle` would."""
    _check(core, core.model, given := Entry(event.round, None, event.outcome, revise=event.revise))
    _news(core, given)


def check_beside_advice(core: "Core", model: Model | None, event: Advice, steps: int) -> None:
    """Refuse now what `after_advice` would."""
    if event.outcome is not None:
        given = Entry(event.round, None, event.outcome, revise=event.revise)
        _check(core, model, given)
        parts = _parts(given, Entry(steps=steps, targets=event.targets))
        for part in (given, *parts) if event.targets else parts:
            if history := _history(core, part):
                _sift(core, part, history)


def after_advice(core: "Core", advised: Entry, early: Any, event: Advice) -> list[Entry]:
    """Take the outcome that came before a curve with targets, and then the one that came with it."""
    entries: list[Entry] = []
    for outcome, revise in ((early and early[: advised.steps], False), (event.outcome, event.revise)):
        given = Entry(event.round, None, outcome, revise=revise)
        for part in () if outcome is None else _parts(given, advised):
            try:
                news = _sift(core, part, _history(core, part))
            except Rejected as refusal:  # of an early outcome, whose targets nobody knew then
                assert core.model is not None
                core.model.remarks.append(Rejection(refusal.reason, refusal.detail, event.round, None, True))
                continue
            _record(core, news)
            entries += [entry for entry, _ in news]
    return entries


def too_old(cause: str) -> Rejected:
    return Rejected(
        "too_old", f"{cause}, so it cannot be revised; a larger journal_size reaches further back"
    )


def _check(core: "Core", model: Model | None, given: Entry) -> None:
    if model is not None:
        model.check_outcome(given)
        return
    values = _steps(given.outcome) if given.target is None else [given.outcome]
    check_length(len(values), core.limits)
    for value in values:
        if value is not None and as_label(value, True) is None:
            raise Rejected("unusable_outcome", f"the outcome {brief(value)} is no label or usable number")


def _steps(outcome: Any) -> list[Any]:
    return outcome if type(outcome) is list else [outcome]


def _history(core: "Core", given: Entry) -> list[Placed]:
    """Spared for a round that has had no outcome. With what the model has, where an old store has lost it."""
    key, model = key_of(given) or "", core.model
    if model is not None and model.awaits_outcome(key, given.outcome):
        return []
    history = core.journal.entries_of(key)
    if not history and model is not None and key in model.early:
        return [(0, Entry(outcome=model.early[key]))]
    return history


def _parts(given: Entry, advised: Entry) -> list[Entry]:
    """An outcome by position, of a curve with targets, is the outcomes of those."""
    if type(given.outcome) is not list:
        return [given]
    if len(given.outcome) > advised.steps:
        detail = f"the outcome has {len(given.outcome):,} steps, and the round's curve {advised.steps:,}"
        raise Rejected("unusable_outcome", detail)
    if advised.targets is None:
        return [given]
    pairs = zip(advised.targets, given.outcome, strict=False)
    return [
        Entry(outcome=one, target=target, revise=given.revise, meta=given.meta)
        for target, one in pairs
        if one is not None
    ]


def _news(core: "Core", given: Entry) -> News:
    key, model = key_of(given) or "", core.model
    history = _history(core, given)
    past, news = merge(entry for _, entry in history), News()
    for part in [given] if past.advice is None or not core.curves else _parts(given, past):
        its = history if part is given else _history(core, part)
        if given.revise and not (its or past.advice or core.journal.complete or core.waits(key)):
            raise too_old(f"the journal does not hold that {'round' if given.target is None else 'target'}")
        news += _sift(core, part, its)
    ended = past.cancel or (past.advice is not None and model is not None and key not in model.open)
    if ended and any(_scores_a_step(entry, past) for entry, _ in news):
        raise repeats.closed()
    return news


def _scores_a_step(entry: Entry, past: Entry) -> bool:
    """Whether it is the first outcome of something that this round predicted."""
    if entry.replaces is not None or entry.target is not None:
        return False
    predicted = _steps(past.prediction.prediction) if past.prediction else [True]
    return any(None not in pair for pair in zip(_steps(entry.outcome), predicted, strict=False))


def _sift(core: "Core", given: Entry, history: Sequence[Placed]) -> News:
    """What is not a repeat. Changes nothing, and may refuse."""
    if not history and type(given.outcome) is not list:
        return [(given, 0)]
    values, earlier = _steps(given.outcome), [one for one in history if one[1].outcome is not None]
    if not earlier:
        return [(given, 0)] if values.count(None) < len(values) else []
    new, revised, replaced = ([None] * len(values) for _ in range(3))
    for step, value in enumerate(values):
        if value is None:
            continue
        if not (known := list(_known_at(step, earlier))):
            new[step] = value
        elif repeats.is_revision(value, given.revise, known, core.settings, core.model):
            revised[step], replaced[step] = value, known[-1][0]
    first, news = earlier[0][0], News()
    whole: Any = (lambda steps: steps) if type(given.outcome) is list else (lambda steps: steps[0])
    if new.count(None) < len(new):
        news.append((replace(given, outcome=whole(new)), 0))
    if revised.count(None) < len(revised):
        _check_reach(core, first)
        news.append((replace(given, outcome=whole(revised), replaces=whole(replaced)), first))
    return news


def _known_at(step: int, earlier: Sequence[Placed]) -> Iterator[tuple[Any, bool]]:
    for _, entry in earlier:
        if step < len(values := _steps(entry.outcome)) and values[step] is not None:
            yield values[step], entry.revise


def _check_reach(core: "Core", position: int) -> None:
    journal = core.journal
    if core.model is None or journal.complete:
        return
    if not any(has_state and at < position for at, has_state in journal.checkpoints().items()):
        raise too_old("the journal no longer holds the stream as it was before that outcome")


def _record(core: "Core", news: News) -> list[Rejection]:
    remarks: list[Rejection] = []
    for entry, replaced_at in news:
        key = key_of(entry) or ""
        if core.model is None:
            remarks += core.remember(key)
        elif entry.replaces is None:
            core.model.settle(key, entry.round, entry.outcome)
        else:
            void_checkpoints(core.journal, replaced_at)
            core.set_stale(True)
        core.journal.record(key, entry)
    return remarks
