"""The core's way with advice that is a curve: vetted whole, then answered and journalled as one round."""

from typing import TYPE_CHECKING

from streamlearn.errors import Rejected
from streamlearn.learner import choosing, outcomes
from streamlearn.learner.curves import staging
from streamlearn.learner.curves.reading import count_curves, read_curve
from streamlearn.learner.events import Advice, Entry, Result

if TYPE_CHECKING:
    from streamlearn.learner.core import Core


def is_curve(core: "Core", event: Advice) -> bool:
    """Most of a stream's first advice decides. After that, a value of the other shape only sleeps."""
    if core.curves:
        return True
    curves, singles = count_curves(event.advice)
    if curves and (not singles or (curves > singles and choosing.is_blank(core))):
        return True
    if event.targets is not None:
        raise Rejected(
            "bad_message", '"targets" go with curves: a list from each expert, a value for each target'
        )
    return False


def advise(core: "Core", key: str, event: Advice) -> Result:
    curve = read_curve(event.advice, event.targets, core.limits)
    model = choosing.curve_model(core, curve.values(), event.kind)
    vetted = staging.vet(model.combiner, curve)
    outcomes.check_beside_advice(core, model, event, curve.length)
    choosing.take_on(core, model, event.kind)
    entry = Entry(event.round, curve.advice, steps=curve.length, targets=event.targets)
    early = model.early.get(key) if event.targets else None
    entry.prediction = model.advise_curve(key, entry, curve, vetted, event.published)
    if core.journal.explains:
        model.explain(entry, vetted.speakers)
    core.journal.record(key, entry)
    more = outcomes.after_advice(core, entry, early, event)
    return Result(entry.prediction, entry, model.take_remarks(), more=more)
