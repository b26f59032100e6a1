"""Listens to a replay, and keeps each stream's rounds in the order of their advice."""

from array import array
from contextlib import suppress
from math import isnan, nan
from typing import IO, Any

import numpy as np

from streamlearn.backtest.oracles.rounds import BATCH_CELLS, StreamRounds
from streamlearn.compiled import Floats
from streamlearn.errors import Rejected
from streamlearn.kinds.kind import Certainty, Kind
from streamlearn.learner.bulk.player import Played
from streamlearn.learner.curves.reading import read_curve
from streamlearn.learner.events import Entry, key_of
from streamlearn.learner.model.method import method_for
from streamlearn.learner.model.model import Model
from streamlearn.messages import Value
from streamlearn.recordings.shelf import Shelf
from streamlearn.settings import Limits, Settings

Key = str | tuple[str, int]  # a round's or a target's; or a curve's, with a step
_NO_LIMITS = Limits(
    experts=2**31, labels=2**31, steps=2**31, name_length=10_000, round_bytes="100TB"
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
        self._places: dict[Key, list[int]] = {}  # of the rounds or steps that an outcome settles
        self._early: dict[Key, Value] = {}

    def take(self, entry: Entry) -> None:
        key = key_of(entry) or ""
        if entry.advice is not None and entry.weights is not None:
            weights = zip(sorted(entry.advice), np.frombuffer(entry.weights).tolist(), strict=True)
            awake = {name: entry.advice[name] for name, weight in weights if weight == weight}
            if entry.prediction and isinstance(entry.prediction.prediction, list):
                self._take_curve(key, awake, entry)
            else:
                self._add(key, awake)
        if isinstance(entry.outcome, list):
            for step, outcome in enumerate(entry.outcome):
                self._settle((key, step), outcome)
        else:
            self._settle(key, entry.outcome)

    def _take_curve(self, key: str, advice: dict[str, Any], entry: Entry) -> None:
        curve = read_curve(advice, entry.targets, _NO_LIMITS)
        for step in range(curve.length):
            awake = {name: said[step] for name, said in curve.lists.items() if said[step] is not None}
            about: Key = curve.targets[step] if curve.targets else (key, step)
            if awake and not (curve.targets and self._is_known(about)):  # hindsight is never scored
                with suppress(Rejected):  # all of its advice is unusable
                    self._add(about, awake)

    def _is_known(self, key: Key) -> bool:
        return key in self._early or (key in self._places and not isnan(self._outcomes[self._places[key][0]]))

    def _add(self, key: Key, awake: dict[str, Any]) -> None:
        model = self._model
        if not model.combiner.stage_usual(awake):
            model.stage(str(key), awake, None)
        advice = model.combiner.window.slots.advice
        if self._advice and (
            self._advice[0].shape != advice.shape or len(self._advice) * advice.size > BATCH_CELLS // 4
        ):
            self._shelve()
        self._advice.append(advice.copy())
        self._places.setdefault(key, []).append(len(self._outcomes))
        self._outcomes.append(nan)
        self._settle(key, self._early.pop(key, None))

    def _settle(self, key: Key, outcome: Value | None) -> None:
        """A later outcome is a revision."""
        if outcome is not None and key not in self._places:
            self._early[key] = outcome
        elif outcome is not None:
            for place in self._places[key]:
                self._outcomes[place] = self._model.kind.read_outcome(outcome)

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
