"""The batch learners in scikit-learn's manner, without depending on it."""

import inspect
from os import PathLike
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from streamlearn.errors import InputError, SettingsError, StreamlearnError
from streamlearn.messages import Value
from streamlearn.pac.cells import category
from streamlearn.pac.certify import Sample, certify
from streamlearn.pac.columns import Answers, Column, read_column, read_features
from streamlearn.pac.decision_list import ListSample, apply_list
from streamlearn.pac.models import Certificate, DecisionListModel, Model, ThresholdModel
from streamlearn.pac.threshold import ThresholdSample, apply_threshold


class _Classifier:
    """After `fit`, `model_` is the model and `certificate_` says how far to trust it."""

    model_: Model
    certificate_: Certificate
    classes_: NDArray[Any]

    def __init__(self, *, delta: float = 0.05, holdout: float | None = None, seed: int = 0) -> None:
        self.delta = delta
        self.holdout = holdout
        self.seed = seed

    def fit(self, X: Any, y: Any) -> Self:
        """Learn from an array or a pandas or polars data frame. Rows without an outcome are skipped."""
        sample = self._read(X, y)
        self.model_ = certify(sample, self.delta, self.holdout, self.seed)
        assert self.model_.certificate is not None
        self.certificate_ = self.model_.certificate
        self.classes_ = np.unique(sample.labels)
        self.n_features_in_ = len(self.model_.columns)
        return self

    def predict(self, X: Any) -> NDArray[Any]:
        """One answer for each row. A data frame's columns go by name, an array's by position."""
        model = self._fitted()
        columns = read_features(X)
        if not hasattr(X, "columns"):
            if len(columns) != len(model.columns):
                raise InputError(f"the model was fitted on {len(model.columns)} features, not {len(columns)}")
            named = zip(model.columns, columns, strict=True)
            columns = [Column(name, column.cells, column.codes) for name, column in named]
        if lacking := set(model.features) - {column.name for column in columns}:
            raise InputError(f"the model needs the column {min(lacking)!r}")
        answers = self._apply(model, columns)
        return np.array(answers.choices, dtype=self.classes_.dtype)[answers.chosen]

    def score(self, X: Any, y: Any) -> float:
        """The share of rows answered correctly."""
        predicted, actual = read_column("the answer", self.predict(X)), read_column("the outcome", y)
        same = np.array([[category(a) == category(b) for b in actual.cells] for a in predicted.cells])
        return float(same[predicted.codes, actual.codes].mean())

    def save(self, path: str | PathLike[str]) -> None:
        """Write the model as `streamlearn fit --output` does."""
        self._fitted().save(path)

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return {name: getattr(self, name) for name in inspect.signature(type(self)).parameters}

    def set_params(self, **parameters: Any) -> Self:
        for name, value in parameters.items():
            if name not in self.get_params():
                raise SettingsError(f"{type(self).__name__} has no parameter {name!r}")
            setattr(self, name, value)
        return self

    def __repr__(self) -> str:
        parameters = ", ".join(f"{name}={value!r}" for name, value in self.get_params().items())
        return f"{type(self).__name__}({parameters})"

    def __sklearn_tags__(self) -> Any:
        # Only scikit-learn calls this, so it is installed.
        from sklearn import utils  # type: ignore[import-untyped]

        return utils.Tags(
            estimator_type="classifier",
            target_tags=utils.TargetTags(required=True),
            classifier_tags=utils.ClassifierTags(multi_class=False),
        )

    def _fitted(self) -> Model:
        if not hasattr(self, "model_"):
            raise StreamlearnError(f"this {type(self).__name__} is not fitted; call fit first")
        return self.model_

    def _read(self, features: Any, outcomes: Any) -> Sample:
        raise NotImplementedError

    def _apply(self, model: Model, columns: list[Column]) -> Answers:
        raise NotImplementedError


class DecisionList(_Classifier):
    """If/else rules over boolean and categorical features. An unknown cell matches no rule.

    >>> DecisionList().fit([[1, 0], [0, 0], [0, 1]], ["spam", "ham", "ham"]).predict([[1, 1]]).tolist()
    ['spam']
    """

    def _read(self, features: Any, outcomes: Any) -> Sample:
        return ListSample.read(features, outcomes)

    def _apply(self, model: Model, columns: list[Column]) -> Answers:
        assert isinstance(model, DecisionListModel)
        return apply_list(model, columns)


class Threshold(_Classifier):
    """A cut on one number, in either direction.

    >>> Threshold(estimate="midpoint").fit([1, 2, 4], ["low", "low", "high"]).model_.lines()
    ['if x0 <= 3.0 then low', 'else high']
    """

    def __init__(
        self,
        *,
        estimate: str = "smallest-positive",
        direction: str = "auto",
        positive: Value | None = None,
        delta: float = 0.05,
        holdout: float | None = None,
        seed: int = 0,
    ) -> None:
        super().__init__(delta=delta, holdout=holdout, seed=seed)
        self.estimate = estimate
        self.direction = direction
        self.positive = positive

    def _read(self, features: Any, outcomes: Any) -> Sample:
        return ThresholdSample.read(features, outcomes, self.estimate, self.direction, self.positive)

    def _apply(self, model: Model, columns: list[Column]) -> Answers:
        assert isinstance(model, ThresholdModel)
        values = next(column for column in columns if column.name == model.feature).numbers()
        if np.isnan(values).any():
            raise InputError(f"column {model.feature!r} has unknown cells, and a threshold needs a number")
        return apply_threshold(model, values)
