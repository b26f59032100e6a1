"""The model of a stream of curves. All of a curve's steps are predicted before any of them is learnt.

An outcome comes by position, for a curve without targets; or for a target, and then settles that step of
every curve. A step whose target's outcome is known already is hindsight: predicted, and never scored.
"""

import struct
import sys
from collections import deque
from collections.abc import Callable
from functools import partial
from itertools import zip_longest
from math import isnan, nan
from typing import Any, Self

import numpy as np

from streamlearn.compiled.loop import NONE_DUE, UNSCORED, Slot
from streamlearn.errors import Rejected
from streamlearn.kinds.values import brief
from streamlearn.learner.curves import open_curve, staging
from streamlearn.learner.curves.open_curve import CLOSED, OpenCurve
from streamlearn.learner.curves.reading import Curve, check_length, not_a_curve, read_curve
from streamlearn.learner.curves.staging import Vetted
from streamlearn.learner.events import Entry
from streamlearn.learner.history.history import step_key
from streamlearn.learner.journal.journal import overlaid
from streamlearn.learner.model.memory import Window
from streamlearn.learner.model.model import Model, Rounds
from streamlearn.learner.targets import MARK, target_text
from streamlearn.messages import Prediction, Rejection

_WORTH_A_WINDOW = 12  # steps; fewer are learnt quicker one by one
_FEW_CURVES = 2  # so many open ones are not worth shrinking
_MATCHED, _UNMATCHED = b"tm", b"tu"  # a target whose outcome is known: whether anyone has forecast it


