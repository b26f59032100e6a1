"""The report as one file, whose size is bounded whatever was replayed."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from math import inf, isnan
from pathlib import Path

from msgspec import Raw

from streamlearn.errors import StreamlearnError
from streamlearn.learner.history import Trace
from streamlearn.messages import Summary
from streamlearn.report.document import document, script_json
from streamlearn.report.verdicts import Ranked, overall_verdict, ranking_verdict
from streamlearn.report.views import row, stream_view

_LIST_BYTES, _VIEWS_BYTES, _NOTES_BYTES = 2_000_000, 7_000_000, 200_000
_FEWEST_EXPERTS = 20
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
    ranking: Sequence[Ranked] = (),
) -> None:
    """Given a ranking, the page leads with it, and the streams are taken to be its best rule's."""
    title = _encodable(title)
    ranking = sorted(ranking, key=lambda each: inf if isnan(each.mean_loss) else each.mean_loss)
    verdict = ranking_verdict(ranking) or overall_verdict(summaries.values())
    longest_first = sorted(summaries, key=lambda name: -summaries[name].rounds)
    rows = _within(_LIST_BYTES, (script_json(row(name, summaries[name])) for name in longest_first))
    share = _VIEWS_BYTES // min(max(len(summaries), 1), _STREAMS_SHARING)
    views = (_view(name, summaries[name], traces.get(name), share) for name in longest_first[: len(rows)])
    data = {
        "title": title,
        "verdict": verdict,
        "ranking": ranking,
        "notes": _within(_NOTES_BYTES, (script_json(_encodable(note)) for note in notes)),
        "stream_count": len(summaries),
        "rows": rows,
        "views": _within(_VIEWS_BYTES, views),
    }
    page = document("report", f"{title} · streamlearn", verdict, script_json(data))
    with _writing(path):
        Path(path).write_bytes(page)


def _view(name: str, summary: Summary, trace: Trace | None, room: int) -> bytes:
    """The table of experts is what gives way when room is short."""
    experts = len(summary.experts)
    while len(view := script_json(stream_view(name, summary, trace, experts))) >= room:
        if experts <= _FEWEST_EXPERTS:
            break
        experts = max(min(experts * room // len(view), experts * 3 // 4), _FEWEST_EXPERTS)
    return view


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
