"""What a page is told about single rounds. It goes by field, which is shorter than by round."""

from typing import Any

import numpy as np
from msgspec import Struct

from streamlearn.compiled import Floats
from streamlearn.learner.history import sampling
from streamlearn.learner.history.history import Trace
from streamlearn.learner.history.moments import Moments

Curve = list[float]
_CHARTED_EXPERTS, _CHARTED_NOW = 10, 6
_BANDS = 0.05, 0.25, 0.75, 0.95  # of many levels, those nearest to these are drawn
_VALUE_DIGITS, _LOSS_DIGITS, _WEIGHT_DIGITS = 10, 6, 4


class Said(Struct):
    """The awake experts of all rounds, end to end."""

    experts: list[str]
    parts: list[str]  # the labels or levels, where advice has a value for each
    ends: list[int]  # of each round
    who: list[int]
    advice: list[Any]
    weights: Curve


class Rounds(Struct):
    numbers: list[int]  # among the scored rounds
    ids: list[str | None]  # as text: a script rounds long integers
    times: list[str | None] | None
    steps: list[int] | None  # where the rounds are the steps of curves
    losses: Curve
    baseline_losses: Curve
    predictions: Curve
    outcomes: Curve
    labels: dict[int, str]  # by code, for those mentioned here
    quantiles: list[tuple[str, Curve]]
    weights: list[tuple[str, Curve]]
    other_weights: Curve | None  # the sum over the experts left out of `weights`
    worst: list[int]  # places in these lists
    said: Said | None


def thinned(moments: Moments, room: int, keep_extremes: bool) -> Moments:
    if len(moments.numbers) <= room:
        return moments
    stretch = sampling.stretch_for(int(np.ptp(moments.numbers)) + 1, room)
    heights, losses = moments.outcomes if keep_extremes else None, np.nan_to_num(moments.losses)
    latest = min(sampling.LATEST, room // 2)
    return moments.take(sampling.sample(moments.numbers, heights, losses, stretch, latest))


def rounds_view(trace: Trace, moments: Moments, weights_now: Floats) -> Rounds:
    charted = _charted_columns(moments.weights, weights_now)
    others = np.delete(moments.weights, charted, axis=1)
    has_parts = moments.advice.shape[1] > 1
    said = moments.predictions, moments.outcomes, moments.advice[:, : not has_parts].ravel()
    codes = np.unique(np.concatenate(said)) if trace.labels else np.zeros(0)
    levels = np.array(trace.levels, float)
    banded = sorted({int(np.abs(levels - one).argmin()) for one in _BANDS if len(levels)})
    return Rounds(
        numbers=moments.numbers.tolist(),
        ids=[None if one is None else str(one) for one in moments.ids],
        times=moments.times.tolist() if moments.times.any() else None,
        steps=None if moments.steps[-1] is None else moments.steps.tolist(),
        losses=_short(moments.losses, _LOSS_DIGITS),
        baseline_losses=_short(moments.baseline_losses, _LOSS_DIGITS),
        predictions=_short(moments.predictions, _VALUE_DIGITS),
        outcomes=_short(moments.outcomes, _VALUE_DIGITS),
        labels={code: trace.labels[code] for code in codes[codes >= 0].astype(int).tolist()},
        quantiles=[(trace.levels[k], _short(moments.quantiles[:, k], _VALUE_DIGITS)) for k in banded],
        weights=[(trace.experts[k], _short(moments.weights[:, k], _WEIGHT_DIGITS)) for k in charted],
        other_weights=_short(others.sum(axis=1), _WEIGHT_DIGITS) if others.size else None,
        worst=sampling.worst(np.nan_to_num(moments.losses)).tolist(),
        said=_said(trace, moments, has_parts) if moments.advice.size else None,
    )


def _said(trace: Trace, moments: Moments, has_parts: bool) -> Said:
    rounds, columns = np.nonzero(awake := ~np.isnan(moments.advice[:, 0]))
    speakers, who = np.unique(columns, return_inverse=True)
    advice = moments.advice[rounds, :, columns]
    return Said(
        experts=[trace.experts[column] for column in speakers.tolist()],
        parts=(trace.labels or trace.levels) if has_parts else [],
        ends=awake.sum(axis=1).cumsum().tolist(),
        who=who.tolist(),
        advice=_short(advice, _LOSS_DIGITS) if has_parts else _short(advice[:, 0], _VALUE_DIGITS),
        weights=_short(moments.weights[awake], _WEIGHT_DIGITS),
    )


def _charted_columns(weights: Floats, now: Floats) -> list[int]:
    """The heaviest now, then those that mattered. In order of joining, so a live chart keeps its layers."""
    importance = np.nansum(np.abs(weights), axis=0) / len(weights) + np.abs(now)
    importance[np.argsort(-np.abs(now), kind="stable")[:_CHARTED_NOW]] = np.inf
    count = _CHARTED_EXPERTS + (len(now) == _CHARTED_EXPERTS + 1)  # "1 other" may as well be named
    return sorted(np.argsort(-importance, kind="stable")[:count].tolist())


def _short(values: Floats, digits: int) -> Any:
    """With no more significant digits than a reader can use."""
    with np.errstate(all="ignore"):
        scale = 10.0 ** np.clip(digits - 1 - np.floor(np.log10(np.abs(values))), 0, 300)
        return (np.round(values * scale) / scale).tolist()
