"""The result in a sentence, and what a reader asks next in a few more."""

import heapq
from collections.abc import Collection, Iterator
from math import isclose

import numpy as np

from streamlearn.kinds import KINDS
from streamlearn.learner.history.history import Trace
from streamlearn.messages import ExpertSummary, Summary
from streamlearn.report.wording import compared, count, figure, listed, loss_word

THE_DRAW = (
    "A vote often does better on friendly data; "
    "the draw buys a bound on regret that holds even against an adversary."
)
_NOTHING_SCORED = "No round has been scored yet."
_TRUSTED = 3
_FEWEST_LATELY = 5  # rounds


def best_expert(summary: Summary) -> str | None:
    """The one that we regret most not having followed."""
    tested = (name for name, one in summary.experts.items() if one.rounds and not one.shadow)
    return max(tested, key=lambda name: summary.experts[name].regret, default=None)


def is_better(shadow: ExpertSummary) -> bool:
    return shadow.advantage is not None and (shadow.advantage.low or 0) > 0


def counts_mistakes(summary: Summary) -> bool:
    return summary.kind is not None and KINDS[summary.kind].counts_mistakes


def noun_of(summary: Summary) -> str:
    return loss_word(summary.loss_name, counts_mistakes(summary))


def draws(summary: Summary) -> bool:
    return not isclose(summary.expected_loss, summary.loss)


def weights_are_shares(summary: Summary, trace: Trace | None) -> bool:
    """Earlier ones fall short of 1 by the share of experts that have since retired."""
    now = [one.weight for one in summary.experts.values() if not one.shadow] or [1.0]
    earlier = trace.moments.weights if trace else np.zeros((0, 0))
    strays = (earlier < 0).any() or (earlier.sum(axis=1) > 1.001).any()
    return not strays and min(now) >= 0 and isclose(sum(now), 1, rel_tol=1e-6)


def plain_name(summaries: Collection[Summary]) -> str:
    words = {KINDS[summary.kind].baseline if summary.kind else "mean" for summary in summaries}
    return "plain " + " or ".join(sorted(words, reverse=True))


def _against_plain(summary: Summary, ours: float, plain: float) -> str:
    verb = "made" if counts_mistakes(summary) else "had"
    return f"{verb} {compared(ours, plain, noun_of(summary))} the {plain_name([summary])}"


def stream_verdict(summary: Summary, best: str | None = None) -> str:
    if not summary.rounds:
        return _NOTHING_SCORED
    sentence = f"Over {count(summary.rounds, 'round')}, {summary.rule} "
    sentence += _against_plain(summary, summary.loss, summary.baseline_loss)
    if (best := best or best_expert(summary)) is None:
        return sentence + "."
    rival, noun = summary.experts[best], noun_of(summary)
    slept = rival.rounds < summary.rounds
    ours = rival.loss + rival.regret if slept else summary.loss  # on its rounds alone
    sentence += f", and {compared(ours, rival.loss, noun).replace(f' {noun}', '')} the best expert ({best})"
    if slept:
        sentence += f" on the {count(rival.rounds, 'round')} it took part in"
        sentence += ", averaged over the draws" * draws(summary)
    return sentence + "."


def particulars(summary: Summary, trace: Trace | None) -> Iterator[str]:
    if not summary.rounds:
        return
    plain = plain_name([summary])
    errors = ("RMSE", summary.rmse, summary.baseline_rmse), ("MAE", summary.mae, summary.baseline_mae)
    for name, ours, theirs in errors:
        if ours is not None and theirs is not None:
            change = f" ({ours / theirs - 1:+z.1%})".replace("-", "\N{MINUS SIGN}") if theirs else ""
            yield f"{name} is {figure(ours)} against the {plain}'s {figure(theirs)}{change}."
    if trace and (lately := min(len(trace.recent_loss), summary.rounds // 4)) >= _FEWEST_LATELY:
        sums = (float(losses[-lately:].sum()) for losses in (trace.recent_loss, trace.recent_baseline_loss))
        yield f"In the last {lately} rounds it {_against_plain(summary, *sums)}."
    yield from _trust(summary, weights_are_shares(summary, trace))
    if better := [name for name, one in summary.experts.items() if is_better(one)]:
        yield f"Without a vote, {listed(better[:_TRUSTED])} did better than {summary.rule}."
    if draws(summary):
        yield (
            f"{summary.rule} follows one expert, drawn by weight: it made {figure(summary.loss)} mistakes, "
            f"or {figure(summary.expected_loss)} averaged over the draws. {THE_DRAW}"
        )


def _trust(summary: Summary, shares: bool) -> Iterator[str]:
    weights = {name: one.weight for name, one in summary.experts.items() if not one.shadow}
    if len(weights) < 2:
        return
    if isclose(min(weights.values()), max(weights.values())):
        yield "It trusts all its experts alike."
        return
    heaviest = heapq.nlargest(_TRUSTED, weights.items(), key=lambda item: abs(item[1]))
    counting = (item for item in heaviest if abs(item[1]) >= abs(heaviest[0][1]) / 20)
    named = [f"{name} ({weight:{'.1%' if shares else '.3g'}})" for name, weight in counting]
    yield f"It now trusts {listed(named)} most."


def overall_verdict(summaries: Collection[Summary]) -> str:
    if len(summaries) == 1:
        return stream_verdict(next(iter(summaries)))
    scored = [summary for summary in summaries if summary.rounds]
    if not scored:
        return _NOTHING_SCORED
    rules = {summary.rule for summary in scored}
    won = sum(s.loss < s.baseline_loss and not isclose(s.loss, s.baseline_loss) for s in scored)
    tied = sum(isclose(s.loss, s.baseline_loss) for s in scored)
    sentence = f"{rules.pop() if len(rules) == 1 else 'streamlearn'} beat the {plain_name(scored)} "
    sentence += f"in {won:,} of {count(len(scored), 'stream')}" + (f" and tied in {tied:,}" if tied else "")
    if len({summary.loss_name for summary in scored}) > 1:  # unlike losses have no sum
        return sentence + "."
    ours, plain = sum(s.loss for s in scored), sum(s.baseline_loss for s in scored)
    return f"{sentence}; over all of them it {_against_plain(scored[0], ours, plain)}."
