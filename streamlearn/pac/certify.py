"""Fit a model, by whichever route gives a guarantee that holds.

A model that fits every example is certified by a bound on its class. If none fits, or that bound is empty,
a model is learnt on a random part and certified on the rest. The data decide between the two routes, so
each spends half of delta.
"""

from typing import Literal, Protocol, Self

import numpy as np
from msgspec.structs import replace

from streamlearn.errors import SettingsError
from streamlearn.messages import Value
from streamlearn.pac.bounds import binomial_epsilon, check_share
from streamlearn.pac.columns import Rows
from streamlearn.pac.models import Certificate, Model

DEFAULT_HOLDOUT = 0.3
EMPTY_BOUND = 0.5  # a tossed coin does as well


class Sample(Protocol):
    """Labelled examples, as one class of models sees them."""

    @property
    def method(self) -> Literal["counting", "compression"]: ...

    @property
    def noun(self) -> str: ...

    @property
    def labels(self) -> tuple[Value, Value]: ...

    def __len__(self) -> int: ...

    def take(self, rows: Rows) -> Self:
        """Those examples alone. Nothing that it learns may depend on the others."""

    def epsilon(self, delta: float) -> float:
        """The error certified for a model that fits every example."""

    def fit_exactly(self) -> Model | None:
        """A model that fits every example, if there is one."""

    def fit_loosely(self) -> Model:
        """A model that errs little."""

    def errors(self, model: Model) -> int: ...


def certify(sample: Sample, delta: float, holdout: float | None = None, seed: int = 0) -> Model:
    """A model with its certificate. A `holdout` share fixes the route, which then gets all of delta."""
    check_share("delta", delta)
    if seed < 0:
        raise SettingsError(f"seed must be 0 or more, not {seed}")
    examples = len(sample)
    if holdout is not None:
        check_share("holdout", holdout)
        return _hold_out(sample, holdout, seed, delta, budget=delta, reason="a held-out share was asked for")
    epsilon = sample.epsilon(delta / 2)
    if epsilon >= EMPTY_BOUND:
        reason = f"the {sample.method} bound is empty for {examples:,} examples"
    elif (model := sample.fit_exactly()) is None:
        reason = f"no {sample.noun} fits all {examples:,} examples"
    else:
        certificate = Certificate(
            method=sample.method,
            epsilon=epsilon,
            delta=delta,
            examples=examples,
            training_examples=examples,
            training_errors=0,
        )
        return replace(model, certificate=certificate)
    return _hold_out(sample, DEFAULT_HOLDOUT, seed, delta, budget=delta / 2, reason=reason)


def _hold_out(sample: Sample, share: float, seed: int, delta: float, budget: float, reason: str) -> Model:
    examples = len(sample)
    held = min(round(share * examples), examples - 1)
    # Where even a faultless test would prove nothing, every example is better spent on learning.
    worthwhile = binomial_epsilon(0, held, budget) < EMPTY_BOUND
    if worthwhile:
        is_held = np.random.default_rng(seed).permutation(examples) < held
        training = sample.take(np.flatnonzero(~is_held))
    else:
        training, held, reason = sample, 0, f"{reason}, and there are too few to hold some out"
    model = training.fit_exactly() or training.fit_loosely()
    errors = sample.take(np.flatnonzero(is_held)).errors(model) if worthwhile else 0
    certificate = Certificate(
        method="holdout" if worthwhile else "none",
        epsilon=binomial_epsilon(errors, held, budget) if worthwhile else None,
        delta=delta,
        examples=examples,
        training_examples=len(training),
        training_errors=training.errors(model),
        holdout_examples=held,
        holdout_errors=errors,
        reason=reason,
    )
    return replace(model, certificate=certificate)
