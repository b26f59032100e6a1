"""Rounds whose advice comes from separate senders: merged until all have spoken, or the deadline."""

from collections import OrderedDict
from collections.abc import Callable
from math import inf
from typing import Any

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from streamlearn.engine.archive import StreamArchive
from streamlearn.engine.meta import joined
from streamlearn.errors import NotYet, Rejected
from streamlearn.kinds.values import brief, meaning, plain
from streamlearn.learner import repeats
from streamlearn.learner.core import Core
from streamlearn.learner.events import Advice, Entry, Event, Outcome, Result, ShadowAdvice
from streamlearn.learner.model.roster import check_experts, check_name
from streamlearn.learner.shadows.hearing import split
from streamlearn.learner.targets import checked_key
from streamlearn.messages import KindName, Message, RoundId, Target
from streamlearn.settings import StreamSettings, seconds, size_in_bytes

SLOT = "gathering/"


class Gathering(Struct, gc=False):
    round: RoundId
    started: float
    advice: dict[str, Any]
    kind: KindName | None = None
    size: int = 0  # bytes, as JSON
    targets: list[Target] | None = None
    meta: Any = None


class Gatherer:
    def __init__(self, core: Core, take: Callable[[Event], Result], archive: StreamArchive) -> None:
        self._core, self._take, self._archive = core, take, archive
        self.open: OrderedDict[str, Gathering] = OrderedDict()  # oldest first
        self._bytes = 0
        self.configure(StreamSettings(), 0.0)

    def configure(self, settings: StreamSettings, now: float) -> None:
        wanted, self._votes = settings.wait_for, settings.votes
        self._names = frozenset(filter(self._votes, wanted) if isinstance(wanted, list) else ())
        self._count = wanted if isinstance(wanted, int) else len(self._names)
        self._deadline = seconds(settings.deadline) if settings.deadline else inf if wanted else 0.0
        for key, gathering in self.open.items():
            gathering.started = min(gathering.started, now)  # the clock may have been ahead
            gathering.advice = self._promoted_in(self._archive.recall(key)) | gathering.advice

    def _promoted_in(self, past: Entry | None) -> dict[str, Any]:
        """What they said as shadows now counts, since they will not say it again."""
        return {name: one for name, one in ((past and past.shadow) or {}).items() if self._votes(name)}

    def restore(self, kept: Any) -> None:
        gathering = msgspec.convert(kept, Gathering)
        self.open[str(gathering.round)] = gathering
        self._bytes += gathering.size

    def due(self) -> float:
        limits = self._core.limits
        if len(self.open) > limits.open_rounds or self._bytes > size_in_bytes(limits.open_bytes):
            return -inf
        return next(iter(self.open.values())).started + self._deadline if self.open else inf

    def add(self, part: Advice, now: float) -> Result:
        """Take one sender's advice; the result has the prediction once there is one."""
        key, limits = str(part.round), self._core.limits
        check_experts(len(part.advice), limits)
        gathering = self.open.get(key)
        past = self._archive.recall(key) if gathering is None else None
        if (part := split(part, past, self._votes)).shadow and not part.advice:
            return self._take(part)  # it does not start the deadline
        if gathering is None:
            if past is not None and past.advice is not None:
                if fresh := self._unheard(part.advice, past.advice):
                    detail = f"{brief(next(iter(fresh)))} spoke after the prediction"
                    raise Rejected("late", f"{detail}; raise deadline to wait longer")
                return self._take(replace(part, advice=past.advice))
            if past is not None and past.cancel:
                raise repeats.closed()
            check_name(key, "the round's id", limits)
            gathering = Gathering(part.round, now, self._promoted_in(past))
        if gathering.targets is not None and not repeats.same_targets(part.targets, gathering.targets):
            raise Rejected("conflict", "the round already has other targets; its senders must agree on them")
        for target in part.targets or ():
            checked_key(target, limits)
        fresh = self._unheard(part.advice, gathering.advice, part.revise)
        heard, replaced = len(gathering.advice.keys() | fresh.keys()), gathering.advice.keys() & fresh.keys()
        for name in fresh:
            check_name(name, "an expert's name", limits)
        check_experts(heard, limits)
        meta = joined(gathering.meta, part.meta) if fresh else gathering.meta
        size = len(msgspec.json.encode(fresh if meta is gathering.meta else (fresh, part.meta)))
        size -= (
            len(msgspec.json.encode({name: gathering.advice[name] for name in replaced})) if replaced else 0
        )
        if gathering.size + size > size_in_bytes(limits.round_bytes):
            raise Rejected(
                "too_large", f"the round's advice passes limits.round_bytes = {limits.round_bytes}"
            )
        if part.shadow:
            self._take(ShadowAdvice(part.round, part.shadow, part.targets, part.outcome, part.revise))
        elif part.outcome is not None:
            self._take(Outcome(part.round, part.outcome, None, part.revise))
        kind, targets = part.kind or gathering.kind, gathering.targets or part.targets
        if heard >= self._count and all(name in fresh or name in gathering.advice for name in self._names):
            return self._complete(
                Advice(gathering.round, gathering.advice | fresh, None, kind, targets, meta=meta)
            )
        gathering.advice |= fresh
        gathering.targets, gathering.meta = targets, meta
        gathering.kind, gathering.size, self._bytes = kind, gathering.size + size, self._bytes + size
        self.open[key] = gathering
        self._archive.keep(SLOT + key, gathering)
        return Result(repeat=not fresh)

    def _complete(self, whole: Advice) -> Result:
        """A round that must wait for its rule stays as it was, since its last part will come again."""
        try:
            result = self._take(whole)
        except NotYet:
            raise
        except Exception:
            self.drop(str(whole.round))
            raise
        self.drop(str(whole.round))
        return result

    def drop(self, key: str) -> Gathering | None:
        if gathering := self.open.pop(key, None):
            self._bytes -= gathering.size
            self._archive.keep(SLOT + key, None)
        return gathering

    def close_oldest(self) -> Message:
        """The advice of those who have spoken."""
        key, oldest = next(iter(self.open.items()))
        self.drop(key)
        return Message(
            oldest.round, oldest.advice, kind=oldest.kind, targets=oldest.targets, meta=oldest.meta
        )

    def _unheard(self, advice: dict[str, Any], heard: dict[str, Any], revise: bool = False) -> dict[str, Any]:
        """From the experts who speak for the first time. What the others said stands, unless revised."""
        cased, changed = bool(self._core.settings.case_sensitive), set()
        for name in advice.keys() & heard.keys():
            if meaning(advice[name], cased) != meaning(heard[name], cased):
                changed.add(name)
            if changed and not revise:
                raise repeats.already_advised(name, heard[name])
        return {name: plain(value) for name, value in advice.items() if name not in heard or name in changed}
