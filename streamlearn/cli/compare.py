"""`streamlearn compare`: recordings through every rule that fits."""

from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from streamlearn.cli import options
from streamlearn.errors import SettingsError

if TYPE_CHECKING:
    from streamlearn.backtest.compare.files import Comparer
    from streamlearn.backtest.compare.groups import Comparison

_ROLES = {"rule": "rule", "baseline": "baseline", "hindsight": "in hindsight"}
_STEP_ROWS, _STEP_COLUMNS = 28, 4  # the rules shown are the best ones


@options.with_flags(options.learning, options.choosing, options.parsing)
def compare(
    files: Annotated[
        list[str], Argument(metavar="FILE...", help="Tables, recordings or hubs; - is standard input.")
    ],
    as_json: options.AsJson = False,
    report: options.Report = None,
    switches: Annotated[
        int, Option(min=0, max=1000, metavar="K", help="How often the best sequence may change expert.")
    ] = 1,
    jobs: Annotated[
        int | None, Option(min=1, metavar="N", help="Local processes (every core, where that pays).")
    ] = None,
    scheduler: Annotated[str | None, Option(metavar="ADDRESS", help="Run on this Dask cluster.")] = None,
    delay: options.Delay = None,
    block: options.Block = None,
    timezone: options.Timezone = None,
    config: options.Config = None,
    **flags: Any,
) -> None:
    """Rank every rule that fits, beside the plain vote or mean and the best choices in hindsight."""
    from streamlearn.backtest.compare.files import Comparer
    from streamlearn.backtest.compare.inputs import open_inputs
    from streamlearn.backtest.compare.workers import open_workers
    from streamlearn.cli import show
    from streamlearn.cli.configure import load_settings, read_options
    from streamlearn.learner.bulk.schedule import Schedule

    settings, schedule = load_settings(config, flags), Schedule.given(delay, block)
    reading = read_options({**flags, "timezone": timezone}, settings)
    if jobs and scheduler:
        raise SettingsError("give --jobs or --scheduler, not both")
    if report:
        from streamlearn.report import check_writable

        if report.resolve() in {Path(name).resolve() for name in (*files, reading.outcomes) if name}:
            raise SettingsError("the report would write over an input; choose another file")
        check_writable(report)
    with ExitStack() as stack:
        inputs = stack.enter_context(open_inputs(files, reading))
        comparer = Comparer(
            stack.enter_context(open_workers(jobs, scheduler, not flags["rule"])),
            settings,
            schedule,
            switches,
        )
        comparer.only_rule = settings.defaults.rule if flags["rule"] else None
        comparer.on_progress = stack.enter_context(show.progress_bar("comparing"))
        comparisons = comparer.compare(inputs)
        is_shown = delay is None and block is None and (report or not as_json)
        late = comparer.day_late(winner) if is_shown and (winner := comparisons[0].winner) else None
        terms = show.schedule_lines(comparer.stated_schedule(), late)
        if report:  # before printing, which a closed pipe cuts short
            title = ", ".join(Path(one.name).name for one in inputs)
            _write_report(report, title, comparer, comparisons, terms)
    show.remark(comparer.remarks)
    if as_json:
        show.print_json({"comparisons": comparisons, "schedule": comparer.stated_schedule()})
    else:
        show.show(*terms, *[part for comparison in comparisons for part in ("", *_describe(comparison))])


def _subject(comparison: "Comparison") -> str:
    from streamlearn.kinds import KINDS

    rounds, streams, quantile = comparison.rounds, len(comparison.streams), comparison.quantile
    unit = "steps of curves" if sum(comparison.step_rounds) == rounds else f"round{'s' * (rounds > 1)}"
    return (
        f"{rounds:,} {unit} of {KINDS[comparison.kind].plural} "
        f"in {streams:,} stream{'s' * (streams > 1)}, "
        f"{comparison.loss_name} loss{f' at quantile {quantile}' if quantile else ''}"
    )


def _describe(comparison: "Comparison") -> list[str]:
    from streamlearn.cli import show

    plain = next(standing for standing in comparison.ranking if standing.role == "baseline")
    covers = ("coverage",) * any(standing.coverage for standing in comparison.ranking)
    rows = (
        (
            standing.name,
            "winner" if standing.name == comparison.winner else _ROLES[standing.role],
            show.figure(standing.mean_loss),
            f"{standing.mean_loss / plain.mean_loss - 1:+z.1%}" if plain.mean_loss else "-",
            *(show.coverage(standing.coverage) for _ in covers),
        )
        for standing in comparison.ranking
    )
    lines = _omissions(comparison)
    first, *others = comparison.streams
    if not others and first.best_expert_rounds:
        awake = f"awake for {first.best_expert_rounds:,} of {first.rounds:,} rounds"
        charged = f" and charged the {plain.name}'s loss for the rest" * (
            first.best_expert_rounds < first.rounds
        )
        lines.append(f"The best expert is {first.best_expert}, {awake}{charged}.")
    table = show.table(("", "", "mean loss", f"against the {plain.name}", *covers), rows, words=2)
    parts = [f"{_subject(comparison)}\n", table, ""]
    if len(comparison.step_rounds) > 1:
        parts += ["mean loss by step\n", _by_step(comparison), ""]
    parts += map(show.printable, lines)
    if comparison.toml:
        flags = f"pass {comparison.flags}, or " if comparison.flags else ""
        parts.append(f"To use {comparison.winner}, {flags}put this in the --config file:\n")
        parts.append(comparison.toml.rstrip())
    return parts


def _by_step(comparison: "Comparison") -> str:
    """A long curve's steps are pooled, some at a time."""
    from streamlearn.cli import show

    shown = [one for one in comparison.ranking if one.role == "rule"][:_STEP_COLUMNS]
    shown += [one for one in comparison.ranking if one.role == "baseline"]
    counts, rows = comparison.step_rounds, []
    width = -(-len(counts) // _STEP_ROWS)
    for first in range(0, len(counts), width):
        steps = range(len(counts))[first : first + width]
        rounds = sum(counts[step] for step in steps)
        totals = (sum((one.steps[step] or 0) * counts[step] for step in steps) for one in shown)
        name = f"{first}-{steps[-1]}" if len(steps) > 1 else first
        rows.append((name, f"{rounds:,}", *(show.figure(one / rounds if rounds else None) for one in totals)))
    return show.table(("step", "rounds", *(one.name for one in shown)), rows)


def _omissions(comparison: "Comparison") -> list[str]:
    return [f"{name} is left out: {why}" for name, why in comparison.left_out.items()]


def _write_report(
    path: Path, title: str, comparer: "Comparer", comparisons: list["Comparison"], terms: list[str]
) -> None:
    from streamlearn.learner.history.history import REPORT_POINTS
    from streamlearn.report import Ranked, Ranking, write_report

    first, *others = comparisons
    if first.winner is None:
        raise SettingsError("no rule could run, so there is nothing to report; leave out --rule")
    comparer.remarks += [f"the report leaves out the {_subject(other)}" for other in others]
    lines = [Ranked(standing.name, standing.mean_loss, standing.role) for standing in first.ranking]
    summaries, traces = comparer.chart(first.winner, REPORT_POINTS)
    best = {name: one.best_expert for name, one in zip(summaries, first.streams, strict=True)}
    ranking, notes = Ranking(lines, best, first.flags, first.toml), [*comparer.remarks, *_omissions(first)]
    write_report(path, title, summaries, traces, notes, ranking, " ".join(terms))
