"""What a page is told about streams, for `assets/` to draw. NaN and infinity arrive there as null."""

import heapq
import unicodedata

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from streamlearn.kinds import KINDS
from streamlearn.kinds.kind import Chart
from streamlearn.learner.history.history import WHOLE_RUN, Trace
from streamlearn.messages import ExpertSummary, Summary
from streamlearn.report import verdicts
from streamlearn.report.rounds import Curve, Rounds, rounds_view, thinned

_MOST_SHADOWS = 20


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
    rmse: float | None
    mae: float | None


class Totals(Struct):
    rounds: Curve
    loss: Curve
    expected_loss: Curve
    baseline_loss: Curve
    best_loss: Curve | None  # the best expert's, and our own wherever it slept
    regret: Curve
    regret_bound: Curve


class StreamView(Struct):
    name: str
    verdict: str
    particulars: list[str]
    plain: str
    loss_word: str
    counts_mistakes: bool
    draws: bool
    weights_are_shares: bool  # else they are coefficients, of any sign and size
    chart: Chart
    summary: Summary  # less its experts: a script would reorder those with numbers for names
    experts: list[tuple[str, ExpertRow]]  # heaviest first
    expert_count: int
    shadows: list[tuple[str, ExpertSummary]]  # by advantage
    best: tuple[str, ExpertRow] | None
    totals: Totals | None
    rounds: Rounds | None


def folded(text: str) -> str:
    """As a search compares it: without case, accents or spaces. `dom.js` does the same."""
    if not text.isascii():
        text = "".join(c for c in unicodedata.normalize("NFKD", text) if unicodedata.category(c)[0] != "M")
    return "".join(text.lower().split())


def stream_view(
    name: str,
    summary: Summary,
    trace: Trace | None,
    most_experts: int,
    most_rounds: int = WHOLE_RUN,
    best: str | None = None,
    query: str = "",
) -> StreamView:
    """Its table holds the heaviest experts whose names have `query` in them."""
    experts, query = {n: one for n, one in summary.experts.items() if not one.shadow}, folded(query)
    shadows = [(n, one) for n, one in summary.experts.items() if one.shadow]
    best = best if best in experts else verdicts.best_expert(summary)
    found = [one for one in experts if query in folded(one)] if query else experts
    heaviest = heapq.nlargest(most_experts, found, key=lambda one: abs(experts[one].weight))
    chart, rounds = KINDS[summary.kind].chart if summary.kind else "line", None
    if trace and len(trace.moments.numbers):
        weights = np.array([summary.experts[one].weight for one in trace.experts])
        rounds = rounds_view(trace, thinned(trace.moments, most_rounds, chart == "line"), weights)
    return StreamView(
        name=name,
        verdict=verdicts.stream_verdict(summary, best),
        particulars=list(verdicts.particulars(summary, trace)),
        plain=verdicts.plain_name([summary]),
        loss_word=verdicts.noun_of(summary),
        counts_mistakes=verdicts.counts_mistakes(summary),
        draws=verdicts.draws(summary),
        weights_are_shares=verdicts.weights_are_shares(summary, trace),
        chart=chart,
        summary=replace(summary, experts={}),
        experts=[_expert_row(one, experts[one]) for one in heaviest],
        expert_count=len(experts),
        shadows=heapq.nlargest(_MOST_SHADOWS, shadows, key=lambda one: one[1].regret / (one[1].rounds or 1)),
        best=None if best is None else _expert_row(best, experts[best]),
        totals=_totals(trace, best) if trace and len(trace.rounds) else None,
        rounds=rounds,
    )


def _expert_row(name: str, one: ExpertSummary) -> tuple[str, ExpertRow]:
    return name, ExpertRow(one.weight, one.rounds, one.loss, one.regret, one.rmse, one.mae)


def _totals(trace: Trace, best: str | None) -> Totals:
    best_loss = None if best is None else trace.expected_loss - trace.regrets[:, trace.experts.index(best)]
    return Totals(
        rounds=trace.rounds.tolist(),
        loss=trace.loss.tolist(),
        expected_loss=trace.expected_loss.tolist(),
        baseline_loss=trace.baseline_loss.tolist(),
        best_loss=None if best_loss is None else best_loss.tolist(),
        regret=trace.regret.tolist(),
        regret_bound=trace.regret_bound.tolist(),
    )
