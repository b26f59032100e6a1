"""One stream's core: events in, results out. Resending is safe, and the kind needs no set-up.

For each event it asks the journal what is new in it, settles the stream's kind, plays it on the model, and
records it. Everything that can refuse an event runs before anything changes. A change of kind, settings or
rule builds a new model from the journal, and so does a revision, once new advice or a summary needs it.
"""

from collections import OrderedDict
from collections.abc import Callable
from functools import partial
from itertools import islice
from operator import countOf

from msgspec.structs import replace

from streamlearn.errors import Rebuilding, Rejected
from streamlearn.kinds.inference import AMBIGUOUS, Evidence, looks_otherwise
from streamlearn.kinds.kind import Certainty
from streamlearn.kinds.values import brief, is_real_number, plain
from streamlearn.learner import choosing, outcomes, repeats
from streamlearn.learner.curves import advising
from streamlearn.learner.events import (
    Advice,
    Cancel,
    Declare,
    Entry,
    Event,
    Outcome,
    Promote,
    Result,
    Retire,
    ShadowAdvice,
    key_of,
)
from streamlearn.learner.history.history import History, Trace
from streamlearn.learner.journal import rebuilding
from streamlearn.learner.journal.journal import Journal
from streamlearn.learner.journal.relearning import Relearnt
from streamlearn.learner.model.method import possible_kinds
from streamlearn.learner.model.model import Model, expired
from streamlearn.learner.model.roster import check_experts, check_name
from streamlearn.learner.shadows import hearing, promotion
from streamlearn.learner.totals import Carried, Standing, standing
from streamlearn.messages import KindName, Rejection, RoundId, Summary, Value
from streamlearn.settings import Learning, Limits


