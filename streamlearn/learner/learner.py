"""The public learner: one stream, on which resending is safe and the kind needs no set-up.

`submit` decides whether an input is new, a duplicate or a conflict by asking the journal, settles the
stream's kind, plays the input on the book, and records it. A change of kind or settings builds a new book
from the journal. Everything that can refuse an input runs before anything changes.
"""

import logging
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from msgspec.structs import replace

from streamlearn.errors import Rejected, SettingsError
from streamlearn.learner.book import Book, Notify
from streamlearn.learner.history import History
from streamlearn.learner.inference import Clues, Verdict, ambiguous
from streamlearn.learner.journal import Entry, Journal, MemoryJournal
from streamlearn.learner.model import Model
from streamlearn.learner.panel import Panel, check_length
from streamlearn.learner.recipe import complete, possible_kinds
from streamlearn.learner.snapshot import LearnerState, restore_book, save_book
from streamlearn.learner.values import (
    as_label,
    as_round_id,
    brief,
    is_real_number,
    meanings,
    name_experts,
    plain,
)
from streamlearn.messages import Kind, Prediction, Rejection, RoundId, Summary, Value
from streamlearn.settings import Learning, Limits, parse

Advice = Mapping[str, Any] | Sequence[Any]
_SIGNS = frozenset((None, -1, 0, 1))
_SCALARS = frozenset((type(None), bool, int, float, str))


def log_notice(notice: Rejection) -> None:
    who = f", expert {notice.expert!r}" if notice.expert is not None else ""
    logging.getLogger("streamlearn").warning("round %r%s: %s", notice.round, who, notice.detail)


