"""Plays a batch's usual messages in one call of the loop.

Each is staged in the combiner's slot, as it would be alone, and the slots make one window. The block ends
before the first message that the core must think about: a repeat, a newcomer, an odd value, an early outcome.
"""

from collections.abc import Container, Iterable, Mapping
from math import nan
from typing import Any

import numpy as np

from streamlearn.compiled.loop import NEVER, UNSCORED
from streamlearn.errors import Rejected
from streamlearn.kinds.values import is_real_number
from streamlearn.learner.core import Core
from streamlearn.learner.events import Entry
from streamlearn.learner.history.witness import RingWitness
from streamlearn.learner.model.memory import Window
from streamlearn.learner.model.model import with_sleepers
from streamlearn.messages import Prediction, Rejection, RoundId

PlainMessage = tuple[Any, Any, Any]  # its round, advice and outcome; it has nothing else
WORTH_A_BLOCK = 64  # messages; fewer are quicker one by one
_MOST_CELLS = 1 << 18


def takes_blocks(core: Core) -> bool:
    model = core.model
    return bool(
        model
        and model.memory.experts
        and not (core.curves or core.stale or model.shadows.records or core.settings.shadow)
    )


class Block:
    """`stage` and then `play` it. Nothing changes in between."""

    def __init__(self, core: Core) -> None:
        assert core.model is not None
        self._core, self._model = core, core.model
        self.keys: list[str] = []
        self.entries: list[Entry] = []  # one for each message
        self._advised: list[Entry] = []
        self._awake: list[Mapping[str, Any]] = []
        self._slots: list[bytes] = []  # of those
        self._earlier: dict[str, tuple[RoundId, bytes]] = {}  # the slots of open rounds that it settles
        self._open: dict[str, int] = {}  # its own rounds that still wait, with their rows
        # Each outcome's row, how many are predicted by then, and its code. Earlier rounds count back from -1.
        self._due: list[float] = []

    def stage(self, messages: Iterable[PlainMessage], doubtful: Container[str]) -> int:
        """As many as it can; it returns how many. Only `doubtful` rounds may be in the journal."""
        core, model, combiner = self._core, self._model, self._model.combiner
        rows, taken, due = 0, set[str](), self._due
        most, longest = _MOST_CELLS // len(combiner.window.cells), core.limits.name_length
        read_outcome, unknown = model.kind.read_outcome, model.kind.unknown_outcome
        for round, advice, outcome in messages:
            key, code = str(round), nan
            if round is None or len(key) > longest or not key.isascii() or len(self.keys) >= most:
                break
            if outcome is not None:
                try:
                    if type(outcome) is list or (code := read_outcome(outcome)) == unknown:
                        break
                except Rejected:
                    break
                if core.provisional and is_real_number(outcome):
                    break
            if type(advice) is dict:
                if key in taken or key in model.open or key in model.early or key in doubtful:
                    break
                if (awake := combiner.stage_usual(advice)) is None:
                    break
                taken.add(key)
                self._slots.append(combiner.row.tobytes())
                self._awake.append(awake)
                self._advised.append(entry := Entry(round, advice, outcome))
                if outcome is None:
                    self._open[key] = rows
                else:
                    due += rows, rows + 1, code
                rows += 1
            elif advice is None and outcome is not None and self._stage_outcome(key, round, code):
                entry = Entry(round, None, outcome)
            else:
                break
            self.keys.append(key)
            self.entries.append(entry)
        return len(self.keys) if model.has_room_for(rows) else 0

    def _stage_outcome(self, key: str, round: RoundId, code: float) -> bool:
        combiner = self._model.combiner
        if key in self._open:
            self._due += self._open.pop(key), len(self._slots), code
        elif (
            key not in self._earlier
            and (held := self._model.open.get(key))
            and combiner.stage_outcome(held, code)
        ):
            self._earlier[key] = round, combiner.row.tobytes()
            self._due += -len(self._earlier), len(self._slots), combiner.window.slots.outcome
        else:
            return False
        return True

    def play(self) -> list[Prediction]:
        model, memory, count = self._model, self._model.memory, len(self._slots)
        window = memory.window_for(count + len(self._earlier), accounts=True)
        slots = [*self._slots, *(slot for _, slot in reversed(self._earlier.values()))]
        rows, width = np.r_[:count, -len(self._earlier) : 0], len(model.combiner.window.cells)
        window.cells[rows, :width] = np.frombuffer(b"".join(slots)).reshape(-1, width)
        due = np.array(self._due).reshape(-1, 3)
        turns, outcomes = due[:, :2].astype(np.int64), window.column("outcome")
        learnt = turns[:, 0]
        outcomes[:count], outcomes[learnt] = nan, due[:, 2]
        ids: list[Any] = [entry.round for entry in self._advised]
        self._close_earlier(window)
        scored = memory.loop(memory.cells, window.cells, 0, count, 0, NEVER, 1, turns)
        played = window.take(slice(count))
        predictions = list(model.combiner.describe_all(played.slots, ids))
        self._explain(played, predictions)
        self._keep_open(played)
        ids += [round for round, _ in reversed(self._earlier.values())]  # so that the rows count back to them
        if scored == UNSCORED:
            for row in learnt[np.isnan(np.take(window.accounts.loss, learnt))].tolist():
                model.not_scored(ids[row])
        if model.history:
            witness = RingWitness(model.history, memory, model.kind)
            witness.name(0, lambda rows: ([ids[row] for row in rows.tolist()], None))
            witness.read(window, learnt, 0)
            model.sample()
        return predictions

    def remarks(self) -> list[Rejection]:
        return self._model.take_remarks()

    def _close_earlier(self, window: Window) -> None:
        model, accounts = self._model, window.accounts
        accounts.cells[:] = nan
        for place, key in enumerate(self._earlier, 1):
            model.open_bytes -= len(model.open.pop(key))
            if model.history and (weights := model.history.waiting.pop(key, None)):
                accounts.weights[-place] = 0.0
                accounts.weights[-place, : len(weights) // 8] = np.frombuffer(weights)

    def _keep_open(self, played: Window) -> None:
        model, slot, weights = self._model, self._model.combiner.window.cells, played.accounts.weights
        for key, row in self._open.items():
            slot[:] = played.cells[row, : len(slot)]
            model.keep_open(key, len(self._awake[row]))
            if model.history:
                model.history.hold(key, weights[row].tobytes())

    def _explain(self, played: Window, predictions: list[Prediction]) -> None:
        by_name, rule = self._model.combiner.roster.by_name, self._model.rule_version
        weights = played.accounts.weights[:, by_name][~np.isnan(played.slots.advice[:, 0, by_name])].tobytes()
        start, corrections = 0, np.asarray(played.accounts.correction).tolist()
        for entry, awake, prediction, correction in zip(
            self._advised, self._awake, predictions, corrections, strict=True
        ):
            used = weights[start : (start := start + 8 * len(awake))]
            entry.weights = used if awake is entry.advice else with_sleepers(used, entry.advice or {}, awake)
            entry.prediction, entry.rule, entry.correction = prediction, rule, correction or None
