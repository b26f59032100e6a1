"""A stream's experts and labels: who has which column, and whether what they say can be used."""

from collections.abc import Mapping
from typing import Any

from streamlearn.errors import Rejected
from streamlearn.learner.values import as_distribution, as_label, as_number, brief
from streamlearn.learner.vocabulary import Vocabulary
from streamlearn.messages import Kind
from streamlearn.rules.layout import UNKNOWN_LABEL
from streamlearn.settings import Limits

_EXPECTED: dict[Kind, str] = {
    "label": "a label (a word, a boolean or an integer)",
    "number": "a finite number within ±1e30",
    "distribution": "a distribution (probabilities by label that sum to 1)",
}


class Panel:
    def __init__(
        self, kind: Kind, stream: str, case_sensitive: bool, limits: Limits, most: int | None
    ) -> None:
        self.kind = kind
        self.case_sensitive = case_sensitive
        self.limits = limits
        self.fractions = False  # 0.5 is a label only where the user has said that the stream holds labels
        self.names: list[str] = []
        self.columns: dict[str, int] = {}
        self.vocabulary = Vocabulary(stream, case_sensitive)
        self._rule_limit = most

    def seat(self, names: list[str]) -> None:
        self.names = names
        self.columns = {name: column for column, name in enumerate(names)}

    def read(self, value: Any) -> Any:
        """A number, a label's shared text or a distribution; None where the value is unusable."""
        if self.kind == "number":
            return as_number(value)
        if self.kind == "label":
            return as_label(value, self.case_sensitive, self.fractions)
        return as_distribution(value, self.case_sensitive)

    def complaint(self, value: Any) -> str:
        return f"{brief(value)} is not {_EXPECTED[self.kind]}, which this {self.kind} stream takes"

    def vet(self, advice: Mapping[str, Any]) -> dict[str, Any]:
        """The usable advice, read. Changes nothing; raises where the round cannot go on."""
        read = self.read
        usable = {name: said for name, value in advice.items() if (said := read(value)) is not None}
        if not usable:
            given = [value for value in advice.values() if value is not None]
            raise Rejected(
                "no_advice", "nobody is awake" + (f": {self.complaint(given[0])}" if given else "")
            )
        if not usable.keys() <= self.columns.keys():
            self._vet_newcomers([name for name in usable if name not in self.columns])
        if self.kind != "number":
            labels = set(usable.values()) if self.kind == "label" else set().union(*usable.values())
            self._vet_labels([label for label in labels if label not in self.vocabulary.codes])
        return usable

    def _vet_newcomers(self, names: list[str]) -> None:
        for name in names:
            check_length(name, "an expert's name", self.limits)
        count = len(self.names) + len(names)
        if count > self.limits.experts:
            detail = f"{count} experts are more than limits.experts = {self.limits.experts}"
            raise Rejected("too_many_experts", f"{detail}; retire some, or raise the limit")
        if self._rule_limit and count > self._rule_limit:
            detail = f"{count} experts are more than this rule's limit of {self._rule_limit}"
            raise Rejected("too_many_experts", f"{detail}; retire some, or choose another rule")

    def _vet_labels(self, labels: list[str]) -> None:
        for label in labels:
            check_length(label, "a label", self.limits)
        if labels and len(self.vocabulary) + len(labels) > self.limits.labels:
            detail = f"the stream would have more labels than limits.labels = {self.limits.labels}"
            raise Rejected("too_many_labels", f'{detail}; raise it, or set kind = "number" for quantities')

    def outcome(self, value: Any) -> float:
        """The outcome as the compiled loop takes it. Changes nothing."""
        if self.kind == "number":
            if (number := as_number(value)) is None:
                raise Rejected("unusable_outcome", f"the outcome {self.complaint(value)}")
            return number
        label = as_label(value, self.case_sensitive, self.fractions)
        if label is None:
            raise Rejected("unusable_outcome", f"the outcome {brief(value)} is not {_EXPECTED['label']}")
        check_length(label, "a label", self.limits)
        return float(self.vocabulary.codes.get(label, UNKNOWN_LABEL))

    def add_labels(self, advice: Mapping[str, Any], usable: Mapping[str, Any]) -> None:
        vocabulary = self.vocabulary
        if self.kind == "label":
            for name, label in usable.items():
                if advice[name] not in vocabulary.seen:
                    vocabulary.remember(advice[name], vocabulary.add(label, advice[name]))
        elif self.kind == "distribution":
            fresh = {key for name in usable for key in advice[name] if key not in vocabulary.seen}
            # In sorted order, so that the order of a message's keys changes no sum.
            for spelling in sorted(fresh, key=str):
                label = as_label(spelling, self.case_sensitive) or ""
                vocabulary.remember(spelling, vocabulary.add(label, spelling))


def check_length(name: str, what: str, limits: Limits) -> None:
    if len(name) > limits.name_length:
        detail = f"{what} is longer than limits.name_length = {limits.name_length}: {brief(name)}"
        raise Rejected("name_too_long", detail)
