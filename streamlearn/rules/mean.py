"""The plain mean, or the plain vote: the baseline that every other rule is shown against."""

from streamlearn.compiled import compiled
from streamlearn.rules.rule import Round, Rule, State


@compiled
def weigh(round: Round, state: State) -> float:
    return 0.0


@compiled
def update(round: Round, state: State, outcome: float) -> None:
    pass


RULE = Rule("mean", ("label", "number", "distribution", "quantiles"), State, weigh, update)
