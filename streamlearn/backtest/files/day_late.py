"""What is left of the gain when outcomes come a day late.

Hourly forecasts are usually made a day at a time. Played with no schedule, each sees the error of the hour
before it, which flatters any rule that follows recent errors.
"""

from collections.abc import Callable, Collection, Mapping
from math import fsum

from streamlearn.backtest.files.replay import replay_recording
from streamlearn.backtest.files.run import Run
from streamlearn.errors import InputError
from streamlearn.kinds import KINDS
from streamlearn.learner.bulk.schedule import DAY, Schedule
from streamlearn.messages import Summary
from streamlearn.recordings.opening import Opening

_MOST_STREAMS = 100
_ADVICE = "if you forecast a day at a time, pass --block 1d"
_UNMEASURED = f"The rounds are less than a day apart; {_ADVICE}."


def day_late(run: Run, summaries: Mapping[str, Summary]) -> str | None:
    """A sentence, where the rounds are less than a day apart. `summaries` are what `run` gave."""
    scored = {name: summary for name, summary in summaries.items() if summary.rounds}
    opening = Opening(run.recording)
    if not scored or (pace := opening.pace()) is None:
        return None
    step, span = pace
    if step >= DAY:
        return None
    if span < 2 * DAY:  # hardly any round would see an outcome
        return _UNMEASURED
    longest = max(scored.values(), key=lambda summary: summary.rounds)
    alike = {name: one for name, one in scored.items() if one.loss_name == longest.loss_name}
    again = Run(opening, run.settings, Schedule(block_time=DAY), run.stream, keeps=_first_of(alike))
    try:
        late = replay_recording(again).summaries.values()
    except InputError:  # the first rounds alone may not show their kind
        return _UNMEASURED
    rounds = sum(one.rounds for one in late)
    sample = f" (on the first {rounds:,} rounds)" * (rounds < sum(one.rounds for one in alike.values()))
    return (
        f"The loss is {_gain(alike.values())} the plain {KINDS[longest.kind or 'number'].baseline}'s, and "
        f"{_gain(late)} it with outcomes a day late{sample}; {_ADVICE}."
    )


def _first_of(streams: Collection[str]) -> Callable[[str], bool]:
    met: set[str] = set()

    def keeps(name: str) -> bool:
        if name in streams and len(met) < _MOST_STREAMS:
            met.add(name)
        return name in met

    return keeps


def _gain(summaries: Collection[Summary]) -> str:
    ours, plain = fsum(one.expected_loss for one in summaries), fsum(one.baseline_loss for one in summaries)
    if not plain:
        return "above" if ours else "equal to"
    return f"{abs(1 - ours / plain):.1%} {'above' if ours > plain else 'below'}"
