"""Mean loss of `auto` on real forecasts, beside `mlpol` and the plain mean or vote.

    python benchmarks/accuracy.py DATA_FOLDER

Outcomes come as late as they do for the forecasters. docs/auto.md lists the files and who made them.
"""

import argparse
import json
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

import streamlearn

Stream = tuple[Any, Any]  # advice and outcomes

BELGIUM, LOAD = "raw/Forecasts_BE_DNN_LEAR_ensembles.csv", "raw/opera_experts.csv"
LOAD_OUTCOMES = "raw/opera_targets.csv"
MATCH_RESULTS = ("H", "D", "A")
PROMPT: dict[str, int] = {}
DAY_AHEAD, ONE_LATE = {"block": 24}, {"delay": 1}
LOSSES = {
    "number": ("square", "absolute"),
    "probability": ("square", "log"),
    "distribution": ("brier", "log"),
    "label": ("zero-one",),
}
FILES = {
    "de_power_price.csv": ("number", DAY_AHEAD),
    "pjm_power_price.csv.gz": ("number", DAY_AHEAD),
    BELGIUM: ("number", DAY_AHEAD),
    "covid_admissions.csv.gz": ("number", ONE_LATE),
    "flusight_2024_25_admissions.csv": ("number", ONE_LATE),
    "rain_mm.csv.gz": ("number", ONE_LATE),
    "river_flow.csv.gz": ("number", PROMPT),
    LOAD: ("number", PROMPT),
    "solar_flares.csv.gz": ("probability", PROMPT),
    "rain_chance.csv.gz": ("probability", ONE_LATE),
    "epl_bookmakers_homewin.csv": ("probability", PROMPT),
    "epl_bookmakers_1x2.jsonl": ("distribution", PROMPT),
    "crowd_entailment.csv.gz": ("label", PROMPT),
    "de_power_updown.csv": ("label", DAY_AHEAD),
    "flusight_2024_25_trend.csv": ("label", ONE_LATE),
}


def read_matches(path: Path) -> Stream:
    matches = [json.loads(line) for line in path.read_text().splitlines()]
    bookmakers = sorted({name for match in matches for name in match["advice"]})
    advice = np.full((len(matches), len(bookmakers), len(MATCH_RESULTS)), np.nan)
    for row, match in zip(advice, matches, strict=True):
        for name, odds in match["advice"].items():
            row[bookmakers.index(name)] = [odds[result] for result in MATCH_RESULTS]
    return advice, [MATCH_RESULTS.index(match["outcome"]) for match in matches]


def read_streams(folder: Path, file: str) -> list[Stream]:
    if file.endswith(".jsonl"):
        return [read_matches(folder / file)]
    table = pl.read_csv(folder / file, infer_schema_length=None)
    if file == LOAD:
        return [(table, pl.read_csv(folder / LOAD_OUTCOMES).to_series())]
    if file == BELGIUM:
        return [(table[:, 2:], table["Real price"])]
    streams = table.partition_by("stream") if "stream" in table.columns else [table]
    return [(rows.drop("round", "stream", "outcome", strict=False), rows["outcome"]) for rows in streams]


def mean_losses(streams: list[Stream], **settings: Any) -> tuple[float, float]:
    """The rule's and the plain mean's or vote's, with the streams pooled."""
    summaries = [streamlearn.replay(*stream, **settings).summary for stream in streams]
    rounds = sum(summary.rounds for summary in summaries)
    return sum(s.loss for s in summaries) / rounds, sum(s.baseline_loss for s in summaries) / rounds


def auc(streams: list[Stream], **settings: Any) -> float:
    """The chance that a yes was scored above a no, with the streams pooled. A tie counts half."""
    scores = np.concatenate([streamlearn.replay(*stream, **settings).predictions for stream in streams])
    outcomes = np.concatenate([outcomes for _, outcomes in streams])
    noes, yeses = np.sort(scores[outcomes == 0]), scores[outcomes == 1]
    beaten = (noes.searchsorted(yeses, "left") + noes.searchsorted(yeses, "right")) / 2
    return float(beaten.mean() / len(noes))


def figure(loss: float) -> str:
    return f"{loss:,.0f}" if loss >= 1e4 else f"{loss:,.5g}"


def print_row(*cells: str) -> None:
    print("|", " | ".join(cells), "|")


def print_losses(data: dict[str, list[Stream]]) -> None:
    print_row("data", "outcomes", "loss", "plain", "`mlpol`", "`auto`", "ratio")
    print_row(*["---"] * 7)
    for file, (kind, schedule) in FILES.items():
        late = " ".join(f"{name} {rounds}" for name, rounds in schedule.items()) or "prompt"
        for loss in LOSSES[kind]:
            auto, plain = mean_losses(data[file], rule="auto", kind=kind, loss=loss, **schedule)
            mlpol, _ = mean_losses(data[file], rule="mlpol", kind=kind, loss=loss, **schedule)
            ratio = auto / min(plain, mlpol)
            print_row(f"`{file}`", late, loss, *map(figure, (plain, mlpol, auto)), f"{ratio:.3f}")


def print_aucs(data: dict[str, list[Stream]]) -> None:
    print_row("data", "loss", "AUC of plain", "of `mlpol`", "of `auto`")
    print_row(*["---"] * 5)
    for file, (kind, schedule) in FILES.items():
        for loss in LOSSES[kind] if kind == "probability" else ():
            rules = "mean", "mlpol", "auto"
            aucs = (auc(data[file], rule=rule, kind=kind, loss=loss, **schedule) for rule in rules)
            print_row(f"`{file}`", loss, *(f"{area:.4f}" for area in aucs))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path, help="the folder that holds the data files")
    folder = parser.parse_args().folder
    for file in (*FILES, LOAD_OUTCOMES):
        if not (folder / file).is_file():
            parser.error(f"{folder / file} is missing")
    data = {file: read_streams(folder, file) for file in FILES}
    print_losses(data)
    print()
    print_aucs(data)


if __name__ == "__main__":
    main()
