"""A model as named, plain data, for snapshots and checkpoints. It is checked on loading."""

from collections.abc import Mapping
from math import prod
from typing import Any

import msgspec
import numpy as np
from msgspec import Struct

from streamlearn.compiled import Fields
from streamlearn.errors import StoreError
from streamlearn.kinds.kind import Certainty
from streamlearn.learner.history.history import History
from streamlearn.learner.model.memory import RULES_PARTS
from streamlearn.learner.model.model import Model
from streamlearn.learner.model.roster import Roster
from streamlearn.learner.shadows.records import SavedShadows, Shadows
from streamlearn.settings import Learning

Arrays = dict[
    str, tuple[tuple[int, ...], bytes]
]  # by name: the shape, and little-endian floats less the zeros at their end


class SavedModel(Struct, gc=False, omit_defaults=True):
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
    curves: bool = False
    steps: int = 0
    by_step: dict[str, Arrays] = {}
    unmatched_outcomes: int = 0
    shadows: SavedShadows | None = None


def save(model: Model) -> SavedModel:
    """Encode it before the next event."""
    memory, roster = model.memory, model.combiner.roster
    return SavedModel(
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
        model.curves,
        memory.steps,
        {name: _saved(part, memory.experts) for name, part in memory.by_step.items()},
        model.unmatched_outcomes,
        model.shadows.save(),
    )


def fill(model: Model, saved: SavedModel, rounds: Mapping[str, bytes]) -> None:
    """Raises ValueError. What an older version of the rule had learnt is left out."""
    memory, combiner, outdated = model.memory, model.combiner, saved.version != model.memory.rule.version
    model.kind.restore(saved.outputs)
    combiner.roster, memory.steps = Roster(saved.experts, saved.serials), saved.steps
    memory.lay_out(len(saved.experts), model.kind.outputs())
    _load(memory.round, saved.scores, memory.experts)
    if outdated:
        memory.start(memory.state, 0, [], 0)
    else:
        _load(memory.state, saved.state, memory.experts)
        check(saved.notes == list(memory.rule.notes.fields), f"it has the notes {saved.notes}")
    for name, part in memory.by_step.items():
        if not (outdated and name in RULES_PARTS):
            _load(part, saved.by_step.get(name, {}), memory.experts)
    combiner.refit()
    model.keep_history(saved.history)
    model.unmatched_outcomes, model.shadows = saved.unmatched_outcomes, Shadows(saved.shadows)
    for key, held in rounds.items():
        model.restore_round(key, held, outdated)


def checkpoint(model: Model) -> bytes:
    return msgspec.json.encode((save(model), list(model.waiting_rounds().items())))


def load_checkpoint(model: Model, state: bytes) -> None:
    try:
        saved, rounds = msgspec.json.decode(state, type=tuple[SavedModel, list[tuple[str, bytes]]])
        fill(model, saved, dict(rounds))
    except (msgspec.DecodeError, ValueError) as error:
        raise StoreError(f"a checkpoint cannot be used: {error}") from None


def _saved(fields: Fields, experts: int) -> Arrays:
    cells, places = fields.cells.astype("<f8", copy=False), fields.places(fields.shape, experts)
    return {
        name: ((values := cells.take(place, -1)).shape, values.tobytes().rstrip(b"\0"))
        for name, place in places.items()
    }


def _load(fields: Fields, saved: Arrays, experts: int) -> None:
    places = fields.places(fields.shape, experts)
    check(places.keys() == saved.keys(), f"it differs in the arrays {sorted(places.keys() ^ saved.keys())}")
    for name, (shape, values) in saved.items():
        due = fields.cells.shape[:-1] + places[name].shape
        check(shape == due, f"its array {name} is {shape}, not {due}")
        fields.cells[..., places[name]] = np.frombuffer(values.ljust(8 * prod(shape), b"\0"), "<f8").reshape(
            shape
        )


def check(holds: bool, otherwise: str) -> None:
    if not holds:
        raise ValueError(otherwise)
