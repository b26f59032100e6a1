"""The series of each stream and expert, in Prometheus's text format.

They are nearly all of a scrape. prometheus_client's writer would take several times as long over them, and
cannot pause between streams, so they are written here.
"""

from collections.abc import Iterator

from streamlearn.engine.stream import Stream
from streamlearn.kinds.coverage import GAP_MEMORY
from streamlearn.rules.rule import RECENT_ROUNDS

_MOST_LEVELS = 9
_RECENT = f"over the last {RECENT_ROUNDS} scored rounds"
_MEANINGS = {
    "stream_info": "Always 1; the labels say how the stream learns.",
    "predictions_total": "Predictions made.",
    "rounds_total": "Rounds scored.",
    "unscored_rounds_total": "Rounds closed without a score.",
    "unknown_outcomes_total": "Outcomes that no expert had ever advised.",
    "pending_rounds": "Rounds predicted and waiting for an outcome.",
    "waiting_outcomes": "Outcomes that wait for their advice.",
    "idle_seconds": "Time since the stream last took advice or an outcome.",
    "loss_total": "Loss of the published predictions.",
    "baseline_loss_total": "Loss of the plain vote or mean.",
    "mistakes_total": "Wrong predictions of a label stream.",
    "expected_mistakes_total": "Mistakes of a label stream, averaged over the draw.",
    "recent_loss": f"Mean loss {_RECENT}.",
    "recent_baseline_loss": f"Mean loss of the plain vote or mean {_RECENT}.",
    "regret": "The largest regret against any expert.",
    "regret_bound": "What the rule's theorem allows against that expert.",
    "quantile_coverage": f"The share of outcomes at or below a quantile, for up to {_MOST_LEVELS} levels.",
    "coverage_gap": f"How far the worst level is from its coverage, over about {GAP_MEMORY} rounds.",
    "experts_left_out": "Experts beyond the metrics_experts setting.",
    "expert_weight": "The expert's weight, were everyone awake.",
    "expert_regret": "Our expected loss minus the expert's, over the rounds it took part in.",
    "expert_loss_total": "The expert's loss.",
    "expert_rounds_total": "Scored rounds that the expert took part in.",
    "expert_silence_seconds": "Time from the expert's last advice to the stream's latest round.",
    "shadow_advantage": "Our loss minus the shadow's, a round.",
    "shadow_advantage_low": "The lower end of its 95% interval, valid however often one looks.",
    "shadow_advantage_high": "The upper end of that interval.",
}


class StreamSeries:
    """One scrape. The format wants each metric's samples together, so they are held until all are read."""

    def __init__(self, most_experts: int) -> None:
        self._most_experts = most_experts
        self._samples: dict[str, list[str]] = {metric: [] for metric in _MEANINGS}

    def add(self, stream: Stream, idle_seconds: float) -> None:
        label, now = f"stream={_quoted(stream.name)}", stream.core.standing(self._most_experts)
        totals = now.totals
        values = {
            "predictions_total": totals.predictions,
            "rounds_total": totals.rounds,
            "unscored_rounds_total": totals.unscored,
            "unknown_outcomes_total": totals.unknown_outcomes,
            "pending_rounds": now.pending,
            "waiting_outcomes": now.waiting_outcomes,
            "idle_seconds": idle_seconds,
            "loss_total": totals.loss,
            "baseline_loss_total": totals.baseline_loss,
            "mistakes_total": totals.loss if now.counts_mistakes else None,
            "expected_mistakes_total": totals.expected_loss if now.counts_mistakes else None,
            "recent_loss": now.recent_loss,
            "recent_baseline_loss": now.recent_baseline_loss,
            "regret": now.regret,
            "regret_bound": now.regret_bound,
            "coverage_gap": now.calibration.gap,
            "experts_left_out": now.experts_left_out,
        }
        for metric, value in values.items():
            if value is not None:
                self._samples[metric].append(f"streamlearn_{metric}{{{label}}} {value}\n")
        if method := now.method:
            self._write(
                "stream_info",
                [f'kind="{method.kind}",loss="{method.loss}",rule="{method.rule}",{label}'],
                [1],
            )
        if coverage := now.calibration.coverage:
            levels = _spread_out(list(coverage))
            self._write(
                "quantile_coverage", [f'level="{k}",{label}' for k in levels], [coverage[k] for k in levels]
            )
        labels = [f"expert={_quoted(expert.name)},{label}" for expert in now.heaviest]
        self._write("expert_weight", labels, [expert.weight for expert in now.heaviest])
        self._write("expert_regret", labels, [expert.regret for expert in now.heaviest])
        self._write("expert_rounds_total", labels, [expert.rounds for expert in now.heaviest])
        self._write("expert_loss_total", labels, [expert.loss for expert in now.heaviest])
        silences = [stream.silence.seconds(one.name, one.advantage is not None) for one in now.heaviest]
        self._write("expert_silence_seconds", labels, silences)
        for its, expert in zip(labels, now.heaviest, strict=True):
            if advantage := expert.advantage:
                for end, value in (("", advantage.mean), ("_low", advantage.low), ("_high", advantage.high)):
                    if value is not None:
                        self._write(f"shadow_advantage{end}", [its], [value])

    def _write(self, metric: str, labels: list[str], values: list[float]) -> None:
        pairs = zip(labels, values, strict=True)
        self._samples[metric].append("".join([f"streamlearn_{metric}{{{k}}} {v}\n" for k, v in pairs]))

    def pieces(self) -> Iterator[str]:
        for metric, meaning in _MEANINGS.items():
            sort = "counter" if metric.endswith("_total") else "gauge"
            yield f"# HELP streamlearn_{metric} {meaning}\n# TYPE streamlearn_{metric} {sort}\n"
            yield from self._samples.pop(metric)


def _spread_out(levels: list[str]) -> list[str]:
    """The outermost, and others evenly between."""
    step = (len(levels) - 1) / (_MOST_LEVELS - 1)
    return list(dict.fromkeys(levels[round(k * step)] for k in range(_MOST_LEVELS)))


def _quoted(name: str) -> str:
    return '"' + name.replace("\\", r"\\").replace("\n", r"\n").replace('"', r"\"") + '"'
