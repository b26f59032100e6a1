"""The result in a sentence."""

from collections.abc import Collection, Sequence
from math import isclose, isfinite
from typing import Literal

from msgspec import Struct

from streamlearn.kinds import KINDS
from streamlearn.messages import ExpertSummary, Summary

_NOTHING_SCORED = "No round has been scored yet."


class Ranked(Struct, frozen=True):
    """One line of a comparison."""

    name: str
    mean_loss: float
    role: Literal["rule", "baseline", "hindsight"]


def best_expert(summary: Summary) -> tuple[str, ExpertSummary] | None:
    """The one that we regret most not having followed."""
    tested = (item for item in summary.experts.items() if item[1].rounds)
    return max(tested, key=lambda item: item[1].regret, default=None)


def counts_mistakes(summary: Summary) -> bool:
    return summary.kind is not None and KINDS[summary.kind].counts_mistakes


def plain_name(summaries: Collection[Summary]) -> str:
    words = {KINDS[summary.kind].baseline if summary.kind else "mean" for summary in summaries}
    return "plain " + " or ".join(sorted(words, reverse=True))


def stream_verdict(summary: Summary) -> str:
    if not summary.rounds:
        return _NOTHING_SCORED
    mistakes = counts_mistakes(summary)
    verb = "made" if mistakes else "had"
    sentence = f"Over {_count(summary.rounds, 'round')}, {summary.rule} {verb} "
    sentence += f"{_compared(summary.loss, summary.baseline_loss, mistakes)} the {plain_name([summary])}"
    best = best_expert(summary)
    if best and best[1].rounds == summary.rounds:  # the total of one that slept is no fair match for ours
        margin = _compared(summary.loss, best[1].loss, mistakes).replace(" mistakes", "")
        sentence += f", and {margin} the best expert ({best[0]})"
    return sentence + "."


def overall_verdict(summaries: Collection[Summary]) -> str:
    if len(summaries) == 1:
        return stream_verdict(*summaries)
    scored = [summary for summary in summaries if summary.rounds]
    if not scored:
        return _NOTHING_SCORED
    rules = {summary.rule for summary in scored}
    won = sum(s.loss < s.baseline_loss and not isclose(s.loss, s.baseline_loss) for s in scored)
    tied = sum(isclose(s.loss, s.baseline_loss) for s in scored)
    sentence = f"{rules.pop() if len(rules) == 1 else 'streamlearn'} beat the {plain_name(scored)} "
    sentence += f"in {won:,} of {_count(len(scored), 'stream')}" + (f" and tied in {tied:,}" if tied else "")
    if len({summary.loss_name for summary in scored}) > 1:  # unlike losses have no sum
        return sentence + "."
    ours, plain = sum(s.loss for s in scored), sum(s.baseline_loss for s in scored)
    mistakes = counts_mistakes(scored[0])
    pooled = f"{'made' if mistakes else 'had'} {_compared(ours, plain, mistakes)} the {plain_name(scored)}"
    return f"{sentence}; over all of them it {pooled}."


def ranking_verdict(ranking: Sequence[Ranked]) -> str | None:
    """`ranking` is best first."""
    rules = [each for each in ranking if each.role == "rule"]
    if not rules:
        return None
    sentence = f"{rules[0].name} is the best of {_count(len(rules), 'rule')}"
    for plain in ranking:
        if plain.role == "baseline":
            margin = _compared(rules[0].mean_loss, plain.mean_loss, mistakes=False)
            return f"{sentence}, with {margin} the {plain.name.removeprefix('the ')}."
    return sentence + "."


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def _compared(ours: float, theirs: float, mistakes: bool) -> str:
    """Words such as '12% fewer mistakes than'."""
    words = ("mistakes", "fewer", "more", "many") if mistakes else ("loss", "lower", "higher", "much")
    noun, less, more, much = words
    if isclose(ours, theirs):
        return f"as {much} {noun} as"
    direction = f"{less if ours < theirs else more} {noun} than"
    ratio = ours / theirs if theirs > 0 else float("inf")
    if not isfinite(ratio):
        return direction
    if ratio >= 1000:
        return f"over 1,000 times as {much} {noun} as"
    if ratio >= 2:
        return f"{ratio:.{ratio < 10:d}f} times as {much} {noun} as"
    percent = 100 * abs(ratio - 1)
    if percent < 0.1:
        return f"marginally {direction}"
    if ours and percent > 99:
        return f"over 99% {direction}"
    return f"{percent:.{percent < 10:d}f}% {direction}"