class CurveModel(Model):
    curves = True

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self._forecast_by: dict[str, list[str]] = {}  # for each target, the curves in which its step is open
        self._known: dict[str, bytes] = {}  # the latest targets to have had their outcome
        self._known_in_order: deque[str] = deque()

    # Advice.

    def advise_curve(
        self, key: str, entry: Any, curve: Curve, vetted: Vetted, published: Prediction | None
    ) -> Prediction:
        combiner, memory = self.combiner, self.memory
        staging.admit(combiner, curve, vetted)
        for name, (reason, detail) in vetted.excuses.items():
            expert = name[: self.limits.name_length]
            self.remarks.append(
                Rejection(reason, f"{detail}; the expert sleeps there", entry.round, expert, True)
            )
        window = staging.lay_out(combiner, curve, vetted, accounts=bool(self.history))
        memory.loop(memory.cells, window.cells, 0, curve.length, 0, curve.length, 1, NONE_DUE)
        values = [None if isnan(one) else one for one in window.column("prediction")[: curve.length].tolist()]
        if published:
            self._republish(published, window, values)
        places = [CLOSED if value is None else position for position, value in enumerate(values)]
        for position, target in enumerate(curve.targets or ()):
            if target in self._known and places[position] != CLOSED:
                places[position], self._known[target] = CLOSED, _MATCHED
                self.memory.scores.unscored += 1
        rows = window.cells[: curve.length, : len(combiner.window.cells)].copy()
        self._keep_open(key, OpenCurve(combiner.header(), rows, places, curve.targets))
        if self.history:
            self.history.hold_steps(key, places, window.accounts.weights)
        # With targets, the core gives an early outcome again as theirs.
        if (early := self.early.pop(key, None)) is not None and curve.targets is None and key in self.open:
            self.settle(key, entry.round, early)
        self._expire_open()
        return published or Prediction(
            entry.round, values, None, None, self._quantiles(window, values), entry.targets
        )

    def _quantiles(self, window: Window, values: list[float | None]) -> list[dict[str, float] | None] | None:
        if not self.kind.levels:
            return None
        steps = zip(values, self.kind.quantiles(window.slots.forecast).tolist(), strict=False)
        found = [None if value is None or isnan(row[0]) else self.kind.by_level(row) for value, row in steps]
        return found if any(found) else None

    def _republish(self, published: Any, window: Window, values: list[float | None]) -> None:
        said = published.prediction if type(published.prediction) is list else ()
        for step, (ours, value, quantiles) in enumerate(zip_longest(values, said, published.quantiles or ())):
            if ours is not None and value is not None:
                self.kind.republish(
                    Prediction(0, value, None, None, quantiles), Slot(window.cells[step], window.shape)
                )

    def _replay_advice(self, key: str, entry: Any, outcome: Any, published: Prediction | None) -> Prediction:
        curve = read_curve(entry.advice, entry.targets, self.limits)
        return self.advise_curve(key, entry, curve, staging.vet(self.combiner, curve), published)

    def _keep_open(self, key: str, curve: OpenCurve) -> None:
        if curve.left:
            self.open[key] = curve
            self.open_bytes += len(curve)
            for target in curve.open_targets():
                self._forecast_by.setdefault(target, []).append(key)
        else:
            self.shadows.forget(key)

    def explain(self, entry: Entry, awake: Any) -> None:
        """The weights that the steps share, among those who spoke."""
        shared = zip(self.combiner.roster.names, self.memory.weights().tolist(), strict=True)
        weights = {name: weight for name, weight in shared if name in awake}
        total, names = sum(weights.values()) or 1.0, sorted(entry.advice or ())
        entry.weights = struct.pack(f"{len(names)}d", *(weights.get(name, nan) / total for name in names))
        entry.rule = self.rule_version

    # Outcomes.

    def check_outcome(self, given: Entry) -> None:
        if given.target is not None:
            self.kind.read_outcome(given.outcome)
        elif type(given.outcome) is list:
            check_length(len(given.outcome), self.limits)
            for value in given.outcome:
                if value is not None:
                    self.kind.read_outcome(value)
        else:
            detail = (
                f"a curve's outcome is a list with a value or null for each step, not {brief(given.outcome)}"
            )
            raise Rejected("unusable_outcome", f'{detail}; one value goes with a "target"')

    def settle(self, key: str, round: Any, outcome: Any) -> None:
        if key.startswith(MARK):
            self._settle_target(key, self.kind.read_outcome(outcome))
        elif key in self.open:
            steps = [(key, position) for position, value in enumerate(outcome) if value is not None]
            self._learn(steps, [self.kind.read_outcome(value) for value in outcome if value is not None])
        else:
            self._keep_early(key, overlaid(self.early.get(key), outcome))

    def _settle_target(self, target: str, outcome: float) -> None:
        forecast_by = self._forecast_by.pop(target, [])
        steps = [(key, self.open[key].targets.index(target)) for key in forecast_by]
        self._learn(steps, [outcome] * len(steps))
        self._know(target, matched=bool(forecast_by))
        self.unmatched_outcomes += not forecast_by
        while len(self._known) > (most := self.limits.waiting_targets):
            if self._known.pop(oldest := self._known_in_order.popleft()) == _UNMATCHED:
                detail = f"the outcome of target {oldest[len(MARK) :]}, which nobody forecast, is dropped"
                limit = f"more than limits.waiting_targets = {most} have come since"
                self.remarks.append(Rejection("expired", f"{detail}: {limit}", None, accepted=True))

    def _know(self, target: str, matched: bool) -> None:
        if target not in self._known:
            self._known_in_order.append(target)
        self._known[target] = _MATCHED if matched else _UNMATCHED

    def _learn(self, steps: list[tuple[str, int]], outcomes: list[float]) -> None:
        """Each is a curve's key and a position in it; those that are not open are passed over."""
        closed, watched = [], {}  # the shadows' advice, by step
        for (key, position), outcome in zip(steps, outcomes, strict=True):
            if (curve := self.open.get(key)) is not None and (held := curve.close(position)) is not None:
                closed.append((key, position, curve.targets and curve.targets[position], held, outcome))
                if said := self.shadows.waiting.get(key):
                    about = curve.targets[position] if curve.targets else None
                    watched[key, position] = {name: one.at(position, about) for name, one in said.items()}
                self.open_bytes -= len(held)
                if not curve.left:
                    del self.open[key]
                    self.shadows.forget(key)
        if len(self.open) > _FEW_CURVES:
            for key in {key for key, _ in steps if key in self.open}:
                self.open[key].shrink()
        at_once = len(closed) >= _WORTH_A_WINDOW and not (self.history or watched)  # which must see each step
        if at_once and (scored := self._learn_at_once([one[3:] for one in closed])) is not None:
            if scored == UNSCORED:
                self.not_scored(closed[0][0])
            return
        for key, position, target, held, outcome in closed:
            if (scored := self.combiner.learn(held, outcome)) == UNSCORED:
                self.not_scored(key, step_key(key, position))
            elif self._witness:
                self._witness.scored(
                    key, scored, step_key(key, position), position, target and target_text(target)
                )
            if scored != UNSCORED and (key, position) in watched:
                self.shadows.score_slot(self.combiner, watched[key, position], outcome)

    def is_decided(self, key: str, predicted: bool) -> bool:
        return super().is_decided(key, predicted) or (key in self.open and self.open[key].touched)

    def _shadow_complaint(self, value: Any) -> str | None:
        if type(value) is not list:
            return not_a_curve(value)
        return next(filter(None, (self.kind.shadow_complaint(one) for one in value if one is not None)), None)

    def _learn_at_once(self, closed: list[tuple[bytes, float]]) -> int | None:
        """Gives what the loop returns, or None if the experts have changed since."""
        (steps, outcomes), count = zip(*closed, strict=True), len(closed)
        memory, header = self.memory, self.combiner.header()
        if not all(step.startswith(header) for step in steps):
            return None
        window, rows = memory.window_for(count), np.frombuffer(b"".join(steps), np.uint8).reshape(count, -1)
        window.cells.view(np.uint8)[:count] = rows[:, len(header) :]
        window.column("outcome")[:count] = outcomes
        return memory.loop(memory.cells, window.cells, count, count, 0, 0, 1, NONE_DUE)

    def cancel(self, key: str) -> None:
        if (curve := self.open.pop(key, None)) is not None:
            self.open_bytes -= len(curve)
            self.memory.scores.unscored += curve.left
            for position in curve.open_positions():
                self._forget_weights(step_key(key, position))
            for target in curve.open_targets():
                self._forecast_by[target].remove(key)
                if not self._forecast_by[target]:
                    del self._forecast_by[target]
        self.shadows.forget(key)

    # What waits.

    def awaits_outcome(self, key: str, outcome: Any) -> bool:
        curve = self.open.get(key)
        return (
            curve is not None and not curve.touched and not curve.targets and len(outcome) <= curve.length()
        )

    def waits(self, key: str) -> bool:
        return super().waits(key) or key in self._forecast_by or key in self._known

    def pending(self) -> int:
        return sum(curve.left for curve in self.open.values())

    def waiting_rounds(self) -> Rounds:
        return (
            super().waiting_rounds() | {key: curve.save() for key, curve in self.open.items()} | self._known
        )

    def restore_round(self, key: str, held: bytes, outdated: bool) -> None:
        if held.startswith(open_curve.TAG):
            curve = OpenCurve.restore(held)
            if outdated:
                curve = self._remade(curve, lambda _, step: self.combiner.reopen(step, notes=False))
            else:
                self._restored(key, curve.step(curve.open_positions()[0]) or b"", outdated)  # checks its size
            self._keep_open(key, curve)
        elif key.startswith(MARK):
            self._know(sys.intern(key), matched=held == _MATCHED)
        else:
            super().restore_round(key, held, outdated)

    def renew_notes(self, teacher: Self) -> None:
        for key, curve in self.open.items():
            taught = teacher.open[key].step if key in teacher.open else lambda _: None
            self.open[key] = self._remade(curve, partial(self._renew_step, taught))
        self.open_bytes = sum(map(len, self.open.values()))

    def _renew_step(self, taught: Callable[[int], bytes | None], position: int, step: bytes) -> None:
        self.combiner.renew_notes(step, taught(position))

    def _remade(self, curve: OpenCurve, put_in_slot: Callable[[int, bytes], object]) -> OpenCurve:
        """With each open step as that leaves it in the combiner's slot."""
        rows, places = np.zeros((curve.length(), len(self.combiner.window.cells))), [CLOSED] * curve.length()
        for position in curve.open_positions():
            put_in_slot(position, curve.step(position) or b"")
            rows[position], places[position] = self.combiner.window.cells, position
        remade = OpenCurve(self.combiner.header(), rows, places, curve.targets)
        remade.touched = curve.touched
        return remade
