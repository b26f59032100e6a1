"""A comparison of rules, as the report tells it."""

import sys
from collections.abc import Mapping, Sequence
from math import inf, isnan
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from streamlearn import rules
from streamlearn.report.wording import compared, count

_PLAIN_RULE = "mean"
_ABOUT = {
    "plain": f"Every awake expert counts the same. It runs as the rule {_PLAIN_RULE}.",
    "best expert": "One expert throughout, charged the plain loss wherever it slept.",
    "best fixed mix": "One set of weights throughout.",
    "best sequence": "One expert at a time.",
}


class Ranked(Struct, frozen=True):
    """One line of a comparison."""

    name: str
    mean_loss: float
    role: Literal["rule", "baseline", "hindsight"]
    about: str = ""


class Ranking(Struct, frozen=True):
    lines: Sequence[Ranked]
    best_experts: Mapping[str, str | None] = {}  # by stream
    flags: str | None = None  # that choose the best rule
    toml: str | None = None

    def best_first(self) -> list[Ranked]:
        return sorted(self.lines, key=lambda each: inf if isnan(each.mean_loss) else each.mean_loss)

    def winner(self) -> Ranked | None:
        return next((each for each in self.best_first() if each.role == "rule"), None)

    def _plain(self) -> Ranked | None:
        return next((each for each in self.lines if each.role == "baseline"), None)

    def shown(self) -> list[Ranked]:
        """The baseline has one line, though it is a rule as well."""
        lines = (each for each in self.best_first() if each.name != _PLAIN_RULE or not self._plain())
        return [replace(each, about=_about(each.name)) for each in lines]

    def verdict(self, noun: str) -> str | None:
        if (winner := self.winner()) is None:
            return None
        field = count(sum(each.role == "rule" for each in self.shown()), "rule")
        if (plain := self._plain()) is None:
            return f"{winner.name} is the best of {field}."
        if winner.name == _PLAIN_RULE:
            return f"No rule beat the {plain.name}."
        margin = compared(winner.mean_loss, plain.mean_loss, noun)
        return f"{winner.name} is the best of {field}, with {margin} the {plain.name}."


def _about(name: str) -> str:
    """A rule's file opens with what it does."""
    if (file := sys.modules.get(f"{rules.__name__}.{name.replace('-', '_')}")) is None:
        return next((text for start, text in _ABOUT.items() if name.startswith(start)), "")
    opening = (file.__doc__ or "").partition("\n")[0]
    return opening.replace("`", "")
