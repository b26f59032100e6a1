"""From store format 1 to 2, in one transaction. Format 1 held a stream's memory raw; here it gets its names.

Whether a rule has changed since is not decided here: that happens whenever a snapshot is loaded.
"""

import sqlite3
import zlib
from collections.abc import Iterator, Sequence
from typing import Any

import msgspec
import numpy as np

from streamlearn.compiled import Floats
from streamlearn.compiled.lanes import padded
from streamlearn.compiled.loop import Slot
from streamlearn.learner.history.moments import Moment
from streamlearn.learner.model import open_rounds
from streamlearn.learner.model.model import EARLY
from streamlearn.learner.saving.snapshot import HELD
from streamlearn.store import database, upkeep
from streamlearn.store.pages import Page

_DEFAULTS = {"label": ("rwm", "zero-one"), "number": ("auto", "square"), "distribution": ("auto", "brier")}
_TOTALS = "predictions rounds unscored unknown_outcomes loss expected_loss baseline_loss"
_RINGS = "recent_loss recent_baseline_loss recent_predictions recent_outcomes"
_JOINED, _FIRST_TOTAL, _FIRST_RING, _RING_ROUNDS = 7, 9, 16, 100
_BLEND = "peak previous confirmed suspicion mean_squares"
# Each rule's rows, which have a value for each expert.
_ROWS = {
    "rwm": "mantissa depth",
    "wm": "mantissa depth",
    "halving": "weights",
    "mlpol": "sums squares",
    "boa": "score variance rate",
    "ewa": "sums",
    "fixed-share": "weights",
    "mean": "",
}
_CELLS = {"mlpol": "largest_square", "ewa": "gap", "fixed-share": "gap"}


def migrate(db: sqlite3.Connection, in_place: bool) -> None:
    """Unless `in_place`, temporary tables stand in for those that change, and the file is left as it is."""
    if db.execute("PRAGMA user_version").fetchone()[0] == database.FORMAT_VERSION:
        return
    if in_place:
        db.execute("BEGIN IMMEDIATE")
    else:
        for table in ("meta", "snapshots"):
            db.execute(f"CREATE TEMP TABLE {table} AS SELECT * FROM main.{table}")
        db.execute("CREATE INDEX temp.snapshots_by_stream ON snapshots (stream)")
    for statement in database.SINCE_FORMAT_2.format(schema="main" if in_place else "temp").split(";"):
        db.execute(statement)
    meta = {key: msgspec.json.decode(value) for key, value in db.execute("SELECT * FROM meta")}
    upkeep.measure(db, 0, meta.get("progress", {}).get("indexed", 0))
    limits = meta.get("identity", {}).get("limits", {}) | {"round_bytes": "1TB", "open_bytes": "1TB"}
    db.execute("INSERT INTO meta VALUES ('accepted', ?)", (msgspec.json.encode({"limits": limits}),))
    for (stream,) in db.execute("SELECT stream FROM snapshots").fetchall():
        crc, old = db.execute("SELECT crc, state FROM main.snapshots WHERE stream = ?", (stream,)).fetchone()
        saved = msgspec.msgpack.decode(database.verified(crc, old))
        rounds = dict(_rounds(saved["learner"]) if saved["learner"]["book"] else _held(db, stream))
        new = msgspec.json.encode(_snapshot(saved, len(rounds)))
        db.execute("UPDATE snapshots SET crc = ?, state = ? WHERE stream = ?", (zlib.crc32(new), new, stream))
        db.executemany(
            "INSERT INTO waiting VALUES (?, ?, ?, ?)",
            ((stream, key, zlib.crc32(one), one) for key, one in rounds.items()),
        )
    if in_place:
        db.execute("DELETE FROM kept WHERE slot = 'receipts'")
        db.execute(f"PRAGMA user_version = {database.FORMAT_VERSION}")
        db.execute("COMMIT")


def _held(db: sqlite3.Connection, stream: int) -> Iterator[tuple[str, bytes]]:
    query = "SELECT journal.* FROM pages JOIN journal USING (seq) WHERE pages.stream = ? ORDER BY seq"
    for row in db.execute(query, (stream,)):
        yield from ((str(entry.round), HELD) for entry in Page(*row).entries())


def _rule(learner: dict[str, Any]) -> tuple[str, str]:
    kind = learner["book"]["kind"]
    return kind, learner["settings"].get("rule") or _DEFAULTS[kind][0]


def _snapshot(saved: dict[str, Any], rounds: int) -> dict[str, Any]:
    learner = saved["learner"]
    core = {
        "stream": learner["stream"],
        "settings": learner["settings"],
        "told": learner["told_kind"],
        "evidence": {
            "small_integers": learner["clues"]["held"],
            "real_number": learner["clues"]["early_number"],
        },
        "carried": saved["carried"],
        "model": learner["book"] and _model(learner, learner["book"]),
        "rounds": rounds,
    }
    return {"core": core, "last_input": saved["last_input"]}


