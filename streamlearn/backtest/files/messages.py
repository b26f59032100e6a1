"""Replay message by message, on the same engine and store as the daemon."""

import math
import time
from array import array
from collections import defaultdict
from collections.abc import Container
from functools import lru_cache, partial
from pathlib import Path

from msgspec.structs import replace

from streamlearn import topics
from streamlearn.backtest.files.run import Backtest, Run
from streamlearn.backtest.table_player import ambiguous_input
from streamlearn.engine.checked_settings import check_settings
from streamlearn.engine.engine import Engine
from streamlearn.errors import InputError, Rejected
from streamlearn.learner.events import Entry
from streamlearn.learner.history.history import LIVE_POINTS
from streamlearn.messages import Prediction, Recorded, Rejection, RoundId
from streamlearn.recordings.writers.weights import WeightWriter
from streamlearn.settings import Learning, parse
from streamlearn.store.store import Store

_COMMIT_EVERY = 2_000


def play_messages(run: Run, state_dir: Path | None, as_recorded: Container[str] = ()) -> Backtest:
    """Streams that go `as_recorded` follow an export's changes of settings, and its predictions."""
    # Without a state directory nothing is trimmed: every repeat in the file must be seen.
    checked = check_settings(run.settings if state_dir else replace(run.settings, journal_size="100TB"))
    lines = run.recording.messages(run.schedule, lru_cache(4096)(run.settings.for_stream))
    if run.keeps is not None:
        lines = (line for line in lines if line[1].topic is not None or run.keeps(line[1].stream or ""))
    points = run.history_points
    with Store.scratch() if state_dir is None else Store.open(state_dir) as store:
        store.keeps_times = state_dir is not None
        charted = math.inf if points else run.settings.metrics_streams
        tap = run.listener.accepted if run.listener else None
        tap = partial(_write_weights, run.weights) if run.weights else tap
        engine = Engine(store, 0, max(points, LIVE_POINTS) if state_dir else points, charted, tap=tap)
        player = _Player(run, engine, durable=state_dir is not None)
        engine.configure(checked, player.now)
        for count, (number, message) in enumerate(lines, 1):
            if message.stream not in as_recorded:
                message.prediction = None
            if message.settings is None:
                player.play(number, message)
            elif message.stream in as_recorded:
                player.change_settings(number, message)
            if count % _COMMIT_EVERY == 0:
                player.commit()
        return player.finish()


def _write_weights(writer: WeightWriter, stream: str, entry: Entry | None) -> None:
    if entry and entry.advice and entry.weights and entry.round is not None:
        weights = zip(sorted(entry.advice), array("d", entry.weights), strict=True)
        writer.write_round(
            stream, entry.round, {name: weight for name, weight in weights if weight == weight}
        )


class _Player:
    """The clock is the recording's: it stands still where lines have no time."""

    def __init__(self, run: Run, engine: Engine, durable: bool) -> None:
        self._run, self._engine = run, engine
        self._durable = durable
        self.now, self._timed, self._line = time.time() if durable else 0.0, False, 0
        self._duplicates_before = engine.counters.duplicates
        self._names: list[str] = []
        self._predictions: list[Prediction] = []
        self._held: dict[str, list[RoundId | None]] = defaultdict(list)
        self._played: dict[str, None] = {}

    def play(self, line: int, message: Recorded) -> None:
        engine, name = self._engine, message.stream or ""
        self._line = line
        if isinstance(message.time, float):
            self.now = message.time
            if not self._timed:
                self._timed = True
                engine.resume(self.now)
            engine.advance(self.now)
        if message.topic is not None:
            if not self._timed and engine.checked.router.route(message.topic):
                raise InputError(
                    f"{self._run.recording.name}, line {line}: a mapped topic's value needs a time"
                )
            engine.observe(message.topic, (message.payload or "").encode(), self.now, message.retained)
            self._collect()
            return
        if name not in self._played:
            self._meet(name)
        duplicates = engine.counters.duplicates
        prediction = engine.accept(name, message, self.now)
        if prediction is not None and (self._durable or engine.counters.duplicates == duplicates):
            engine.answers.ready.append((name, prediction))
        self._collect()

    def change_settings(self, line: int, message: Recorded) -> None:
        where, name = f"{self._run.recording.name}, line {line}", message.stream or ""
        try:
            self._engine.change_learning(name, parse(message.settings or {}, Learning, where))
        except Rejected as refusal:
            raise InputError(f"{where}: {refusal.detail}") from None

    def _meet(self, name: str) -> None:
        self._played[name] = None
        try:
            if self._durable:
                topics.check_name(name)
        except ValueError as error:
            raise InputError(f"{self._run.recording.name}, line {self._line}: the stream {error}") from None

    def _collect(self) -> None:
        self._engine.answers.release(self.now)
        for name, answer in self._engine.answers.take():
            if isinstance(answer, Rejection):
                if answer.reason == "ambiguous_kind":
                    self._held[name].append(answer.round)
                else:
                    self._run.notice(self._line, answer)
            elif isinstance(answer, Prediction) and self._run.writer:
                if name in self._held:
                    self._release(name)
                self._names.append(name)
                self._predictions.append(answer)

    def _release(self, name: str) -> None:
        """Write the predictions of the rounds that were learnt once the stream's kind was known."""
        for key in dict.fromkeys(map(str, self._held.pop(name))):
            past = self._engine.streams[name].archive.recall(key)
            if past and past.prediction:
                self._names.append(name)
                self._predictions.append(past.prediction)

    def commit(self) -> None:
        self._engine.commit()
        self._engine.changed.clear()
        if self._run.writer:
            self._run.writer.write(self._names, self._predictions)
            self._names, self._predictions = [], []
        self._run.report_progress()

    def finish(self) -> Backtest:
        engine = self._engine
        if self._timed:
            engine.advance(math.nextafter(self.now, math.inf))
        engine.close_gatherings()
        self._collect()
        for name in self._held.keys() & engine.streams.keys():
            if engine.streams[name].core.kind() is None:
                raise ambiguous_input(name)
            self._release(name)
        if self._durable:
            engine.save(everything=True)
        self.commit()
        self._run.duplicates = engine.counters.duplicates - self._duplicates_before
        keeps, points = self._run.keeps, self._run.history_points
        streams = [
            s
            for s in engine.streams.values()
            if s.name in self._played or (s.assembly.clock and s.core.kind())
        ]
        streams = [stream for stream in streams if keeps is None or keeps(stream.name)]
        traces = {stream.name: trace for stream in streams if points and (trace := stream.core.trace(points))}
        return Backtest({stream.name: stream.core.summary() for stream in streams}, traces)
