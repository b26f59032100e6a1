"""Reading the journal back: as a recording, and one round at a time."""

import heapq
import math
import struct
from collections.abc import Iterator, Mapping
from datetime import UTC, datetime
from typing import Any

import msgspec

from streamlearn.learner.journal import merge
from streamlearn.messages import Recorded
from streamlearn.settings import Learning, Limits, Settings, StreamSettings, overlay
from streamlearn.store.database import translated
from streamlearn.store.journal import RESCUED, StreamJournal
from streamlearn.store.pages import Page
from streamlearn.store.store import Store


def recording(store: Store, streams: Mapping[str, Learning], limits: Limits) -> Iterator[bytes]:
    """JSON Lines: the seed and these streams' settings, then their accepted inputs in order."""
    sections = {name: overlay(StreamSettings(), settings) for name, settings in streams.items()}
    settings = Settings(defaults=StreamSettings(seed=store.identity.seed), streams=sections, limits=limits)
    yield msgspec.json.encode({"settings": settings}) + b"\n"
    journals = [journal for journal in store.streams() if journal.name in streams]
    with translated():
        rescued = sorted(row for journal in journals for row in store.db.execute(RESCUED, (journal.id,)))
        everything = map(
            Page._make, heapq.merge(rescued, store.db.execute("SELECT * FROM journal ORDER BY seq"))
        )
        for page in journals[0].pages() if len(journals) == 1 else everything:
            where: dict[str, Any] = {"stream": store.journals[page.stream].name, "time": page.time}
            yield msgspec.json.Encoder().encode_lines(
                Recorded(one.round, one.advice, one.outcome, retire=one.retire, cancel=one.cancel, **where)
                for one in page.entries()
                if one.advice is not None or one.prediction is None
            )


def explain_round(journal: StreamJournal, key: str) -> dict[str, Any] | None:
    """Who said what, their weights then, how that became the prediction, and the outcome."""
    if not (timeline := journal.timeline(key)):
        return None
    entry = merge(one for _, one in timeline)
    advice, weights = entry.advice or {}, {}
    if entry.weights:
        used = zip(sorted(advice), struct.unpack(f"{len(advice)}d", entry.weights), strict=True)
        weights = {name: weight for name, weight in used if not math.isnan(weight)}
    answer = msgspec.to_builtins(entry.prediction) or {"round": entry.round, "prediction": None}
    rule, _, version = (entry.rule or "").partition("/")
    told = {**answer, "advice": advice, "weights": weights, "outcome": entry.outcome}
    told |= {"rule": rule or None, "rule_version": int(version) if version else None}
    if rule and entry.prediction and not entry.prediction.probabilities:
        correction = entry.correction or 0.0
        told |= {"blend": answer["prediction"] - correction, "correction": correction}
    for field, name in (("prediction", "predicted_at"), ("outcome", "outcome_at")):
        times = (
            datetime.fromtimestamp(time, UTC) for time, one in timeline if getattr(one, field) is not None
        )
        told[name] = next(
            (time.isoformat(timespec="milliseconds").replace("+00:00", "Z") for time in times), None
        )
    return told
