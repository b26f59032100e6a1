"""python -m benchmarks.quantile_accuracy FOLDER: the tables of docs/quantiles.md, by the command line.

FOLDER holds the files that are named below; those that are missing are skipped.
"""

import json
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl

# Each file with how its outcomes really come: (delay, block).
QUANTILES = {
    "quantiles_flu_2024_25.csv.gz": (1, 1),
    "quantiles_europe_ili.csv.gz": (1, 1),
    "quantiles_groundwater.csv.gz": (0, 1),
}
NUMBERS = {
    "de_power_price.csv": (0, 24),
    "pjm_power_price.csv.gz": (0, 24),
    "river_flow.csv.gz": (0, 1),
    "rain_mm.csv.gz": (1, 1),
    "covid_admissions.csv.gz": (1, 1),
    "flusight_2024_25_admissions.csv": (1, 1),
}
RULES = ("auto", "mlpol", "boa", "mean")
MISS_RATE = 0.2


def replay(path, delay, block, *flags):
    command = [
        sys.executable,
        "-m",
        "streamlearn",
        "replay",
        path,
        "--delay",
        delay,
        "--block",
        block,
        *flags,
    ]
    done = subprocess.run([*map(str, command), "--json"], capture_output=True, check=True)
    return json.loads(done.stdout)["streams"].values()


def mean_loss(path, schedule, rule):
    streams = replay(path, *schedule, "--rule", rule)
    return sum(one["loss"] for one in streams) / sum(one["rounds"] for one in streams)


def conformal(points, outcomes, delay, block):
    """Adaptive conformal inference (Gibbs and Candès, 2021) on the last 250 errors, from the fifth on."""
    bands, errors, rate, half = np.full((len(points), 2), np.nan), [], MISS_RATE, np.nan
    for now, point in enumerate(points):
        for then in range(len(errors), max(now - delay, 0) // block * block):
            errors.append(abs(outcomes[then] - points[then]))
            if not np.isnan(bands[then, 0]):
                rate += 0.01 * (MISS_RATE - (not bands[then, 0] <= outcomes[then] <= bands[then, 1]))
            if len(errors) >= 5:
                half = np.quantile(errors[-250:], np.clip(1 - rate, 0, 1))
        bands[now] = point - half, point + half
    return bands


def interval_score(bands, outcomes):
    outside = np.maximum(bands[:, 0] - outcomes, 0) + np.maximum(outcomes - bands[:, 1], 0)
    return bands[:, 1] - bands[:, 0] + 2 / MISS_RATE * outside


def judge_band(path, schedule, rule):
    """Our interval score as a share of the baseline's, and each stream's coverage."""
    with TemporaryDirectory() as folder:
        output = Path(folder, "out.csv")
        replay(path, *schedule, "--rule", rule, "--quantiles", "0.1,0.9", "--output", output)
        ours, truth = (pl.read_csv(one, infer_schema=False) for one in (output, path))
    keys = [name for name in ("stream", "round") if name in truth.columns]
    rounds = ours.join(truth.select(*keys, "outcome"), on=keys, maintain_order="left").drop_nulls("outcome")
    totals, coverage = np.zeros(2), []
    for stream in rounds.partition_by("stream"):
        cells = stream.select("prediction", "outcome", "q0.1", "q0.9").cast(pl.Float64).to_numpy()
        points, outcomes, bands = cells[:, 0], cells[:, 1], cells[:, 2:]
        scores = np.array(
            [interval_score(b, outcomes) for b in (bands, conformal(points, outcomes, *schedule))]
        )
        both = np.isfinite(scores).all(0)
        totals += scores[:, both].sum(1)
        coverage.append(((bands[:, 0] <= outcomes) & (outcomes <= bands[:, 1]))[both].mean())
    return totals[0] / totals[1], coverage


def main(folder):
    print(f"| mean pinball loss | {' | '.join(RULES)} | the hub's ensemble |")
    for name, schedule in QUANTILES.items():
        if (path := folder / name).exists():
            hub = folder / name.replace(".csv", "_hub.csv")
            losses = [f"{mean_loss(path, schedule, rule):.4g}" for rule in RULES]
            official = f"{mean_loss(hub, schedule, 'mean'):.4g}" if hub.exists() else ""
            print(f"| {name} | {' | '.join(losses)} | {official} |", flush=True)
    print("\n| 80% band | round | interval score, against the baseline | coverage, by stream |")
    for rule in ("auto", "mean"):
        for name, schedule in NUMBERS.items():
            if (path := folder / name).exists():
                share, coverage = judge_band(path, schedule, rule)
                print(
                    f"| {name} | {rule} | {share:.3f} | {min(coverage):.3f} to {max(coverage):.3f} |",
                    flush=True,
                )


if __name__ == "__main__":
    main(Path(sys.argv[1]))
