"""Columns of numbers that forecast nothing: a horizon, a table's number, an error worked out afterwards."""

import re
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]

_BOOKKEEPING = re.compile(
    r"(.* )?(horizon|lead( ?time)?|(steps?|hours?|days?|weeks?) ahead)( (h|d|hours?|days?|weeks?|min))?"
    r"|table|result|fold|split|run|version|lat(itude)?|lon(gitude)?|zone|(.* )?(flag|code|count|number)"
)
_AFTERWARDS = re.compile(
    r"(.* )?(err(or)?s?|resid(ual)?s?|diff(erence)?|deviation|loss|bias|m?ae|s?m?ape|r?mse|correct|hit)( .*)?"
)
TRUTH = re.compile(r"(.* )?(actuals?|observed|obs|truth|true|target|outcome|reali[sz]ed)( .*)?|y")
_FEWEST_ROWS = 3
_MOST_PAIRED = 64  # columns; each is tried against every other


def words_of(name: str) -> str:
    """`leadTime`, `lead_time` and `Lead time (h)` start with the same words."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name)
    return " ".join(re.sub(r"[_()\[\]-]", " ", spaced).casefold().split())


def not_advice(names: Sequence[str], cells: Floats, outcomes: Floats) -> dict[str, str]:
    """The columns of rows × `names` that are no experts, with the reason. NaN is a cell with no number."""
    with np.errstate(all="ignore"):
        misses = np.abs(cells - outcomes[:, None])
        known = np.isfinite(misses)
        typical = np.array(
            [np.median(one[np.isfinite(one)]) if np.isfinite(one).any() else np.nan for one in misses.T]
        )
        ratios = np.abs(cells / outcomes[:, None])
        off_scale = (known & (outcomes != 0)[:, None] & ((ratios < 0.1) | (ratios > 10))).sum(axis=0)
    rows = known.sum(axis=0)
    far = (
        (off_scale >= 0.9 * rows)
        & (rows >= _FEWEST_ROWS)
        & (len(np.unique(outcomes[np.isfinite(outcomes)])) > 2)
    )
    words = [words_of(name) for name in names]
    suspect = [bool(_BOOKKEEPING.fullmatch(one) or _AFTERWARDS.fullmatch(one)) for one in words]
    plausible = typical[(rows > 0) & ~far & ~np.array(suspect, bool)]
    found = {}
    for column, name in enumerate(names):
        own = cells[:, column][np.isfinite(cells[:, column])]
        # A forecast may have any name, so the values must speak against it too.
        is_poor = len(plausible) > 0 and not typical[column] <= 2 * plausible.max()
        is_plain = len(np.unique(own)) <= 1 or (not np.any(own % 1) and np.nansum(outcomes % 1) > 0)
        if not len(own):
            continue
        if TRUTH.fullmatch(words[column]) and rows[column] and not np.nansum(misses[:, column]):
            found[name] = "it repeats the outcome"
        elif (suspect[column] or len(names) <= _MOST_PAIRED) and (
            source := _error_of(column, cells, outcomes, typical, suspect)
        ) is not None:
            found[name] = f"it is worked out from {names[source]!r} and the outcome"
        elif suspect[column] and (is_poor or is_plain):
            found[name] = "by its name and values it is no forecast"
        elif far[column] and len(plausible):
            found[name] = "its values are on another scale than the outcomes"
    return found if len(found) < len(names) else {}


def _error_of(
    column: int, cells: Floats, outcomes: Floats, typical: Floats, suspect: list[bool]
) -> int | None:
    """The column whose error this one is: signed, absolute, squared or relative, perhaps rounded."""
    rows = np.flatnonzero(np.isfinite(cells[:, column] + outcomes))[:64]
    own, truth = np.abs(cells[rows, column, None]), outcomes[rows, None]
    if len(np.unique(own)) < (2 if suspect[column] else 2 * _FEWEST_ROWS):
        return None
    with np.errstate(all="ignore"):
        miss = np.abs(cells[rows] - truth)
        forms = [miss, miss**2, miss / np.abs(truth), 100 * miss / np.abs(truth), 1.0 * (miss == 0)]
        slack = (0.05 if suspect[column] else 0.005) * min(own.std(), own.mean())
        fits = np.any([(np.abs(form - own) <= slack).mean(axis=0) >= 0.9 for form in forms], axis=0)
    # A forecast is also the outcome less its error, so of the two it is the one nearer the outcome.
    fits &= ~np.array(suspect) & (suspect[column] | (typical < typical[column]))
    return int(fits.argmax()) if fits.any() else None
