"""The best fixed convex mix, by Newton's method along a barrier's path.

A logarithmic barrier keeps the weights positive, and rounds off the corner of a loss that has one. Both
shrink with `softness`, and each solution is the start for the next. Memory is one batch and one Hessian.
"""

from collections.abc import Callable, Iterator
from functools import partial
from tempfile import SpooledTemporaryFile

import numpy as np
from numpy.typing import NDArray

from streamlearn.backtest.oracles.rounds import StreamRounds
from streamlearn.backtest.oracles.scoring import filled_batches
from streamlearn.compiled import Floats
from streamlearn.recordings.shelf import Shelf
from streamlearn.rules.losses import LOG_FLOOR

Expansion = tuple[float, Floats, Floats]  # value, gradient, Hessian
Objective = Callable[[Floats, float], Expansion]  # of weights and softness
Curve = Callable[[Floats, float], tuple[Floats, Floats, Floats]]  # each round's value, slope and bend

_SHRINK = 20
_PRECISION = 1e-10  # as a share of the loss
_NOISE = 1e-14  # as a share of the best expert's loss
_MOST_STEPS = 60  # for each softness
_TERMS_IN_MEMORY = 64 << 20


def best_weights(rounds: StreamRounds, columns: NDArray[np.intp], totals: Floats) -> Floats:
    """The weights for these columns, whose own total losses are all above 0."""
    best, loss = float(totals.min()), rounds.method.loss
    start = best / totals  # so a wild expert starts with next to no weight
    start /= start.sum()
    terms = (term[:, columns] for term in _terms(rounds))
    if loss in ("square", "brier"):
        gram = sum((errors.T @ errors for errors in terms), np.zeros((len(columns),) * 2))
        return _follow_path(lambda w, _: (float(w @ gram @ w), 2 * gram @ w, 2 * gram), start, best, 0)
    tilts = 1 - 2 * np.array(rounds.kind.levels or [rounds.method.quantile or 0.5])
    with SpooledTemporaryFile(_TERMS_IN_MEMORY) as file:
        shelf = Shelf(file)
        for term in terms:
            shelf.append(term)
        if loss == "log":
            return _follow_path(partial(_expand, shelf, _surprise), start, best, 0)
        return _follow_path(
            partial(_expand, shelf, partial(_corner, tilts)), start, best, rounds.count * len(tilts)
        )


def _terms(rounds: StreamRounds) -> Iterator[Floats]:
    """Rows × experts, such that a mix's loss is a sum over the rows of one function of row · weights."""
    for advice, outcomes, prices in filled_batches(rounds):
        if rounds.method.loss == "log" and rounds.kind.answers_with_a_number:
            yield np.maximum(np.where(outcomes[:, None] > 0, advice[:, 0], 1 - advice[:, 0]), LOG_FLOOR)
            continue
        if rounds.kind.answers_with_a_number:
            errors = advice - outcomes[:, None, None]  # a row for each level, where there are several
            if rounds.method.loss != "square":
                errors *= prices.mean(axis=1)[:, None, None] / rounds.width
            yield errors.reshape(-1, advice.shape[2])
            continue
        happened = np.arange(rounds.width) == outcomes[:, None]
        if rounds.method.loss == "log":
            yield np.maximum(advice[happened], LOG_FLOOR)
        else:
            yield (advice - happened[:, :, None]).reshape(-1, advice.shape[2])


def _surprise(probabilities: Floats, _: float) -> tuple[Floats, Floats, Floats]:
    return -np.log(probabilities), -1 / probabilities, probabilities**-2


def _corner(tilts: Floats, errors: Floats, softness: float) -> tuple[Floats, Floats, Floats]:
    """|error| + tilt · error, smoothed as by its linear programme's barrier. Rows take turns at `tilts`."""
    tilt = np.tile(tilts, len(errors) // len(tilts))
    root = np.sqrt(errors * errors + softness * softness)
    height = root + softness
    value = root - softness * np.log(height / softness) + tilt * errors
    return value, errors / height + tilt, softness / (root * height)


def _expand(shelf: Shelf, curve: Curve, weights: Floats, softness: float) -> Expansion:
    value, gradient, hessian = 0.0, np.zeros(len(weights)), np.zeros((len(weights),) * 2)
    for terms in shelf:
        values, slopes, bends = curve(terms @ weights, softness)
        value += float(values.sum())
        gradient += slopes @ terms
        terms *= np.sqrt(bends)[:, None]
        hessian += terms.T @ terms
    return value, gradient, hessian


def _follow_path(objective: Objective, weights: Floats, best: float, corners: int) -> Floats:
    softness = best / (len(weights) + corners)
    while True:
        weights, value = _centre(objective, weights, softness, best * _NOISE)
        if softness * len(weights) <= max(_PRECISION * value, _NOISE * best):
            return weights
        softness /= _SHRINK


def _centre(objective: Objective, weights: Floats, softness: float, noise: float) -> tuple[Floats, float]:
    """The minimum for one softness, and the objective there."""
    value, gradient, hessian = objective(weights, softness)
    for _ in range(_MOST_STEPS):
        # Steps are shares of each weight, which keeps the system well scaled when weights are tiny.
        slope = weights * gradient - softness
        bend = hessian * np.outer(weights, weights)
        bend[np.diag_indices_from(bend)] = bend.diagonal() * (1 + 1e-13) + softness  # twins make it singular
        slope -= weights * slope.sum()  # the part that a change of total weight would earn
        free, correction = np.linalg.solve(bend, np.column_stack([slope, weights])).T
        step = correction * (weights @ free) / (weights @ correction) - free
        gain = float(-slope @ step)
        length = 1 / max(1.0, -step.min() / 0.95)
        while gain * length > max(0.01 * softness * length, noise):
            trial = weights * (1 + length * step)
            trial /= trial.sum()
            there = objective(trial, softness)
            if there[0] - softness * np.log(trial / weights).sum() <= value - 0.1 * length * gain:
                weights, (value, gradient, hessian) = trial, there
                break
            length /= 3
        else:
            break
    return weights, value
