"""Single scored rounds, as a history keeps them and as arrays."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields
from itertools import groupby
from math import nan
from operator import attrgetter
from typing import Any, Self

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from streamlearn.compiled import Floats
from streamlearn.learner.history.sampling import Places
from streamlearn.messages import RoundId


class Moment(Struct, array_like=True, gc=False):
    """The bytes are floats, and are empty where they are not known."""

    number: int  # among the scored rounds, from 1
    id: RoundId | None
    time: str | None  # or a step's target
    loss: float | None
    baseline_loss: float | None
    prediction: float  # a number, or a label's code
    outcome: float
    quantiles: bytes = b""
    weights: bytes = b""  # those that made the prediction, by column
    advice: bytes = b""  # width × columns
    width: int = 1
    step: int | None = None  # its position in a curve


@dataclass(frozen=True)
class Moments:
    """The same by field, oldest first. NaN is a sleeper's advice, and whatever is not known."""

    numbers: Places
    ids: NDArray[Any]
    times: NDArray[Any]
    steps: NDArray[Any]
    losses: Floats
    baseline_losses: Floats
    predictions: Floats
    outcomes: Floats
    quantiles: Floats  # rounds × levels
    weights: Floats  # rounds × experts
    advice: Floats  # rounds × width × experts; the width is 0 if no advice was kept

    @classmethod
    def of(cls, moments: Sequence[Moment], levels: int, experts: int) -> Self:
        width = max((one.width for one in moments if one.advice), default=0)
        quantiles = np.full((len(moments), levels), nan)
        weights, advice = np.full((len(moments), experts), nan), np.zeros((len(moments), width, experts))
        advice[:, :1] = nan
        for rows, block in _blocks(moments, "quantiles"):
            quantiles[rows] = block
        for rows, block in _blocks(moments, "weights"):
            weights[rows] = 0.0  # of those who joined later
            weights[rows, : block.shape[1]] = block[:, :experts]
        for rows, block in _blocks(moments, "advice"):
            said = block.reshape(len(block), moments[rows.start].width, -1)[..., :experts]
            advice[rows, : said.shape[1], : said.shape[2]] = said
        names = (column(moments, name, object) for name in ("id", "time", "step"))
        figures = (column(moments, name) for name in ("loss", "baseline_loss", "prediction", "outcome"))
        return cls(column(moments, "number", int), *names, *figures, quantiles, weights, advice)  # type: ignore[call-arg]

    def take(self, places: Places) -> Self:
        return type(self)(*(getattr(self, field.name)[places] for field in fields(self)))


def column(moments: Sequence[Moment], name: str, type: type = float) -> NDArray[Any]:
    return np.fromiter(map(attrgetter(name), moments), type, len(moments))


def _blocks(moments: Sequence[Moment], name: str) -> Iterator[tuple[slice, Floats]]:
    """Each run of rounds in which these bytes have one shape."""
    start, parts = 0, list(map(attrgetter(name), moments))
    for (size, _), run in groupby(zip(map(len, parts), map(attrgetter("width"), moments), strict=True)):
        rows = slice(start, start := start + len(list(run)))
        if size:
            yield rows, np.frombuffer(b"".join(parts[rows])).reshape(-1, size // 8)
