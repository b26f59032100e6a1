"""What a stream's core takes, what it gives back, and what it writes in its journal."""

from collections.abc import Sequence
from typing import Any

from msgspec import Struct

from streamlearn.messages import KindName, Prediction, Rejection, RoundId, Value


class Advice(Struct, gc=False):
    """The core keeps `advice`. With an outcome, the round is predicted first."""

    round: RoundId
    advice: dict[str, Any]
    outcome: Value | None = None
    kind: KindName | None = None


class Outcome(Struct, gc=False):
    round: RoundId
    outcome: Value
    kind: KindName | None = None


class Cancel(Struct, gc=False):
    round: RoundId
    begun: bool = False  # it is known to exist, though the core may have heard nothing of it


class Retire(Struct, gc=False):
    experts: list[str]


class Declare(Struct, gc=False):
    kind: KindName


Event = Advice | Outcome | Cancel | Retire | Declare


class Entry(Struct, omit_defaults=True, gc=False):
    """One accepted input, as it was sent, with the answer that it got."""

    round: RoundId | None = None
    advice: dict[str, Any] | None = None
    outcome: Value | None = None
    prediction: Prediction | None = None
    weights: bytes | None = None  # float64, one for each name in `advice`, sorted; NaN for a sleeper
    retire: list[str] | None = None
    cancel: bool = False
    rule: str | None = None  # that made the prediction, with its version: "auto/2"
    correction: float | None = None  # what that added to its blend of the advice


class Result(Struct, gc=False):
    """An event that changes nothing, and is no repeat either, raises `Rejected` instead."""

    prediction: Prediction | None = None
    entry: Entry | None = None  # what was new in the event
    remarks: Sequence[Rejection] = ()  # one that is not `accepted` says why there is no prediction
    repeat: bool = False
