"""The report as one file, whose size is bounded whatever was replayed."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from msgspec import Raw

from streamlearn.errors import StreamlearnError
from streamlearn.learner.history.history import Trace
from streamlearn.messages import Summary
from streamlearn.report.document import document, script_json
from streamlearn.report.ranking import Ranking
from streamlearn.report.verdicts import noun_of, overall_verdict
from streamlearn.report.views import Row, stream_view

_LIST_BYTES, _VIEWS_BYTES, _NOTES_BYTES = 2_000_000, 7_000_000, 200_000
_TOML_LETTERS = 50_000
_FEWEST_EXPERTS, _FEWEST_ROUNDS = 20, 16
_STREAMS_SHARING = 60  # so many streams have room for their charts, however many experts each one has


def check_writable(path: str | os.PathLike[str]) -> None:
    """Fail now rather than after a long run. Leaves the path as it was."""
    with _writing(path):
        existed = os.path.lexists(path)
        Path(path).open("ab").close()
        if not existed:
            Path(path).unlink()


def write_report(
    path: str | os.PathLike[str],
    title: str,
    summaries: Mapping[str, Summary],
    traces: Mapping[str, Trace],
    notes: Sequence[str] = (),
    ranking: Ranking | None = None,
    schedule: str = "",
) -> None:
    """Given a ranking, the page leads with it, and the streams are taken to be its best rule's."""
    title, ranking = _encodable(title), ranking or Ranking([])
    longest_first = sorted(summaries, key=lambda name: -summaries[name].rounds)
    noun = noun_of(summaries[longest_first[0]]) if summaries else "loss"
    verdict = ranking.verdict(noun) or overall_verdict(summaries.values())
    listed = ((name, summaries[name]) for name in longest_first)
    rows = _within(_LIST_BYTES, (script_json(Row(n, s.rounds, s.loss, s.baseline_loss)) for n, s in listed))
    share = _VIEWS_BYTES // min(max(len(summaries), 1), _STREAMS_SHARING)
    views = (
        _view(name, summaries[name], traces.get(name), ranking.best_experts.get(name), share)
        for name in longest_first[: len(rows)]
    )
    data = {
        "title": title,
        "verdict": verdict,
        "schedule": schedule,
        "ranking": ranking.shown(),
        "winner": ranking.winner(),
        "flags": ranking.flags,
        "toml": ranking.toml if len(ranking.toml or "") < _TOML_LETTERS else None,
        "notes": _within(_NOTES_BYTES, (script_json(_encodable(note)) for note in notes)),
        "stream_count": len(summaries),
        "rows": rows,
        "views": _within(_VIEWS_BYTES, views),
    }
    page = document("report", f"{title} · streamlearn", verdict, script_json(data))
    with _writing(path):
        Path(path).write_bytes(page)


def _view(name: str, summary: Summary, trace: Trace | None, best: str | None, room: int) -> bytes:
    """When room is short the rounds give way, then who said what, then the table of experts."""
    experts, rounds = len(summary.experts), len(trace.moments.numbers) if trace else 0
    while len(text := script_json(view := stream_view(name, summary, trace, experts, rounds, best))) >= room:
        share = min(room / len(text), 0.75)
        if rounds > _FEWEST_ROUNDS:
            rounds = max(int(rounds * share), _FEWEST_ROUNDS)
        elif trace and view.rounds and 2 * len(script_json(view.rounds.said)) > max(len(text), room):
            trace = replace(trace, moments=replace(trace.moments, advice=trace.moments.advice[:, :0]))
        elif experts > _FEWEST_EXPERTS:
            experts = max(int(experts * share), _FEWEST_EXPERTS)
        else:
            break
    return text


def _within(room: int, parts: Iterable[bytes]) -> list[Raw]:
    kept = []
    for part in parts:
        room -= len(part) + 1
        if room < 0:
            break
        kept.append(Raw(part))
    return kept


def _encodable(text: str) -> str:
    """A file's name need not be valid Unicode."""
    return text.encode(errors="replace").decode()


@contextmanager
def _writing(path: str | os.PathLike[str]) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise StreamlearnError(f"cannot write the report {path}: {error.strerror}") from None
