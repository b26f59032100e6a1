"""One stream in the engine: turns messages into events for its core, and saves and recovers it."""

from collections.abc import Callable, Iterator
from typing import Any

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from streamlearn.engine import slips
from streamlearn.engine.answers import Answers
from streamlearn.engine.archive import StreamArchive
from streamlearn.engine.assembly import Assembly
from streamlearn.engine.checked_settings import CheckedSettings
from streamlearn.engine.meta import oversize
from streamlearn.engine.silence import Silence
from streamlearn.errors import Rejected, StoreError
from streamlearn.kinds.values import name_experts
from streamlearn.learner.bulk.block import WORTH_A_BLOCK, Block, PlainMessage, takes_blocks
from streamlearn.learner.core import Core
from streamlearn.learner.events import Advice, Cancel, Declare, Entry, Event, Outcome, Promote, Result, Retire
from streamlearn.learner.model.roster import check_experts
from streamlearn.learner.saving import snapshot
from streamlearn.learner.shadows import promotion
from streamlearn.messages import Message, Prediction, Recorded
from streamlearn.pac.models import Model
from streamlearn.settings import Learning, Limits

Tap = Callable[[str, Entry | None], None]  # hears each entry that a stream accepts; None when it is deleted
_SILENCE_STEP = 1.0  # seconds after a full round in which nobody's silence is noted


class Saved(Struct):
    core: snapshot.Snapshot
    last_input: float
    silence: Silence | None = None
    latest: Prediction | None = None


