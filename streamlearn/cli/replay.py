"""`streamlearn replay`: a recording through one rule."""

from contextlib import ExitStack
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from streamlearn.cli import options
from streamlearn.errors import SettingsError


@options.with_flags(options.learning, options.choosing, options.parsing)
def replay(
    file: Annotated[str, Argument(help="A table, a recording or a hub's folder; - is standard input.")],
    as_json: options.AsJson = False,
    output: Annotated[
        Path | None, Option(metavar="FILE", help="The predictions: .jsonl, .csv or .parquet.")
    ] = None,
    weights: Annotated[
        Path | None,
        Option(metavar="FILE", help="The weights that made each prediction, in the same formats."),
    ] = None,
    report: options.Report = None,
    delay: options.Delay = None,
    block: options.Block = None,
    timezone: options.Timezone = None,
    config: options.Config = None,
    state_dir: Annotated[
        Path | None, Option(metavar="DIR", help="Leave a store for `run` to carry on.")
    ] = None,
    **flags: Any,
) -> None:
    """Play a file of past rounds, and see how the rule would have done."""
    from streamlearn.backtest.files.day_late import day_late
    from streamlearn.backtest.files.replay import replay_recording
    from streamlearn.backtest.files.run import Run
    from streamlearn.cli import show
    from streamlearn.cli.configure import load_settings, read_options
    from streamlearn.learner.bulk.schedule import Schedule
    from streamlearn.learner.history.history import REPORT_POINTS
    from streamlearn.recordings.recording import open_recording
    from streamlearn.recordings.writers.predictions import PredictionWriter
    from streamlearn.recordings.writers.weights import WeightWriter

    settings, schedule = load_settings(config, flags), Schedule.given(delay, block)
    reading = read_options({**flags, "timezone": timezone}, settings)
    inputs = {Path(name).resolve() for name in (file, reading.outcomes) if name}
    written = [path.resolve() for path in (output, weights, report) if path]
    if inputs.intersection(written):
        raise SettingsError("that would write over the input; choose another file")
    if len(set(written)) < len(written):
        raise SettingsError("two of --output, --weights and --report name the same file; choose another")
    if report:
        from streamlearn.report import check_writable, write_report

        check_writable(report)
    with ExitStack() as stack:
        run = Run(stack.enter_context(open_recording(file, reading)), settings, schedule, reading.stream)
        run.writer = stack.enter_context(PredictionWriter(output)) if output else None
        run.weights = stack.enter_context(WeightWriter(weights)) if weights else None
        run.on_progress = stack.enter_context(show.progress_bar(run.recording.name))
        run.history_points = REPORT_POINTS if report else 0
        backtest = replay_recording(run, state_dir)
        is_shown = delay is None and block is None and (report or not as_json)
        late = day_late(run, backtest.summaries) if is_shown else None
    stated = run.stated_schedule()
    terms = show.schedule_lines(stated, late)
    if report:  # before printing, which a closed pipe cuts short
        title = Path(run.recording.name).name
        write_report(report, title, backtest.summaries, backtest.traces, run.remarks(), None, " ".join(terms))
    show.remark(run.remarks())
    if as_json:
        show.print_json({"streams": backtest.summaries, "schedule": stated})
    else:
        show.show(*terms, "")
        show.show_summaries(backtest.summaries, as_json)
