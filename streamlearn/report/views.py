"""What a page is told about streams, for `assets/` to draw. NaN and infinity arrive there as null."""

import heapq

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from streamlearn.learner.history import Trace
from streamlearn.messages import ExpertSummary, Summary
from streamlearn.report.verdicts import best_expert, plain_name, stream_verdict

Curve = list[float]
_CHARTED_EXPERTS = 10
_WEIGHT_DECIMALS = 7


class Row(Struct):
    """A stream in the list of streams."""

    name: str
    rounds: int
    loss: float
    baseline_loss: float


class ExpertRow(Struct):
    weight: float
    rounds: int
    loss: float
    regret: float


class Curves(Struct):
    rounds: Curve
    loss: Curve
    expected_loss: Curve
    baseline_loss: Curve
    best_loss: Curve | None  # the best expert's, and our own wherever it slept
    regret: Curve
    regret_bound: Curve
    weights: list[tuple[str, Curve]]
    other_weights: Curve | None  # the sum over the experts left out of `weights`
    labels: dict[int, str]  # by code, for those that the curves below mention
    predictions: Curve
    outcomes: Curve
    recent_predictions: Curve
    recent_outcomes: Curve


class StreamView(Struct):
    name: str
    verdict: str
    plain: str
    summary: Summary  # less its experts: a script would reorder those with numbers for names
    experts: list[tuple[str, ExpertRow]]  # heaviest first
    expert_count: int
    best: tuple[str, ExpertRow] | None
    curves: Curves | None


def row(name: str, summary: Summary) -> Row:
    return Row(name, summary.rounds, summary.loss, summary.baseline_loss)


def stream_view(name: str, summary: Summary, trace: Trace | None, most_experts: int) -> StreamView:
    best = best_expert(summary)
    heaviest = heapq.nlargest(most_experts, summary.experts.items(), key=lambda item: abs(item[1].weight))
    return StreamView(
        name=name,
        verdict=stream_verdict(summary),
        plain=plain_name([summary]),
        summary=replace(summary, experts={}),
        experts=[_expert_row(*one) for one in heaviest],
        expert_count=len(summary.experts),
        best=_expert_row(*best) if best else None,
        curves=_curves(trace, best[0] if best else None) if trace and len(trace.rounds) else None,
    )


def _expert_row(name: str, one: ExpertSummary) -> tuple[str, ExpertRow]:
    return name, ExpertRow(one.weight, one.rounds, one.loss, one.regret)


def _curves(trace: Trace, best: str | None) -> Curves:
    best_loss = None if best is None else trace.expected_loss - trace.regrets[:, trace.experts.index(best)]
    charted = _charted_columns(trace)
    others = np.delete(trace.weights, charted, axis=1)
    weights = trace.weights[:, charted].T.round(_WEIGHT_DECIMALS).tolist()
    said = np.concatenate(
        [trace.predictions, trace.outcomes, trace.recent_predictions, trace.recent_outcomes]
    )
    codes = np.unique(said[said >= 0]).astype(int).tolist() if trace.labels else []
    return Curves(
        rounds=trace.rounds.tolist(),
        loss=trace.loss.tolist(),
        expected_loss=trace.expected_loss.tolist(),
        baseline_loss=trace.baseline_loss.tolist(),
        best_loss=None if best_loss is None else best_loss.tolist(),
        regret=trace.regret.tolist(),
        regret_bound=trace.regret_bound.tolist(),
        weights=[(trace.experts[column], curve) for column, curve in zip(charted, weights, strict=True)],
        other_weights=others.sum(axis=1).round(_WEIGHT_DECIMALS).tolist() if others.size else None,
        labels={code: trace.labels[code] for code in codes},
        predictions=trace.predictions.tolist(),
        outcomes=trace.outcomes.tolist(),
        recent_predictions=trace.recent_predictions.tolist(),
        recent_outcomes=trace.recent_outcomes.tolist(),
    )


def _charted_columns(trace: Trace) -> list[int]:
    """Those that mattered then or matter now, in order of joining, so that a live chart keeps its layers."""
    sizes = np.abs(trace.weights)
    importance = sizes.mean(axis=0) + sizes[-1]
    count = _CHARTED_EXPERTS + (len(importance) == _CHARTED_EXPERTS + 1)  # "1 other" may as well be named
    return sorted(np.argsort(-importance, kind="stable")[:count].tolist())
