"""Replay a recording: in bulk where it holds plain rounds, else message by message on the engine."""

from pathlib import Path

from msgspec.structs import replace

from streamlearn.backtest.files.chunks import play_chunks
from streamlearn.backtest.files.look_alikes import look_alikes
from streamlearn.backtest.files.run import Backtest, Run
from streamlearn.errors import InputError
from streamlearn.learner.bulk.schedule import Schedule
from streamlearn.recordings.chunk import Irregular
from streamlearn.settings import Limits, Settings, StreamSettings, overlay, parse


def replay_recording(run: Run, state_dir: Path | None = None) -> Backtest:
    """With `state_dir`, leave a store that the daemon carries on from."""
    header, where = run.recording.settings, f"{run.recording.name}, line 1"
    recorded = None if header is None else parse(header, Settings, where)
    run.settings, as_recorded = _settings_for(run, recorded), _as_recorded(run, recorded)
    sections = (run.settings.defaults, *run.settings.streams.values())
    backtest = None
    if state_dir is None and not any(section.wait_for or section.experts for section in sections):
        try:
            backtest = play_chunks(run, bool(as_recorded))
        except Irregular:
            run.start_again()
    if backtest is None:
        from streamlearn.backtest.files.messages import play_messages  # spares a table the engine's imports

        backtest = play_messages(run, state_dir, as_recorded)
    named = {name for section in sections for name in section.shadow or ()}
    if not backtest.summaries or not any(
        summary.experts or summary.rounds for summary in backtest.summaries.values()
    ):
        cause = f"; {run.notices[0]}" if run.notices else "; shadows have no vote" if named else ""
        raise InputError(f"{run.recording.name} holds no round with usable advice{cause}")
    run.notices += run.outliers.remarks(backtest.summaries) + look_alikes(backtest.summaries)
    if mute := named.difference(*(summary.experts for summary in backtest.summaries.values())):
        run.notices.append(f"the shadow {min(mute)!r} is not among the experts")
    return backtest


def _as_recorded(run: Run, recorded: Settings | None) -> set[str]:
    """The streams of an export that the user asks nothing else of. Their published predictions stand."""
    if recorded is None or run.schedule != Schedule():
        return set()
    own = {name: recorded.for_stream(name).learning() for name in recorded.streams}
    return {
        name for name, one in own.items() if overlay(one, run.settings.for_stream(name).learning()) == one
    }


def _settings_for(run: Run, recorded: Settings | None) -> Settings:
    """Lay the user's settings over those that the recording starts with."""
    settings = run.settings
    if recorded is not None:
        named = {
            name: overlay(recorded.for_stream(name), settings.for_stream(name)) for name in recorded.streams
        }
        settings = replace(
            settings,
            defaults=overlay(recorded.defaults, settings.defaults),
            streams={**settings.streams, **named},
            limits=recorded.limits if settings.limits == Limits() else settings.limits,
        )
    if run.recording.is_table or recorded is not None:  # its rounds are already whole
        streams = {name: _without_assembly(section) for name, section in settings.streams.items()}
        settings = replace(settings, defaults=_without_assembly(settings.defaults), streams=streams)
    held_back = 2**40 if run.schedule.is_timed else run.schedule.delay + run.schedule.block
    return replace(
        settings, limits=replace(settings.limits, open_rounds=max(settings.limits.open_rounds, held_back))
    )


def _without_assembly(section: StreamSettings) -> StreamSettings:
    models = {name: source for name, source in (section.experts or {}).items() if source.model}
    return overlay(StreamSettings(experts=models or None), section.learning())