class Stream:
    def __init__(
        self, archive: StreamArchive, limits: Limits, points: int, answers: Answers, tap: Tap | None
    ) -> None:
        self.name, self.archive, self._answers, self._tap = archive.name, archive, answers, tap
        self.core = Core(self.name, Learning(), limits, archive, points)
        self.last_input = 0.0  # when it last took advice or an outcome
        self.silence, self.now = Silence(), 0.0
        self.latest: Prediction | None = None
        self.saved_changes = 0
        self.touched = False  # since the engine last looked
        self.assembly = Assembly(self, answers)
        self._models: dict[str, Model] = {}
        self._early = slips.EarlyOutcomes(answers)

    def prepare(
        self, checked: CheckedSettings, seed: int, learning: Learning | None = None
    ) -> Callable[[float], None]:
        """Do all that new settings can refuse, and return the rest. An unset seed stays as it was."""
        follows_export = learning is not None  # which names its own promotions
        settings, core = learning or checked.settings.for_stream(self.name).learning(), self.core
        seed = next(one for one in (settings.seed, core.settings.seed, seed) if one is not None)
        learning, limits = replace(settings, seed=seed), checked.settings.limits
        relearnt = core.prepare(learning, limits) if learning != core.settings else None
        rising = [] if follows_export else promotion.due(core, relearnt, checked.settings)

        def change(now: float) -> None:
            if relearnt:
                core.adopt(relearnt)
            core.limit(limits)
            if rising:
                self.take(Promote(rising))
            self.assemble_with(checked, now)

        return change

    def assemble_with(self, checked: CheckedSettings, now: float) -> None:
        settings = checked.settings.for_stream(self.name)
        sources = (settings.experts or {}).items()
        self._models = {name: checked.models[source.model] for name, source in sources if source.model}
        self.assembly.configure(settings, now)

    def take(self, event: Event) -> Result:
        result = self.core.take(event)
        if result.remarks:
            for remark in result.remarks:
                self._answers.reject(self.name, remark)
        if (entry := result.entry) is not None:
            self.touched, self.latest = True, entry.prediction or self.latest
            if entry.shadow or not 0.0 <= self.now - self.silence.full_round < _SILENCE_STEP:
                self.silence.hear(entry, self.core, self.now)
            if self._tap:
                for one in (entry, *result.more):
                    self._tap(self.name, one)
        return result

    def accept(self, message: Message, now: float) -> Prediction | None:
        """Take a message's parts in order: its kind and round, its cancellation, its retirements."""
        if self.assembly.overdue:
            self.assembly.catch_up(now)
        self.now, gatherer = now, self.assembly.gatherer
        if (meta := message.meta) is not None and (remark := oversize(message, self.core.limits)):
            meta = None
            self._answers.reject(self.name, remark)
        round, kind, outcome = message.round, message.kind, None if message.cancel else message.outcome
        advice = self._advice_in(message) if type(message.advice) is list or self._models else message.advice
        if advice is None and type(message) is Recorded and message.shadow:
            advice = {}
        if message.target is not None and (round is None or self._is_about_curves(advice)):
            if outcome is None or advice is not None or round is not None:
                raise Rejected(
                    "bad_message", 'a "target" goes with an "outcome" alone; a curve has "targets"'
                )
            result = self.take(Outcome(None, outcome, kind, message.revise, message.target, meta))
            self.last_input, self.touched = now, True
        elif advice is None and outcome is None:
            result = self._accept_bare(message)
        elif round is None:
            raise Rejected("bad_message", 'advice or an outcome needs a "round": a string or an integer')
        else:
            if advice is None:
                result = self.take(Outcome(round, outcome, kind, message.revise, None, meta))  # type: ignore[arg-type]
                if result.early and not self.assembly.is_gathering(str(round)):
                    self._early.hear(self.core, round, outcome)
            else:
                event = Advice(round, advice, outcome, kind, message.targets, message.revise)  # type: ignore[arg-type]
                if meta is not None:
                    event.meta = meta
                if type(message) is Recorded:
                    event.published = message.prediction and replace(message.prediction, round=round)
                    event.shadow = message.shadow
                result = gatherer.add(event, now) if gatherer and self.assembly.gathers else self.take(event)
            self.last_input, self.touched = now, True
        if message.cancel and round is not None:
            self.take(Cancel(round, begun=self.assembly.is_gathering(str(round))))
            if gatherer:
                gatherer.drop(str(round))
        if result.repeat:
            self._answers.counters.duplicates += 1
        elif message.retire and (entry := self.take(Retire(message.retire)).entry) and self.assembly.clock:
            self.assembly.clock.forget(entry.retire or [])
        return result.prediction

    def accept_block(self, messages: list[PlainMessage], now: float) -> tuple[int, list[Prediction]]:
        """As many of them as are usual, at once: how many, and their predictions."""
        if len(messages) < WORTH_A_BLOCK or self.assembly.active or self._tap or not takes_blocks(self.core):
            return 0, []
        doubtful = self.archive.might_know(
            [str(round) for round, advice, _ in messages if advice is not None]
        )
        if (count := (block := Block(self.core)).stage(messages, doubtful)) < WORTH_A_BLOCK:
            return 0, []
        predictions = block.play()
        self.archive.record_all(block.keys, block.entries)
        for remark in block.remarks():
            self._answers.reject(self.name, remark)
        for entry in block.entries:
            if 0.0 <= now - self.silence.full_round < _SILENCE_STEP:
                break
            self.silence.hear(entry, self.core, now)
        self.latest = predictions[-1] if predictions else self.latest
        self.last_input, self.now, self.touched = now, now, True
        return count, predictions

    def _is_about_curves(self, advice: Any) -> bool:
        """Beside a single round, a `target` is a field of the sender's own."""
        return self.core.curves or any(type(value) is list for value in (advice or {}).values())

    def _advice_in(self, message: Message) -> dict[str, Any] | None:
        advice = message.advice
        if isinstance(advice, list):
            check_experts(len(advice) - advice.count(None), self.core.limits)
            advice = name_experts(advice)
        if message.features is None or not self._models:
            return advice
        return {name: model.answer(message.features) for name, model in self._models.items()} | (advice or {})

    def _accept_bare(self, message: Message) -> Result:
        if type(message) is Recorded and message.promote:
            return self.take(Promote(message.promote))
        if message.kind is not None:
            return self.take(Declare(message.kind))
        if message.features is not None and not message.cancel:
            raise Rejected("no_advice", "features need a fitted model: experts.NAME = { model = FILE }")
        if message.retire is None and message.round is None:
            raise Rejected("bad_message", 'a message needs a "round", with "advice", an "outcome" or both')
        if message.retire is None and not message.cancel:
            raise Rejected("no_advice", 'the message has neither "advice" nor an "outcome"')
        return Result()

    def save(self) -> int:
        """Gives about how many bytes that took."""
        state, rounds = snapshot.save(self.core)
        afresh = self.core.changes != self.saved_changes
        self.silence.tidy(self.core)
        encoded = msgspec.json.encode(Saved(state, self.last_input, self.silence, self.latest))
        self.archive.save(encoded, rounds, afresh)
        self.saved_changes, size = self.core.changes, len(encoded) + sum(map(len, rounds.values()))
        if (position := self.archive.checkpoint_due(size)) is not None:
            self.archive.keep_checkpoint(position, snapshot.checkpoint(self.core))
        return size

    def recover(self) -> None:
        stored = self.archive.load()
        try:
            saved = msgspec.json.decode(stored.snapshot, type=Saved)
        except msgspec.DecodeError as error:
            raise StoreError(f"the snapshot of stream {self.name!r} cannot be used: {error}") from None
        self.latest = saved.latest
        self.silence = saved.silence or Silence(saved.last_input, saved.last_input)
        snapshot.restore(self.core, saved.core, stored.rounds, self._heard_again(stored.since))
        self.last_input = stored.last_input or saved.last_input
        for slot, value in stored.kept.items():
            self.assembly.restore(slot, value)

    def _heard_again(self, since: Iterator[tuple[float, Entry]]) -> Iterator[Entry]:
        for time, entry in since:
            self.latest = entry.prediction or self.latest
            yield entry
            self.silence.hear(entry, self.core, time)

    def delete(self) -> None:
        self.archive.delete()
        if self._tap:
            self._tap(self.name, None)
