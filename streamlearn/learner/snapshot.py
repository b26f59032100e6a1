"""A core's state as named, plain data, which stores and saved learners hold. It is checked on loading."""

import logging
from collections import OrderedDict
from collections.abc import Iterable, Mapping
from typing import Any

import msgspec
import numpy as np
from msgspec import Struct

from streamlearn.compiled import Fields
from streamlearn.errors import SettingsError, StoreError
from streamlearn.kinds.inference import Evidence
from streamlearn.kinds.kind import Certainty
from streamlearn.learner import open_rounds
from streamlearn.learner.core import Core
from streamlearn.learner.events import Entry
from streamlearn.learner.history import History
from streamlearn.learner.method import method_for, possible_kinds
from streamlearn.learner.model import Model
from streamlearn.learner.relearning import learn_weights_again
from streamlearn.learner.roster import Roster
from streamlearn.learner.totals import Carried
from streamlearn.messages import KindName
from streamlearn.settings import Learning

Arrays = dict[
    str, tuple[tuple[int, ...], bytes]
]  # by name: the shape, and the values as little-endian floats
# The rounds that wait, oldest first, each on its own: open, with an early outcome, or held for a kind.
Rounds = dict[str, bytes]
EARLY, HELD = b"e", b"h"


class SavedModel(Struct, gc=False):
    method: Learning  # the kind, rule, loss and parameters
    version: int  # of the rule
    certainty: Certainty
    experts: list[str]
    serials: list[int]
    outputs: Any  # the kind's own record of them
    scores: Arrays
    state: Arrays  # the rule's
    notes: list[str]  # the rule's, in each open round
    history: History | None


class Snapshot(Struct, gc=False):
    stream: str
    settings: Learning
    told: KindName | None
    evidence: Evidence
    carried: Carried
    model: SavedModel | None
    rounds: int


def save(core: Core) -> tuple[Snapshot, Rounds]:
    """Encode them before the next event."""
    model, saved, rounds = core.model, None, dict.fromkeys(core.held, HELD)
    if model is not None:
        rounds = {**model.open, **{key: EARLY + msgspec.json.encode(one) for key, one in model.early.items()}}
        memory, roster = model.memory, model.combiner.roster
        saved = SavedModel(
            model.method,
            memory.rule.version,
            model.kind.certainty,
            roster.names,
            roster.serials.tolist(),
            model.kind.save(),
            _saved(memory.round, memory.experts),
            _saved(memory.state, memory.experts),
            list(memory.rule.notes.fields),
            model.history,
        )
    return Snapshot(
        core.stream, core.settings, core.told, core.evidence, core.carried, saved, len(rounds)
    ), rounds


def restore(core: Core, snapshot: Snapshot, rounds: Mapping[str, bytes], since: Iterable[Entry] = ()) -> None:
    """Fill a new core, and play the journal's entries since the snapshot."""
    core.settings, core.told = snapshot.settings, snapshot.told
    core.evidence, core.carried = snapshot.evidence, snapshot.carried
    saved, outdated = snapshot.model, False
    try:
        _check(len(rounds) == snapshot.rounds, "some waiting rounds are missing")
        if saved is None:
            core.held = OrderedDict.fromkeys(rounds)
        else:
            model = _blank_model(core, saved)
            outdated = saved.version != model.memory.rule.version
            _fill(model, saved, rounds, outdated)
            core.use(model, saved.certainty)
    except (ValueError, SettingsError) as error:
        raise StoreError(f"the snapshot of stream {snapshot.stream!r} cannot be used: {error}") from None
    for entry in since:
        core.replay(entry, as_published=outdated)
    if outdated and saved and core.model:
        learn_weights_again(core.model, _blank_model(core, saved), core.journal.entries())
        core.revision += 1
        message = "stream %r learnt its weights again from its journal, for a new version of the rule %s"
        logging.getLogger("streamlearn").info(message, core.stream, saved.method.rule)


def _blank_model(core: Core, saved: SavedModel) -> Model:
    method = method_for(saved.method, *possible_kinds(saved.method))  # less what no longer has an effect
    return Model(core.stream, method, saved.certainty, core.limits, core.journal.explains)


def _fill(model: Model, saved: SavedModel, rounds: Mapping[str, bytes], outdated: bool) -> None:
    memory, combiner = model.memory, model.combiner
    model.kind.restore(saved.outputs)
    combiner.roster = Roster(saved.experts, saved.serials)
    memory.lay_out(len(saved.experts), model.kind.outputs())
    _load(memory.round, saved.scores, memory.experts)
    if outdated:
        memory.start(memory.state, 0, [], 0)
    else:
        _load(memory.state, saved.state, memory.experts)
        _check(saved.notes == list(memory.rule.notes.fields), f"it has the notes {saved.notes}")
    combiner.refit()
    model.keep_history(saved.history)
    for key, held in rounds.items():
        if held.startswith(EARLY):
            model.early[key] = msgspec.json.decode(held[len(EARLY) :])
        elif outdated:
            combiner.reopen(held, notes=False)
            model.hold_again(key)
        else:
            _check(open_rounds.fits(held, memory.rule), f"its open round {key!r} has another size")
            model.open[key] = held
            model.open_bytes += len(held)


def _saved(fields: Fields, experts: int) -> Arrays:
    cells, places = fields.cells.astype("<f8", copy=False), fields.places(fields.shape, experts)
    return {name: (place.shape, cells.take(place).tobytes()) for name, place in places.items()}


def _load(fields: Fields, saved: Arrays, experts: int) -> None:
    places = fields.places(fields.shape, experts)
    _check(places.keys() == saved.keys(), f"it differs in the arrays {sorted(places.keys() ^ saved.keys())}")
    for name, (shape, values) in saved.items():
        _check(shape == places[name].shape, f"its array {name} is {shape}, not {places[name].shape}")
        fields.cells[places[name]] = np.frombuffer(values, "<f8").reshape(shape)


def _check(holds: bool, otherwise: str) -> None:
    if not holds:
        raise ValueError(otherwise)
