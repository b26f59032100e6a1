"""Reading the journal back: as a recording, and one round at a time."""

import math
import struct
from collections.abc import Iterator
from typing import Any

import msgspec
from msgspec.structs import replace

from streamlearn.engine.stream import Stream
from streamlearn.errors import StoreError
from streamlearn.messages import Recorded
from streamlearn.settings import Settings, StreamSettings, overlay
from streamlearn.store.database import translated
from streamlearn.store.pages import entries_of
from streamlearn.store.store import Store


def chosen_streams(store: Store, name: str | None) -> list[Stream]:
    streams = store.engine.streams
    if name is not None and name not in streams:
        known = ", ".join(list(streams)[:10]) or "none"
        raise StoreError(f"the store has no stream {name!r}; it has {known}")
    return list(streams.values()) if name is None else [streams[name]]


def recording(store: Store, name: str | None) -> Iterator[bytes]:
    """JSON Lines: the seed and settings, then every accepted input in order."""
    sections = {}
    for stream in chosen_streams(store, name):
        learner = stream.learner
        section = replace(learner.settings, kind=learner.settings.kind or learner.told_kind)
        sections[stream.name] = overlay(StreamSettings(), section)
    defaults = StreamSettings(seed=store.identity.seed)
    settings = Settings(defaults=defaults, streams=sections, limits=store.identity.limits)
    yield msgspec.json.encode({"settings": settings}) + b"\n"
    wanted = (journal for journal in store.journals.values() if journal.name == name)
    with translated():
        everything = store.db.execute("SELECT * FROM journal ORDER BY seq")
        for row in everything if name is None else next(wanted).rows():
            where: dict[str, Any] = {"stream": store.journals[row[1]].name, "time": row[2]}
            yield msgspec.json.Encoder().encode_lines(
                Recorded(
                    entry.round,
                    entry.advice,
                    entry.outcome,
                    retire=entry.retire,
                    cancel=entry.cancel,
                    **where,
                )
                for entry in entries_of(row)
                if entry.advice is not None or entry.prediction is None
            )


def explain_round(stream: Stream, key: str) -> dict[str, Any] | None:
    """Who said what, their weights then, the prediction and the outcome."""
    entry = stream.archive.recall(key)
    if entry is None:
        return None
    advice, weights = entry.advice or {}, {}
    if entry.weights:
        used = zip(sorted(advice), struct.unpack(f"{len(advice)}d", entry.weights), strict=True)
        weights = {name: weight for name, weight in used if not math.isnan(weight)}
    answer = msgspec.to_builtins(entry.prediction) or {"round": entry.round, "prediction": None}
    return {**answer, "advice": advice, "weights": weights, "outcome": entry.outcome}
