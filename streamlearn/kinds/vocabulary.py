"""What the kinds whose outcomes are labels share: each label's code and first spelling, within the limit.

A label that one expert has only just brought in is a stray. When there is no room left, an expert with many
strays sleeps rather than bring more, and the others' new labels take the codes of its strays. A retired
expert's strays are free for anyone.
"""

import logging
from abc import abstractmethod
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from math import nan
from typing import Any

import msgspec
import numpy as np
from msgspec import Struct

from streamlearn.compiled import Floats, compiled
from streamlearn.compiled.loader import ODD
from streamlearn.compiled.loop import Slot
from streamlearn.errors import Rejected
from streamlearn.kinds.kind import Certainty, Excuses, Kind
from streamlearn.kinds.values import as_label, brief, is_real_number
from streamlearn.messages import Prediction, Value
from streamlearn.rules.pooling import TIE, largest
from streamlearn.rules.rule import Round
from streamlearn.settings import Learning, Limits

UNKNOWN_LABEL = -1.0
ASLEEP = object()
A_LABEL = "a label (a word, a boolean or an integer)"
_REMEMBERED_SPELLINGS = 4096
_USES_TO_SETTLE = 16  # by its own expert; one use by another settles it at once
_MANY_STRAYS = 0.1  # of the limit
_PIECE = 8_192


@compiled
def decide(round: Round) -> float:
    """The label with the largest share; a tie goes to the one that sorts first."""
    enough, rank = largest(round.forecast) - TIE, round.rank
    best, best_rank = 0, float(len(rank))
    for k in range(len(rank)):
        if round.forecast[k] >= enough and rank[k] < best_rank:
            best, best_rank = k, rank[k]
    return float(best)


@compiled
def scorable(round: Round, outcome: float) -> bool:
    """Always; an outcome that nobody advised is counted, and everyone was wrong."""
    round.scores.unknown_outcomes += outcome < 0
    return True


class Saved(Struct):
    spellings: list[Value]
    born: list[int]
    strays: dict[str, tuple[str | None, int]]


