"""Chooses the columns of advice, and says why each other one is left out."""

from typing import Literal

import polars as pl

from streamlearn.recordings.formats.grid import Grid
from streamlearn.recordings.layout.curve_columns import Intervals, interval_columns
from streamlearn.recordings.layout.guesses import numbers_in, without_remarks
from streamlearn.recordings.layout.names import check_globs, listed
from streamlearn.recordings.layout.not_advice import not_advice
from streamlearn.recordings.options import ReadOptions

_ROWS_TO_JUDGE = 1_000


def choose_experts(
    grid: Grid,
    sample: pl.DataFrame,
    options: ReadOptions,
    purpose: Literal["rounds", "curves", "examples"],
    others: list[str],
    likely: list[str],
    outcome: str | None,
    advice: str | None,
    features: list[str],
) -> tuple[list[str], Intervals]:
    """Of the columns with no role yet (`others`), the `likely` are no ids. A long table has `advice`."""
    source, is_wide = grid.source, purpose != "examples" and not advice
    role, flag = ("a feature", "--features") if purpose == "examples" else ("an expert", "--experts")
    intervals = interval_columns(likely) if is_wide else {}
    bounds = {name for name, (model, _) in intervals.items() if name != model and model in likely}
    bounds -= set(options.experts)
    experts = [advice] if advice else [name for name in likely if name not in bounds]
    if options.experts and not advice:
        check_globs(grid, options, experts, flag)
        experts = [name for name in experts if options.selects(name)]
    elif is_wide:
        experts = without_remarks(sample, experts, outcome)
    reasons = _not_advice(sample, experts, outcome) if is_wide else {}
    experts = [name for name in experts if name not in reasons or name in options.experts]
    for name in others:
        is_padding = name in grid.unnamed and sample[name].null_count() == len(sample)
        if name not in experts and name not in bounds and not is_padding and options.selects(name):
            why = (
                f"{reasons[name]}; naming it with --experts brings it back"
                if name in reasons
                else f"not {role}"
            )
            source.note(f"column {name!r} left out: {why}")
    if not experts and not features:
        raise source.error(f"no column looks like {role}; name them with {flag}")
    if is_wide and experts:
        source.note(f"the experts are {listed(experts)}")
    intervals = {name: one for name, one in intervals.items() if one[0] in experts}
    lacking = sorted(set(experts) - {model for model, _ in intervals.values()})
    if intervals and purpose == "curves" and not lacking and not options.wants_points:
        source.note("their intervals are played as quantiles; --kind number plays their point forecasts")
        return list(intervals), intervals
    if left_out := [name for name in intervals if name not in experts]:
        cause = f", since {lacking[0]!r} has none" if lacking and purpose == "curves" else ""
        source.note(f"the intervals, such as {left_out[0]!r}, are left out{cause}")
    return experts, {}


def _not_advice(sample: pl.DataFrame, experts: list[str], outcome: str | None) -> dict[str, str]:
    if len(experts) < (2 if outcome else 3):
        return {}
    rows = sample.gather_every(len(sample) // _ROWS_TO_JUDGE + 1)
    cells = numbers_in([rows[name] for name in experts])
    if outcome:
        return not_advice(experts, cells, numbers_in([rows[outcome]])[:, 0])
    middle = pl.DataFrame(cells, orient="row", nan_to_null=True).select(
        pl.concat_list(pl.all()).list.median()
    )
    return not_advice(
        experts, cells, middle.to_series().to_numpy()
    )  # it stands in for a second file's outcomes
