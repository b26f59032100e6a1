"""Mean loss of `auto` on real forecasts, beside `mlpol` and the plain mean or vote.

    python benchmarks/accuracy.py DATA_FOLDER

docs/auto.md lists the files and who made them. The exit status is 1 if a target is missed.
"""

import argparse
import json
import statistics
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl

import streamlearn

Stream = tuple[Any, Any]  # advice and outcomes


class Case(NamedTuple):
    file: str
    loss: str
    rival: str = "mlpol"  # or "plain"
    target: float | None = None  # the most that auto's loss may be, over the rival's
    schedule: tuple[str, int] = ("delay", 0)


PRICE, BELGIUM = "de_power_price.csv", "raw/Forecasts_BE_DNN_LEAR_ensembles.csv"
ADMISSIONS, LOAD = "flusight_2024_25_admissions.csv", "raw/opera_experts.csv"
DAILY = ("block", 24)
MATCH_RESULTS = ("H", "D", "A")
QUANTILE = 0.9

PROMPT = [Case(PRICE, "square", target=0.5), Case(PRICE, "absolute", target=0.65)]
HARD = [
    Case(PRICE, "square", target=1.02, schedule=DAILY),
    Case(ADMISSIONS, "square", target=1.02),
    Case(ADMISSIONS, "absolute", target=1.02),
    Case(LOAD, "square", target=1.02),
    Case(LOAD, "absolute", target=1.02),
    Case("epl_bookmakers_homewin.csv", "square", target=1.02),
]
HARD_TOGETHER = 0.98  # the target for their geometric mean
CATEGORICAL = [
    Case("de_power_updown.csv", "zero-one", "plain", 1.01),
    Case("us_pollsters_winner.csv", "zero-one", "plain", 1.01),
    Case("flusight_2024_25_trend.csv", "zero-one", "plain", 1.01),
    Case("epl_bookmakers_1x2.jsonl", "brier", "plain", 1.01),
]
WITHOUT_TARGETS = [
    Case(BELGIUM, "square"),
    Case(BELGIUM, "square", schedule=DAILY),
    Case(BELGIUM, "absolute", schedule=DAILY),
    Case(PRICE, "square", schedule=("delay", 24)),
    Case(PRICE, "pinball", schedule=DAILY),
    Case(ADMISSIONS, "absolute", schedule=("delay", 2)),
    Case(ADMISSIONS, "percentage"),
    Case(LOAD, "percentage"),
    Case("epl_bookmakers_1x2.jsonl", "log", "plain"),
]


def read_matches(path: Path) -> Stream:
    matches = [json.loads(line) for line in path.read_text().splitlines()]
    bookmakers = sorted({name for match in matches for name in match["advice"]})
    advice = np.full((len(matches), len(bookmakers), len(MATCH_RESULTS)), np.nan)
    for row, match in zip(advice, matches, strict=True):
        for name, odds in match["advice"].items():
            row[bookmakers.index(name)] = [odds[result] for result in MATCH_RESULTS]
    return advice, [MATCH_RESULTS.index(match["outcome"]) for match in matches]


@cache
def read_streams(folder: Path, file: str) -> list[Stream]:
    if file.endswith(".jsonl"):
        return [read_matches(folder / file)]
    table = pl.read_csv(folder / file, infer_schema_length=None)
    if file == LOAD:
        return [(table, pl.read_csv(folder / "raw/opera_targets.csv").to_series())]
    if file == BELGIUM:
        return [(table[:, 2:], table["Real price"])]
    streams = table.partition_by("stream") if "stream" in table.columns else [table]
    return [(rows.drop("round", "stream", "outcome", strict=False), rows["outcome"]) for rows in streams]


def mean_losses(folder: Path, case: Case, rule: str) -> tuple[float, float]:
    """The rule's and the plain mean's or vote's, with the streams pooled."""
    settings: dict[str, Any] = dict([case.schedule], rule=rule, loss=case.loss)
    if case.loss == "pinball":
        settings["quantile"] = QUANTILE
    summaries = [
        streamlearn.replay(*stream, **settings).summary for stream in read_streams(folder, case.file)
    ]
    rounds = sum(summary.rounds for summary in summaries)
    return sum(s.loss for s in summaries) / rounds, sum(s.baseline_loss for s in summaries) / rounds


def figure(loss: float) -> str:
    return f"{loss:,.0f}" if loss >= 1e4 else f"{loss:,.5g}"


def measure(folder: Path, cases: list[Case]) -> Iterator[float]:
    """Print a row for each case, and yield its ratio."""
    for case in cases:
        auto, plain = mean_losses(folder, case, "auto")
        rival = plain if case.rival == "plain" else mean_losses(folder, case, "mlpol")[0]
        mlpol = "" if case.rival == "plain" else figure(rival)
        late = ", {} {}".format(*case.schedule) if case.schedule[1] else ""
        ratio = f"{auto / rival:.3f} of {case.rival}"
        cells = (
            f"`{case.file}`",
            case.loss + late,
            figure(plain),
            mlpol,
            figure(auto),
            ratio,
            case.target or "",
        )
        print("|", " | ".join(map(str, cells)), "|")
        yield auto / rival


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path, help="the folder that holds the data files")
    folder = parser.parse_args().folder
    cases = PROMPT + HARD + CATEGORICAL + WITHOUT_TARGETS
    for case in cases:
        if not (folder / case.file).is_file():
            parser.error(f"{folder / case.file} is missing")
    print("| data | loss | plain | mlpol | auto | ratio | target |\n|" + " --- |" * 7)
    ratios = dict(zip(cases, measure(folder, cases), strict=True))
    together = statistics.geometric_mean(ratios[case] for case in HARD)
    print(f"\nGeometric mean of the six rows with target 1.02: {together:.3f} (target {HARD_TOGETHER})")
    missed = any(case.target and ratio > case.target for case, ratio in ratios.items())
    return int(missed or together > HARD_TOGETHER)


if __name__ == "__main__":
    raise SystemExit(main())
