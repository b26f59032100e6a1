"""One stream's core: events in, results out. Resending is safe, and the kind needs no set-up.

For each event it asks the journal what is new in it, settles the stream's kind, plays it on the model, and
records it. Everything that can refuse an event runs before anything changes. A change of kind, settings or
rule builds a new model from the journal.
"""

import logging
from collections import OrderedDict
from operator import countOf
from typing import Any

from msgspec.structs import replace

from streamlearn.errors import Rejected, SettingsError
from streamlearn.kinds import KINDS
from streamlearn.kinds.inference import (
    AMBIGUOUS,
    NUMBERS,
    Evidence,
    Finding,
    likeliest,
    looks_otherwise,
    shows_numbers,
    widest,
)
from streamlearn.kinds.kind import Certainty, Kind
from streamlearn.kinds.values import as_label, brief, is_real_number, meaning, plain
from streamlearn.learner import repeats
from streamlearn.learner.events import Advice, Cancel, Declare, Entry, Event, Outcome, Result, Retire
from streamlearn.learner.history import History, Trace
from streamlearn.learner.journal import Journal
from streamlearn.learner.method import method_for, possible_kinds
from streamlearn.learner.model import Model, expired
from streamlearn.learner.relearning import Relearnt, differ_in_extras, relearn, with_other_extras
from streamlearn.learner.roster import Roster, check_experts, check_name
from streamlearn.learner.totals import Carried, Standing, standing
from streamlearn.messages import KindName, Rejection, RoundId, Summary, Value
from streamlearn.settings import Learning, Limits


