"""The seeded inputs as files, of ten experts, written a piece at a time."""

import json

import numpy as np
import polars as pl

from benchmarks import made_up

PIECE = 500_000
EXPERTS = [f"expert{i}" for i in range(10)]


def _pieces(kind, rounds):
    """Frames with a `round`, a column for each expert, and an `outcome`."""
    for start in range(0, rounds, PIECE):
        advice, outcomes = made_up.table(kind, min(PIECE, rounds - start), len(EXPERTS), seed=start)
        keys = list("HDA") if kind == "distribution" else list(map(str, made_up.LEVELS))
        columns = [
            pl.DataFrame(advice[:, i], keys).to_struct(name)
            if advice.ndim == 3
            else pl.Series(name, advice[:, i])
            for i, name in enumerate(EXPERTS)
        ]
        frame = pl.DataFrame(columns).with_columns(outcome=outcomes)
        if kind == "label":
            frame = frame.select(pl.all().replace_strict({0.0: "down", 1.0: "up"}))
        if kind == "distribution":
            frame = frame.with_columns(pl.col("outcome").replace_strict(dict(enumerate(keys))))
        yield frame.with_row_index("round", start)


def _write(path, frames):
    with open(path, "wb") as file:
        for number, frame in enumerate(frames):
            if path.suffix == ".csv":
                frame.write_csv(file, include_header=number == 0)
            else:
                frame.write_ndjson(file)
    return path


def whole(path, kind, rounds, streams=1):
    """A round to a row of CSV, or to a line of JSON."""
    frames = _pieces(kind, rounds)
    if streams > 1:
        frames = (one.with_columns(stream=pl.format("site-{}", pl.col("round") % streams)) for one in frames)
    if path.suffix != ".csv":
        frames = (one.select(pl.exclude(EXPERTS), advice=pl.struct(EXPERTS)) for one in frames)
    return _write(path, frames)


def long(path, rounds, by_expert=False):
    """A row for each expert in each round: round after round, or expert after expert."""

    def frames(experts):
        for frame in _pieces("number", rounds):
            rows = frame.unpivot(
                experts, index=["round", "outcome"], variable_name="expert", value_name="advice"
            )
            yield rows.sort("round", maintain_order=True)

    groups = [[name] for name in EXPERTS] if by_expert else [EXPERTS]
    return _write(path, (frame for experts in groups for frame in frames(experts)))


def recording(path, kind, rounds, streams=1):
    """As `record` writes it. Each outcome has a line of its own, 1 to 48 rounds late, and so out of order."""
    rng, round = np.random.default_rng(0), pl.col("round")
    about = {"stream": pl.format("site-{}", round % streams), "time": 1.7e9 + pl.col("at") / 8}
    with open(path, "wb") as file:
        for frame in _pieces(kind, rounds):
            late = pl.min_horizontal(round + pl.Series(rng.integers(48, size=len(frame))), round.max()) + 0.5
            lines = [
                frame.with_columns(at=at).select(
                    "at",
                    line=pl.struct(
                        pl.format("r{}", round).alias("round"), what, **about
                    ).struct.json_encode(),
                )
                for at, what in ((round * 1.0, pl.struct(EXPERTS).alias("advice")), (late, "outcome"))
            ]
            pl.concat(lines).sort("at").select("line").write_csv(
                file, include_header=False, quote_style="never"
            )
    return path


def curves(path, rounds, steps=24, intervals=False):
    """A row for each step. A curve is issued each day; `intervals` are as StatsForecast writes them."""
    hour, start = pl.duration(hours=pl.col("round")), pl.datetime(1900, 1, 1)
    times = {
        "cutoff": start + pl.duration(hours=pl.col("round").cast(pl.Int64) // steps * steps - 1),
        "ds": start + hour,
    }
    ends = [
        (pl.col(name) + width).round(3).alias(f"{name}-{end}-80")
        for name in EXPERTS * intervals
        for end, width in (("lo", -1), ("hi", 1))
    ]
    frames = (one.with_columns(*ends, **times).drop("round") for one in _pieces("number", rounds))
    return _write(path, (one.rename({"outcome": "y"}) for one in frames))


def feeds(path, ticks, steps=24):
    """A recording and its settings. Every hour each expert sends a series, and a meter a reading."""
    advice, outcomes = made_up.table("number", ticks + steps + 1, len(EXPERTS))
    with open(path, "w") as file:
        for tick in range(ticks):
            now = 1_700_002_800 + 3600 * tick
            times = [now + 3600 * (step + 1) for step in range(steps)]
            payloads = {
                f"feed/{name}": {
                    "values": dict(zip(times, advice[tick + 1 :, i][:steps].tolist(), strict=True))
                }
                for i, name in enumerate(EXPERTS)
            }
            for topic, payload in (payloads | {"meter": outcomes[tick]}).items():
                print(
                    json.dumps({"time": now - 60, "topic": topic, "payload": json.dumps(payload)}), file=file
                )
    stream = f'[streams.site]\nevery = "1h"\nhorizon = "{steps}h"\noutcome.topic = "meter"\n'
    (config := path.with_suffix(".toml")).write_text(
        stream + 'experts.feed = { topic = "feed/+", values = "values" }'
    )
    return path, config