class Learner:
    """Combines experts' advice, round after round, and learns whom to trust.

    >>> learner = Learner(rule="wm")
    >>> learner.predict(17, {"ann": "up", "bob": "down", "cy": "up"}).prediction
    'up'
    >>> learner.learn(17, "up")
    >>> learner.summary().rounds
    1

    The settings are `kind`, `rule`, `loss`, `seed`, `case_sensitive`, and the rules' `epsilon`, `eta`,
    `alpha`, `penalty` and `quantile`. Draws depend on `seed` and `stream`. A refused input raises `Rejected`.
    """

    def __init__(self, *, stream: str = "default", limits: Limits | None = None, **settings: Any) -> None:
        self.stream = stream
        self.limits = limits or Limits()
        self.settings = parse({name: plain(value) for name, value in settings.items()}, Learning)
        self.possible_kinds = possible_kinds(self.settings)
        self.told_kind: Kind | None = None  # from a message
        self.book: Book | None = None  # until the kind is known
        self.clues = Clues()
        self.revision = 0  # counts the changes that replaying the journal's entries would not repeat
        self.duplicates = 0
        # Whoever drives the learner may replace these.
        self.journal: Journal = MemoryJournal()
        self.notify: Notify = log_notice
        self.on_relearn: Callable[[Book], None] | None = None  # gets the new book while `book` is the old
        self.history_capacity = 0

    def predict(self, round: RoundId, advice: Advice) -> Prediction:
        """Answer a round. The same advice again gets the same prediction again."""
        named = advice.copy() if type(advice) is dict else name_experts(advice)
        try:
            "".join(named)
        except TypeError:
            named = name_experts(named)
        book, key = self.book, str(round)
        if (
            book is not None
            and type(round) is int
            and len(key) <= self.limits.name_length
            and not (book.model.provisional or book.waiting or key in book.open or self.journal.recall(key))
        ):  # all that `submit` would do for the usual advice
            prediction = book.advise(key, round, named, None, book.model.stage_usual(named))
            self.journal.record(key, Entry(round, named, None, prediction))
            return prediction
        return self.submit(round, named, None)  # type: ignore[return-value]

    def learn(self, round: RoundId, outcome: Value | None) -> None:
        """Give a round's outcome: early, late or out of order."""
        if type(outcome) not in _SCALARS and type(outcome := plain(outcome)) not in _SCALARS:
            raise Rejected("unusable_outcome", f"the outcome {brief(outcome)} is no label or number")
        book, key = self.book, str(round)
        if outcome is None:
            return
        if book is not None and type(round) in (int, str) and key in book.open and not book.model.provisional:
            book.settle(key, round, outcome)  # all that `submit` would do for the usual outcome
            self.journal.record(key, Entry(round, None, outcome))
        else:
            self.submit(round, None, outcome)

    def retire(self, *experts: str) -> None:
        """Remove experts. One that speaks again joins as a newcomer."""
        self.submit_entry(None, Entry(retire=list(experts)))

    def cancel(self, round: RoundId) -> None:
        """Close an open round without a score."""
        if self.book and str(round) in self.book.open:
            self.submit_entry(str(round), Entry(round, cancel=True))

    def summary(self) -> Summary:
        """How the stream is doing."""
        if self.book is None:
            return Summary(kind=self.settings.kind, rule=self.settings.rule, loss_name=self.settings.loss)
        return self.book.model.summary(len(self.book.open))

    def state(self) -> LearnerState:
        """All but the journal, as data for `msgspec.msgpack`; encode it before the next input."""
        book = save_book(self.book) if self.book else None
        return LearnerState(self.stream, self.settings, self.told_kind, self.clues, book)

    def restore(self, state: LearnerState) -> None:
        """Carry on from a saved state, in place of this learner's own."""
        self.stream, self.settings, self.told_kind = state.stream, state.settings, state.told_kind
        self.possible_kinds = possible_kinds(self.settings)
        self.clues, self.book = state.clues, None
        if state.book is not None:
            self.book = self.new_book(state.book.kind, state.book.provisional)
            self.book.notify = self.notify
            restore_book(self.book, state.book)
            if isinstance(self.journal, MemoryJournal):
                self.journal = MemoryJournal()
                self.journal.complete = False

    def submit_entry(self, key: str | None, entry: Entry) -> None:
        if self.book:
            self.book.replay(entry)
        self.journal.record(key, entry)

    def submit(
        self, round: RoundId, advice: dict[str, Any] | None, outcome: Value | None, kind: Kind | None = None
    ) -> Prediction | None:
        """Take advice, an outcome or both. The learner keeps `advice`."""
        if type(round) is not int and type(round) is not str:
            round = as_round_id(round)
        key = str(round)
        if len(key) > self.limits.name_length:
            check_length(key, "the round's id", self.limits)
        book, journal = self.book, self.journal
        answered = False
        if advice is not None or book is None or key not in book.open:
            past = journal.recall(key)
            if past is not None or (book is not None and (key in book.open or key in book.waiting)):
                answered = advice is not None
                advice, outcome = self._what_is_new(key, past or Entry(), advice, outcome)
                answered = answered and advice is None
        staged = book.model.stage_usual(advice) if book is not None and advice is not None else None
        if (
            book is None
            or kind
            or (book.model.provisional and not ((staged or advice is None) and outcome in _SIGNS))
        ):
            settled = self._settle_kind(advice, outcome, kind)
            book, staged = settled, staged if settled is book else None

        prediction = weights = None
        if advice is not None and book is not None:
            prediction = book.advise(key, round, advice, outcome, staged)
            weights = book.weights_used(advice) if journal.keeps_weights else None
        elif outcome is not None and book is not None:
            book.settle(key, round, outcome)
        if advice is not None or outcome is not None:
            journal.record(key, Entry(round, advice, outcome, prediction, weights))
        if book is None and (answered or advice is not None):
            raise ambiguous()
        return self._stored_answer(key, round) if answered else prediction

    def _what_is_new(
        self, key: str, past: Entry, advice: dict[str, Any] | None, outcome: Value | None
    ) -> tuple[dict[str, Any] | None, Value | None]:
        """Drop what the round already has; refuse what contradicts it."""
        cased, book = bool(self.settings.case_sensitive), self.book
        is_open = book is not None and key in book.open
        known = book.waiting.get(key, past.outcome) if book else past.outcome
        repeated = False
        if advice is not None and (past.advice is not None or is_open):
            if advice != past.advice and meanings(advice, cased) != meanings(past.advice or {}, cased):
                detail = "the round already has different advice; to merge separate senders, set wait_for"
                raise Rejected("conflict", detail)
            advice, repeated = None, True
        if outcome is not None and not is_open:
            if known is not None:
                if as_label(outcome, cased) != as_label(known, cased):
                    raise Rejected("conflict", f"the round already has the outcome {brief(known)}")
                if advice is None:
                    outcome, repeated = None, True
            elif past.advice is not None and book is not None:
                raise Rejected(
                    "expired", "the round is closed: it was cancelled, or passed limits.open_rounds"
                )
        self.duplicates += repeated
        return advice, outcome

    def _stored_answer(self, key: str, round: RoundId) -> Prediction:
        past = self.journal.recall(key)
        if past is None or past.prediction is None:
            raise Rejected("no_advice", "the round's advice is not usable in a stream of this kind")
        return replace(past.prediction, round=round)

    def _settle_kind(
        self, advice: dict[str, Any] | None, outcome: Value | None, told: Kind | None
    ) -> Book | None:
        """Give the stream its kind, or a new one, where this input shows it."""
        book, values = self.book, (advice or {}).values()
        if outcome is not None and book is None and as_label(outcome, True) is None:
            raise Rejected("unusable_outcome", f"the outcome {brief(outcome)} is no label or usable number")
        if book is not None and not book.model.provisional:
            if told != book.model.kind:
                detail = f"this is a {book.model.kind} stream; to relearn it, change kind in the settings"
                raise Rejected("wrong_kind", detail)
            return book
        verdict: Verdict | Clues
        if told is not None:
            if told not in self.possible_kinds:
                raise Rejected("wrong_kind", f"the stream's settings do not allow the kind {told}")
            verdict = told, False
        elif book is None:
            verdict = self.clues.weigh(advice, outcome, self.possible_kinds)
        elif is_real_number(outcome) or any(map(is_real_number, values)):
            verdict = "number", False
        else:
            return book
        if isinstance(verdict, Clues):
            if advice is not None:  # it will be held, within the limits
                Panel("label", self.stream, False, self.limits, None).vet(advice)
            self.clues = verdict
            self.revision += 1
            return None
        trial = self.new_book(*verdict, told)
        if advice is not None:
            trial.model.panel.vet(advice)
        if outcome is not None:
            trial.model.read_outcome(outcome)
        self.adopt(trial, told)
        return self.book

    def new_book(self, kind: Kind, provisional: bool, told: Kind | None = None) -> Book:
        model = Model(complete(self.settings, kind), kind, self.stream, self.limits)
        model.provisional = provisional
        model.panel.fractions = bool(self.settings.kind or told or self.told_kind)
        return Book(model, self.limits, History(self.history_capacity) if self.history_capacity else None)

    def adopt(self, fresh: Book, told: Kind | None = None) -> None:
        """Go on with a new book, taught from the journal. Predictions already published stand."""
        if self.book is not None and self.book.model.recipe == fresh.model.recipe:
            self.book.model.provisional = fresh.model.provisional
            self.book.model.panel.fractions = fresh.model.panel.fractions
        else:
            if self.book is not None and not self.journal.complete:
                detail = "the journal no longer reaches back to the stream's start, so it cannot relearn"
                raise Rejected("cannot_relearn", f"{detail}; keep its old kind and settings, or delete it")
            self._teach(fresh, self.journal.entries())
            if self.book is not None:
                recipe = fresh.model.recipe
                message = "stream %r relearnt from its journal, as %ss with the rule %s and the loss %s"
                logging.getLogger("streamlearn").info(
                    message, self.stream, recipe.kind, recipe.rule, recipe.loss
                )
            if self.on_relearn:
                self.on_relearn(fresh)
            fresh.notify = self.notify
            self.book = fresh
        self.told_kind = told or self.told_kind
        self.revision += 1

    def _teach(self, book: Book, entries: Iterable[Entry]) -> None:
        offered = used = 0
        unanswered: dict[str, Prediction | None] = {}
        for entry in entries:
            prediction = book.replay(entry)
            offered += entry.advice is not None
            used += prediction is not None
            if entry.prediction is not None:
                unanswered.pop(str(entry.round), None)
            elif entry.advice is not None:
                unanswered[str(entry.round)] = prediction
        if offered and not used and self.book is not None:
            raise Rejected("wrong_kind", f"none of the stream's advice fits the kind {book.model.kind}")
        for key, prediction in unanswered.items():
            if prediction is not None:  # held while the kind was unknown; a resend now gets this
                self.journal.record(key, Entry(prediction.round, prediction=prediction))

    def set_limits(self, limits: Limits) -> None:
        self.limits = limits
        if self.book:
            self.book.limits = self.book.model.panel.limits = limits

    def reconfigure(self, settings: Learning) -> None:
        """Change the settings, relearning if that changes the recipe. If refused, nothing changes."""
        before = self.settings, self.possible_kinds
        self.settings, self.possible_kinds = settings, possible_kinds(settings)
        self.revision += 1
        kinds, model = self.possible_kinds, self.book.model if self.book else None
        try:
            if model is not None and model.kind in kinds:
                self.adopt(self.new_book(model.kind, model.provisional and len(kinds) > 1))
            elif model is not None or len(kinds) == 1:
                self.adopt(self.new_book(kinds[0], False))
        except Rejected as refusal:
            self.settings, self.possible_kinds = before
            raise SettingsError(f"stream {self.stream!r}: {refusal.detail}") from None
