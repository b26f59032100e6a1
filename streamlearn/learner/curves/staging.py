"""From a curve to a window with a row for each step. It is vetted whole before anything changes."""

import struct
from collections.abc import Collection
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from streamlearn.compiled import Floats
from streamlearn.kinds.kind import Excuses
from streamlearn.learner.curves.reading import Curve
from streamlearn.learner.model.combiner import Combiner
from streamlearn.learner.model.memory import Window


class Vetted(NamedTuple):
    packed: Floats | None  # experts × steps × values, where the curve holds nothing new or odd
    usable: dict[Any, Any]  # else each usable value, read, by its step and expert
    speakers: Collection[str]
    excuses: Excuses  # the first for each expert


def vet(combiner: Combiner, curve: Curve) -> Vetted:
    """Changes nothing, and may refuse the curve."""
    excuses = {name: ("unusable_value", why) for name, why in curve.unusable.items()}
    if (packed := _pack(combiner, curve)) is not None:
        return Vetted(
            packed,
            {},
            [name for name, said in curve.lists.items() if said.count(None) < curve.length],
            excuses,
        )
    steps = ((step, name, value) for name, said in curve.lists.items() for step, value in enumerate(said))
    usable, excused = combiner.read({(step, name): value for step, name, value in steps if value is not None})
    for (step, name), (reason, detail) in excused.items():
        excuses.setdefault(name, (reason, f"at step {step}, {detail}"))
    speakers = {name for _, name in usable}
    combiner.vet_room(speakers, usable, max(curve.length, combiner.memory.steps))
    return Vetted(None, usable, speakers, excuses)


def _pack(combiner: Combiner, curve: Curve) -> Floats | None:
    """By the kind's own quick way in, as if each value were an expert's."""
    if curve.length > combiner.memory.steps or not curve.lists.keys() <= combiner.roster.columns.keys():
        return None
    if (found := combiner.kind.packer(len(curve.lists) * curve.length)) is None:
        return None
    pack, asleep = found
    given = values = list(chain.from_iterable(curve.lists.values()))
    if None in values:
        given, values = list(curve.values()), [asleep if one is None else one for one in values]
    try:
        packed = pack(given, values) if given else None
    except (KeyError, TypeError, ValueError, OverflowError, struct.error):
        return None
    return None if packed is None else np.frombuffer(packed).reshape(len(curve.lists), curve.length, -1)


def admit(combiner: Combiner, curve: Curve, vetted: Vetted) -> None:
    """Let in its newcomers, and its length."""
    if vetted.packed is None:
        said: dict[Any, Any] = {(step, name): curve.lists[name][step] for step, name in vetted.usable}
        combiner.kind.admit(said, vetted.usable, combiner.limits)
        newcomers = sorted(name for name in vetted.speakers if name not in combiner.roster.columns)
        if newcomers or curve.length > combiner.memory.steps:
            combiner.seat(newcomers, curve.length)


def lay_out(combiner: Combiner, curve: Curve, vetted: Vetted, accounts: bool) -> Window:
    """Of an admitted curve."""
    window, columns = combiner.memory.window_for(curve.length, accounts), combiner.roster.columns
    window.column("step")[:], advice = np.arange(len(window.cells)), window.slots.advice
    if vetted.packed is not None:
        advice[: curve.length, :, [columns[name] for name in curve.lists]] = vetted.packed.transpose(1, 2, 0)
    steps: dict[int, dict[int, Any]] = {}
    for (step, name), said in vetted.usable.items():
        steps.setdefault(step, {})[columns[name]] = said
    for step, said in steps.items():
        combiner.kind.encode(list(said.values()), advice[step], list(said))
    return window
