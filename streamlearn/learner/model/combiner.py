"""Combines one round's advice at a time: it lays the advice out in a slot, and runs the loop on that."""

import struct
from collections.abc import Iterable, Iterator, Mapping
from functools import partial
from math import nan
from operator import itemgetter
from typing import Any

import numpy as np

from streamlearn.compiled.loop import NONE_DUE, UNSCORED, Slot
from streamlearn.errors import Rejected
from streamlearn.kinds.kind import Excuses, Kind, Packer
from streamlearn.learner.model import open_rounds
from streamlearn.learner.model.memory import Memory, Window
from streamlearn.learner.model.roster import Roster
from streamlearn.messages import MOST_LEVELS, Prediction, RoundId
from streamlearn.settings import Limits, size_in_bytes

_OUTCOME, _PREDICTION, _DRAWN = (
    Slot.start_of(name, (0, 0, 0)) for name in ("outcome", "prediction", "drawn")
)
_SPARSE = 32  # with fewer than one in so many awake, the quick way in would cost more than the advice
_SMALL_ROUND = 36  # cells, beside two for each awake expert, up to which an open round is held as it lies


class Combiner:
    def __init__(self, kind: Kind, memory: Memory, limits: Limits) -> None:
        self.kind, self.memory, self.limits = kind, memory, limits
        self.roster = Roster()
        self._shape: tuple[int, ...] = ()
        self._packed = -1  # the experts that `_pack` takes
        self._pack: Packer
        self._seated_advice: Any
        self._cells: Any
        self._forecast: Any
        self._header = b""

    def refit(self) -> None:
        """Rebuild all that depends on the experts and labels."""
        memory = self.memory
        memory.round.by_name[: memory.experts], memory.round.rank[:] = self.roster.by_name, self.kind.ranks()
        self._packed, self._header = -1, b""
        if self._shape == (shape := (id(memory.cells), *memory.shape)):
            return
        self._shape, self.window = shape, Window.blank(memory.shape, memory.rule)
        play = partial(memory.loop, memory.cells, self.window.cells[None])
        self._predict = partial(play, 0, 1, 0, 1, 1, NONE_DUE)
        self._learn = partial(play, 1, 1, 0, 0, 1, NONE_DUE)
        self._predict_and_learn = partial(play, 0, 1, 0, 0, 1, NONE_DUE)
        self._advice, self.row = self.window.slots.advice, self.window.cells.data.cast("B")
        self._cells, self._forecast = self.row.cast("d"), self.window.slots.forecast.data
        self._weights = memory.round.weights_by_name.data
        self.correction: Any = memory.cells[memory.round.start_of("correction", memory.shape) :].data

    def forget_packer(self) -> None:
        self._packed = -1

    def stage_usual(self, advice: Mapping[str, Any]) -> Mapping[str, Any] | None:
        """The quick way to stage a round that holds nothing new or odd. Returns the awake experts' advice."""
        try:
            if len(advice) == self._packed:
                given = values = self._pick(advice)
            elif self.memory.experts > _SPARSE * len(advice):
                return None
            elif self._packed < 0:
                return self.stage_usual(advice) if self._make_packer() else None
            elif len(everyone := {**self._asleep, **advice}) == self._packed:
                given, values = advice.values(), everyone.values()
            else:
                return None
            row = self._pack(given, values)
        except (KeyError, TypeError, ValueError, OverflowError, struct.error):
            awake = {name: value for name, value in advice.items() if value is not None}
            return self.stage_usual(awake) if len(awake) < len(advice) else None
        if row is None:
            return None
        self._seated_advice[:] = row
        return advice

    def _make_packer(self) -> bool:
        names = self.roster.names
        if len(names) < 2 or (found := self.kind.packer(len(names))) is None:
            return False
        self._pack, self._asleep = found[0], dict.fromkeys(names, found[1])
        self._packed, self._pick = len(names), itemgetter(*names)
        seated = self._advice[:, : len(names)].T
        self._seated_advice = seated if self.kind.has_axis else seated[:, 0].data.cast("B")
        return True

    def vet(self, advice: Mapping[str, Any]) -> tuple[dict[str, Any], Excuses]:
        """The usable advice, read, and why the rest is not. Changes nothing, and may refuse the round."""
        usable, excuses = self.read(advice)
        self.vet_room(usable, usable)
        return usable, excuses

    def read(self, advice: Mapping[Any, Any]) -> tuple[dict[Any, Any], dict[Any, Any]]:
        kind, limits, read = self.kind, self.limits, self.kind.read
        usable = {name: said for name, value in advice.items() if (said := read(value)) is not None}
        excuses = kind.vet(usable, limits)
        for name in excuses:
            del usable[name]
        if not usable:
            given = [f": {kind.complaint(value)}" for value in advice.values() if value is not None][:1]
            reason, detail = next(iter(excuses.values()), ("no_advice", "".join(["nobody is awake", *given])))
            raise Rejected("no_advice" if reason == "unusable_value" else reason, detail)
        if len(usable) + len(excuses) < len(advice):
            unread = (name for name in advice if name not in usable and name not in excuses)
            excuses |= {
                n: ("unusable_value", kind.complaint(advice[n])) for n in unread if advice[n] is not None
            }
        return usable, excuses

    def vet_room(self, speakers: Iterable[str], usable: Mapping[Any, Any], steps: int = 1) -> None:
        kind, limits = self.kind, self.limits
        if newcomers := [name for name in speakers if name not in self.roster.columns]:
            self.roster.vet(newcomers, limits, self.memory.rule.max_experts)
        experts = self.memory.experts + len(newcomers)
        widest = max(limits.labels, MOST_LEVELS)
        if 8 * experts * widest * steps > size_in_bytes(limits.round_bytes):
            self._vet_size(experts, min(kind.outputs(usable), widest), steps)

    def _vet_size(self, experts: int, outputs: int, steps: int) -> None:
        width, most = type(self.kind).shape(experts, outputs)[2] * steps, self.limits.round_bytes
        held = self.memory.experts * self.memory.shape[2] * max(self.memory.steps, 1)
        if 8 * experts * width > max(size_in_bytes(most), 8 * held):
            detail = (
                f"{experts:,} experts with {width:,} values each are more than limits.round_bytes = {most}"
            )
            raise Rejected("too_large", f"{detail}; retire some, or raise the limit")

    def stage(self, advice: Mapping[str, Any], usable: Mapping[str, Any]) -> None:
        """Stage vetted advice, letting in its new experts and labels."""
        kind, changes = self.kind, self.kind.changes
        kind.admit(advice, usable, self.limits)
        newcomers = sorted([name for name in usable if name not in self.roster.columns])
        if newcomers or kind.changes != changes:
            self.seat(newcomers)
        self.lay(usable)

    def seat(self, newcomers: list[str], steps: int = 0) -> None:
        self.roster.seat(newcomers, int(self.memory.round.joined))
        self.memory.resize(None, len(newcomers), self.kind.outputs(), steps)
        self.refit()

    def keep(self, columns: list[int]) -> None:
        """Retire all the other experts."""
        self.roster = self.roster.keeping(columns)
        self.memory.resize(columns, 0, self.kind.outputs())
        self.refit()

    def lay(self, usable: Mapping[str, Any]) -> None:
        self._advice.fill(0.0)
        self._advice[0] = nan
        columns = self.roster.columns
        self.kind.encode(list(usable.values()), self._advice, [columns[name] for name in usable])

    def predict(self, round: RoundId, outcome: float | None) -> tuple[Prediction, int]:
        """Predict the staged round and, given its outcome, learn. Gives what the loop returned too."""
        cells = self._cells
        if outcome is None:
            scored = self._predict()
        else:
            cells[_OUTCOME] = outcome
            scored = self._predict_and_learn()
        expert = self.roster.names[int(drawn)] if (drawn := cells[_DRAWN]) >= 0 else None
        return self.kind.describe(round, cells[_PREDICTION], expert, self._forecast.tolist()), scored

    def predict_as(self, published: Prediction, outcome: float | None) -> int:
        """The same, where what was once published stands in for our prediction."""
        scored = self._predict()
        self.kind.republish(published, self.window.slots)
        if outcome is None:
            return scored
        self._cells[_OUTCOME] = outcome
        return self._learn()

    def describe_all(self, slots: Slot, ids: Iterable[RoundId]) -> Iterator[Prediction]:
        """The predictions in a window's slots."""
        experts = map([*self.roster.names, None].__getitem__, np.asarray(slots.drawn).astype(int).tolist())
        values = np.asarray(slots.prediction).tolist()
        return map(self.kind.describe, ids, values, experts, slots.forecast.tolist())

    def weights_used(self, awake: int) -> bytes:
        """The weights behind the last prediction, for its awake experts in name order."""
        return self._weights[:awake].tobytes()

    def hold(self, speaking: int) -> bytes:
        """The round just predicted."""
        if len(self._cells) > 2 * speaking + _SMALL_ROUND:
            crowded = 2 * speaking > self.memory.experts
            if not (crowded and 2 * np.count_nonzero(self.window.cells) > len(self._cells)):
                return open_rounds.pack(self.window, self.roster.serials, self.kind.changes, self.memory.rule)
        return (self._header or self.header()) + self.row

    def hold_as_it_is(self) -> bytes:
        return self.hold(int(np.count_nonzero(~np.isnan(self._advice[0]))))

    def header(self) -> bytes:
        """What makes an open round of a window's whole row."""
        shape, serials = self.memory.shape, self.roster.serials
        self._header = self._header or open_rounds.header(shape, serials, self.kind.changes, len(self._cells))
        return self._header

    def reopen(self, held: bytes, notes: bool = True) -> int:
        """Put an open round back in the slot, whatever has changed since; give the kind's `changes` then."""
        serials, changes, then = open_rounds.unpack(held, self.memory.rule)
        self.window.cells.fill(0.0)
        if notes:
            self.window.copy_from(then, [])
        else:
            self.window.slots.copy_from(then.slots, [])
        seated, advice = self.roster.serials, then.slots.advice
        columns = seated.searchsorted(serials)
        stayed = np.flatnonzero(seated.take(columns, mode="clip") == serials) if len(seated) else columns[:0]
        self._advice[0] = nan
        self._advice[: len(advice), columns[stayed]] = advice[:, stayed]
        return changes

    def answer_again(self, round: RoundId, held: bytes, advice: Mapping[str, Any]) -> Prediction | None:
        """An open round's prediction, if this is its advice. The draw is known until someone retires."""
        try:
            self.lay(self.vet(advice)[0])
        except (Rejected, KeyError):  # it has experts or labels that the stream has not
            return None
        resent, slots = self._advice.copy(), self.window.slots
        self.reopen(held)
        if not np.array_equal(resent, self._advice, equal_nan=True):
            return None
        known = slots.drawn >= 0 and self.memory.round.joined == self.memory.experts
        expert = self.roster.names[int(slots.drawn)] if known else None
        return self.kind.describe(round, slots.prediction, expert, self._forecast.tolist())

    def renew_notes(self, held: bytes, taught: bytes | None) -> None:
        """Put an open round in the slot, with the notes of that round elsewhere, or else with today's."""
        self.reopen(held)
        published, scores = self.window.slots.cells.copy(), self.memory.scores
        if taught is None:
            predictions = scores.predictions
            self._predict()
            scores.predictions = predictions
        else:
            self.window.copy_from(open_rounds.unpack(taught, self.memory.rule).window, [])
        self.window.slots.cells[:] = published

    def learn(self, held: bytes, outcome: float) -> int:
        """Gives what the loop returns."""
        if self.stage_outcome(held, outcome):
            return self._learn()
        self.memory.scores.unscored += 1
        return UNSCORED

    def stage_outcome(self, held: bytes, outcome: float) -> bool:
        """Put an open round back in the slot with its outcome, unless its experts have all retired."""
        header = self._header
        if header and held.startswith(header):
            self.row[:] = held[len(header) :]
        else:
            outcome = self.kind.outcome_then(outcome, self.reopen(held))
            if np.isnan(self._advice[0]).all():
                return False
        self._cells[_OUTCOME] = outcome
        return True