def _model(learner: dict[str, Any], book: dict[str, Any]) -> dict[str, Any]:
    (kind, rule), settings, experts = _rule(learner), learner["settings"], len(book["experts"])
    loss = settings.get("loss") or (
        "pinball" if kind == "number" and "quantile" in settings else _DEFAULTS[kind][1]
    )
    head, used = np.zeros(_FIRST_RING + 4 * _RING_ROUNDS), np.frombuffer(book["totals"])
    head[: len(used)] = used
    height = 5 + {"ridge": 3, "auto": 4}.get(rule, len(_ROWS.get(rule, "").split()))
    rows = np.frombuffer(book["columns"]).reshape(-1, experts) if experts else np.zeros((height, 0))
    scores = _named("scores.", _TOTALS, head[_FIRST_TOTAL:]) | {"joined": head[_JOINED]}
    scores |= _named("scores.", _RINGS, head[_FIRST_RING:].reshape(-1, 4).T)
    scores |= _named("scores.expert_", "rounds loss regret drift", rows[1:])
    scores["scores.worst_loss"] = scores["scores.recent_loss"].max()
    if kind == "number":
        scores |= _named(
            "errors.", "ours baseline experts", [np.zeros(3), np.zeros(3), np.zeros((3, experts))]
        )
        scores |= _named("errors.", "rounds_before expert_rounds_before", (scores["scores.rounds"], rows[1]))
    state = _state(kind, rule, np.frombuffer(book["cells"]), rows[5:])
    told = "told" if "kind" in settings or learner["told_kind"] else "inferred"
    labels = {"spellings": book["labels"], "born": list(range(len(book["labels"]))), "strays": {}}
    return {
        "method": settings | {"kind": kind, "rule": rule, "loss": loss},
        "version": 1,
        "certainty": "provisional" if book["provisional"] else told,
        "experts": book["experts"],
        "serials": list(range(experts)),
        "outputs": None if kind == "number" else labels,
        "scores": {name: (one.shape, one.tobytes()) for name, one in scores.items()},
        "state": {name: (one.shape, one.tobytes()) for name, one in state.items()},
        "notes": ["shares"] if (kind, rule) == ("label", "auto") else [],
        "history": book["history"] and _history(book["history"]),
    }


def _history(old: dict[str, Any]) -> dict[str, Any]:
    """A point had six totals, its round's prediction and outcome, the weights after it, and the regrets."""
    points, moments = [], []
    for point in map(np.frombuffer, msgspec.convert(old["points"], list[bytes])):
        weights, regrets = point[8:].reshape(2, -1)
        points.append(point[:6].tobytes() + regrets.tobytes())
        number, prediction, outcome = point[[0, 6, 7]].tolist()
        moments.append(
            Moment(int(number), None, None, None, None, prediction, outcome, b"", weights.tobytes())
        )
    return old | {"points": points, "moments": moments}


def _named(prefix: str, names: str, values: Sequence[Any] | Floats) -> dict[str, Any]:
    return {prefix + name: value for name, value in zip(names.split(), values, strict=False)}


def _state(kind: str, rule: str, cells: Floats, rows: Floats) -> dict[str, Any]:
    if rule == "ridge":
        n = rows.shape[1]
        factors = _named("penalised.", "sides upper", (rows[1], rows[2 : n + 2]))
        return {"departure": rows[0]} | factors | _named("bare.", "sides upper", (rows[n + 2], rows[n + 3 :]))
    if rule != "auto":
        return _named("", _ROWS[rule], rows) | _named("", _CELLS.get(rule, ""), cells)
    if kind != "label":  # those have a new version, and learn again
        return {}
    state = _named("blend.", _BLEND, cells) | _named("", "blend.sums blend.squares right wrong", rows)
    return state | _named("", "lead lead_variance", (cells[5:7], cells[7:9]))


def _rounds(learner: dict[str, Any]) -> Iterator[tuple[str, bytes]]:
    """A ticket was the prediction, the draw, the rule's notes, then each label's forecast and notes."""
    (kind, rule), book = _rule(learner), learner["book"]
    notes, per_label = (
        {"number": (17, 1), "label": (0, 3), "distribution": (0, 4)}[kind] if rule == "auto" else (0, 1)
    )
    for key, (ticket, said, sparse) in book["open"]:
        ticket = np.frombuffer(ticket)
        by_label = ticket[2 + notes :].reshape(-1, per_label)
        said = np.frombuffer(said).reshape(len(by_label) if kind == "distribution" else 1, -1)
        awake = np.flatnonzero(~np.isnan(said[0]))
        shape = padded(len(awake)), len(by_label), len(said)
        cells = np.concatenate([np.zeros(Slot.size(shape)), by_label[:, 1:].T.ravel()])
        slot = Slot(cells := np.pad(cells, (0, padded(len(cells)) - len(cells))), shape)
        slot.prediction, slot.drawn, slot.forecast = ticket[0], ticket[1], by_label[:, 0]
        slot.advice[0] = np.nan
        slot.advice[:, : len(awake)] = said[:, awake]
        serials = np.frombuffer(sparse, np.int32)[awake].astype(np.int64) if sparse else awake
        yield key, open_rounds.compact(cells, shape, serials, 0 if kind == "number" else len(by_label))
    for key, outcome in book["waiting"]:
        yield key, EARLY + msgspec.json.encode(outcome)