class Core:
    def __init__(
        self, stream: str, settings: Learning, limits: Limits, journal: Journal, history_points: int = 0
    ) -> None:
        self.stream, self.settings, self.limits, self.journal = stream, settings, limits, journal
        self.changes = 0  # counts those that replaying the journal would not repeat
        self.stale = False  # the model has yet to learn of a revision
        self.in_slices = False  # the driver calls `rebuild`; what needs one raises `Rebuilding` meanwhile
        self.began_with: Learning | None = None  # the settings, if they have changed since
        # The rest is for this package alone.
        self.history_points = history_points
        self.model: Model | None = None  # until the kind is known
        self.provisional = self.curves = self.has_axis = False
        self.told: KindName | None = None  # by a message
        self.evidence = Evidence()
        self.held: OrderedDict[str, None] = OrderedDict()  # rounds that wait in the journal for the kind
        self.carried = Carried()
        self._rebuild: rebuilding.Rebuild | None = None  # under way
        possible_kinds(settings)

    def take(self, event: Event) -> Result:
        if type(event) is Advice:
            return self.advise(event)
        if type(event) is Outcome:
            return self.settle(event)
        if self._rebuild:
            self._wait_for_rebuild()
        if type(event) is Cancel:
            return self._cancel(event.round, event.begun)
        if type(event) is Retire:
            return self._retire(event.experts)
        if type(event) is ShadowAdvice:
            return hearing.hear(self, event)
        if type(event) is Promote:
            return promotion.promote(self, event.experts)
        assert type(event) is Declare
        choosing.find_kind(self, None, None, event.kind)
        return Result()

    def advise(self, event: Advice, split: bool = False) -> Result:
        round, advice, outcome = event.round, event.advice, event.outcome
        key, model = str(round), self.model
        if len(key) > self.limits.name_length or not key.isascii():
            check_name(key, "the round's id", self.limits)
        past = self.journal.recall(key)
        if (self.settings.shadow or event.shadow or (past is not None and past.shadow)) and not split:
            return hearing.advise(self, event, past, partial(self.advise, split=True))
        if past is not None or (model is not None and (key in model.open or key in model.early)):
            past = repeats.past_of(key, past, model, advice)
            if repeats.is_old_advice(past, event, self.settings):
                return self._answer_again(past, event)
        elif event.revise and outcome is not None and not self.journal.complete:
            raise outcomes.too_old("the journal does not hold that round")
        if self.stale:
            model = self._wait_for_rebuild()
        awake = model.combiner.stage_usual(advice) if model is not None else None
        if awake is None or self.curves or event.targets is not None:
            if len(advice) > max(self.limits.experts, model.memory.experts if model else 0):
                check_experts(len(advice) - countOf(advice.values(), None), self.limits)  # before any work
            if advising.is_curve(self, event):
                return advising.advise(self, key, event)
            advice = {name: plain(value) for name, value in advice.items()}
        if outcome is not None:
            if type(outcome) is list:
                raise Rejected(
                    "unusable_outcome", "a list of outcomes goes with curves: a list from each expert"
                )
            if past is not None and past.outcome is not None:
                return self._advise_after_outcome(event)
        if model is None or event.kind or (self.provisional and (awake is None or is_real_number(outcome))):
            before, model = model, choosing.find_kind(self, advice, outcome, event.kind)
            if model is None:
                entry = Entry(round, advice, outcome, revise=event.revise, shadow=event.shadow)
                return self._hold(key, replace(entry, meta=event.meta))
            awake = awake if model is before else None
        if awake is None:
            awake = model.stage(round, advice, outcome)
        if event.shadow:
            model.hear_shadows(key, Entry(round, shadow=event.shadow))
        prediction = model.advise(key, round, awake, outcome, event.published)
        if event.meta is not None:
            prediction = replace(prediction, meta=event.meta)
        entry = Entry(round, advice, outcome, prediction)
        if event.revise or event.shadow:
            entry.revise, entry.shadow = event.revise, event.shadow
        if self.journal.explains:
            model.explain(entry, awake)
        self.journal.record(key, entry)
        return Result(prediction, entry, model.take_remarks() if model.remarks else ())

    def _advise_after_outcome(self, event: Advice) -> Result:
        """The advice brings an outcome, which may repeat or revise the one that came early."""
        outcomes.check_beside_advice(self, self.model, event, 1)
        result = self.advise(replace(event, outcome=None))
        assert event.outcome is not None
        return result.followed_by(self.settle(Outcome(event.round, event.outcome, None, event.revise)))

    def _answer_again(self, past: Entry, event: Advice) -> Result:
        """Old advice may still bring the outcome, or the kind."""
        if self._rebuild:
            self._wait_for_rebuild()
        round = event.round
        if event.outcome is not None:
            result = self.settle(Outcome(round, event.outcome, event.kind, event.revise))
        else:
            result = self.take(Declare(event.kind)) if event.kind else Result()
        prediction = past.prediction or (self.journal.recall(str(round)) or past).prediction
        if prediction is None and self.model is not None:
            raise Rejected("no_advice", "the round's advice is not usable in a stream of this kind")
        remarks = result.remarks if prediction else [Rejection("ambiguous_kind", AMBIGUOUS, round)]
        return Result(
            prediction and replace(prediction, round=round), result.entry, remarks, True, result.more
        )

    def settle(self, event: Outcome) -> Result:
        if self._rebuild:
            self._wait_for_rebuild()
        round, outcome, model = event.round, event.outcome, self.model
        unusual = round is None or event.revise or event.kind or event.meta is not None
        if model is None or self.curves or unusual or type(outcome) is list:
            return outcomes.settle(self, event)
        if (key := str(round)) not in model.open or (self.provisional and is_real_number(outcome)):
            return outcomes.settle(self, event)
        model.settle(key, round, outcome)
        self.journal.record(key, entry := Entry(round, None, outcome))
        return Result(None, entry, model.take_remarks() if model.remarks else ())

    def _cancel(self, round: RoundId, begun: bool) -> Result:
        key = str(round)
        if not (begun or self.is_open(key) or key in self.held):
            return Result()
        self.replay(entry := Entry(round, cancel=True))
        self.journal.record(key, entry)
        return Result(None, entry)

    def _retire(self, names: list[str]) -> Result:
        seated = self.model.combiner.roster.columns.keys() | self.model.shadows.records if self.model else ()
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
        remarks = self.remember(key)
        self.journal.record(key, entry)
        if entry.advice is not None:
            remarks.append(Rejection("ambiguous_kind", AMBIGUOUS, entry.round))
        return Result(None, entry, remarks)

    def remember(self, key: str) -> list[Rejection]:
        self.held[key], most = None, self.limits.open_rounds
        over = range(len(self.held) - most)
        return [expired(self.held.popitem(last=False)[0], "a kind", f"open_rounds = {most}") for _ in over]

    def replay(self, entry: Entry, as_published: bool = False) -> None:
        """Apply an entry that the journal already holds."""
        if self.model is not None:
            self.model.replay(entry, as_published)
            self.set_stale(self.stale or entry.replaces is not None)
        elif (key := key_of(entry)) is not None and not (entry.shadow and entry.advice is None):
            self.remember(key)
        for name in entry.retire or ():
            self.carried.experts.pop(name, None)

    def prepare(self, settings: Learning, limits: Limits) -> Relearnt:
        return choosing.prepare(self, settings, limits)

    def adopt(self, change: Relearnt) -> None:
        choosing.adopt(self, change)

    def use(self, model: Model, certainty: Certainty) -> None:
        self.model, self.curves, model.kind.certainty = model, model.curves, certainty
        self.provisional, self.has_axis = certainty is Certainty.PROVISIONAL, model.kind.has_axis
        model.combiner.forget_packer()
        self.held.clear()

    def set_stale(self, stale: bool) -> None:
        self.stale = self.journal.pinned = stale
        self._rebuild = None

    def _wait_for_rebuild(self) -> Model | None:
        if self.in_slices:
            raise Rebuilding
        self.rebuild()
        return self.model

    def rebuild(self, pause: Callable[[], bool] = bool) -> None:
        """Learn of the revisions, if there are any; or go on with that until `pause` says so."""
        if not self.stale or (stale := self.model) is None:
            return
        self._rebuild = work = self._rebuild or rebuilding.rebuild(self.stream, stale, self.journal)
        try:
            while next(work) is None and not pause():
                pass
        except StopIteration as done:
            self.carried.switch(stale, done.value)
            self.use(done.value, stale.kind.certainty)
            self.limit(self.limits)
            self.set_stale(False)
            self.changes += 1
        except BaseException:  # such as Ctrl-C; the next try starts again
            self._rebuild = None
            raise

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
        return key in self.held if self.model is None else self.model.waits(key)

    def learning(self) -> Learning:
        """Settings under which a replay of the journal learns the same."""
        misleads = self.model is not None and looks_otherwise(self.model.kind)
        return replace(self.settings, kind=self.kind() if misleads else self.settings.kind or self.told)

    def kind(self) -> KindName | None:
        return self.model.kind.name if self.model else None

    def summary(self) -> Summary:
        if not self.in_slices:
            self.rebuild()
        if self.model is None:
            return Summary(kind=self.settings.kind, rule=self.settings.rule, loss_name=self.settings.loss)
        return self.model.summary()

    def standing(self, most_experts: int = 0) -> Standing:
        return standing(self.model, self.carried, most_experts)

    def losses(self) -> tuple[int, float, float]:
        """The rounds scored, our loss and the baseline's, at a fraction of a summary's cost."""
        scores = self.model.memory.scores if self.model else None
        return (int(scores.rounds), scores.loss, scores.baseline_loss) if scores else (0, 0.0, 0.0)

    def newest_open(self, count: int) -> list[str]:
        return list(islice(reversed(self.model.open), count)) if self.model else []

    def trace(self, points: int) -> Trace | None:
        """The stream's past, for charts. A stream that kept none starts keeping it."""
        if not self.in_slices:
            self.rebuild()
        if self.model is not None and self.model.history is None:
            self.model.keep_history(History(points))
        return self.model.trace() if self.model else None
