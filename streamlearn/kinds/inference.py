"""Which kind a stream is, going by what its experts say. This is the only place that tells."""

from collections.abc import Collection, Iterable
from itertools import filterfalse
from typing import Any

from msgspec import Struct

from streamlearn.errors import Rejected
from streamlearn.kinds import KINDS
from streamlearn.kinds.distribution import Distribution
from streamlearn.kinds.kind import Certainty, Kind
from streamlearn.kinds.label import Label
from streamlearn.kinds.number import Number
from streamlearn.kinds.quantiles import Quantiles
from streamlearn.kinds.values import as_level, is_real_number, numeric
from streamlearn.settings import Learning

Finding = tuple[type[Kind], Certainty]
NUMBERS: Finding = Number, Certainty.INFERRED  # what a real number makes of a provisional or ambiguous stream
AMBIGUOUS = (
    'small integers may be class ids or quantities; set kind = "label" or "number" in the settings '
    "(--kind) or in a message, and the rounds so far are learnt then"
)


class Evidence(Struct, frozen=True):
    """What a stream has shown while its kind is unknown."""

    small_integers: bool = False
    real_number: bool = False

    def weigh(
        self, advice: Collection[Any] | None, outcome: Any, possible: list[type[Kind]]
    ) -> "Finding | Evidence":
        """The kind, if this input settles it; else the evidence with it."""
        kind = None if advice is None else majority(advice)
        if advice is not None and kind is None:
            kinds = "a label, a number, a distribution or quantiles at levels strictly between 0 and 1"
            raise Rejected("no_advice", f"nobody is awake: no value is {kinds}")
        if len(possible := widest(possible)) == 1:
            return possible[0], Certainty.INFERRED
        if kind not in (None, Number):
            return kind, Certainty.INFERRED
        real = self.real_number or shows_numbers((outcome, *(advice or ())))
        if kind is None and not self.small_integers:
            return Evidence(False, real)
        if real or Label not in possible:
            return next((one for one in possible if one.narrows is Number), Number), Certainty.INFERRED
        signs = all(numeric(value) in (-1, 0, 1) for value in filter(Number.recognises, advice or ()))
        return (Label, Certainty.PROVISIONAL) if signs and not self.small_integers else Evidence(True)


def widest(possible: list[type[Kind]]) -> list[type[Kind]]:
    return [kind for kind in possible if kind.narrows not in possible]


def majority(advice: Iterable[Any]) -> type[Kind] | None:
    """So that one expert's "n/a" does not decide a stream's kind."""
    votes, rest = dict.fromkeys(KINDS.values(), 0), list(advice)
    for kind in KINDS.values():  # a value speaks for the first that recognises it
        others = list(filterfalse(kind.recognises, rest))
        votes[kind], rest = len(rest) - len(others), others
    winner = max(votes, key=votes.__getitem__)
    return winner if votes[winner] else None


def looks_otherwise(kind: Kind) -> bool:
    """Whether a new stream with this one's advice would be taken for quantiles."""
    return type(kind) is Distribution and any(map(as_level, kind.names()))


def kind_of_curves(values: Iterable[Any], possible: list[type[Kind]]) -> type[Kind]:
    """In a curve, small integers are quantities, and words are gaps."""
    able, given = widest([kind for kind in possible if kind.has_curves]), list(values)
    kind = majority(value for value in given if any(one.recognises(value) for one in able))
    if len(able) == 1 and (kind or len(possible) == 1):
        return able[0]
    if kind in able:
        return kind
    if majority(given) is None and able:
        raise Rejected("no_advice", "nobody is awake: no step holds a number or quantiles")
    detail = "a curve holds numbers, probabilities or quantiles, and needs a kind, rule and loss for those"
    raise Rejected("wrong_kind", detail)


def names_levels(settings: Learning) -> bool:
    """Whether the third axis of an array holds quantiles, where it has no labels."""
    return settings.kind == Quantiles.name or (settings.kind is None and bool(settings.quantiles))


def shows_numbers(values: Iterable[Any]) -> bool:
    return any(map(is_real_number, values))


def measured(advice: Iterable[Any], possible: list[type[Kind]]) -> type[Kind] | None:
    """Sensors that send 0 or 7 mean quantities."""
    return Number if Number in possible and majority(advice) is Number else None


def likeliest(possible: list[type[Kind]], from_sensors: bool) -> type[Kind]:
    """Before anything has been heard."""
    usual = (Number, Label) if from_sensors else (Label, Number)
    return next((kind for kind in usual if kind in possible), possible[0])
