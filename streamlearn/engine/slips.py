"""Typing slips that would otherwise pass in silence. Each earns a remark, and the message goes on."""

from collections.abc import Collection, Iterator
from functools import lru_cache
from math import inf

from streamlearn.engine.answers import Answers
from streamlearn.kinds.values import brief
from streamlearn.learner.core import Core
from streamlearn.messages import Rejection, RoundId

_VITAL_FIELDS = "round", "advice", "outcome"
_HABIT = 1_000  # scored rounds for which one early outcome that met its advice excuses others


@lru_cache(maxsize=1_000)
def meant_field(name: str) -> str | None:
    """The field that it is one slip of the finger away from. Any other name is the sender's own."""
    typed = name.lower()
    for field in _VITAL_FIELDS:
        start = max(same for same in range(len(field) + 1) if typed.startswith(field[:same]))
        ours, theirs = field[start:], typed[start:]
        swapped = theirs[1::-1] + theirs[2:]
        if ours in (theirs[1:], swapped) or ours[1:] in (theirs, theirs[1:]):
            return field
    return None


def misspelt(names: Collection[str]) -> Iterator[str]:
    for name in names:
        if (field := meant_field(name)) and field not in names:
            yield f'the field {brief(name)} is ignored; did you mean "{field}"?'


class EarlyOutcomes:
    """An outcome that finds no round is remarked on, unless this stream's tend to come first."""

    def __init__(self, answers: Answers) -> None:
        self._answers = answers
        self._oldest: str | None = None  # of those lately seen to wait
        self._newest: str | None = None
        self._met_at = -inf

    def hear(self, core: Core, round: RoundId, outcome: object) -> None:
        rounds = core.losses()[0]
        if any(key is not None and not core.waits(key) for key in (self._oldest, self._newest)):
            self._met_at, self._oldest = rounds, None
        self._oldest, self._newest = self._oldest or str(round), str(round)
        if rounds - self._met_at <= _HABIT or not (rounds or core.newest_open(1)):
            return
        self._answers.reject(core.stream, unknown_round(round, outcome))


def unknown_round(round: RoundId | None, outcome: object) -> Rejection:
    detail = f"the outcome {brief(outcome)} waits for advice: no round has this id. Is it mistyped?"
    return Rejection("unknown_round", detail, round, accepted=True)
