"""Promoting a shadow: it keeps its record, and the weights become those of a replay in which it voted.

That replay is the one that revisions use, so published predictions stand. It starts from the last checkpoint
before the shadow first spoke, or else as far back as the journal reaches.
"""

import logging
from collections import defaultdict, deque
from collections.abc import Collection
from typing import TYPE_CHECKING, Any

from msgspec.structs import replace

from streamlearn.errors import Rejected, SettingsError
from streamlearn.learner.events import Entry, Result, key_of
from streamlearn.learner.journal.journal import Journal, void_checkpoints
from streamlearn.learner.targets import target_key
from streamlearn.settings import Limits, Settings

if TYPE_CHECKING:
    from streamlearn.learner.core import Core
    from streamlearn.learner.journal.relearning import Relearnt
    from streamlearn.learner.model.model import Model


def check_room(model: "Model | None", names: Collection[str], limits: Limits) -> None:
    if model is not None:
        roster = model.combiner.roster
        roster.vet(set(names) - roster.columns.keys(), limits, model.memory.rule.max_experts)


def due(core: "Core", change: "Relearnt | None", settings: Settings) -> list[str]:
    """The shadows that new settings let vote. Raises `SettingsError` if there is no room for them."""
    model = change.model if change else core.model
    shadows = model.shadows.records if model else core.settings.shadow
    if rising := sorted(filter(settings.for_stream(core.stream).votes, shadows)) if shadows else []:
        core.rebuild()
        try:
            check_room(model, rising, settings.limits)
        except Rejected as refusal:
            raise SettingsError(f"stream {core.stream!r} cannot promote: {refusal.detail}") from None
    return rising


def promote(core: "Core", names: list[str]) -> Result:
    model, journal = core.model, core.journal
    names = [
        name for name in names if core.settings.votes(name) and (not model or name in model.shadows.records)
    ]
    if not names:
        return Result()
    check_room(model, names, core.limits)
    if model is not None:
        debuts = (journal.entries_of(model.shadows.records[name].first_round) for name in names)
        first = min(entries[0][0] if entries else 0 for entries in debuts)
        reach = [0] if journal.complete else [at for at, kept in journal.checkpoints().items() if kept]
        model.shadows.seat(model.combiner, names)
        if reach:
            void_checkpoints(journal, max(first, reach[0] + 1))
            core.set_stale(True)
    journal.record(None, entry := Entry(promote=names))
    core.changes += 1
    logging.getLogger("streamlearn").info("stream %r promotes %s", core.stream, ", ".join(map(repr, names)))
    return Result(None, entry)


class Promotions:
    """`note` every entry of a stretch first; `apply` then lets vote the shadows that it promotes later."""

    def __init__(self, journal: Journal) -> None:
        self._journal = journal
        self._fates: dict[str, deque[bool]] = defaultdict(deque)  # promoted, or else retired
        self._rising: set[str] = set()
        self._left = 0

    def ahead(self) -> bool:
        return self._left > 0

    def note(self, entry: Entry) -> None:
        self._left += bool(entry.promote)
        for name in entry.promote or entry.retire or ():
            self._fates[name].append(bool(entry.promote))
            self._look_ahead(name)

    def _look_ahead(self, name: str) -> None:
        fates = self._fates[name]
        (self._rising.add if fates and fates[0] else self._rising.discard)(name)

    def apply(self, entry: Entry) -> Entry:
        self._left -= bool(entry.promote)
        for name in entry.promote or entry.retire or ():
            self._fates[name].popleft()
            self._look_ahead(name)
        if entry.advice is None or not self._rising:
            return entry
        votes, targets = {}, [*map(target_key, entry.targets or ())]
        for _, said in self._journal.entries_of(key_of(entry) or ""):
            if said.shadow_targets is None or [*map(target_key, said.shadow_targets)] == targets:
                for name in self._rising.intersection(said.shadow or ()):
                    votes[name] = _at_predicted_steps((said.shadow or {})[name], entry)
        return replace(entry, advice=votes | entry.advice)


def _at_predicted_steps(value: Any, advised: Entry) -> Any:
    """A shadow's curve may have steps at which every voter slept."""
    predicted = advised.prediction and advised.prediction.prediction
    if type(value) is not list or type(predicted) is not list:
        return value
    return [None if ours is None else one for one, ours in zip(value, predicted, strict=False)]
