"""The series of each stream and expert, in Prometheus's text format.

They are nearly all of a scrape. prometheus_client's writer would take several times as long over them, and
cannot pause between streams, so they are written here.
"""

from collections.abc import Iterator

import numpy as np

from streamlearn.engine.counters import Carried, Totals
from streamlearn.engine.stream import Stream
from streamlearn.learner.book import Book
from streamlearn.learner.model import Model
from streamlearn.rules import layout as at

_RECENT = f"over the last {at.RING_ROUNDS} scored rounds"
_MEANINGS = {
    "stream_info": "Always 1; the labels say how the stream learns.",
    "predictions_total": "Predictions made.",
    "rounds_total": "Rounds scored.",
    "unscored_rounds_total": "Rounds closed without a score.",
    "unknown_outcomes_total": "Outcomes that no expert had ever advised.",
    "pending_rounds": "Rounds predicted and waiting for an outcome.",
    "idle_seconds": "Time since the stream last took advice or an outcome.",
    "loss_total": "Loss of the published predictions.",
    "baseline_loss_total": "Loss of the plain vote or mean.",
    "mistakes_total": "Wrong predictions of a label stream.",
    "expected_mistakes_total": "Mistakes of a label stream, averaged over the draw.",
    "recent_loss": f"Mean loss {_RECENT}.",
    "recent_baseline_loss": f"Mean loss of the plain vote or mean {_RECENT}.",
    "regret": "The largest regret against any expert.",
    "regret_bound": "What the rule's theorem allows against that expert.",
    "experts_left_out": "Experts beyond the metrics_experts setting.",
    "expert_weight": "The expert's weight, were everyone awake.",
    "expert_regret": "Our expected loss minus the expert's, over the rounds it took part in.",
    "expert_loss_total": "The expert's loss.",
    "expert_rounds_total": "Scored rounds that the expert took part in.",
}


class StreamSeries:
    """One scrape. The format wants each metric's samples together, so they are held until all are read."""

    def __init__(self, most_experts: int) -> None:
        self._most_experts = most_experts
        self._samples: dict[str, list[str]] = {metric: [] for metric in _MEANINGS}

    def add(self, stream: Stream, idle_seconds: float) -> None:
        label, totals, book = f"stream={_quoted(stream.name)}", stream.totals(), stream.learner.book
        values = {
            "predictions_total": totals.predictions,
            "rounds_total": totals.rounds,
            "unscored_rounds_total": totals.unscored,
            "unknown_outcomes_total": totals.unknown_outcomes,
            "pending_rounds": len(book.open) if book else 0,
            "idle_seconds": idle_seconds,
            "loss_total": totals.loss,
            "baseline_loss_total": totals.baseline_loss,
        }
        if book:
            model = book.model
            values |= _scores(book, totals)
            values["experts_left_out"] = max(len(model.panel.names) - self._most_experts, 0)
            recipe = f'kind="{model.kind}",loss="{model.recipe.loss}",rule="{model.recipe.rule}"'
            self._write("stream_info", [f"{recipe},{label}"], [1])
            self._add_experts(label, model, stream.carried)
        for metric, value in values.items():
            self._samples[metric].append(f"streamlearn_{metric}{{{label}}} {value}\n")

    def _add_experts(self, stream_label: str, model: Model, carried: Carried) -> None:
        weights = model.arrays.weights()
        heaviest = np.argsort(-np.abs(weights), kind="stable")[: self._most_experts]  # ridge's have signs
        names = [model.panel.names[column] for column in heaviest.tolist()]
        scores = model.arrays.experts[at.EXPERT_ROUNDS : at.EXPERT_REGRET + 1, heaviest]
        rounds, losses, regrets = scores.tolist()
        published = list(map(carried.expert_totals, names, rounds, losses))
        labels = [f"expert={_quoted(name)},{stream_label}" for name in names]
        self._write("expert_weight", labels, weights[heaviest].tolist())
        self._write("expert_regret", labels, regrets)
        self._write("expert_rounds_total", labels, [count for count, _ in published])
        self._write("expert_loss_total", labels, [loss for _, loss in published])

    def _write(self, metric: str, labels: list[str], values: list[float]) -> None:
        pairs = zip(labels, values, strict=True)
        self._samples[metric].append("".join([f"streamlearn_{metric}{{{k}}} {v}\n" for k, v in pairs]))

    def pieces(self) -> Iterator[str]:
        for metric, meaning in _MEANINGS.items():
            sort = "counter" if metric.endswith("_total") else "gauge"
            yield f"# HELP streamlearn_{metric} {meaning}\n# TYPE streamlearn_{metric} {sort}\n"
            yield from self._samples.pop(metric)


def _scores(book: Book, totals: Totals) -> dict[str, float]:
    arrays = book.model.arrays
    regret, bound = arrays.regret_and_bound()
    scores = {"regret": regret}
    if bound is not None:
        scores["regret_bound"] = bound
    if book.model.kind == "label":
        scores |= {"mistakes_total": totals.loss, "expected_mistakes_total": totals.expected_loss}
    if rounds := len(recent := arrays.recent()):
        scores["recent_loss"] = float(recent[:, at.RING_LOSS].sum()) / rounds
        scores["recent_baseline_loss"] = float(recent[:, at.RING_BASELINE].sum()) / rounds
    return scores


def _quoted(name: str) -> str:
    return '"' + name.replace("\\", r"\\").replace("\n", r"\n").replace('"', r"\"") + '"'
