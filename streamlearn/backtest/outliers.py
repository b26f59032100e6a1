"""Says so when one round decides a backtest, as a sensor's -99999 does."""

import re
from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from streamlearn.kinds import KINDS
from streamlearn.learner.bulk.player import Played
from streamlearn.messages import Summary

_SHOWN = 3
_SENTINEL = re.compile(r"-?9{4,}\.[09]+|-999\.[09]+|-?3276[78]\.0|65535\.0")


class Outliers:
    """Keeps the place of each number stream's widest miss."""

    def __init__(self) -> None:
        self._widest: dict[str, tuple[float, int, float]] = {}  # the miss, its line and its outcome

    def watch(self, stream: str, played: Played, lines: NDArray[np.integer]) -> None:
        """`lines` are those of the rows played, and perhaps more."""
        if played.model.kind.answers_with_a_number:
            outcomes = np.asarray(played.slots.outcome)
            misses = np.fmax(np.abs(outcomes - played.slots.prediction), 0)
            row = misses.argmax()
            if misses[row] > self._widest.get(stream, (0.0,))[0]:
                self._widest[stream] = misses[row], int(lines[row]), float(outcomes[row])

    def remarks(self, summaries: Mapping[str, Summary]) -> list[str]:
        shares = {name: share for name, summary in summaries.items() if (share := dominant_share(summary))}
        places = {}
        for name, (_, line, outcome) in self._widest.items():
            places[name] = f" (the widest miss is on line {line}, at the outcome {outcome:g})"
            if _SENTINEL.fullmatch(str(outcome)) and (summary := summaries[name]).loss:
                shares[name] = summary.worst_loss / summary.loss  # several of them share the loss
        worst_first = sorted(shares, key=lambda name: -shares[name])
        remarks = [
            f"one round holds {shares[name]:.0%} of the loss of stream {name!r}{places.get(name, '')}; "
            "if a value there stands for a missing one, pass it with --missing"
            for name in worst_first[:_SHOWN]
        ]
        if (more := len(shares) - _SHOWN) > 0:
            remarks.append(f"one round holds much of the loss in {more:,} more stream{'s' * (more > 1)}")
        return remarks


def dominant_share(summary: Summary) -> float | None:
    """The worst round's share of the loss, where chance would hardly give it so much."""
    if (summary.kind and KINDS[summary.kind].counts_mistakes) or not summary.loss > 0:
        return None
    share, rounds = summary.worst_loss / summary.loss, summary.rounds
    is_most = (share > 0.5 and rounds >= 8) or (share > 0.99 and rounds >= 3)
    return share if is_most else None
