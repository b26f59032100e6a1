"""What a block's cells stand for: one row as a message, or all of them through the loader."""

from collections.abc import Sequence
from math import isnan, nan
from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamlearn.learner.block import Block
from streamlearn.learner.model import Model
from streamlearn.learner.values import LARGEST_CLASS_ID, as_label, as_number, is_real_number, rounding_slack
from streamlearn.rules.lanes import padded
from streamlearn.rules.layout import UNKNOWN_LABEL
from streamlearn.rules.loader import ODD, Lookup
from streamlearn.rules.rule import Floats


def lookup_for(block: Block, model: Model, labels: Sequence[Any]) -> Lookup:
    """Whatever the model has not met yet is ODD, and so gets vetted."""
    panel, spellings, offset = model.panel, block.spellings or (), 0
    place = {name: column for column, name in enumerate(block.experts)}
    seated = np.full((model.arrays.width, padded(len(panel.names))), -1)
    seated[:, : len(panel.names)] = [place.pop(name, -1) for name in panel.names]
    columns, strangers = seated, np.array(list(place.values()), np.int64)
    if labels and panel.names:
        order = np.argsort([panel.vocabulary.seen[label] for label in labels])
        columns, strangers = seated * len(labels) + order[:, None], strangers * len(labels)
    if model.kind == "label" and block.spellings is None:
        spellings, offset = [_as_written(n, block) for n in range(-1, LARGEST_CLASS_ID + 1)], 1
    codes = np.full((2, len(spellings)), ODD)  # as advice, and as an outcome
    for index, value in enumerate(spellings):
        if model.kind == "number":
            codes[:, index] = ODD if (number := as_number(value)) is None else number
        elif (label := as_label(value, panel.case_sensitive, panel.fractions or bool(labels))) is not None:
            code = panel.vocabulary.codes.get(label)
            if not (model.provisional and is_real_number(value)):
                codes[:, index] = (ODD, UNKNOWN_LABEL) if code is None else code
    advice_codes = codes[0, :0] if labels else codes[0]
    usable = np.flatnonzero(advice_codes != ODD)
    known = np.column_stack([usable - offset, advice_codes[usable]])
    used = columns.ravel()[: np.flatnonzero(seated >= 0).max(initial=-1) + 1].clip(0).astype(np.uint64)
    return Lookup(
        used, np.where(seated < 0, nan, 0.0).ravel(), strangers, advice_codes, codes[1], known, offset
    )


def normalised(advice: NDArray[Any]) -> Floats:
    """Distributions as `as_distribution` gives them, a round to a row; ODD for any that it would refuse."""
    shares = advice.astype(np.float64)
    with np.errstate(all="ignore"):
        totals = np.sort(shares).cumsum(axis=2)[:, :, -1:]
        usable = (np.abs(totals - 1.0) <= rounding_slack(shares.shape[2])) & (shares >= 0).all(
            2, keepdims=True
        )
        odd = np.where(np.isnan(shares).all(2, keepdims=True), nan, ODD)
        return np.where(usable, shares / totals, odd).reshape(len(shares), -1)


def row_as_message(block: Block, row: int, labels: Sequence[Any] = ()) -> tuple[dict[str, Any], Any]:
    """A row's advice and outcome, as a live message would have them."""

    def value(cell: float) -> Any:
        return _as_written(cell, block) if block.spellings is None else block.spellings[int(cell)]

    cells = zip(block.experts, block.advice[row].tolist(), strict=True)
    if block.advice.ndim == 3:
        given = ((name, shares) for name, shares in cells if not all(map(isnan, shares)))
        advice = {name: dict(zip(labels, shares, strict=True)) for name, shares in given}
    else:
        advice = {name: value(cell) for name, cell in cells if cell == cell}
    outcome = float(block.outcomes[row])
    return advice, None if isnan(outcome) else value(outcome)


def _as_written(cell: float, block: Block) -> float:
    if isinstance(cell, bool):
        return cell
    return float(cell) if block.decimal or cell % 1 != 0 else int(cell)


def holds_class_ids(block: Block) -> bool:
    """Whether the first rows hold only small integers, which the loader can look up as they are."""
    sample = block.advice[:64].astype(float)
    return bool(np.isin(sample[~np.isnan(sample)], np.arange(-1, LARGEST_CLASS_ID + 1)).all())


def with_spellings(block: Block) -> Block:
    """Number the distinct values of a numeric block that holds labels."""
    cells: NDArray[Any] = np.column_stack([block.advice, block.outcomes])
    values, inverse = np.unique(cells, return_inverse=True)
    positions = np.where(np.isnan(cells), nan, inverse.reshape(cells.shape))
    spellings = [_as_written(value, block) for value in values[~np.isnan(values)].tolist()]
    return Block(block.experts, positions[:, :-1], positions[:, -1].copy(), spellings)
