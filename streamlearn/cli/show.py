"""Results on standard output, remarks and progress on standard error. Users' text stays text."""

import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import TYPE_CHECKING

import msgspec

from streamlearn.messages import Summary

if TYPE_CHECKING:
    from streamlearn.backtest.stated_schedule import StatedSchedule

_EXPERTS_SHOWN = 20


def print_json(value: object) -> None:
    sys.stdout.buffer.write(msgspec.json.encode(value) + b"\n")


def remark(lines: Iterable[str]) -> None:
    for line in lines:
        print(f"streamlearn: {printable(line)}", file=sys.stderr)


def printable(text: object) -> str:
    """Control characters would move the cursor."""
    whole = str(text)
    return whole if whole.isprintable() else "".join(c if c.isprintable() else repr(c)[1:-1] for c in whole)


def figure(value: float | None) -> str:
    if value is None:
        return "-"
    if abs(value) >= 1e12:
        return f"{value:.4g}"
    return f"{value:,.0f}" if value == int(value) or abs(value) >= 1e4 else f"{value:,.5g}"


def coverage(shares: Mapping[str, float] | None, most: int = 2) -> str:
    """Of more levels than `most`, the outermost."""
    levels = list(shares or ())
    shown = levels if len(levels) <= most else [levels[0], levels[-1]]
    return ", ".join(f"{shares[level]:.1%} at q{level}" for level in shown) if shares else "-"


def schedule_lines(schedule: "StatedSchedule", day_late: str | None) -> list[str]:
    return [f"Schedule: {schedule.text}.", *filter(None, [day_late])]


def table(headers: Iterable[str], rows: Iterable[Iterable[object]], words: int = 1) -> str:
    """The first `words` columns are text; the rest are figures."""
    columns = []
    for place, cells in enumerate(zip(headers, *rows, strict=True)):
        texts = list(map(printable, cells))
        widths = list(map(_width, texts))
        pad, widest = str.ljust if place < words else str.rjust, max(widths)
        columns.append([pad(text, len(text) + widest - its) for text, its in zip(texts, widths, strict=True)])
    header, *body = map("   ".join, zip(*columns, strict=True))
    return "\n".join([header, "-" * _width(header), *body])


def _width(text: str) -> int:
    if text.isascii():
        return len(text)
    from rich.cells import cell_len

    return cell_len(text)


def show(*parts: str) -> None:
    print(*parts, sep="\n", flush=True)


def show_summaries(summaries: Mapping[str, Summary], as_json: bool) -> None:
    if as_json:
        print_json({"streams": summaries})
    elif len(summaries) == 1:
        show(*describe_stream(*next(iter(summaries.items()))))
    else:
        errors = ("RMSE", "MAE") * any(s.rmse is not None for s in summaries.values())
        covers = ("coverage",) * any(s.coverage for s in summaries.values())
        headers = (
            "stream",
            "rule",
            "rounds",
            "pending",
            "loss",
            "plain loss",
            "regret",
            "bound",
            *errors,
            *covers,
        )
        rows = (
            (
                name,
                s.rule or "-",
                *map(figure, (s.rounds, s.pending, s.loss, s.baseline_loss, s.regret, s.regret_bound)),
                *map(figure, (s.rmse, s.mae)[: len(errors)]),
                *(coverage(s.coverage) for _ in covers),
            )
            for name, s in summaries.items()
        )
        show(table(headers, rows, words=2))


def describe_stream(name: str, summary: Summary) -> list[str]:
    from streamlearn.kinds import KINDS
    from streamlearn.report.verdicts import counts_mistakes, plain_name

    if not summary.experts and not summary.rounds:
        return [f"{printable(name)}: no usable advice yet"]
    word = "mistakes" if counts_mistakes(summary) else f"{summary.loss_name} loss"
    unit = "steps of curves" if summary.steps else "rounds"
    errors = ("RMSE", "MAE") * (summary.rmse is not None)
    totals = [
        (summary.rule, summary.loss, (summary.rmse, summary.mae)),
        (plain_name([summary]), summary.baseline_loss, (summary.baseline_rmse, summary.baseline_mae)),
    ]
    if summary.expected_loss != summary.loss:
        totals.insert(1, (f"{summary.rule}, averaged over draws", summary.expected_loss, (None, None)))
    ours = ((n, *map(figure, (x, x / max(summary.rounds, 1), *more[: len(errors)]))) for n, x, more in totals)
    ranked = sorted(
        (one for one in summary.experts.items() if not one[1].shadow), key=lambda one: -one[1].weight
    )
    extras = {"pending": summary.pending, "not scored": summary.unscored}
    extras["with an outcome that nobody advised"] = summary.unknown_outcomes
    counts = "".join(f", {count:,} {what}" for what, count in extras.items() if count)
    bound = "" if summary.regret_bound is None else f", against a bound of {figure(summary.regret_bound)}"
    experts = (
        (n, f"{e.weight:.4f}", *map(figure, (e.rounds, e.loss, e.regret, *(e.rmse, e.mae)[: len(errors)])))
        for n, e in ranked[:_EXPERTS_SHOWN]
    )
    more = [f"and {len(ranked) - _EXPERTS_SHOWN:,} more; --json lists them all"] * (
        len(ranked) > _EXPERTS_SHOWN
    )
    return [
        f"{printable(name)}: {summary.rounds:,} {unit} of {KINDS[summary.kind or ''].plural}{counts}\n",
        table(("", word, "a round", *errors), ours),
        *[f"\ncoverage, as outcomes at or below: {coverage(summary.coverage, 7)}"] * bool(summary.coverage),
        f"\nregret {figure(summary.regret)}{bound}\n",
        table(("expert", "weight", "rounds", word, "regret", *errors), experts),
        *more,
        *_shadows(summary, word),
    ]


def _shadows(summary: Summary, word: str) -> list[str]:
    rows = [
        (
            name,
            *map(figure, (one.rounds, one.loss, one.advantage.mean, one.advantage.low, one.advantage.high)),
        )
        for name, one in summary.experts.items()
        if one.advantage
    ]
    headers = "shadow", "rounds", word, "advantage a round", "95% low", "95% high"
    return ["", table(headers, rows[:_EXPERTS_SHOWN])] if rows else []


@contextmanager
def progress_bar(what: str) -> Iterator[Callable[[float], None] | None]:
    """Gives a function that takes the share done, or None where nobody is watching."""
    if not sys.stderr.isatty():
        yield None
        return
    from rich.console import Console
    from rich.markup import escape
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True, redirect_stdout=False) as progress:
        task = progress.add_task(escape(printable(what)), total=1.0)
        yield lambda share: progress.update(task, completed=share)
