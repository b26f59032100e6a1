"""Which kind a stream is, going by its first advice."""

from collections.abc import Mapping
from typing import Any

from msgspec import Struct

from streamlearn.errors import Rejected
from streamlearn.learner.values import Looks, is_real_number, looks_like
from streamlearn.messages import Kind, Value

Verdict = tuple[Kind, bool]  # the kind, and whether a real number may yet overturn it


class Clues(Struct, frozen=True):
    """What a stream has shown while its kind is unknown."""

    held: bool = False  # small integers wait in the journal
    early_number: bool = False  # an outcome was a real number

    def weigh(
        self, advice: Mapping[str, Any] | None, outcome: Value | None, possible: list[Kind]
    ) -> "Verdict | Clues":
        """The kind, if this input settles it; else the clues with it."""
        looks = looks_like(advice.values()) if advice is not None else None
        if advice is not None and looks is None:
            raise Rejected("no_advice", "nobody is awake: no value is a label, a number or a distribution")
        shows_numbers = self.early_number or is_real_number(outcome)
        if self.held and looks in (None, Looks.SIGNS):
            looks = Looks.SMALL_INTEGERS
        if looks in (Looks.SIGNS, Looks.SMALL_INTEGERS) and shows_numbers:
            looks = Looks.NUMBERS
        return infer_kind(looks, possible) or Clues(looks is not None, shows_numbers)


def infer_kind(looks: Looks | None, possible: list[Kind]) -> Verdict | None:
    """None while it is ambiguous."""
    if len(possible) == 1:
        return possible[0], False
    if looks is None:
        return None
    if looks is Looks.DISTRIBUTIONS:
        return "distribution", False
    if looks is Looks.WORDS:
        return "label", False
    if looks is Looks.NUMBERS or "label" not in possible:
        return "number", False
    return ("label", True) if looks is Looks.SIGNS else None


def ambiguous() -> Rejected:
    return Rejected(
        "ambiguous_kind",
        'small integers may be class ids or quantities; set kind = "label" or "number" in the settings '
        "(--kind) or in a message, and the rounds so far are learnt then",
    )
