"""Listens to a replay, and keeps each stream's rounds in the order of their advice."""

from array import array
from math import nan
from typing import IO

import numpy as np

from streamlearn.backtest.oracles.rounds import BATCH_CELLS, Shelf, StreamRounds
from streamlearn.compiled import Floats
from streamlearn.kinds.kind import Certainty, Kind
from streamlearn.learner.bulk import Played
from streamlearn.learner.events import Entry
from streamlearn.learner.method import method_for
from streamlearn.learner.model import Model
from streamlearn.messages import Outcomes
from streamlearn.settings import Limits, Settings

_NO_LIMITS = Limits(
    experts=2**31, labels=2**31, name_length=10_000, round_bytes="100TB"
)  # nobody retires here


class Collector:
    """The rounds are kept in `file`."""

    def __init__(self, settings: Settings, kind: type[Kind], file: IO[bytes]) -> None:
        self._settings, self._kind, self._file = settings, kind, file
        self.reset()

    def reset(self) -> None:
        self._file.truncate(0)
        self._streams: dict[str, StreamRounds] = {}
        self._unsettled: dict[str, _Unsettled] = {}

    def played(self, stream: str, played: Played) -> None:
        if stream not in self._streams:
            self._streams[stream] = StreamRounds(played.model, self._file)
        self._streams[stream].add(played.slots.advice, np.asarray(played.slots.outcome))

    def accepted(self, stream: str, entry: Entry | None) -> None:
        if entry is None:
            self._unsettled.pop(stream, None)
            return
        if stream not in self._unsettled:
            method = method_for(self._settings.for_stream(stream).learning(), self._kind)
            self._unsettled[stream] = _Unsettled(
                Model(stream, method, Certainty.TOLD, _NO_LIMITS), self._file
            )
        self._unsettled[stream].take(entry)

    def finish(self) -> dict[str, StreamRounds]:
        return self._streams | {name: one.finish() for name, one in self._unsettled.items()}


class _Unsettled:
    """A stream of messages, whose outcomes may come at any time."""

    def __init__(self, model: Model, file: IO[bytes]) -> None:
        self._model, self._file = model, file
        self._pieces, self._outcomes = Shelf(file), array("d")
        self._advice: list[Floats] = []
        self._open: dict[str, int] = {}  # with their places
        self._early: dict[str, Outcomes] = {}

    def take(self, entry: Entry) -> None:
        key, model = str(entry.round), self._model
        if entry.advice is not None and entry.weights is not None:
            weights = zip(sorted(entry.advice), np.frombuffer(entry.weights).tolist(), strict=True)
            awake = {name: entry.advice[name] for name, weight in weights if weight == weight}
            if not model.combiner.stage_usual(awake):
                model.stage(key, awake, None)
            advice = model.combiner.window.slots.advice
            if self._advice and (
                self._advice[0].shape != advice.shape or len(self._advice) * advice.size > BATCH_CELLS // 4
            ):
                self._shelve()
            self._advice.append(advice.copy())
            self._open[key] = len(self._outcomes)
            self._outcomes.append(nan)
        if entry.outcome is not None:
            self._early[key] = entry.outcome
        if key in self._open and key in self._early:
            self._outcomes[self._open.pop(key)] = model.kind.read_outcome(self._early.pop(key))

    def _shelve(self) -> None:
        self._pieces.append(np.array(self._advice))
        self._advice = []

    def finish(self) -> StreamRounds:
        rounds, outcomes = StreamRounds(self._model, self._file), np.array(self._outcomes)
        if self._advice:
            self._shelve()
        for advice in self._pieces:
            rounds.add(advice, outcomes[: len(advice)])
            outcomes = outcomes[len(advice) :]
        return rounds
