"""What a stream's core takes, what it gives back, and what it writes in its journal."""

from collections.abc import Sequence
from typing import Any

from msgspec import Struct

from streamlearn.learner.targets import target_key
from streamlearn.messages import KindName, Outcomes, Prediction, Rejection, RoundId, Target
from streamlearn.settings import Learning


class Advice(Struct, gc=False):
    """The core keeps `advice`. With an outcome, the round is predicted first."""

    round: RoundId
    advice: dict[str, Any]
    outcome: Outcomes | None = None
    kind: KindName | None = None
    targets: list[Target] | None = None
    revise: bool = False  # the outcome
    published: Prediction | None = None  # from an export: it stands in for ours
    shadow: dict[str, Any] | None = None  # advice that does not vote, whatever the settings
    meta: Any = None


class ShadowAdvice(Struct, gc=False):
    """It gets no prediction. Unless `alone` in its message, it is never refused, only remarked on."""

    round: RoundId
    advice: dict[str, Any]
    targets: list[Target] | None = None
    outcome: Outcomes | None = None
    revise: bool = False
    meta: Any = None
    alone: bool = False


class Outcome(Struct, gc=False):
    """Of a round or, where that is None, of a target."""

    round: RoundId | None
    outcome: Outcomes
    kind: KindName | None = None
    revise: bool = False
    target: Target | None = None
    meta: Any = None


class Cancel(Struct, gc=False):
    round: RoundId
    begun: bool = False  # it is known to exist, though the core may have heard nothing of it


class Retire(Struct, gc=False):
    experts: list[str]


class Promote(Struct, gc=False):
    """Let these shadows vote. One that the settings name stays a shadow."""

    experts: list[str]


class Declare(Struct, gc=False):
    kind: KindName


Event = Advice | ShadowAdvice | Outcome | Cancel | Retire | Promote | Declare


class Entry(Struct, omit_defaults=True, gc=False):
    """One accepted input, as it was sent, with the answer that it got."""

    round: RoundId | None = None
    advice: dict[str, Any] | None = None
    outcome: Outcomes | None = None
    prediction: Prediction | None = None
    weights: bytes | None = None  # float64, one for each name in `advice`, sorted; NaN for a sleeper
    retire: list[str] | None = None
    cancel: bool = False
    rule: str | None = None  # that made the prediction, with its version: "auto/2"
    correction: float | None = None  # what that added to its blend of the advice
    steps: int = 1  # of the advice
    targets: list[Target] | None = None
    target: Target | None = None  # in place of a round
    revise: bool = False
    replaces: Outcomes | None = None  # what had been taken for the outcome
    settings: Learning | None = None  # from here on
    relearnt: bool = False  # under those, so the rounds before count as a backtest
    shadow: dict[str, Any] | None = None  # the shadows' advice
    shadow_targets: list[Target] | None = None  # where that came without the round's own
    promote: list[str] | None = None
    meta: Any = None  # unless the prediction has it


def key_of(entry: Entry) -> str | None:
    """What the journal and the model know its round or target by."""
    if entry.round is not None:
        return str(entry.round)
    return None if entry.target is None else target_key(entry.target)


class Result(Struct, gc=False):
    """An event that changes nothing, and is no repeat either, raises `Rejected` instead."""

    prediction: Prediction | None = None
    entry: Entry | None = None  # what was new in the event
    remarks: Sequence[Rejection] = ()  # one that is not `accepted` says why there is no prediction
    repeat: bool = False
    more: Sequence[Entry] = ()  # after `entry`, where one event settles several targets
    early: bool = False  # an outcome now waits for its advice

    def followed_by(self, then: "Result") -> "Result":
        """Of an event that is taken in two parts."""
        entries = [entry for one in (self, then) for entry in (one.entry, *one.more) if entry]
        remarks, repeat = [*self.remarks, *then.remarks], self.repeat and then.repeat
        return Result(
            self.prediction or then.prediction, next(iter(entries), None), remarks, repeat, entries[1:]
        )
