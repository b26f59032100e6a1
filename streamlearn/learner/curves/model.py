"""The model of a stream of curves. All of a curve's steps are predicted before any of them is learnt.

An outcome comes by position, for a curve without targets; or for a target, and then settles that step of
every curve. A step whose target's outcome is known already is hindsight: predicted, and never scored.
"""

import struct
import sys
from math import nan
from typing import Any, NamedTuple, Self

from streamlearn.errors import Rejected
from streamlearn.kinds.values import brief
from streamlearn.learner.curves import open_curve
from streamlearn.learner.curves.open_curve import OpenCurve
from streamlearn.learner.curves.reading import Curve, check_length, read_curve
from streamlearn.learner.events import Entry
from streamlearn.learner.journal import overlaid
from streamlearn.learner.model import Model, Rounds
from streamlearn.learner.targets import MARK
from streamlearn.messages import Prediction, Rejection, RoundId, Target

_MATCHED, _UNMATCHED = b"tm", b"tu"  # a target whose outcome is known: whether anyone has forecast it


class Vetted(NamedTuple):
    odd: dict[int, dict[str, Any]]  # the usable advice, read, of the steps that hold something new or odd
    excuses: dict[str, tuple[str, str]]  # the first for each expert


class CurveModel(Model):
    curves = True

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self._forecast_by: dict[
            str, dict[str, int]
        ] = {}  # for each target, its open curves and its step in each
        self._known: dict[str, bytes] = {}  # the latest targets to have had their outcome, oldest first

    # Advice.

    def vet(self, curve: Curve) -> Vetted:
        """The whole curve. Changes nothing, and may refuse it."""
        combiner, excuses = (
            self.combiner,
            {name: ("unusable_value", why) for name, why in curve.unusable.items()},
        )
        odd: dict[int, dict[str, Any]] = {
            position: {}
            for position, step in enumerate(curve.steps)
            if not (step and combiner.stage_usual(step))
        }
        given = {(at, name): value for at in odd for name, value in curve.steps[at].items()}
        usable, excused = combiner.read(given, needed=len(odd) == len(curve.steps))
        for (position, name), said in usable.items():
            odd[position][name] = said
        for (position, name), (reason, detail) in excused.items():
            excuses.setdefault(name, (reason, f"at step {position}, {detail}"))
        if usable or len(curve.steps) > self.memory.steps:
            combiner.vet_room({name for _, name in usable}, usable, max(len(curve.steps), self.memory.steps))
        return Vetted(odd, excuses)

    def admit(self, round: RoundId, curve: Curve, vetted: Vetted) -> None:
        """Let in a vetted curve's newcomers and its length."""
        usable: Any = {(at, name): said for at, step in vetted.odd.items() for name, said in step.items()}
        if usable:
            self.kind.admit(curve.advice, usable, self.limits)
        newcomers = sorted({name for _, name in usable} - self.combiner.roster.columns.keys())
        if newcomers or len(curve.steps) > self.memory.steps:
            self.combiner.seat(newcomers, len(curve.steps))
        for name, (reason, detail) in vetted.excuses.items():
            expert = name[: self.limits.name_length]
            self.remarks.append(Rejection(reason, f"{detail}; the expert sleeps there", round, expert, True))

    def advise_curve(
        self, key: str, entry: Any, curve: Curve, vetted: Vetted, published: Prediction | None
    ) -> Prediction:
        self.admit(entry.round, curve, vetted)
        combiner, standing = self.combiner, _split(published)
        answers: list[Prediction | None] = []
        steps: list[bytes | None] = []
        for position, advice in enumerate(curve.steps):
            if not (awake := vetted.odd.get(position, advice)):
                answers.append(None)
                steps.append(None)
                continue
            if position in vetted.odd:
                combiner.lay(awake)
            elif not combiner.stage_usual(advice):  # newcomers have made the stream too sparse for that
                combiner.lay(combiner.read(advice)[0])
            combiner.at_step(position)
            if position in standing:
                combiner.predict_as(standing[position], None)
            else:
                answers.append(combiner.predict(key, None)[0])
            steps.append(combiner.hold(len(awake)))
        for position, target in enumerate(curve.targets or ()):
            if target in self._known and steps[position]:
                steps[position], self._known[target] = None, _MATCHED
                self.memory.scores.unscored += 1
        self._keep_open(key, OpenCurve(steps, curve.targets))
        # With targets, the core gives an early outcome again as theirs.
        if (early := self.early.pop(key, None)) is not None and curve.targets is None and key in self.open:
            self.settle(key, entry.round, early)
        if len(self.open) > self.limits.open_rounds or self.open_bytes > self._most_open_bytes:
            self._expire_open()
        return published or _join(entry.round, answers, entry.targets)

    def _replay_advice(self, key: str, entry: Any, outcome: Any, published: Prediction | None) -> Prediction:
        curve = read_curve(entry.advice, entry.targets, self.limits)
        return self.advise_curve(key, entry, curve, self.vet(curve), published)

    def _keep_open(self, key: str, curve: OpenCurve) -> None:
        if curve.left:
            self.open[key] = curve
            self.open_bytes += len(curve)
            for position, target in curve.open_targets():
                self._forecast_by.setdefault(target, {})[key] = position

    def explain(self, entry: Entry, awake: Any) -> None:
        """The weights that the steps share, among those who spoke."""
        shared = zip(self.combiner.roster.names, self.memory.weights().tolist(), strict=True)
        weights = {name: weight for name, weight in shared if name in awake}
        total, names = sum(weights.values()) or 1.0, sorted(entry.advice or ())
        entry.weights = struct.pack(f"{len(names)}d", *(weights.get(name, nan) / total for name in names))
        entry.rule = self._rule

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
        elif (curve := self.open.get(key)) is not None:
            for position, value in enumerate(outcome):
                if value is not None:
                    self._learn(key, curve, position, self.kind.read_outcome(value))
        else:
            self._keep_early(key, overlaid(self.early.get(key), outcome))

    def _settle_target(self, target: str, outcome: float) -> None:
        forecast_by = self._forecast_by.pop(target, {})
        for key, position in forecast_by.items():
            self._learn(key, self.open[key], position, outcome)
        self._known[target] = _MATCHED if forecast_by else _UNMATCHED
        self.unmatched_outcomes += not forecast_by
        while len(self._known) > (most := self.limits.waiting_targets):
            if self._known.pop(oldest := next(iter(self._known))) == _UNMATCHED:
                detail = f"the outcome of target {oldest[len(MARK) :]}, which nobody forecast, is dropped"
                limit = f"more than limits.waiting_targets = {most} have come since"
                self.remarks.append(Rejection("expired", f"{detail}: {limit}", None, accepted=True))

    def _learn(self, key: str, curve: OpenCurve, position: int, outcome: float) -> None:
        if (step := curve.close(position)) is not None:
            self.open_bytes -= len(step)
            if not curve.left:
                del self.open[key]
            if not 0 <= (scored := self.combiner.learn(step, outcome)) < self._sample_at:
                self._after_scoring(key, scored)

    def cancel(self, key: str) -> None:
        if (curve := self.open.pop(key, None)) is not None:
            self.open_bytes -= len(curve)
            self.memory.scores.unscored += curve.left
            for _, target in curve.open_targets():
                del self._forecast_by[target][key]
                if not self._forecast_by[target]:
                    del self._forecast_by[target]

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
            steps = [step and self._restored(key, step, outdated) for step in curve.steps()]
            self._keep_open(key, OpenCurve(steps, curve.targets, curve.touched))
        elif key.startswith(MARK):
            self._known[sys.intern(key)] = _MATCHED if held == _MATCHED else _UNMATCHED
        else:
            super().restore_round(key, held, outdated)

    def renew_notes(self, teacher: Self) -> None:
        for key, curve in self.open.items():
            steps, taught = curve.steps(), teacher.open[key].steps() if key in teacher.open else None
            for position, step in enumerate(steps):
                if step:
                    self.combiner.renew_notes(step, taught and taught[position])
                    steps[position] = self.combiner.hold_as_it_is()
            self.open[key] = OpenCurve(steps, curve.targets, curve.touched)
        self.open_bytes = sum(map(len, self.open.values()))


def _join(round: RoundId, steps: list[Any], targets: list[Target] | None) -> Prediction:
    quantiles = [step and step.quantiles for step in steps]
    values = [step and step.prediction for step in steps]
    return Prediction(round, values, None, None, quantiles if any(quantiles) else None, targets)


def _split(curve: Any) -> dict[int, Prediction]:
    """The steps that were answered."""
    if curve is None or type(curve.prediction) is not list:
        return {}
    quantiles = dict(enumerate(curve.quantiles or ()))
    steps = ((at, value) for at, value in enumerate(curve.prediction) if value is not None)
    return {at: Prediction(curve.round, value, None, None, quantiles.get(at)) for at, value in steps}
