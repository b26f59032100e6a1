"""Teaching a fresh model from the journal: for new settings, a new kind, or a new version of the rule."""

from typing import NamedTuple

from msgspec.structs import replace

from streamlearn.errors import Rejected
from streamlearn.kinds.kind import Certainty
from streamlearn.learner.events import Entry
from streamlearn.learner.journal.journal import Journal
from streamlearn.learner.journal.revisions import Revisions
from streamlearn.learner.model import open_rounds
from streamlearn.learner.model.memory import RULES_PARTS
from streamlearn.learner.model.model import Model
from streamlearn.messages import Prediction
from streamlearn.settings import Learning


class Relearnt(NamedTuple):
    settings: Learning
    model: Model | None
    certainty: Certainty
    unanswered: list[Prediction]  # for rounds that never got one
    backtested: bool = False  # its scores are no longer those of what was published


def relearn(settings: Learning, old: Model | None, fresh: Model, journal: Journal) -> Relearnt:
    """A backtest of what the journal holds, unless the method is the same. The old model is not touched."""
    certainty = fresh.kind.certainty
    if old is not None and old.method == fresh.method and old.curves == fresh.curves:
        return Relearnt(settings, old, certainty, [])
    offered, unanswered = _teach(fresh, journal)
    if old is not None and offered and not fresh.memory.scores.predictions:
        raise Rejected("wrong_kind", f"none of the stream's advice fits the kind {fresh.kind.name}")
    if old is not None and not journal.complete:
        fresh.early.clear()  # most are left from rounds whose advice is gone
        for key, outcome in old.early.items():
            fresh.replay(Entry(key, outcome=outcome))
        scores = fresh.memory.scores
        forgotten = max(old.memory.scores.predictions - scores.predictions, 0)
        scores.predictions += forgotten
        scores.unscored += forgotten
    return Relearnt(settings, fresh, certainty, unanswered, backtested=True)


def differ_in_extras(old: Model, fresh: Model) -> bool:
    """Whether the methods differ, but only in what changes no prediction."""
    extras = {name: getattr(fresh.method, name) for name in old.kind.extras}
    return not old.curves and old.method != fresh.method == replace(old.method, **extras)


def with_other_extras(settings: Learning, old: Model, fresh: Model, journal: Journal) -> Relearnt:
    """The old model's weights, scores and rounds, with extras learnt from as much as the journal holds."""
    plain, memory, combiner = fresh.kind.plain(), fresh.memory, fresh.combiner
    if fresh.kind is not plain:
        _teach(fresh, journal)
    taught, taught_rounds = memory.round, fresh.open.copy()
    memory.lay_out(old.memory.experts, fresh.kind.outputs())
    before, learnt = ({name: cells for name, _, cells in one.leaves()} for one in (old.memory.round, taught))
    for name, _, cells in memory.round.leaves():
        cells[...] = (before if name.partition(".")[0] in plain.round_type.fields else learnt)[name]
    memory.state.copy_from(old.memory.state, slice(memory.experts))
    combiner.roster, fresh.early, fresh.open_bytes = old.combiner.roster, old.early, 0
    combiner.refit()
    fresh.keep_history(old.history and old.history.without_quantiles())
    fresh.shadows = old.shadows
    fresh.open.clear()
    own = plain.outputs()  # the outputs after these are the extras'
    for key, held in old.open.items():
        combiner.reopen(held)
        again = taught_rounds.get(key)
        extras = open_rounds.unpack(again, memory.rule).window.slots.forecast[own:] if again else 0.0
        combiner.window.slots.forecast[own:] = extras
        fresh.hold_again(key)
    return Relearnt(settings, fresh, fresh.kind.certainty, [])


def _teach(model: Model, journal: Journal) -> tuple[bool, list[Prediction]]:
    """Gives whether there was any advice, and the predictions for rounds that had none."""
    offered, unanswered = False, dict[str, Prediction]()
    revisions = Revisions(journal)
    for _, entry in journal.entries():
        revisions.note(entry)
    for _, entry in journal.entries():
        prediction = model.replay(revisions.apply(entry))
        offered = offered or entry.advice is not None
        if entry.prediction is not None:
            unanswered.pop(str(entry.round), None)
        elif prediction is not None:
            unanswered[str(entry.round)] = replace(prediction, meta=entry.meta)
    return offered, list(unanswered.values())


def learn_weights_again(model: Model, teacher: Model, journal: Journal) -> None:
    """Give `model` the rule's state, and its notes on open rounds, that a backtest on `teacher` ends with."""
    teacher.kind.restore(model.kind.save())  # so that both know a label by the same code
    teacher.combiner.seat([])
    _teach(teacher, journal)
    ours, theirs = model.combiner, teacher.combiner
    theirs.seat(sorted(ours.roster.columns.keys() - theirs.roster.columns.keys()))
    theirs.keep([theirs.roster.columns[name] for name in ours.roster.names])
    model.memory.state.copy_from(teacher.memory.state, slice(model.memory.experts))
    for name in teacher.memory.by_step.keys() & RULES_PARTS:
        model.memory.by_step[name].copy_from(teacher.memory.by_step[name], slice(model.memory.experts))
    # A theorem covers the backtest, so the bound moves by what was published beyond that.
    scores, backtest = model.memory.scores, teacher.memory.scores
    scores.expert_drift = backtest.expert_drift + scores.expert_regret - backtest.expert_regret
    model.renew_notes(teacher)
