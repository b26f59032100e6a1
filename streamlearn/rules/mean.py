"""The plain mean, or the plain vote: the baseline that every other rule is shown against."""

from streamlearn.rules.jit import compiled
from streamlearn.rules.rule import Rule, View


@compiled
def weigh(view: View) -> float:
    return 0.0


@compiled
def update(view: View, outcome: float) -> None:
    pass


RULE = Rule("mean", ("label", "number", "distribution"), weigh, update)
