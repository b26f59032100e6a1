"""From a recording to each stream's rounds, in the order of their advice."""

from collections.abc import Iterator, Mapping
from math import nan
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO, Any

import numpy as np
from msgspec.structs import replace

from streamlearn.backtest.oracles.rounds import BATCH_CELLS, StreamRounds
from streamlearn.backtest.replay import replay_recording
from streamlearn.backtest.run import Run
from streamlearn.backtest.tables import split_by_stream
from streamlearn.engine.stream import Stream
from streamlearn.learner.block import Block
from streamlearn.learner.panel import Panel
from streamlearn.learner.recipe import complete
from streamlearn.learner.values import as_label
from streamlearn.messages import LARGEST, Kind
from streamlearn.recordings.chunk import Irregular
from streamlearn.rules.layout import UNKNOWN_LABEL
from streamlearn.rules.rule import Floats
from streamlearn.store.store import Store

Round = tuple[dict[str, Any], float]  # the usable advice, read, and the outcome's number or code


def read_rounds(run: Run, kind: Kind, names: frozenset[str], file: IO[bytes]) -> dict[str, StreamRounds]:
    """`run.settings` are those that a replay ended with. The rounds are kept in `file`."""

    def empty() -> dict[str, StreamRounds]:
        recipes = {name: complete(run.settings.for_stream(name).learning(), kind) for name in names}
        return {name: StreamRounds(kind, recipe, file) for name, recipe in recipes.items()}

    sections = (run.settings.defaults, *run.settings.streams.values())
    if not any(section.wait_for or section.experts for section in sections):
        try:
            return _from_chunks(run, empty())
        except Irregular:
            file.truncate(0)
    return _from_journal(run, empty())


def _from_chunks(run: Run, streams: dict[str, StreamRounds]) -> dict[str, StreamRounds]:
    for chunk in run.recording.chunks():
        for name, _, block in split_by_stream(chunk, run.stream):
            if rounds := streams.get(name):
                panel = Panel(
                    rounds.kind, name, bool(rounds.recipe.case_sensitive), run.settings.limits, None
                )
                panel.fractions = bool(run.settings.for_stream(name).kind)
                advice = _read_cells(block.advice, block, panel, rounds)
                rounds.add(block.experts, advice[:, None], _read_cells(block.outcomes, block, panel, rounds))
    return streams


def _read_cells(cells: Floats, block: Block, panel: Panel, rounds: StreamRounds) -> Floats:
    """Numbers or labels' codes; NaN where a cell is empty or unusable."""
    cells = np.asarray(cells, np.float64)
    if block.spellings is None and panel.kind == "number":
        return np.where(np.abs(cells) <= LARGEST, cells, nan)

    def read(cell: float) -> float:
        said = panel.read(block.spellings[int(cell)] if block.spellings and cell == cell else cell)
        return nan if said is None else rounds.code(said) if panel.kind == "label" else said

    distinct = np.unique(cells)
    return np.array([read(cell) for cell in distinct.tolist()], np.float64)[np.searchsorted(distinct, cells)]


def _from_journal(run: Run, streams: dict[str, StreamRounds]) -> dict[str, StreamRounds]:
    """The engine settles duplicates, conflicts and assembly; its journal holds what it accepted."""
    run.settings = replace(run.settings, journal_size="100TB")
    with TemporaryDirectory(prefix="streamlearn-") as folder:
        replay_recording(run, Path(folder))
        with Store.read(Path(folder)) as store:
            for name, rounds in streams.items():
                waiting: list[Round] = []
                speakers: dict[str, int] = {}
                for advice, outcome in _answered(store.engine.streams[name], rounds):
                    waiting.append((advice, outcome))
                    for expert in sorted(advice.keys() - speakers.keys()):
                        speakers[expert] = len(speakers)
                    if len(waiting) * len(speakers) * rounds.width >= BATCH_CELLS // 4:
                        _add(rounds, waiting, speakers)
                        waiting, speakers = [], {}
                _add(rounds, waiting, speakers)
    return streams


def _answered(stream: Stream, rounds: StreamRounds) -> Iterator[Round]:
    assert stream.learner.book is not None
    panel, journal = stream.learner.book.model.panel, stream.archive
    for entry in journal.entries():
        if entry.advice is None:
            continue
        outcome = entry.outcome
        if outcome is None and (whole := journal.recall(str(entry.round))):
            outcome = whole.outcome
        advice = {
            name: said for name, value in entry.advice.items() if (said := panel.read(value)) is not None
        }
        if panel.kind == "number":
            if (number := panel.read(outcome)) is not None:
                yield advice, number
        elif (label := as_label(outcome, panel.case_sensitive, panel.fractions)) is not None:
            if panel.kind == "label":
                advice = {name: rounds.code(said) for name, said in advice.items()}
            else:
                advice = {name: {rounds.code(k): p for k, p in said.items()} for name, said in advice.items()}
            yield advice, rounds.labels.get(label, UNKNOWN_LABEL)


def _add(rounds: StreamRounds, waiting: list[Round], speakers: Mapping[str, int]) -> None:
    if not speakers:
        return
    cells = np.zeros((len(waiting), rounds.width, len(speakers)))
    cells[:, 0] = nan
    for row, (advice, _) in zip(cells, waiting, strict=True):
        for name, said in advice.items():
            for place, value in ({0: 0.0, **said} if isinstance(said, dict) else {0: said}).items():
                row[place, speakers[name]] = value
    rounds.add(list(speakers), cells, np.array([outcome for _, outcome in waiting], np.float64))
