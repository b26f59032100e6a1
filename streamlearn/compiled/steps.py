"""What a stream of curves keeps for each step. These records follow the rule's state in its memory.

A record is the step's scores, its own copy of the rule's state if the rule runs apart, then the kind's part.
"""

from streamlearn.compiled.cache import compiled
from streamlearn.compiled.fields import Fields, Floats, scalar
from streamlearn.compiled.lanes import LANES


class StepScores(Fields):
    rounds: float = scalar()
    loss: float = scalar()
    baseline_loss: float = scalar()


@compiled
def in_lanes(cells: Floats) -> int:
    """Their length with its padding."""
    return (len(cells) + LANES - 1) & -LANES


@compiled
def bring_in(records: Floats, size: int, step: float, part: Floats) -> None:
    """Fill the kind's part of the round from a step's record."""
    start = (int(step) + 1) * size - len(part)
    for i in range(len(part)):
        part[i] = records[start + i]


@compiled
def put_back(records: Floats, size: int, step: float, part: Floats, verdict: tuple[float, ...]) -> None:
    """Keep the kind's part in the step's record, and add to its scores."""
    start = (int(step) + 1) * size - len(part)
    for i in range(len(part)):
        records[start + i] = part[i]
    scores = StepScores(records[int(step) * size :], (0, 0, 0))
    scores.rounds += 1.0
    scores.loss += verdict[0]
    scores.baseline_loss += verdict[2]
