"""Recognise a stream whose outcomes are 0 or 1, whether or not it was declared to be of probabilities."""

from streamlearn.compiled import Fields, compiled, scalar
from streamlearn.rules.auto.screen import Screen

MEMORY = 0.99
OTHER_SHARE = 0.1  # of outcomes may be neither 0 nor 1, as typing errors are
SLACK = 2.0  # and so many more, or one typing error in the first rounds would switch corrections on


class Outcomes(Fields):
    recent: float = scalar()
    others: float = scalar()  # those of them that were neither 0 nor 1
    varied: float = scalar()  # 1 once two have differed
    surprise: float = scalar()  # until then: positive if the experts thought that outcome unlikely


@compiled
def may_be_binary(outcomes: Outcomes) -> bool:
    return outcomes.others < SLACK + OTHER_SHARE * outcomes.recent


@compiled
def are_chances(outcomes: Outcomes, screen: Screen) -> bool:
    """Whether this round's advice is probabilities. No slack, or small units would look so at first."""
    return outcomes.others < OTHER_SHARE * outcomes.recent and screen.low >= 0 and screen.high <= 1


@compiled
def one_sided(outcomes: Outcomes) -> bool:
    """Only the unlikely outcome has come so far, as when frauds are reported before clean payments."""
    return not outcomes.varied and outcomes.surprise > 0


@compiled
def learn(outcomes: Outcomes, screen: Screen, outcome: float) -> bool:
    """Returns whether the round is bounded: a yes or a no, after probabilities."""
    binary = outcome == 0 or outcome == 1
    outcomes.recent = MEMORY * outcomes.recent + 1.0
    outcomes.others = MEMORY * outcomes.others + (not binary)
    if not outcomes.varied:
        outcomes.varied = screen.has_learnt * (outcome != screen.last_outcome)
        outcomes.surprise += abs(outcome - screen.median) - 0.5
    return binary and are_chances(outcomes, screen)
