"""Fitted models: their file format, and how they answer one row. Light enough for the daemon to import."""

import operator
from collections.abc import Callable, Mapping
from os import PathLike
from pathlib import Path
from typing import Any, Literal

import msgspec
from msgspec import Struct

from streamlearn.errors import SettingsError, StreamlearnError
from streamlearn.messages import Value
from streamlearn.pac.cells import category, number, truth

FORMAT_VERSION = 1

Comparison = Literal[">=", ">", "<=", "<"]
COMPARISONS: dict[Comparison, Callable[[Any, float], Any]] = {
    ">=": operator.ge,
    ">": operator.gt,
    "<=": operator.le,
    "<": operator.lt,
}


class Certificate(Struct, frozen=True, kw_only=True):
    """On independent examples, the error is at most `epsilon` with confidence 1 - `delta`."""

    method: Literal["counting", "compression", "holdout", "none"]
    epsilon: float | None
    delta: float
    examples: int
    training_examples: int
    training_errors: int
    holdout_examples: int = 0
    holdout_errors: int = 0
    reason: str | None = None


class Model(Struct, frozen=True, kw_only=True, tag_field="model"):
    """A fitted model. `columns` are all the feature columns it was fitted on."""

    version: int = FORMAT_VERSION
    columns: tuple[str, ...]
    default: Value
    certificate: Certificate | None = None

    @property
    def features(self) -> tuple[str, ...]:
        """The columns that the model reads."""
        raise NotImplementedError

    def answer(self, features: Mapping[str, Any]) -> Value | None:
        """The outcome predicted for one row of raw cells; None, to sleep, if a feature is lacking."""
        raise NotImplementedError

    def lines(self) -> list[str]:
        """The model as if/else lines."""
        branches = [
            f"{'else if' if position else 'if'} {condition} then {answer}"
            for position, (condition, answer) in enumerate(self._branches())
        ]
        return [*branches, f"{'else' if branches else 'always'} {self.default}"]

    def save(self, path: str | PathLike[str]) -> None:
        """Write the JSON that `load_model` reads."""
        try:
            Path(path).write_bytes(msgspec.json.format(msgspec.json.encode(self)) + b"\n")
        except OSError as error:
            raise StreamlearnError(f"cannot write the model {path}: {error.strerror}") from error

    def _branches(self) -> list[tuple[str, Value]]:
        raise NotImplementedError


class Rule(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """If the feature `holds` (or does not), give `answer`. With `equals`, the feature is that comparison."""

    feature: str
    equals: str | None = None
    holds: bool
    answer: Value

    def test(self, cell: Any) -> bool | None:
        """Whether the rule fires on a cell of its column; None if the cell is unknown."""
        if self.equals is None:
            found = truth(cell)
        else:
            value = category(cell)
            found = None if value is None else value == category(self.equals)
        return None if found is None else found == self.holds

    def condition(self) -> str:
        if self.equals is None:
            return self.feature if self.holds else f"not {self.feature}"
        return f"{self.feature} {'is' if self.holds else 'is not'} {self.equals}"


class DecisionListModel(Model, frozen=True, kw_only=True, tag="decision-list"):
    """The first rule that fires answers. `may_be_unknown` names the features that had gaps in training."""

    rules: tuple[Rule, ...]
    may_be_unknown: tuple[str, ...] = ()

    @property
    def features(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(rule.feature for rule in self.rules))

    def answer(self, features: Mapping[str, Any]) -> Value | None:
        answer = None
        for rule in self.rules:
            if rule.feature not in features:
                return None
            fires = rule.test(features[rule.feature])
            if fires is None and rule.feature not in self.may_be_unknown:
                return None
            if fires and answer is None:
                answer = rule.answer
        return self.default if answer is None else answer

    def _branches(self) -> list[tuple[str, Value]]:
        return [(rule.condition(), rule.answer) for rule in self.rules]


class ThresholdModel(Model, frozen=True, kw_only=True, tag="threshold"):
    """Answers `positive` if `feature comparison threshold`, else `default`."""

    feature: str
    comparison: Comparison
    threshold: float
    positive: Value

    @property
    def features(self) -> tuple[str, ...]:
        return (self.feature,)

    def answer(self, features: Mapping[str, Any]) -> Value | None:
        value = number(features.get(self.feature))
        if value is None:
            return None
        return self.positive if COMPARISONS[self.comparison](value, self.threshold) else self.default

    def _branches(self) -> list[tuple[str, Value]]:
        if self.positive == self.default:
            return []
        return [(f"{self.feature} {self.comparison} {self.threshold}", self.positive)]


class _Header(Struct):
    version: int


def load_model(path: str | PathLike[str]) -> Model:
    """Read a model that `streamlearn fit --output` or `Model.save` wrote."""
    try:
        content = Path(path).read_bytes()
        version = msgspec.json.decode(content, type=_Header).version
        if version <= FORMAT_VERSION:
            model: Model = msgspec.json.decode(content, type=DecisionListModel | ThresholdModel)
            return model
    except OSError as error:
        raise SettingsError(f"cannot read the model {path}: {error.strerror}") from error
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise SettingsError(
            f"{path} is damaged or not a model ({error}); write one with `streamlearn fit --output`"
        ) from error
    raise SettingsError(
        f"the model {path} has format version {version}, and this streamlearn reads up to "
        f"{FORMAT_VERSION}; upgrade streamlearn, or fit the model again"
    )