class Core:
    def __init__(
        self, stream: str, settings: Learning, limits: Limits, journal: Journal, history_points: int = 0
    ) -> None:
        self.stream, self.settings, self.limits, self.journal = stream, settings, limits, journal
        self.revision = 0  # counts the changes that replaying the journal would not repeat
        # The rest is for this package alone.
        self.history_points = history_points
        self.model: Model | None = None  # until the kind is known
        self.provisional = False
        self.told: KindName | None = None  # by a message
        self.evidence = Evidence()
        self.held: OrderedDict[str, None] = OrderedDict()  # rounds that wait in the journal for the kind
        self.carried = Carried()
        possible_kinds(settings)

    def take(self, event: Event) -> Result:
        if type(event) is Advice:
            return self._advise(event.round, event.advice, event.outcome, event.kind)
        if type(event) is Outcome:
            return self._settle(event.round, event.outcome, event.kind)
        if type(event) is Cancel:
            return self._cancel(event.round, event.begun)
        if type(event) is Retire:
            return self._retire(event.experts)
        assert type(event) is Declare
        self._find_kind(None, None, event.kind)
        return Result()

    def _advise(self, round: RoundId, advice: dict[str, Any], outcome: Any, told: KindName | None) -> Result:
        key, model = str(round), self.model
        if len(key) > self.limits.name_length or not key.isascii():
            check_name(key, "the round's id", self.limits)
        past = self.journal.recall(key)
        if past is not None or (model is not None and (key in model.open or key in model.early)):
            past = repeats.past_of(key, past, model, advice)
            if repeats.is_old_advice(past, advice, self.settings):
                return self._answer_again(round, past, outcome, told)
            if outcome is not None:
                repeats.is_old_outcome(past, outcome, self.settings, model)
        awake = model.combiner.stage_usual(advice) if model is not None else None
        if awake is None:
            if len(advice) > max(self.limits.experts, model.memory.experts if model else 0):
                check_experts(
                    len(advice) - countOf(advice.values(), None), self.limits
                )  # before any work on each
            advice = {name: plain(value) for name, value in advice.items()}
        if model is None or told or (self.provisional and (awake is None or is_real_number(outcome))):
            before, model = model, self._find_kind(advice, outcome, told)
            if model is None:
                return self._hold(key, Entry(round, advice, outcome))
            awake = awake if model is before else None
        if awake is None:
            awake = model.stage(round, advice, outcome)
        prediction = model.advise(key, round, awake, outcome)
        entry = Entry(round, advice, outcome, prediction)
        if self.journal.explains:
            model.explain(entry, awake)
        self.journal.record(key, entry)
        return Result(prediction, entry, _taken(model) if model.remarks else ())

    def _answer_again(self, round: RoundId, past: Entry, outcome: Any, told: KindName | None) -> Result:
        """Old advice may still bring the outcome, or the kind."""
        if outcome is not None:
            result = self._settle(round, outcome, told)
        else:
            result = self.take(Declare(told)) if told else Result()
        prediction = past.prediction or (self.journal.recall(str(round)) or past).prediction
        if prediction is None and self.model is not None:
            raise Rejected("no_advice", "the round's advice is not usable in a stream of this kind")
        remarks = result.remarks if prediction else [Rejection("ambiguous_kind", AMBIGUOUS, round)]
        return Result(prediction and replace(prediction, round=round), result.entry, remarks, repeat=True)

    def _settle(self, round: RoundId, outcome: Value, told: KindName | None) -> Result:
        key, model = str(round), self.model
        if model is None or key not in model.open:
            check_name(key, "the round's id", self.limits)
            past = repeats.past_of(key, self.journal.recall(key), model)
            if repeats.is_old_outcome(past, outcome, self.settings, model):
                return replace(self.take(Declare(told)) if told else Result(), repeat=True)
            if past.cancel or (past.advice is not None and model is not None):
                raise repeats.closed()
        if model is None or told or (self.provisional and is_real_number(outcome)):
            model = self._find_kind(None, outcome, told)
        entry = Entry(round, None, outcome)
        if model is None:
            return self._hold(key, entry)
        model.settle(key, round, outcome)
        self.journal.record(key, entry)
        return Result(None, entry, _taken(model) if model.remarks else ())

    def _cancel(self, round: RoundId, begun: bool) -> Result:
        key = str(round)
        if not (begun or self.is_open(key) or key in self.held):
            return Result()
        self.replay(entry := Entry(round, cancel=True))
        self.journal.record(key, entry)
        return Result(None, entry)

    def _retire(self, names: list[str]) -> Result:
        seated = self.model.combiner.roster.columns if self.model else {}
        result = Result()
        if strangers := [name for name in names if name not in seated]:
            detail = f"the stream has no expert {brief(min(strangers))} to retire"
            result.remarks = [Rejection("unknown_expert", detail, None, accepted=True)]
        if known := [name for name in names if name in seated]:
            result.entry = Entry(retire=known)
            self.replay(result.entry)
            self.journal.record(None, result.entry)
        return result

    def _hold(self, key: str, entry: Entry) -> Result:
        """The kind is still unknown."""
        remarks = self._remember(key)
        self.journal.record(key, entry)
        if entry.advice is not None:
            remarks.append(Rejection("ambiguous_kind", AMBIGUOUS, entry.round))
        return Result(None, entry, remarks)

    def _remember(self, key: str) -> list[Rejection]:
        self.held[key], most = None, self.limits.open_rounds
        over = range(len(self.held) - most)
        return [expired(self.held.popitem(last=False)[0], "a kind", f"open_rounds = {most}") for _ in over]

    def replay(self, entry: Entry, as_published: bool = False) -> None:
        """Apply an entry that the journal already holds."""
        if self.model is not None:
            self.model.replay(entry, as_published)
        elif entry.round is not None:
            self._remember(str(entry.round))
        for name in entry.retire or ():
            self.carried.experts.pop(name, None)

    def _find_kind(self, advice: dict[str, Any] | None, outcome: Any, told: KindName | None) -> Model | None:
        """Give the stream its kind, or a new one, where this input shows it."""
        model, possible = self.model, possible_kinds(self.settings)
        if outcome is not None and model is None and as_label(outcome, True) is None:
            raise Rejected("unusable_outcome", f"the outcome {brief(outcome)} is no label or usable number")
        found: Finding | Evidence
        if model is not None and not self.provisional:
            if told != model.kind.name:
                detail = f"this is a {model.kind.name} stream; to relearn it, change kind in the settings"
                raise Rejected("wrong_kind", detail)
            return model
        if told is not None:
            if KINDS[told] not in possible:
                raise Rejected("wrong_kind", f"the stream's settings do not allow the kind {told}")
            found = KINDS[told], Certainty.TOLD
        elif model is None:
            found = self.evidence.weigh(None if advice is None else advice.values(), outcome, possible)
        elif shows_numbers((outcome, *(advice or {}).values())):
            found = NUMBERS
        else:
            return model
        if isinstance(found, Evidence):
            Roster().vet(
                [name for name, value in (advice or {}).items() if meaning(value, True)], self.limits
            )
            self.revision += found != self.evidence
            self.evidence = found
            return None
        fresh = self._new_model(self.settings, self.limits, *found)
        if advice is not None:
            fresh.combiner.vet(advice)
        if outcome is not None:
            fresh.kind.read_outcome(outcome)
        self.adopt(relearn(self.settings, model, fresh, self.journal))
        self.told = told or self.told
        return self.model

    def _new_model(self, settings: Learning, limits: Limits, kind: type[Kind], certainty: Certainty) -> Model:
        certainty = Certainty.TOLD if settings.kind or self.told else certainty
        method = method_for(settings, kind)
        model = Model(self.stream, method, certainty, limits, self.journal.explains)
        model.keep_history(History(self.history_points) if self.history_points else None)
        return model

    def prepare(self, settings: Learning, limits: Limits) -> Relearnt:
        """The stream as it would be under other settings, for `adopt`. Changes nothing."""
        kinds, old = widest(possible_kinds(settings)), self.model
        try:
            if old is not None and (kind := KINDS[old.kind.name]) in possible_kinds(settings):
                certainty = (
                    Certainty.PROVISIONAL if self.provisional and len(kinds) > 1 else Certainty.INFERRED
                )
                fresh = self._new_model(settings, limits, kind, certainty)
            elif old is not None or len(kinds) == 1:
                fresh = self._new_model(settings, limits, likeliest(kinds, False), Certainty.INFERRED)
            else:
                return Relearnt(settings, None, Certainty.INFERRED, [])
            if old is not None and differ_in_extras(old, fresh):
                return with_other_extras(settings, old, fresh, self.journal)
            if old is not None and old.method != fresh.method and not self.journal.complete:
                detail = "the journal no longer reaches back to the stream's start, so it cannot relearn"
                raise Rejected("cannot_relearn", f"{detail}; keep its old kind and settings, or delete it")
            return relearn(settings, old, fresh, self.journal)
        except Rejected as refusal:
            raise SettingsError(f"stream {self.stream!r}: {refusal.detail}") from None

    def adopt(self, change: Relearnt) -> None:
        """Predictions already published stand."""
        self.settings, model = change.settings, change.model
        self.revision += 1
        if model is None:
            return
        if model is not self.model:
            self.carried.switch(self.model, model)
            if self.model is not None:
                message = "stream %r relearnt from its journal, as %s with the rule %s and the loss %s"
                method = model.method
                logging.getLogger("streamlearn").info(
                    message, self.stream, model.kind.plural, method.rule, method.loss
                )
        self.use(model, change.certainty)
        for prediction in change.unanswered:  # held while the kind was unknown; a resend now gets this
            self.journal.record(str(prediction.round), Entry(prediction.round, prediction=prediction))

    def use(self, model: Model, certainty: Certainty) -> None:
        self.model, self.provisional, model.kind.certainty = (
            model,
            certainty is Certainty.PROVISIONAL,
            certainty,
        )
        model.combiner.forget_packer()
        self.held.clear()

    def limit(self, limits: Limits) -> None:
        self.limits = limits
        if self.model:
            self.model.limit(limits)

    def check_outcome(self, outcome: Value) -> None:
        if self.model is not None:
            self.model.kind.read_outcome(outcome)

    def is_open(self, key: str) -> bool:
        return self.model is not None and key in self.model.open

    def waits(self, key: str) -> bool:
        """Whether the round is open, or has an early outcome, or is held for the kind."""
        return key in self.held if self.model is None else key in self.model.open or key in self.model.early

    def learning(self) -> Learning:
        """Settings under which a replay of the journal learns the same."""
        misleads = self.model is not None and looks_otherwise(self.model.kind)
        return replace(self.settings, kind=self.kind() if misleads else self.settings.kind or self.told)

    def kind(self) -> KindName | None:
        return self.model.kind.name if self.model else None

    def summary(self) -> Summary:
        if self.model is None:
            return Summary(kind=self.settings.kind, rule=self.settings.rule, loss_name=self.settings.loss)
        return self.model.summary()

    def standing(self, most_experts: int = 0) -> Standing:
        return standing(self.model, self.carried, most_experts)

    def trace(self, points: int) -> Trace | None:
        """The stream's past, for charts. A stream that kept none starts keeping it."""
        if self.model is not None and self.model.history is None:
            self.model.keep_history(History(points))
        return self.model.trace() if self.model else None


def _taken(model: Model) -> list[Rejection]:
    remarks, model.remarks = model.remarks, []
    return remarks
