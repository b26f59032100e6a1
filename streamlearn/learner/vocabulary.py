"""The labels that a stream's experts have advised, each with a code and its first spelling."""

import logging
from typing import Any

import numpy as np

from streamlearn.learner.values import as_label
from streamlearn.messages import Value

_REMEMBERED_SPELLINGS = 4096
ASLEEP = object()  # stands in `seen` for an expert that says nothing


class Vocabulary:
    def __init__(self, stream: str, case_sensitive: bool) -> None:
        self._stream = stream
        self._case_sensitive = case_sensitive
        self._told_of_merge = False
        self.codes: dict[str, int] = {}  # by the text that all spellings share
        self.spellings: list[Value] = []
        self.texts: list[str] = []  # the spellings as keys of `probabilities`
        self.seen: dict[Any, float] = {ASLEEP: np.nan}  # codes by value as sent: the fast way in

    def __len__(self) -> int:
        return len(self.spellings)

    def add(self, label: str, value: Any) -> int:
        """The label's code, new if need be."""
        spelling = value.item() if isinstance(value, np.generic) else value
        code = self.codes.setdefault(label, len(self.codes))
        if code == len(self.spellings):
            self.spellings.append(spelling)
            self.texts.append(spelling if isinstance(spelling, str) else str(spelling).lower())
        elif spelling != self.spellings[code] and not self._told_of_merge:
            self._told_of_merge = True
            logging.getLogger("streamlearn").info(
                "stream %r reads %r as the label %r", self._stream, spelling, self.spellings[code]
            )
        return code

    def remember(self, value: Any, code: int) -> None:
        if len(self.seen) < _REMEMBERED_SPELLINGS:
            self.seen[value] = float(code)

    def restore(self, spellings: list[Value]) -> None:
        for spelling in spellings:
            self.add(as_label(spelling, self._case_sensitive) or "", spelling)

    def ranks(self) -> list[int]:
        """Each label's place when sorted as text."""
        places = {label: place for place, label in enumerate(sorted(self.codes))}
        return [places[label] for label in self.codes]
