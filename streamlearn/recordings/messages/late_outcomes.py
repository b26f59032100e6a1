"""Joins the outcomes that have lines of their own to their rounds, whatever their order.

Only the rounds that wait, and the outcomes that have found none, are in memory. Rounds go by their hashes.
"""

from collections import defaultdict
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from streamlearn.recordings.chunk import Irregular
from streamlearn.recordings.formats.grid import Lines
from streamlearn.recordings.formats.repeated_ids import Hashes
from streamlearn.recordings.shelf import Shelf

Table = dict[str, NDArray[Any]]  # columns of one length


class LateOutcomes:
    def __init__(self, file: IO[bytes], most_early: int) -> None:
        """More than `most_early` that come before their advice, or without any, are irregular."""
        self.count = 0
        self._room = most_early
        self._waiting: list[Table] = []
        self._unmatched: list[Table] = []
        self._left_over = self._new = 0  # rows of both
        self._found: dict[int, Shelf] = defaultdict(lambda: Shelf(file))  # by chunk

    def wait(self, chunk: int, rows: NDArray[np.intp], hashes: Hashes, lines: Lines) -> None:
        self._waiting.append({"hash": hashes, "line": lines, "row": rows, "chunk": np.full(len(rows), chunk)})
        self._new += len(rows)

    def hear(self, hashes: Hashes, lines: Lines, outcomes: NDArray[Any], **more: NDArray[Any]) -> None:
        """`more` is kept for those that find no round."""
        self._unmatched.append({"hash": hashes, "line": lines, "outcome": outcomes, **more})
        self._new, self.count = self._new + len(lines), self.count + len(lines)
        if self._new >= self._left_over:  # so that rounds that wait for ever are seldom gone through
            self._match()

    def finish(self) -> Table:
        """The outcomes that have found no round."""
        self._match()
        return self._unmatched[0]

    def of(self, chunk: int) -> Shelf:
        """Some rows, the lines of their outcomes, and those."""
        return self._found[chunk]

    def _match(self) -> None:
        waiting, told = _joined(self._waiting), _joined(self._unmatched)
        order = waiting["hash"].argsort()
        places = np.append(order, -1)[waiting["hash"][order].searchsorted(told["hash"])]
        found = places >= 0
        found[found] = waiting["hash"][places[found]] == told["hash"][found]
        rounds, outcomes = _take(waiting, places[found]), _take(told, found)
        still_waits = np.ones(len(order), bool)
        still_waits[places[found]] = False
        self._waiting, self._unmatched = [_take(waiting, still_waits)], [_take(told, ~found)]
        self._left_over, self._new = int(still_waits.sum() + (~found).sum()), 0
        self._room -= int((outcomes["line"] < rounds["line"]).sum())
        if (~still_waits).sum() < found.sum() or (~found).sum() > self._room:  # a round has two
            raise Irregular
        for chunk in np.unique(rounds["chunk"]).tolist():
            its = rounds["chunk"] == chunk
            self._found[chunk].append((rounds["row"][its], outcomes["line"][its], outcomes["outcome"][its]))


def _joined(tables: list[Table]) -> Table:
    return {name: np.concatenate([table[name] for table in tables]) for name in tables[0]}


def _take(table: Table, rows: NDArray[Any]) -> Table:
    return {name: column[rows] for name, column in table.items()}
