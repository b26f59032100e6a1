"""Reading the journal back: as a recording, and one round at a time."""

import heapq
import math
import struct
from collections.abc import Iterator, Mapping
from datetime import UTC, datetime
from typing import Any

import msgspec

from streamlearn.learner.events import Entry
from streamlearn.learner.journal.journal import merge
from streamlearn.learner.targets import target_key
from streamlearn.messages import Recorded, Target
from streamlearn.settings import Learning, Limits, Settings, StreamSettings, overlay
from streamlearn.store.database import translated
from streamlearn.store.journal import RESCUED, StreamJournal
from streamlearn.store.pages import Page
from streamlearn.store.store import Store

_AS_SENT = (
    "round",
    "advice",
    "outcome",
    "retire",
    "cancel",
    "targets",
    "target",
    "revise",
    "prediction",
    "shadow",
    "promote",
)


def recording(
    store: Store,
    streams: Mapping[str, Learning],
    limits: Limits,
    began_with: Mapping[str, Learning] | None = None,
) -> Iterator[bytes]:
    """JSON Lines: the seed and these streams' settings, then their accepted inputs in order.

    Advice has the prediction that was published. A stream whose settings have changed starts with its first.
    """
    sections = {name: overlay(StreamSettings(), settings) for name, settings in streams.items()}
    settings = Settings(defaults=StreamSettings(seed=store.identity.seed), streams=sections, limits=limits)
    yield msgspec.json.encode({"settings": settings}) + b"\n"
    for name, first in (began_with or {}).items():
        yield msgspec.json.encode(_line(Entry(settings=first), name, None)) + b"\n"
    journals = [journal for journal in store.streams() if journal.name in streams]
    with translated():
        rescued = sorted(row for journal in journals for row in store.db.execute(RESCUED, (journal.id,)))
        everything = map(
            Page._make, heapq.merge(rescued, store.db.execute("SELECT * FROM journal ORDER BY seq"))
        )
        for page in journals[0].pages() if len(journals) == 1 else everything:
            yield msgspec.json.Encoder().encode_lines(
                _line(one, store.journals[page.stream].name, page.time)
                for one in page.entries()
                if one.advice is not None or one.prediction is None
            )


def _line(entry: Entry, stream: str, time: float | None) -> Recorded:
    said = {name: getattr(entry, name) for name in _AS_SENT}
    said["targets"] = entry.targets or entry.shadow_targets
    said["meta"] = entry.prediction.meta if entry.prediction else entry.meta
    return Recorded(**said, stream=stream, time=time, settings=msgspec.to_builtins(entry.settings))


def explain_round(journal: StreamJournal, key: str) -> dict[str, Any] | None:
    """Who said what, their weights then, how that became the prediction, and the outcome."""
    if not (timeline := journal.timeline(key)):
        return None
    targets = next((one.targets for _, _, one in timeline if one.targets), None)
    if targets:  # its outcomes are its targets'
        timeline = [one for one in timeline if one[2].outcome is None] + _by_position(journal, targets)
    entry = merge(one for _, _, one in timeline)
    advice, weights = entry.advice or {}, {}
    if entry.weights:
        used = zip(sorted(advice), struct.unpack(f"{len(advice)}d", entry.weights), strict=True)
        weights = {name: weight for name, weight in used if not math.isnan(weight)}
    answer = msgspec.to_builtins(entry.prediction) or {"round": entry.round, "prediction": None}
    rule, _, version = (entry.rule or "").partition("/")
    told = {**answer, "advice": advice, "weights": weights, "outcome": entry.outcome}
    told |= {"rule": rule or None, "rule_version": int(version) if version else None}
    if (
        rule
        and entry.prediction
        and not (entry.prediction.probabilities or type(answer["prediction"]) is list)
    ):
        correction = entry.correction or 0.0
        told |= {"blend": answer["prediction"] - correction, "correction": correction}
    if entry.shadow:
        told["shadow"] = entry.shadow
    for _, _, one in timeline:
        if one.meta is not None:
            told.setdefault(
                "meta" if one.advice else "shadow_meta" if one.shadow else "outcome_meta", one.meta
            )
    for field, name in (("prediction", "predicted_at"), ("outcome", "outcome_at")):
        told[name] = next((_iso(time) for _, time, one in timeline if getattr(one, field) is not None), None)
    if revisions := [(time, one) for _, time, one in timeline if one.replaces is not None]:
        told["first_outcome"] = merge(one for _, _, one in timeline if one.replaces is None).outcome
        told["revisions"] = [
            {"outcome": one.outcome, "replaces": one.replaces, "at": _iso(time)} for time, one in revisions
        ]
    return told


def _by_position(journal: StreamJournal, targets: list[Target]) -> list[tuple[int, float, Entry]]:
    """The entries of a curve's targets, as if each had been an outcome of the curve."""

    def at(step: int, value: Any) -> Any:
        return None if value is None else [value if place == step else None for place in range(len(targets))]

    found = [
        (seq, time, Entry(outcome=at(step, one.outcome), replaces=at(step, one.replaces), meta=one.meta))
        for step, target in enumerate(targets)
        for seq, time, one in journal.timeline(target_key(target))
    ]
    return sorted(found, key=lambda one: one[0])


def _iso(time: float) -> str:
    return datetime.fromtimestamp(time, UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")