class Vocabulary(Kind):
    unknown_outcome = float(UNKNOWN_LABEL)
    decide, scorable = decide, scorable

    def __init__(self, stream: str, method: Learning, certainty: Certainty) -> None:
        super().__init__(stream, method, certainty)
        self._stream, self._told_of_merge = stream, False
        self.case_sensitive = bool(method.case_sensitive)
        self.codes: dict[str, int] = {}  # by the text that all spellings share
        self.spellings: list[Value] = []
        self.texts: list[str] = []  # the spellings as keys of `probabilities`
        self.seen: dict[Any, float] = {ASLEEP: nan}  # settled labels' codes, by the value as sent
        self._born: list[int] = []  # `changes` when each code got its label
        self._strays: dict[str, tuple[str | None, int]] = {}  # its expert, unless retired, and its uses

    @classmethod
    def complete(cls, settings: Learning) -> dict[str, Any]:
        return {**super().complete(settings), "case_sensitive": bool(settings.case_sensitive)}

    @abstractmethod
    def labels_in(self, said: Any) -> Iterable[str]: ...

    @abstractmethod
    def spellings_in(self, advice: Mapping[str, Any], usable: Mapping[str, Any]) -> Iterable[Any]:
        """In the order in which new ones get their codes."""

    def label(self, value: Any) -> str | None:
        """0.5 is a label only where the user has named the kind."""
        return as_label(value, self.case_sensitive, self.certainty is Certainty.TOLD)

    def read_outcome(self, value: Any) -> float:
        try:
            if (code := self.seen.get(value)) is not None:
                return code
        except TypeError:  # a curve's outcome, which came before the kind was known
            pass
        if (label := self.label(value)) is None:
            raise Rejected("unusable_outcome", f"the outcome {brief(value)} is not {A_LABEL}")
        return float(self.codes.get(label, UNKNOWN_LABEL))

    def outcome_then(self, outcome: float, changes: int) -> float:
        return outcome if outcome >= 0 and self._born[int(outcome)] < changes else UNKNOWN_LABEL

    def codes_of(self, values: Sequence[Any]) -> Floats:
        """As advice, and as an outcome; odd for what is unusable, unsettled or overturns the kind."""
        codes = np.full((2, len(values)), ODD)
        for index, value in enumerate(values):
            overturns = self.certainty is Certainty.PROVISIONAL and is_real_number(value)
            if (label := self.label(value)) is not None and not overturns:
                codes[0, index] = ODD if (code := self.settled_code(label)) is None else code
                codes[1, index] = self.codes.get(label, UNKNOWN_LABEL)
        return codes

    def settled_code(self, label: str | None) -> int | None:
        return None if label is None or label in self._strays else self.codes.get(label)

    def _new(self, usable: Mapping[str, Any]) -> dict[str, list[str]]:
        """By expert."""
        new: dict[str, list[str]] = {}
        for name, said in usable.items():
            for label in self.labels_in(said):
                if label not in self.codes:
                    new.setdefault(name, []).append(label)
        return new

    def _hoarders(self, limits: Limits) -> set[str | None]:
        owned = Counter(expert for expert, _ in self._strays.values())
        return {expert for expert, count in owned.items() if count > _MANY_STRAYS * limits.labels}

    def _spare(self, usable: Mapping[str, Any], experts: set[str | None]) -> list[str]:
        """These experts' strays that this round does not use."""
        in_use = {label for said in usable.values() for label in self.labels_in(said)}
        return [one for one, (expert, _) in self._strays.items() if expert in experts and one not in in_use]

    def retire(self, experts: Collection[str]) -> None:
        self._strays |= {label: (None, 1) for label, (expert, _) in self._strays.items() if expert in experts}

    def vet(self, usable: Mapping[str, Any], limits: Limits) -> Excuses:
        new, excuses = self._new(usable), {}
        fresh = set().union(*new.values())
        if (
            len(fresh) + len(self.codes) <= limits.labels
            and max(map(len, fresh), default=0) <= limits.name_length
        ):
            return {}
        for name, labels in list(new.items()):
            if len(longest := max(labels, key=len)) > limits.name_length:
                detail = f"a label is longer than limits.name_length = {limits.name_length}: {brief(longest)}"
                excuses[name] = "name_too_long", detail
                del new[name]
        room = max(limits.labels - len(self.codes), 0)
        needed = len(set().union(*new.values())) - room
        if needed > 0 and needed > len(self._spare(usable, {None})):
            others = new.keys() - (hoarders := self._hoarders(limits))
            wanted = {label for name in others for label in new[name]}
            fit = not wanted or len(wanted) <= room + len(self._spare(usable, hoarders | {None}))
            detail = f"the stream would have more labels than limits.labels = {limits.labels}"
            excuse = "too_many_labels", f'{detail}; raise it, or set kind = "number" for quantities'
            excuses |= {name: excuse for name in new if not (fit and name in others)}
        return excuses

    def outputs(self, usable: Mapping[str, Any] | None = None) -> int:
        return len(self.codes) + (len(set().union(*self._new(usable).values())) if usable else 0)

    def admit(self, advice: Mapping[str, Any], usable: Mapping[str, Any], limits: Limits) -> None:
        strays, spare = self._strays, list[str]()
        unseen = [spelling for spelling in self.spellings_in(advice, usable) if spelling not in self.seen]
        if not unseen:
            return
        labels = [as_label(spelling, self.case_sensitive) or "" for spelling in unseen]
        for label, spelling in zip(labels, unseen, strict=True):
            if label not in self.codes:
                if (full := len(self.codes) >= limits.labels) and not spare:
                    spare = self._spare(usable, self._hoarders(limits) - {None}) + self._spare(usable, {None})
                self._add(label, spelling, spare.pop() if full else None)
                strays[label] = None, 0
            elif spelling != (first := self.spellings[self.codes[label]]) and not self._told_of_merge:
                self._told_of_merge = True
                message = "stream %r reads %r as the label %r"
                logging.getLogger("streamlearn").info(message, self._stream, spelling, first)
        for name, said in usable.items():
            for label in filter(strays.__contains__, self.labels_in(said)):
                expert, uses = strays[label]
                if uses and (expert != name or uses + 1 >= _USES_TO_SETTLE):
                    del strays[label]
                else:
                    strays[label] = name, uses + 1
        for label, spelling in zip(labels, unseen, strict=True):
            if label not in strays and len(self.seen) < _REMEMBERED_SPELLINGS:
                self.seen[spelling] = float(self.codes[label])

    def _add(self, label: str, spelling: Value, instead_of: str | None) -> None:
        code = self.codes[label] = len(self.codes) if instead_of is None else self.codes.pop(instead_of)
        self._strays.pop(instead_of or "", None)
        place = slice(code, code + 1)
        self.spellings[place], self._born[place] = [spelling], [self.changes]
        self.texts[place] = [spelling if isinstance(spelling, str) else str(spelling).lower()]
        self.changes += 1

    def settled(self) -> int:
        return self.changes - len(self._strays)

    def ranks(self) -> list[int]:
        """Each label's place when sorted as text."""
        ranks = [0] * len(self.codes)
        for place, label in enumerate(sorted(self.codes)):
            ranks[self.codes[label]] = place
        return ranks

    def names(self) -> list[str]:
        return list(self.texts)

    def save(self) -> Saved:
        return Saved(self.spellings, self._born, self._strays)

    def restore(self, saved: Any) -> None:
        saved = msgspec.convert(msgspec.to_builtins(saved), Saved)
        for spelling in saved.spellings:
            label = as_label(spelling, self.case_sensitive) or ""
            # Format 1 told apart some spellings that are now one label; the first of them stands for it.
            self._add(f"{label}\0{len(self.codes)}" if label in self.codes else label, spelling, None)
        self._born, self._strays, self.changes = saved.born, saved.strays, max(saved.born, default=-1) + 1

    def republish(self, published: Prediction, slot: Slot) -> None:
        shares = published.probabilities or {}
        codes = self.codes_of([published.prediction, *shares])[1]
        if shares and ((codes >= 0) & (codes != ODD)).all():
            slot.prediction, slot.forecast[:] = codes[0], 0.0
            slot.forecast[codes[1:].astype(int)] = list(shares.values())

    def spell(self, predictions: Floats, all_answered: bool) -> Any:
        spellings = self.spellings
        if any(isinstance(spelling, str) or abs(spelling) > 2**53 for spelling in spellings):
            values = np.array([*spellings, None], dtype=object)
        else:
            values = np.array(spellings if all_answered else [*spellings, nan])
        spelt = predictions if values.dtype == predictions.dtype else np.empty(len(predictions), values.dtype)
        for start in range(0, len(predictions), _PIECE):  # a piece at a time stays in the processor's cache
            piece = slice(start, start + _PIECE)
            values.take(
                np.fmin(predictions[piece], len(spellings)).astype(np.intp), out=spelt[piece], mode="clip"
            )
        return spelt
