"""The order in which a bulk player learns, where times or a recording's lines decide it."""

import numpy as np

from streamlearn.compiled.loop import NONE_DUE, Due
from streamlearn.kinds.columns import Columns
from streamlearn.learner.bulk.schedule import Schedule


class Reveals:
    """The rounds still to be learnt, those in sight included. Rounds are counted as they are predicted."""

    def __init__(self, schedule: Schedule) -> None:
        self._schedule = schedule
        self.longest_wait, self.in_order = 0, True  # so far; the wait is in rounds
        self._due, self._taken = NONE_DUE, 0
        self._lines = self._oldest = np.zeros(0, np.int64)  # of each outcome; the first round from there on

    def expect(self, columns: Columns, first: int) -> None:
        """These are the next rounds. An outcome that comes after the last of them is placed again later."""
        new = np.arange(first, first + len(columns))
        rounds = np.concatenate([self._due[self._taken :, 0], new])
        if columns.arrivals is None:
            known = np.clip(new - columns.hidden, 0, self._schedule.revealed_before(new))  # type: ignore[operator]
            rows = np.maximum.accumulate(known).searchsorted(rounds, "right")
        else:
            lines = np.concatenate([self._lines[self._taken :], columns.arrivals[:, 1]])
            order = lines.argsort(kind="stable")
            self.in_order &= bool((order[1:] > order[:-1]).all())
            rounds, self._lines = rounds[order], lines[order]
            rows = columns.arrivals[:, 0].searchsorted(self._lines, "right")
        self._due, self._taken = np.empty((len(rounds), 2), np.int64), 0
        self._due[:, 0] = rounds
        self._due[:, 1] = self._when = first + rows
        self._oldest = np.minimum.accumulate(rounds[::-1])[::-1]
        self.longest_wait = max(self.longest_wait, int((self._when - rounds).max(initial=0)))

    def take(self, stop: int) -> Due:
        """Those that some round before `stop` may see."""
        start, self._taken = self._taken, int(self._when.searchsorted(stop))
        return self._due[start : self._taken]

    def oldest(self, otherwise: int) -> int:
        return int(self._oldest[self._taken]) if self._taken < len(self._oldest) else otherwise
